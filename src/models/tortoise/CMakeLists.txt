utter_folder(tortoise
    SOURCES blocks.c candidates.c cleaners.c clvp.c diffusion.c files.c gpt.c lazy.c plan.c script.c
            speech.c tortoise.c vocoders.c voices.c
    USES utter_dsp utter_generate Threads::Threads
    PACKAGES icu-i18n icu-uc jansson)
