utter_folder(dia
    SOURCES batch.c checkpoint.c config.c dia.c guidance.c network.c prompt.c script.c speech.c
            take.c
    USES utter_dac utter_family utter_nn
    PACKAGES jansson)
