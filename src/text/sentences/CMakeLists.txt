utter_folder(sentences
    SOURCES breaks.c cutter.c dialogue.c markdown_filter.c sentences.c
    USES utter_normalise)
