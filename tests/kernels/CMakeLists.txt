set(amx ${PROJECT_SOURCE_DIR}/src/backends/cpu/kernels/amx.c)
add_executable(check_kernels check.c products.c rows.c ${amx})
set_source_files_properties(${amx} PROPERTIES COMPILE_DEFINITIONS
    "KERNELS_INIT=kernels_init_amx_emulated;AMX_EMULATION=\"kernels/amx_emulation.h\"")
set_target_properties(check_kernels PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(check_kernels PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(check_kernels PRIVATE utter_cpu)
add_test(NAME kernels.check COMMAND check_kernels)
