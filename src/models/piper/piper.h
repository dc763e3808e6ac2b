/* Piper's voices: espeak-ng phonemes into VITS, from the published .onnx and .onnx.json, or from
 * a GGUF file that holds both. */
#ifndef UTTER_PIPER_PIPER_H
#define UTTER_PIPER_PIPER_H

#include "family/family.h"

enum { PIPER_PART_MODEL, PIPER_PART_CONFIG };

extern const family PIPER_FAMILY;

/* The published voices, whose names are LOCALE-SPEAKER-QUALITY. */
utter_status piper_find_name(const char *name, char **repo, char **main_file);
utter_status piper_list(uint32_t flags, utter_model_entry_fn each, void *user);

#endif
