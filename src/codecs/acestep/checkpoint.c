#include "codecs/acestep/checkpoint.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "family/config.h"

/* ---- Where the files lie, in the maker's repositories and in diffusers' ---------------------- */

#define TEXT_FOLDER "Qwen3-Embedding-0.6B"

/* A file in a folder next to that of `path`. A path on the hub may not hold "..". */
static char *in_sibling(const char *path, const char *sibling)
{
    const char *file = base_name(path), *own = file - (file > path);
    while (own > path && own[-1] != '/')
        own--;
    const size_t length = file - own; /* with its slash */
    const bool is_named = length > 1 && strncmp(own, "./", 2) != 0 && strncmp(own, "../", 3) != 0;
    return string_printf("%.*s%s%s", (int)((is_named ? own : file) - path), path,
                         is_named ? "" : "../", sibling);
}

/* acestep.cpp's files lie in one folder, with the text encoder in either of two types. */
static char *gguf_part_file(const char *main_file, int part)
{
    if (part == ACESTEP_VAE) return path_beside(main_file, "vae-BF16.gguf");
    char *exact = path_beside(main_file, TEXT_FOLDER "-BF16.gguf");
    if (!exact || access(exact, F_OK) == 0) return exact;
    free(exact);
    return path_beside(main_file, TEXT_FOLDER "-Q8_0.gguf");
}

char *acestep_part_file(const char *main_file, int part)
{
    if (string_ends_with(main_file, ".gguf") &&
        (part == ACESTEP_VAE || part == ACESTEP_TEXT_ENCODER))
        return gguf_part_file(main_file, part);
    switch (part) {
    case ACESTEP_CONFIG: return config_beside(main_file, part);
    case ACESTEP_SILENCE:
        return string_ends_with(main_file, ACESTEP_PIPELINE_TOKENIZER)
                   ? in_sibling(main_file, "condition_encoder/" ACESTEP_DIFFUSERS_FILE)
                   : path_beside(main_file, "silence_latent.pt");
    case ACESTEP_VAE: return in_sibling(main_file, "vae/" ACESTEP_DIFFUSERS_FILE);
    case ACESTEP_TEXT_ENCODER: return in_sibling(main_file, TEXT_FOLDER "/model.safetensors");
    case ACESTEP_TOKENIZER: return in_sibling(main_file, TEXT_FOLDER "/tokenizer.json");
    default: return in_sibling(main_file, ACESTEP_PIPELINE_DETOKENIZER);
    }
}

/* ---- The config ------------------------------------------------------------------------------ */

#define KEY_CONFIG "acestep.config_json"
#define KEY_LEVELS "fsq_input_levels"

#define AT(member) CONFIG_MEMBER(acestep_config, member)

static const config_key KEYS[] = {
    { AT(sample_rate), 48000, 1000, 384000, .json = { "sampling_rate" } },
    { AT(frames_per_code), 5, 1, ACESTEP_MAX_GROUP, .json = { "pool_window_size" } },
    { AT(window), 128, 1, 1 << 30, .json = { "sliding_window" } },
    { AT(epsilon), 1e-6, FLT_MIN, 1, .json = { "rms_norm_eps" } },
    { AT(rope_theta), 1e6, 1, 1e12, .json = { "rope_theta" } },
};
static const config_fixed FIXED[] = {
    { "fsq_input_num_quantizers", .number = 1 },
    { "hidden_act", .word = "silu" },
    { 0 },
};
static const config_table TABLE = { KEYS, COUNT_OF(KEYS), config_unusable, FIXED };

acestep_config acestep_usual_config(void)
{
    acestep_config c = { .quantiser = { 6, 64000, { 8, 8, 8, 5, 5, 5 } } };
    config_set_defaults(&TABLE, &c);
    return c;
}

