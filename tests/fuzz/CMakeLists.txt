# Each harness is a program. Its driver is a short seeded test or, for scripts/fuzz, libFuzzer.
option(UTTER_FUZZ "Link the harnesses of tests/fuzz with libFuzzer, which needs clang" OFF)

add_library(fuzz_support STATIC fuzz.c tables.c)
target_link_libraries(fuzz_support PUBLIC checkpoint_writer tiny_voice)

if(UTTER_FUZZ) # Coverage of the arithmetic would only slow it down.
    foreach(folder weights audio arrays text tokenizer phonemes normalise sentences documents
                   family dia tortoise valle load common speech server)
        target_compile_options(utter_${folder} PRIVATE -fsanitize=fuzzer-no-link)
    endforeach()
endif()

function(fuzz_harness name)
    if(UTTER_FUZZ)
        add_executable(fuzz_${name} ${name}.c libfuzzer.c)
        target_link_libraries(fuzz_${name} PRIVATE fuzz_support ${ARGN} -fsanitize=fuzzer)
    else()
        utter_test(fuzz.${name} SOURCES ${name}.c seeded.c USES fuzz_support ${ARGN})
    endif()
endfunction()

foreach(name gguf safetensors pickle onnx)
    fuzz_harness(${name})
endforeach()
fuzz_harness(npy test_array_samples)
fuzz_harness(voice tiny_dia tiny_tortoise tiny_valle)
fuzz_harness(text utter_tasks)
fuzz_harness(websocket utter_server utter_tasks)
fuzz_harness(wyoming utter_server utter_tasks)
