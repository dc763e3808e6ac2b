#include "models/tortoise/files.h"

#include <stdlib.h>
#include <string.h>

#include "models/tortoise/tortoise.h"

/* As the maker names the files. */
const char *const TORTOISE_PARTS[] = { "autoregressive", "hifidecoder", "diffusion_decoder",
                                       "vocoder",        "clvp2",       "rlg_auto",
                                       "rlg_diffuser",   "tokenizer",   NULL };

/* A file of each part has one of these tensors. */
static const char *const SIGNS[PART_TOKENIZER][2] = {
    [PART_GPT] = { "mel_pos_embedding.emb.weight" },
    [PART_HIFIGAN] = { "cond_layer.weight" },
    [PART_DIFFUSION] = { "unconditioned_embedding" },
    [PART_UNIVNET] = { "model_g.res_stack.0.convt_pre.1.bias", "res_stack.0.convt_pre.1.bias" },
    [PART_CLVP] = { "to_speech_latent.weight" },
    [PART_RANDOM_GPT] = { "layers.5.weight" },
    [PART_RANDOM_DIFFUSION] = { "layers.5.weight" },
};

char *tortoise_part_file(const char *main_file, int part)
{
    const bool is_cpp = strcmp(base_name(main_file), TORTOISE_CPP_MAIN_FILE) == 0;
    if (is_cpp && part == PART_DIFFUSION)
        return path_beside(main_file, TORTOISE_CPP_DIFFUSION_FILE);
    if (is_cpp && part == PART_UNIVNET) return path_beside(main_file, "ggml-vocoder-model.bin");
    char *file =
        string_printf("%s.%s", TORTOISE_PARTS[part], part == PART_TOKENIZER ? "json" : "pth");
    char *path = file ? path_beside(main_file, file) : NULL;
    free(file);
    return path;
}

static bool is_part(const weight_file *file, tortoise_part part)
{
    return weights_find(file, SIGNS[part][0]) ||
           (SIGNS[part][1] && weights_find(file, SIGNS[part][1]));
}

bool tortoise_recognises(const weight_file *file)
{
    return is_part(file, PART_GPT);
}

utter_status tortoise_files_open(tortoise_files *files, char *const *paths)
{
    for (tortoise_part part = 0; part < PART_TOKENIZER; part++) {
        if (!paths[part] && part == PART_GPT)
            return fail(UTTER_ENOTFOUND,
                        "the model lacks " TORTOISE_MAIN_FILE "; put it with the other files");
        if (!paths[part]) continue;
        TRY(weights_open(paths[part], &files->at[part]));
        if (!is_part(files->at[part], part))
            return fail(
                UTTER_EFORMAT,
                "%s has no tensor %s, so it is not Tortoise's %s; give that part's own file",
                paths[part], SIGNS[part][0], TORTOISE_PARTS[part]);
    }
    return UTTER_OK;
}

void tortoise_files_close(tortoise_files *files)
{
    for (size_t i = 0; i < COUNT_OF(files->at); i++)
        weights_close(files->at[i]);
}

utter_status tortoise_require(const tortoise_files *files, tortoise_part part, const char *purpose,
                              const char *other_remedy)
{
    if (files->at[part]) return UTTER_OK;
    return fail(
        UTTER_ENOTFOUND,
        "%s needs %s.pth, which this model lacks; %sadd the file, or name it as the part %s=PATH",
        purpose, TORTOISE_PARTS[part], other_remedy, TORTOISE_PARTS[part]);
}
