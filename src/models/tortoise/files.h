/* Tortoise's files, or their places in a converted one. Only the first is needed to open it. */
#ifndef UTTER_TORTOISE_FILES_H
#define UTTER_TORTOISE_FILES_H

#include "family/family.h"
#include "nn/converter.h"
#include "weights/json.h"

#define TOKENIZER_KEY "tortoise.tokenizer"

typedef enum {
    PART_GPT,
    PART_HIFIGAN,
    PART_DIFFUSION,
    PART_UNIVNET,
    PART_CLVP,
    PART_RANDOM_GPT,
    PART_RANDOM_DIFFUSION,
    PART_TOKENIZER, /* the one that is not weights */
} tortoise_part;

extern const char *const TORTOISE_PARTS[];

char *tortoise_part_file(const char *main_file, int part);
bool tortoise_recognises(const weight_file *file);

/* Starts zeroed. The files stay open, since tables and some networks are read later. */
typedef struct {
    weight_file *_Atomic *at; /* [PART_TOKENIZER]; a part on the hub is NULL until it is required */
    first_failure damage[PART_TOKENIZER];
    hub_parts on_hub;
    json_t *tokenizer; /* NULL for the maker's */
} tortoise_files;

/* Opens the files that have paths, so that the model keeps to one version of them. Only damage to
 * the first or to the tokenizer is a failure. Call tortoise_files_close() in any case. */
utter_status tortoise_files_open(tortoise_files *files, const model_source *from);
void tortoise_files_close(tortoise_files *files);

/* Gives the tensors that the networks found their names in a converted file. */
void tortoise_name_found(const tortoise_files *files, converter *c);

/* While the model opens: puts off a part's failure until the part is required. */
utter_status tortoise_keep_damage(tortoise_files *files, tortoise_part part, utter_status status);

/* False if tortoise_require() is sure to find no file. */
bool tortoise_may_have(const tortoise_files *files, tortoise_part part);

/* The file that has the tokenizer, or that implies the maker's. */
static inline const char *tokenizer_path(char *const *paths)
{
    return paths[paths[PART_TOKENIZER] ? PART_TOKENIZER : PART_GPT];
}

/* Makes files->at[part] usable, by a download if need be. Any thread may call this. `purpose` and
 * `other_remedy` are for the message; the second is a clause, or "". */
utter_status tortoise_require(const tortoise_files *files, tortoise_part part,
                              const hub_options *hub, const char *purpose,
                              const char *other_remedy);

#endif
