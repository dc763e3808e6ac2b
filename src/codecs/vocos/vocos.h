/* Vocos for EnCodec's codes, which it decodes only, from its pytorch_model.bin or from GGUF. */
#ifndef UTTER_VOCOS_VOCOS_H
#define UTTER_VOCOS_VOCOS_H

#include "family/family.h"

extern const family VOCOS_FAMILY;

struct declared_codec;

/* As convert(), but leaves the file open for more. */
utter_status vocos_declare(const model_source *from, gguf_writer *out, struct declared_codec *d);

#endif
