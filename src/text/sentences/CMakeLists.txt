utter_folder(sentences
    SOURCES abbreviations.c breaks.c cutter.c sentences.c unmark.c
    USES utter_normalise)
