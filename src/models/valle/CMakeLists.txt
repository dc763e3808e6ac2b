utter_folder(valle
    SOURCES checkpoint.c network.c prompt.c sampling.c script.c speech.c valle.c
    USES utter_encodec utter_generate utter_vocos
    PACKAGES jansson)
