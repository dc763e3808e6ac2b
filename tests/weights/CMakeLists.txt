# Also for the tests of the folders above: tiny voices, their stored stages and the ONNX writer.
add_library(tiny_voice STATIC ../support/onnx_writer.c ../support/reference.c
                              ../support/tiny_voice.c)
target_link_libraries(tiny_voice PUBLIC test_support)

foreach(name onnx refusals voices)
    utter_test(weights.${name} SOURCES ${name}.c USES tiny_voice utter_weights)
endforeach()
