utter_folder(normalise
    SOURCES dialect.c english.c lexicon.c number_words.c rules.c sentence.c spoken.c
    USES utter_phonemes
    PACKAGES jansson)
