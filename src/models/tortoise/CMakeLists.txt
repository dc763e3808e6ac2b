utter_folder(tortoise
    SOURCES blocks.c cleaners.c clone.c clvp.c denoiser.c diffusion.c files.c gpt.c late.c plan.c
            quality.c script.c speech.c takes.c tortoise.c vocoders.c voices.c
    USES utter_dsp utter_family utter_nn Threads::Threads
    PACKAGES icu-i18n icu-uc jansson)
