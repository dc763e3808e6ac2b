#include "models/tortoise/files.h"

#include <stdlib.h>
#include <string.h>

#include "models/tortoise/tortoise.h"

/* The parts, by the maker's names for their files. */
const char *const TORTOISE_PARTS[] = { "autoregressive", "hifidecoder", "diffusion_decoder",
                                       "vocoder",        "clvp2",       "rlg_auto",
                                       "rlg_diffuser",   "tokenizer",   NULL };

/* A file of each part has one of these tensors. */
static const struct {
    const char *usual, *other;
} SIGNS[PART_TOKENIZER] = {
    [PART_GPT] = { "mel_pos_embedding.emb.weight", NULL },
    [PART_HIFIGAN] = { "cond_layer.weight", NULL },
    [PART_DIFFUSION] = { "unconditioned_embedding", NULL },
    [PART_UNIVNET] = { "model_g.res_stack.0.convt_pre.1.bias", "res_stack.0.convt_pre.1.bias" },
    [PART_CLVP] = { "to_speech_latent.weight", NULL },
    [PART_RANDOM_GPT] = { "layers.5.weight", NULL },
    [PART_RANDOM_DIFFUSION] = { "layers.5.weight", NULL },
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
    return weights_find(file, SIGNS[part].usual) ||
           (SIGNS[part].other && weights_find(file, SIGNS[part].other));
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

void tortoise_name_found(const tortoise_files *files, converter *c)
{
    for (size_t i = 0; i < COUNT_OF(PREFIXES); i++)
        converter_rename(c, files->at[PREFIXES[i].part], PREFIXES[i].makers, PREFIXES[i].ours);
}

static utter_status rename_inside(weight_file *file, tortoise_part part)
{
    for (size_t i = 0; i < COUNT_OF(PREFIXES); i++)
        if (PREFIXES[i].part == part)
            TRY(weights_rename(file, PREFIXES[i].ours, PREFIXES[i].makers));
    return UTTER_OK;
}

/* `path` is the part's own file, or a converted one that may lack the part. Of two threads that
 * open one part, the first to finish counts. */
static utter_status open_part(const tortoise_files *files, tortoise_part part, const char *path,
                              bool is_inside)
{
    weight_file *file, *none = NULL;
    TRY(weights_open(path, &file));
    const utter_status status = is_inside ? rename_inside(file, part) : UTTER_OK;
    const bool fits = status == UTTER_OK && is_part(file, part);
    if (!fits || !atomic_compare_exchange_strong(&files->at[part], &none, file))
        weights_close(file);
    if (fits || is_inside) return status;
    return fail(UTTER_EFORMAT,
                "%s has no tensor %s, so it is not Tortoise's %s; give that part's own file", path,
                SIGNS[part].usual, TORTOISE_PARTS[part]);
}

utter_status tortoise_keep_damage(tortoise_files *files, tortoise_part part, utter_status status)
{
    if (status == UTTER_ENOMEM) return status;
    keep_failure(&files->damage[part], status);
    return UTTER_OK;
}

utter_status tortoise_files_open(tortoise_files *files, const model_source *from)
{
    char *const *paths = from->paths;
    if (!paths[PART_GPT])
        return fail(UTTER_ENOTFOUND,
                    "the model lacks " TORTOISE_MAIN_FILE "; put it with the other files");
    if (!(files->at = calloc(PART_TOKENIZER, sizeof *files->at))) return fail_memory();
    if (from->on_hub) files->on_hub = *from->on_hub;
    TRY(open_part(files, PART_GPT, paths[PART_GPT], false));
    const weight_file *first = files->at[PART_GPT];
    for (tortoise_part part = PART_GPT + 1; part < PART_TOKENIZER; part++)
        if (paths[part])
            TRY(tortoise_keep_damage(files, part, open_part(files, part, paths[part], false)));
        else if (weights_is_gguf(first))
            TRY(open_part(files, part, paths[PART_GPT], true));

    if (paths[PART_TOKENIZER]) {
        const utter_status status = json_tokenizer_read(paths[PART_TOKENIZER], BPE_MAX_FILE,
                                                        WEIGHT_MAX_JSON_VALUES, &files->tokenizer);
        return status == UTTER_OK
                   ? UTTER_OK
                   : fail(status, "%s: %s", paths[PART_TOKENIZER], utter_last_error());
    }
    if (!weights_string(first, TOKENIZER_KEY)) return UTTER_OK;
    return json_key_read(first, TOKENIZER_KEY, &files->tokenizer);
}

void tortoise_files_close(tortoise_files *files)
{
    for (int i = 0; files->at && i < PART_TOKENIZER; i++)
        weights_close(files->at[i]);
    free(files->at);
    json_decref(files->tokenizer);
}

/* ---- Parts by need --------------------------------------------------------------------------- */

bool tortoise_may_have(const tortoise_files *files, tortoise_part part)
{
    return files->at[part] || files->damage[part].status || files->on_hub.parts & PART_BIT(part);
}

static utter_status fetch_part(const tortoise_files *files, tortoise_part part, hub_options hub)
{
    const hub_parts *from = &files->on_hub;
    char *file = tortoise_part_file(from->main_file, part), *path;
    if (!file) return fail_memory();
    hub.commit = *from->commit ? from->commit : NULL;
    utter_status status = hub_fetch_optional(from->repo, file, &hub, &path);
    if (path) status = open_part(files, part, path, false);
    free(path);
    free(file);
    if (status != UTTER_ENOTFOUND) return status;
    return fail(status,
                "the hub no longer has the cached version of %s; `utter pull` gets the newest",
                from->repo);
}

utter_status tortoise_require(const tortoise_files *files, tortoise_part part,
                              const hub_options *hub, const char *purpose, const char *other_remedy)
{
    TRY(kept_failure(&files->damage[part]));
    if (!files->at[part] && files->on_hub.parts & PART_BIT(part)) {
        const utter_status status = fetch_part(files, part, *hub);
        if (status != UTTER_OK) return fail(status, "for %s, %s", purpose, utter_last_error());
    }
    if (files->at[part]) return UTTER_OK;
    return fail(UTTER_ENOTFOUND,
                "%s needs %s.pth, which this model lacks; %sadd the file, or name it as the part "
                "%s=PATH",
                purpose, TORTOISE_PARTS[part], other_remedy, TORTOISE_PARTS[part]);
}
