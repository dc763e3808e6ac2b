utter_folder(common SOURCES outputs.c USES utter_arrays utter_documents utter_load)
