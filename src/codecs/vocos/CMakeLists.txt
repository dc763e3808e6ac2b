utter_folder(vocos SOURCES vocos.c
    USES utter_audio utter_family utter_nn)
