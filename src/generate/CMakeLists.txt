utter_folder(generate SOURCES language_model.c USES utter_family utter_nn)
