utter_folder(tortoise
    SOURCES blocks.c cleaners.c clone.c clvp.c convert.c denoiser.c diffusion.c files.c gpt.c late.c
            numbers.c plan.c quality.c random_voice.c script.c speech.c stretch.c takes.c tortoise.c
            vocoders.c voices.c
    USES utter_audio utter_family utter_nn Threads::Threads
    PACKAGES icu-i18n icu-uc jansson)
