utter_folder(text
    SOURCES abbreviations.c bpe_alphabet.c bpe_compose.c bpe_encode.c bpe_gguf.c bpe_json.c
            bpe_letters.c
            bpe_lists.c bpe_merge.c bpe_split.c bpe_stream.c bpe_vocabulary.c breaks.c clean.c
            espeak.c intake.c legible.c marks.c passage.c phonemes.c punctuated.c sentences.c
            unicode.c
            align.c cutter.c sentence.c timeline.c
    USES utter_base utter_weights Threads::Threads ${CMAKE_DL_LIBS}
    PACKAGES icu-i18n icu-uc jansson)
