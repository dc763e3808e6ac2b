utter_folder(sentences
    SOURCES breaks.c cutter.c sentences.c unmark.c
    USES utter_normalise)
