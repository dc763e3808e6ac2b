utter_embed_program(espeak_program utter-espeak espeak_program.c)
utter_folder(phonemes
    SOURCES align.c english.c espeak.c homographs.c passage.c phonemes.c punctuated.c timeline.c
            words.c espeak_program_image.c
    USES utter_text Threads::Threads)
