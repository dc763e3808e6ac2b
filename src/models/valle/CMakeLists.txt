utter_folder(valle
    SOURCES checkpoint.c choice.c layout.c network.c prompt.c script.c speech.c tasks.c
            valle.c
    USES utter_encodec utter_family utter_nn utter_vocos
    PACKAGES jansson)
