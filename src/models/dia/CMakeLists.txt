utter_folder(dia
    SOURCES checkpoint.c dia.c network.c prompt.c sampling.c script.c speech.c
    USES utter_dac utter_generate
    PACKAGES jansson)
