# Also for the tests of the folders above: tiny voices, their stored stages and the ONNX writer.
add_library(tiny_voice STATIC ../support/onnx_writer.c ../support/reference.c
                              ../support/tiny_voice.c)
target_link_libraries(tiny_voice PUBLIC test_support)

# The same for safetensors and PyTorch files.
add_library(checkpoint_writer STATIC ../support/checkpoint_writer.c)
target_link_libraries(checkpoint_writer PUBLIC test_support utter_weights)

add_library(file_changes STATIC ../support/file_changes.c)
target_link_libraries(file_changes PUBLIC test_support)

add_library(weight_files STATIC files.c)
target_link_libraries(weight_files PUBLIC checkpoint_writer tiny_voice)

foreach(name damage headers numbers onnx refusals samples shards torch voices writer)
    utter_test(weights.${name} SOURCES ${name}.c USES weight_files)
endforeach()

if(CMAKE_SYSTEM_NAME STREQUAL Linux) # for the linker's --wrap
    utter_test(weights.changes SOURCES changes.c USES weight_files file_changes)
    target_link_options(test_weights_changes PRIVATE LINKER:--wrap=pread64)

    utter_test(weights.memory SOURCES memory.c USES weight_files)
    foreach(function malloc calloc realloc strdup strndup)
        target_link_options(test_weights_memory PRIVATE LINKER:--wrap=${function})
    endforeach()
endif()
