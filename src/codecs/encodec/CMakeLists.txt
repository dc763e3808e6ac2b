utter_folder(encodec SOURCES config.c encodec.c network.c
    USES utter_family utter_nn PACKAGES jansson)
