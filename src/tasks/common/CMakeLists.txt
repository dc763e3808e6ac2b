utter_folder(common SOURCES languages.c outputs.c USES utter_arrays utter_documents utter_load)
