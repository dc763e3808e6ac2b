utter_folder(vocos SOURCES network.c spectrum.c vocos.c
    USES utter_audio utter_family utter_nn)
