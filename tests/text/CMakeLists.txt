utter_test(text.unicode SOURCES unicode.c USES utter_text)
utter_test(text.sentences SOURCES sentences.c USES utter_text)
utter_test(text.phonemes SOURCES phonemes.c USES utter_text)
utter_test(text.espeak SOURCES espeak.c USES utter_text)
