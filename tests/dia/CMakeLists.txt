add_library(tiny_dia STATIC logits.c tiny_dia.c)
target_link_libraries(tiny_dia PUBLIC test_codec_models)

foreach(name tiny script speech files voices packed command)
    utter_test(dia.${name} SOURCES ${name}.c USES tiny_dia)
endforeach()
utter_test(dia.real SOURCES real.c USES tiny_dia test_proof LABELS download)
set_tests_properties(dia.speech PROPERTIES COST 100) # The longest starts first.
