add_executable(peak peak.c)
target_link_libraries(peak PRIVATE Threads::Threads)

if(ggml_libraries)
    add_library(gpu_recorder STATIC gpu_recorder.c)
    target_include_directories(gpu_recorder PUBLIC .)
    target_include_directories(gpu_recorder SYSTEM PRIVATE
        $<TARGET_PROPERTY:utter_ggml,INCLUDE_DIRECTORIES>)
    target_link_libraries(gpu_recorder PUBLIC utter_tasks)
    add_executable(gpu_steps gpu_steps.c)
    target_link_libraries(gpu_steps PRIVATE gpu_recorder)
    add_dependencies(ggml_tests gpu_steps)
endif()

add_executable(divergence EXCLUDE_FROM_ALL divergence.c)
target_link_libraries(divergence PRIVATE utter_tasks)
