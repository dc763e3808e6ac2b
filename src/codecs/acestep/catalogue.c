#include "codecs/acestep/catalogue.h"

#include <stdlib.h>
#include <string.h>

#define REPOSITORY "ACE-Step/Ace-Step1.5"
#define MAIN_FILE "acestep-v15-turbo/model.safetensors"
#define SILENCE_FILE "silence_latent.pt"
#define DIFFUSERS_FILE ACESTEP_DIFFUSERS_FILE

/* A file in a folder next to that of `path`. A path on the hub may not hold "..". */
static char *in_sibling(const char *path, const char *folder)
{
    const char *file = base_name(path), *own = file - (file > path);
    while (own > path && own[-1] != '/')
        own--;
    const size_t length = file - own; /* with its slash */
    const bool is_named = length > 1 && strncmp(own, "./", 2) != 0 && strncmp(own, "../", 3) != 0;
    return string_printf("%.*s%s%s/" DIFFUSERS_FILE, (int)((is_named ? own : file) - path), path,
                         is_named ? "" : "../", folder);
}

char *acestep_part_file(const char *main_file, int part)
{
    switch (part) {
    case ACESTEP_CONFIG: return config_beside(main_file, part);
    case ACESTEP_SILENCE:
        return string_ends_with(main_file, ACESTEP_PIPELINE_TOKENIZER)
                   ? in_sibling(main_file, "condition_encoder")
                   : path_beside(main_file, SILENCE_FILE);
    case ACESTEP_VAE: return in_sibling(main_file, "vae");
    default: return in_sibling(main_file, "audio_token_detokenizer");
    }
}

utter_status acestep_find_name(const char *name, char **repo, char **main_file)
{
    if (strcmp(name, "ace-step") != 0) return UTTER_OK;
    *repo = strdup(REPOSITORY);
    *main_file = strdup(MAIN_FILE);
    return *repo && *main_file ? UTTER_OK : fail_memory();
}

utter_status acestep_list(uint32_t flags, utter_model_entry_fn each, void *user)
{
    static const char *const needed[] = { MAIN_FILE, "acestep-v15-turbo/" SILENCE_FILE,
                                          "vae/" DIFFUSERS_FILE };
    buffer cached = { 0 };
    const utter_status status = hub_list_cached(REPOSITORY, &cached);
    size_t present = 0;
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        present += has_name(&cached, needed[i]);
    buffer_free(&cached);

    const utter_model_entry entry = { "ace-step", "ace-step", "", .bytes = 5130000000,
                                      .downloaded = present == COUNT_OF(needed) };
    if (status == UTTER_OK && (entry.downloaded || !(flags & UTTER_LIST_DOWNLOADED)))
        each(user, &entry);
    return status;
}
