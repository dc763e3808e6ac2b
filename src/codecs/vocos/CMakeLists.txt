utter_folder(vocos SOURCES network.c spectrum.c vocos.c USES utter_audio utter_hub utter_nn)
