#ifndef UTTER_TORTOISE_CONVERT_H
#define UTTER_TORTOISE_CONVERT_H

#include "family/family.h"

/* As in family. The file holds every part that the model has. */
utter_status tortoise_convert(const model_source *from, gguf_writer *out);

#endif
