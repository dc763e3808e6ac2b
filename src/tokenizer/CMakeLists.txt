utter_folder(tokenizer
    SOURCES bpe_alphabet.c bpe_compose.c bpe_encode.c bpe_gguf.c bpe_json.c bpe_letters.c
            bpe_lists.c bpe_merge.c bpe_split.c bpe_stream.c bpe_vocabulary.c
    USES utter_text utter_weights
    PACKAGES jansson)