static bool read_levels(fsq *q, const json_t *levels)
{
    const size_t digits = json_array_size(levels);
    if (digits < 1 || digits > FSQ_MAX_DIGITS) return false;
    *q = (fsq){ (int)digits, .entries = 1 };
    for (size_t d = 0; d < digits; d++) {
        const json_int_t count = json_integer_value(json_array_get(levels, d));
        if (count < 2 || count > FSQ_MAX_ENTRIES / q->entries) return false;
        q->entries *= q->levels[d] = (int)count;
    }
    return true;
}

static utter_status read_json(void *config, json_t *root, const char *path)
{
    acestep_config *c = config;
    json_t *theta = config_get(root, "rope_parameters.rope_theta"); /* from transformers 5 on */
    if (theta && json_object_set(root, "rope_theta", theta) != 0) return fail_memory();
    TRY(config_read_json(&TABLE, c, root, path));
    c->is_turbo |= json_is_true(config_get(root, "is_turbo"));
    const json_t *levels = config_get(root, KEY_LEVELS);
    return !levels || read_levels(&c->quantiser, levels) ? UTTER_OK
                                                         : config_unusable(path, KEY_LEVELS);
}

utter_status acestep_config_from_json(acestep_config *c, const char *path)
{
    return config_parse_file(path, read_json, c);
}

/* acestep.cpp's GGUF files, and ours, hold the config.json in a key. */
static utter_status config_from_weights(acestep_config *c, const weight_file *file)
{
    if (!file || !weights_string(file, KEY_CONFIG)) return UTTER_OK;
    return config_parse_key(file, KEY_CONFIG, read_json, c);
}

utter_status acestep_config_to_gguf(const acestep_config *c, gguf_writer *out)
{
    json_t *levels = json_array();
    for (int d = 0; d < c->quantiser.digits; d++)
        json_array_append_new(levels, json_integer(c->quantiser.levels[d]));
    const bool complete = json_array_size(levels) == (size_t)c->quantiser.digits;
    json_t *root = config_to_json(&TABLE, c);
    const bool added = json_object_set_new(root, KEY_LEVELS, levels) == 0;
    const utter_status status =
        complete && added ? config_put_json(out, KEY_CONFIG, root, 0) : fail_memory();
    json_decref(root);
    return status;
}

/* ---- The tensors ----------------------------------------------------------------------------- */

static bool holds_vae(const weight_file *file)
{
    return file && (autoencoder_find(file, HALF_ENCODER).variational ||
                    autoencoder_find(file, HALF_DECODER).variational);
}

bool acestep_recognises(const weight_file *file)
{
    return holds_vae(file) || tokenizer_in(file).file;
}

/* A main file that is a VAE is the one that the user means, whatever other lies near it. */
static utter_status choose_vae_part(const weight_file *main_file, const char **path)
{
    if (!*path || !holds_vae(main_file)) return UTTER_OK;
    char *nearby = acestep_part_file(weights_path(main_file), ACESTEP_VAE);
    if (!nearby) return fail_memory();
    if (strcmp(*path, nearby) == 0) *path = NULL;
    free(nearby);
    return UTTER_OK;
}

static utter_status find_vae(acestep_checkpoint *c, const char *path)
{
    TRY(choose_vae_part(c->files[ACESTEP_MODEL], &path));
    if (path) TRY(weights_open(path, &c->files[ACESTEP_VAE]));
    c->vae = c->files[path ? ACESTEP_VAE : ACESTEP_MODEL];
    if (!holds_vae(c->vae))
        return path ? fail(UTTER_EFORMAT,
                           "%s holds no Oobleck VAE; give ACE-Step's as the part vae=PATH", path)
                    : UTTER_OK;

    for (half_kind kind = 0; kind < HALF_COUNT; kind++)
        c->halves[kind] = autoencoder_find(c->vae, kind);
    if (c->halves[HALF_ENCODER].variational) c->steps |= STEP_BIT(STEP_ENCODE);
    if (c->halves[HALF_DECODER].variational) c->steps |= STEP_BIT(STEP_DECODE);
    return UTTER_OK;
}

