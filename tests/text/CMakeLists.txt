utter_test(text.unicode SOURCES unicode.c USES utter_text)
utter_test(text.sentences SOURCES sentences.c USES utter_text)
utter_test(text.phonemes SOURCES phonemes.c USES utter_text)
utter_test(text.espeak SOURCES espeak.c USES utter_text)

# Also for the tests of the folders above: tiny Hugging Face models and their stored stages.
add_library(tiny_checkpoint STATIC ../support/reference.c ../support/tiny_checkpoint.c)
target_link_libraries(tiny_checkpoint PUBLIC test_support)

add_library(bpe_samples STATIC bpe_samples.c)
target_link_libraries(bpe_samples PUBLIC tiny_checkpoint utter_text)
foreach(name bpe bpe_json bpe_lists)
    utter_test(text.${name} SOURCES ${name}.c USES bpe_samples)
endforeach()
utter_test(text.bpe_real SOURCES bpe_real.c USES bpe_samples utter_hub LABELS download)
