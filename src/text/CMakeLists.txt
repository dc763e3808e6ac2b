utter_folder(text
    SOURCES clean.c intake.c marks.c script.c unicode.c
    USES utter_base
    PACKAGES icu-uc icu-i18n)
