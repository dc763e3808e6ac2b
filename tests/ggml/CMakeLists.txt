# This back end's own tests, and the op and reference tests of the folders before it, each on
# ggml's CPU device (ggml.cpu.NAME) and on the first GPU (ggml.gpu.NAME).
if(NOT ggml_libraries)
    return()
endif()

add_library(ggml_twin STATIC ../graph/twin.c)
target_include_directories(ggml_twin SYSTEM PUBLIC
    $<TARGET_PROPERTY:utter_ggml,INCLUDE_DIRECTORIES>)
target_link_libraries(ggml_twin PUBLIC test_support utter_devices)
foreach(name backend failures graphs)
    add_executable(test_${name} ${name}.c)
    target_link_libraries(test_${name} PRIVATE ggml_twin)
endforeach()
add_executable(test_steps steps.c)
target_link_libraries(test_steps PRIVATE gpu_recorder tiny_dia tiny_tortoise test_listening)
add_executable(test_devices devices.c)
target_link_libraries(test_devices PRIVATE tiny_dia test_text_models)

add_custom_target(ggml_tests)
set(programs "") # for scripts/check-gpu, whose host may lack CTest

function(test_through_ggml name labels)
    string(REPLACE "." "_" program test.${name})
    add_dependencies(ggml_tests ${program})
    add_test(NAME ggml.cpu.${name} COMMAND ${program})
    add_test(NAME ggml.gpu.${name}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/if-gpu $<TARGET_FILE:utter_cli>
                     $<TARGET_FILE:${program}>)
    set_tests_properties(ggml.cpu.${name} PROPERTIES ENVIRONMENT UTTER_DEVICE=ggml-cpu)
    set_tests_properties(ggml.gpu.${name} PROPERTIES ENVIRONMENT UTTER_DEVICE=gpu)
    set_tests_properties(ggml.cpu.${name} ggml.gpu.${name} PROPERTIES
                         SKIP_RETURN_CODE 77 TIMEOUT 3600 LABELS "${labels}")
    set(programs "${programs}$<TARGET_FILE:${program}>\n" PARENT_SCOPE)
endfunction()

foreach(name backend devices failures graphs steps)
    test_through_ggml(${name} "")
endforeach()
get_property(names GLOBAL PROPERTY UTTER_TEST_NAMES)
foreach(name IN LISTS names)
    if(name MATCHES "^graph\\.|^nn\\.|^acestep\\.song$|\\.tiny$")
        test_through_ggml(${name} "")
    elseif(name MATCHES "\\.real($|\\.)")
        test_through_ggml(${name} download)
    endif()
endforeach()
file(GENERATE OUTPUT programs.txt CONTENT "${programs}")
