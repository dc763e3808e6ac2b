#include "codecs/acestep/checkpoint.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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
    if (c->tokenizer.file) TRY(acestep_config_from_weights(&c->config, c->tokenizer.file));
    if (c->vae) TRY(acestep_config_from_weights(&c->config, c->vae));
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
utter_status acestep_read_silence(const acestep_checkpoint *c, int latent_width, float **out)
{
    const size_t width = latent_width, frames = c->config.frames_per_code;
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
