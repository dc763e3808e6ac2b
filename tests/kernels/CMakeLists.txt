add_executable(check_kernels check.c products.c rows.c)
set_target_properties(check_kernels PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(check_kernels PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(check_kernels PRIVATE utter_cpu)
add_test(NAME kernels.check COMMAND check_kernels)

# A level's source, with the instructions of one extension replaced by the header's C.
function(emulated_level name source macro header)
    set(file ${PROJECT_SOURCE_DIR}/src/backends/cpu/kernels/${source})
    target_sources(check_kernels PRIVATE ${file})
    set_source_files_properties(${file} PROPERTIES COMPILE_OPTIONS "${ARGN}" COMPILE_DEFINITIONS
        "KERNELS_INIT=kernels_init_${name}_emulated;${macro}=\"kernels/${header}\"")
endfunction()

if(TARGET kernels_avx2)
    get_target_property(avx2 kernels_avx2 COMPILE_OPTIONS)
    emulated_level(avxvnni vector_level.c VNNI_EMULATION vnni_emulation.h ${avx2} -O1 -DSANITIZED)
    emulated_level(amx amx.c AMX_EMULATION amx_emulation.h -mavx2 -mfma)
endif()
