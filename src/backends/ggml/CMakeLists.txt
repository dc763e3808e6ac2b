if(UTTER_GPU)
    find_package(ggml CONFIG QUIET) # 0.12 misnames its version file, so none can be asked for.
endif()
if(NOT ggml_FOUND OR GGML_VERSION VERSION_LESS 0.12 OR NOT GGML_SHARED_LIB)
    message(STATUS "GPUs: none, without a shared ggml of 0.12 or later")
    utter_folder(ggml SOURCES absent.c USES utter_graph)
    return()
endif()
message(STATUS "GPUs: ggml ${GGML_VERSION}")

utter_folder(ggml SOURCES attention.c builder.c cache.c conv.c discover.c fallback.c gpu.c lanes.c
                          limits.c log.c matmul.c memory.c plan.c reuse.c rows.c supported.c
                          translate.c weights.c
             USES utter_cpu)
target_include_directories(utter_ggml SYSTEM PRIVATE ${GGML_INCLUDE_DIR})
target_link_libraries(utter_ggml PRIVATE ggml::ggml)

# Such a ggml has a module for each kind of device. Left to search, it tries the working folder too.
if(GGML_BACKEND_DL)
    if(NOT GGML_BACKEND_DIR)
        get_filename_component(GGML_BACKEND_DIR ${GGML_INCLUDE_DIR}/../bin ABSOLUTE)
    endif()
    target_compile_definitions(utter_ggml PRIVATE GGML_MODULE_FOLDER="${GGML_BACKEND_DIR}")
endif()

set(ggml_libraries ${GGML_LIBRARY} ${GGML_BASE_LIBRARY} PARENT_SCOPE)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON PARENT_SCOPE)
