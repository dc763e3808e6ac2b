utter_folder(normalise
    SOURCES dialect.c english.c lexicon.c normaliser.c number_words.c rules.c sentence.c tex.c
    USES utter_phonemes
    PACKAGES jansson)
