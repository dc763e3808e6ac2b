#include "codecs/acestep/catalogue.h"

#include <string.h>

#include "family/catalogue.h"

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

static const release RELEASES[] = {
    { "ace-step", "ACE-Step/Ace-Step1.5", ACESTEP_MAIN_FILE, .bytes = 5130000000 },
    { 0 },
};
const catalogue ACESTEP_CATALOGUE = { "", RELEASES };
