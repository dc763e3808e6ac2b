utter_folder(sentences
    SOURCES breaks.c cutter.c dialogue.c formula_filter.c markdown_filter.c sentences.c
    USES utter_normalise)
