utter_test(llama.tiny SOURCES tiny.c USES text_support)
utter_test(llama.real SOURCES real.c USES text_support LABELS download)
