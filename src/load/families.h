/* The tables of model families, and of the names that their files have. */
#ifndef UTTER_LOAD_FAMILIES_H
#define UTTER_LOAD_FAMILIES_H

#include "family/family.h"

extern const family *const FAMILIES[]; /* ends with NULL */

typedef struct {
    const char *names[4]; /* shell patterns for a file's name, in any case */
    const family *family; /* if the name suggests one */
} file_pattern;

/* The names of main files, in order of preference. Each table ends with a row of no names. */
extern const file_pattern USUAL_FILES[], OTHER_FILES[];

bool pattern_matches(const file_pattern *pattern, const char *file);
const file_pattern *pattern_of(const char *file); /* NULL unless the file may hold weights */
bool is_checkpoint(const char *file);             /* safetensors, PyTorch, or an index of shards */

static inline bool is_gguf(const char *file)
{
    return string_ends_with(file, ".gguf");
}

/* A published folder whose main file has an unusual name, or lies in a subfolder. */
typedef struct {
    const char *main_file;
    const family *family;  /* NULL if the main file must tell */
    const char *sign;      /* the file that marks the layout; NULL for the main file */
    const char *companion; /* a file that is no part, but that the family reads; may be NULL */
} layout;
extern const layout LAYOUTS[]; /* ends with a NULL main file */

/* Says that the family's models lack this UTTER_CAN_* bit, and names a model that has it. */
utter_status fail_ability(const family *f, uint32_t ability);

static inline bool part_is_model(const family *f, int part)
{
    return f->part_models && f->part_models[part];
}

#endif
