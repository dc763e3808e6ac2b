/* A tokenizer in a GGUF file's keys. */
#ifndef UTTER_TOKENIZER_BPE_GGUF_H
#define UTTER_TOKENIZER_BPE_GGUF_H

#include "tokenizer/bpe.h"
#include "weights/gguf_writer.h"

/* `nfc` is for files that do not say: llama.cpp's converter drops the normaliser. */
utter_status bpe_from_gguf(const weight_file *file, bool nfc, bpe **out);

/* llama.cpp needs a token for each of the model's `rows`. */
utter_status bpe_to_gguf(const bpe *b, size_t rows, gguf_writer *out);

#endif
