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

/* A converted file holds all the parts, in names of at most 63 bytes. The first that fits counts.
 */
static const struct {
    tortoise_part part;
    const char *makers, *ours;
} PREFIXES[] = {
    { PART_HIFIGAN, "", "hifigan." },
    { PART_DIFFUSION, "conditioning_timestep_integrator.", "integrator." },
    { PART_DIFFUSION, "", "diffusion." },
    { PART_UNIVNET, "model_g.", "univnet." },
    { PART_UNIVNET, "", "univnet." },
    { PART_CLVP, "text_transformer.transformer.", "text_tower." },
    { PART_CLVP, "speech_transformer.transformer.", "speech_tower." },
    { PART_CLVP, "", "clvp." },
    { PART_RANDOM_GPT, "", "rlg_auto." },
    { PART_RANDOM_DIFFUSION, "", "rlg_diffuser." },
};

name converted_name(tortoise_part part, name makers)
{
    for (size_t i = 0; i < COUNT_OF(PREFIXES); i++) {
        const size_t size = strlen(PREFIXES[i].makers);
        if (PREFIXES[i].part == part && strncmp(makers.text, PREFIXES[i].makers, size) == 0)
            return named("%s%s", PREFIXES[i].ours, makers.text + size);
    }
    return makers;
}

/* Leaves *out NULL if the file lacks the part. */
static utter_status open_part_inside(const char *path, tortoise_part part, weight_file **out)
{
    TRY(weights_open(path, out));
    for (size_t i = 0; i < COUNT_OF(PREFIXES); i++)
        if (PREFIXES[i].part == part)
            TRY(weights_rename(*out, PREFIXES[i].ours, PREFIXES[i].makers));
    if (is_part(*out, part)) return UTTER_OK;
    weights_close(*out);
    *out = NULL;
    return UTTER_OK;
}

static utter_status open_part(const char *path, tortoise_part part, weight_file **out)
{
    TRY(weights_open(path, out));
    if (is_part(*out, part)) return UTTER_OK;
    return fail(UTTER_EFORMAT,
                "%s has no tensor %s, so it is not Tortoise's %s; give that part's own file", path,
                SIGNS[part][0], TORTOISE_PARTS[part]);
}

utter_status tortoise_files_open(tortoise_files *files, char *const *paths)
{
    if (!paths[PART_GPT])
        return fail(UTTER_ENOTFOUND,
                    "the model lacks " TORTOISE_MAIN_FILE "; put it with the other files");
    TRY(open_part(paths[PART_GPT], PART_GPT, &files->at[PART_GPT]));
    const weight_file *first = files->at[PART_GPT];
    for (tortoise_part part = PART_GPT + 1; part < PART_TOKENIZER; part++)
        if (paths[part])
            TRY(open_part(paths[part], part, &files->at[part]));
        else if (weights_is_gguf(first))
            TRY(open_part_inside(paths[PART_GPT], part, &files->at[part]));

    if (paths[PART_TOKENIZER]) return json_file_read(paths[PART_TOKENIZER], &files->tokenizer);
    if (!weights_string(first, TOKENIZER_KEY)) return UTTER_OK;
    return json_key_read(first, TOKENIZER_KEY, &files->tokenizer);
}

void tortoise_files_close(tortoise_files *files)
{
    for (size_t i = 0; i < COUNT_OF(files->at); i++)
        weights_close(files->at[i]);
    json_decref(files->tokenizer);
}

utter_status tortoise_require(const tortoise_files *files, tortoise_part part, const char *purpose,
                              const char *other_remedy)
{
    if (files->at[part]) return UTTER_OK;
    return fail(UTTER_ENOTFOUND,
                "%s needs %s.pth, which this model lacks; %sadd the file, as `utter pull` does, or "
                "name it as the part %s=PATH",
                purpose, TORTOISE_PARTS[part], other_remedy, TORTOISE_PARTS[part]);
}
