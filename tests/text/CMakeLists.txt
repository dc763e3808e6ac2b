utter_test(text.unicode SOURCES unicode.c USES utter_text)
utter_test(text.sentences SOURCES sentences.c USES utter_text)
utter_test(text.phonemes SOURCES phonemes.c USES utter_text)
utter_test(text.espeak SOURCES espeak.c USES utter_text)

# Also for the tests of the folders above: tiny Hugging Face models and their stored stages.
add_library(tiny_checkpoint STATIC ../support/reference.c ../support/tiny_checkpoint.c)
target_link_libraries(tiny_checkpoint PUBLIC test_support)
