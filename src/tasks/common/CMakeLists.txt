utter_folder(common SOURCES outputs.c settings.c USES utter_arrays utter_documents utter_load)
