utter_folder(text
    SOURCES clean.c punctuation.c script.c unicode.c utf8_decoder.c
    USES utter_base
    PACKAGES icu-uc icu-i18n)
