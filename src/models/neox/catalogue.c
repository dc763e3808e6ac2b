#include "models/neox/catalogue.h"

#include <string.h>

#include "base/buffer.h"

#define OWNER "EleutherAI/"

/* Sorted by name. The files hold about two bytes for each parameter. */
static const struct {
    const char *name;
    uint64_t parameters;
} MODELS[] = {
    { "gpt-neox-20b", 20554567680 }, { "pythia-1.4b", 1414647808 }, { "pythia-12b", 11846072320 },
    { "pythia-14m", 14067712 },      { "pythia-160m", 162322944 },  { "pythia-1b", 1011781632 },
    { "pythia-2.8b", 2775208960 },   { "pythia-31m", 30494720 },    { "pythia-410m", 405334016 },
    { "pythia-6.9b", 6857302016 },   { "pythia-70m", 70426624 },
};

/* Variants such as pythia-70m-deduped have short names too, but are not listed. */
utter_status neox_find_name(const char *name, char **repo, char **main_file)
{
    (void)main_file;
    for (size_t i = 0; i < COUNT_OF(MODELS); i++) {
        const size_t length = strlen(MODELS[i].name);
        if (strncmp(name, MODELS[i].name, length) != 0 || (name[length] && name[length] != '-'))
            continue;
        if (string_ends_with(name, ".gguf")) break; /* a file that is not there */
        *repo = string_printf(OWNER "%s", name);
        return *repo ? UTTER_OK : fail_memory();
    }
    return UTTER_OK;
}

utter_status neox_list(uint32_t flags, utter_model_entry_fn each, void *user)
{
    (void)flags;
    for (size_t i = 0; i < COUNT_OF(MODELS); i++)
        each(user, &(utter_model_entry){ MODELS[i].name, "neox", "en", 2 * MODELS[i].parameters,
                                         .downloaded = 1 });
    return UTTER_OK;
}
