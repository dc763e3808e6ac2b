utter_folder(encodec SOURCES encodec.c
    USES utter_family utter_nn PACKAGES jansson)
