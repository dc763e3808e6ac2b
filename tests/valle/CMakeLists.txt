add_library(tiny_valle STATIC tiny_valle.c)
target_link_libraries(tiny_valle PUBLIC test_codec_models)

foreach(name tiny script speech files command)
    utter_test(valle.${name} SOURCES ${name}.c USES tiny_valle)
endforeach()
utter_test(valle.real SOURCES real.c USES tiny_valle test_proof LABELS download)
