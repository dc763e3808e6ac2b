add_subdirectory(kernels)

pkg_check_modules(cmocka IMPORTED_TARGET cmocka)
if(NOT cmocka_FOUND)
    message(STATUS "cmocka is missing, so the tests are not built")
    return()
endif()

add_library(test_support STATIC support/support.c)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_support PUBLIC TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC utter_base PkgConfig::cmocka)

# utter_test(FOLDER.NAME SOURCES file... [USES target...] [LABELS label...])
#
# One cmocka program. The label "download" marks a test that needs the network or real weights.
function(utter_test name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;LABELS")
    string(REPLACE "." "_" program test.${name})
    add_executable(${program} ${arg_SOURCES})
    target_link_libraries(${program} PRIVATE test_support ${arg_USES})
    add_test(NAME ${name} COMMAND ${program})
    set_property(GLOBAL APPEND PROPERTY UTTER_TEST_NAMES ${name}) # for ggml/, which comes last
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600 LABELS "${arg_LABELS}"
                         ENVIRONMENT UTTER_CACHE=${CMAKE_BINARY_DIR}/test-cache)
endfunction()

add_subdirectory(support)
foreach(folder base graph hub weights audio arrays text tokenizer nn generate acestep dac encodec
               vocos neox llama piper load tasks cli documents dia kokoro tortoise valle whisper
               check fuzz stress limits server speechd install ggml structure)
    add_subdirectory(${folder})
endforeach()
