utter_folder(dac SOURCES dac.c
    USES utter_family utter_nn PACKAGES jansson)
