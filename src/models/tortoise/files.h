/* Tortoise's files. Only the first is needed to open it: without another, it loses what that does.
 */
#ifndef UTTER_TORTOISE_FILES_H
#define UTTER_TORTOISE_FILES_H

#include "family/family.h"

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

/* Starts zeroed. They stay mapped, since tables and some networks are read later. */
typedef struct {
    weight_file *at[PART_TOKENIZER];
} tortoise_files;

/* Call tortoise_files_close() in any case. */
utter_status tortoise_files_open(tortoise_files *files, char *const *paths);
void tortoise_files_close(tortoise_files *files);

/* `purpose` and `other_remedy` are for the message; the second is a clause, or "". */
utter_status tortoise_require(const tortoise_files *files, tortoise_part part, const char *purpose,
                              const char *other_remedy);

#endif
