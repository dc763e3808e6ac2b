utter_folder(vocos SOURCES vocos.c
    USES utter_dsp utter_family utter_nn)
