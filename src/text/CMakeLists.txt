utter_folder(text
    SOURCES abbreviations.c breaks.c clean.c espeak.c intake.c legible.c marks.c passage.c
            phonemes.c sentences.c unicode.c
    USES utter_base Threads::Threads ${CMAKE_DL_LIBS}
    PACKAGES icu-i18n icu-uc)
