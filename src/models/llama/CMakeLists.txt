utter_folder(llama SOURCES llama.c USES utter_generate PACKAGES jansson)
