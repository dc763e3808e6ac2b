utter_folder(tortoise
    SOURCES blocks.c cleaners.c clvp.c diffusion.c files.c gpt.c lazy.c plan.c
            quality.c script.c speech.c takes.c tortoise.c vocoders.c voices.c
    USES utter_dsp utter_family utter_nn Threads::Threads
    PACKAGES icu-i18n icu-uc jansson)
