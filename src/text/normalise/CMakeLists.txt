utter_folder(normalise
    SOURCES english.c lexicon.c number_words.c rules.c sentence.c spoken.c
    USES utter_phonemes
    PACKAGES jansson)
