utter_folder(dac SOURCES dac.c USES utter_hub utter_nn PACKAGES jansson)