static utter_status find_silence(acestep_checkpoint *c, const char *path)
{
    if (path) TRY(weights_open(path, &c->files[ACESTEP_SILENCE]));
    c->silence = c->files[path ? ACESTEP_SILENCE : ACESTEP_MODEL];
    if (path || weights_find(c->silence, SILENCE_TENSOR)) c->steps |= STEP_BIT(STEP_QUANTISE);
    return UTTER_OK;
}

static utter_status find_detokenizer(acestep_checkpoint *c)
{
    weight_file **own = &c->files[ACESTEP_DETOKENIZER];
    if (!detokenizer_in(c->tokenizer.file).file) {
        char *path = acestep_part_file(weights_path(c->tokenizer.file), ACESTEP_DETOKENIZER);
        if (!path) return fail_memory();
        const utter_status status = access(path, F_OK) == 0 ? weights_open(path, own) : UTTER_OK;
        free(path);
        TRY(status);
    }
    c->detokenizer = detokenizer_in(*own ? *own : c->tokenizer.file);
    if (c->detokenizer.file) c->steps |= STEP_BIT(STEP_DEQUANTISE);
    return UTTER_OK;
}

static utter_status read_config(acestep_checkpoint *c, const char *path)
{
    c->config = acestep_usual_config();
    TRY(config_from_weights(&c->config, c->tokenizer.file));
    TRY(config_from_weights(&c->config, c->vae));
    return path ? acestep_config_from_json(&c->config, path) : UTTER_OK;
}

utter_status acestep_checkpoint_open(acestep_checkpoint *c, const model_source *from)
{
    const char *path = from->paths[ACESTEP_MODEL];
    if (path) TRY(weights_open(path, &c->files[ACESTEP_MODEL]));
    if (path && !acestep_recognises(c->files[ACESTEP_MODEL]))
        return fail(UTTER_EFORMAT,
                    "%s holds neither ACE-Step's tokenizer nor its VAE; give the file of its DiT "
                    "or of its VAE",
                    path);

    c->tokenizer = tokenizer_in(c->files[ACESTEP_MODEL]);
    const step_set wanted = from->steps & (c->tokenizer.file ? ALL_STEPS : VAE_STEPS);
    if (wanted & VAE_STEPS) TRY(find_vae(c, from->paths[ACESTEP_VAE]));
    if (wanted & STEP_BIT(STEP_QUANTISE)) TRY(find_silence(c, from->paths[ACESTEP_SILENCE]));
    if (wanted & STEP_BIT(STEP_DEQUANTISE)) TRY(find_detokenizer(c));
    c->steps &= wanted;
    return read_config(c, from->paths[ACESTEP_CONFIG]);
}

void acestep_checkpoint_close(acestep_checkpoint *c, converter *reader)
{
    for (size_t i = 0; i < COUNT_OF(c->files); i++)
        converter_close_file(reader, c->files[i]);
}

/* The maker saves a nameless [1][width][frames]. Others have [frames][width] or [1][frames][width].
 */
utter_status acestep_read_silence(const acestep_checkpoint *c, int latent_width, size_t frames,
                                  float **out)
{
    const size_t width = latent_width;
    const weight *named_tensor = weights_find(c->silence, SILENCE_TENSOR);
    const weight *w = named_tensor ? named_tensor : weights_find(c->silence, "tensor");
    const bool is_matrix = w && (w->rank == 2 || (w->rank == 3 && w->shape[0] == 1));
    if (!is_matrix || w->shape[w->rank - (named_tensor ? 1 : 2)] != latent_width ||
        w->count < frames * width)
        return fail(UTTER_EFORMAT,
                    "%s holds no silence latent of %d channels and at least %zu frames; give the "
                    "model's silence_latent.pt as the part silence=PATH",
                    weights_path(c->silence), latent_width, frames);

    float *all = malloc(w->count * sizeof *all);
    *out = malloc(frames * width * sizeof **out);
    const utter_status status = all && *out ? weights_read(c->silence, w, all) : fail_memory();
    for (size_t i = 0; status == UTTER_OK && i < frames * width; i++)
        (*out)[i] = all[named_tensor ? i : i % width * (w->count / width) + i / width];
    free(all);
    return status;
}
