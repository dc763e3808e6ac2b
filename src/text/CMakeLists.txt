utter_embed_program(espeak_program utter-espeak espeak_program.c)
utter_folder(text
    SOURCES abbreviations.c align.c bpe_alphabet.c bpe_compose.c bpe_encode.c bpe_gguf.c bpe_json.c
            bpe_letters.c bpe_lists.c bpe_merge.c bpe_split.c bpe_stream.c bpe_vocabulary.c breaks.c
            clean.c cutter.c english.c espeak.c intake.c legible.c lexicon.c marks.c number_words.c
            passage.c phonemes.c punctuated.c rules.c script.c sentence.c sentences.c spoken.c
            timeline.c unicode.c unmark.c espeak_program_image.c
    USES utter_base utter_weights Threads::Threads
    PACKAGES icu-i18n icu-uc jansson)
