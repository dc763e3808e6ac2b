utter_folder(tokenizer
    SOURCES bpe.c bpe_compose.c bpe_gguf.c bpe_json.c bpe_lists.c bpe_vocabulary.c
    USES utter_text utter_weights
    PACKAGES jansson)
