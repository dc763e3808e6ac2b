/* The parts of ACE-Step 1.5 that stand between audio and its music model.
 *
 *   audio [1920 T][2] ◀─ VAE ─▶ latents [T][64] ─ tokenizer, FSQ ─▶ codes [T / 5][1]
 *                                 hints [T][64] ◀─ detokenizer ──────┘
 *
 * The VAE is a codec. The codes are a plan of 80 bit/s, and the hints are for the music model. */
#include "codecs/acestep/acestep.h"

#include <stdlib.h>

#include "codecs/acestep/checkpoint.h"
#include "family/catalogue.h"
#include "family/codec_decoder.h"
#include "family/open.h"
#include "generate/solver.h"
#include "nn/codec_precision.h"

#define TEXT_PARTS (PART_BIT(ACESTEP_TEXT_ENCODER) | PART_BIT(ACESTEP_TOKENIZER))

static const char *const PARTS[] = { "model",        "config",    "silence", "vae",
                                     "text_encoder", "tokenizer", NULL };
static const step_set PART_STEPS[] = { CODE_STEPS, ALL_STEPS,  STEP_BIT(STEP_QUANTISE),
                                       VAE_STEPS,  CODE_STEPS, CODE_STEPS };

/* clang-format off */
static const utter_setting SETTINGS[] = {
    { "bpm", WHOLE(30, 300), VARYING("the model's choice", "beats in a minute") },
    { "timesignature", WHOLE(2, 6), VARYING("the model's choice", "beats in a bar; 6 is 6/8") },
    { "inference_steps", WHOLE(1, SOLVER_MAX_STEPS), VARYING("8 for turbo, or 50", "of diffusion") },
    { "shift", NUMBER(0.1, 10), VARYING("3 for turbo, or 1", "more spends more steps on form") },
    { "guidance_scale", NUMBER(1, 30), VARYING("7, and none for turbo", "1 is none") },
    { "dcw_scaler", NUMBER(0, 1), VARYING("0.05 for turbo, or 0", "corrects the low band") },
    { "dcw_high_scaler", NUMBER(0, 1), VARYING("0.02 for turbo, or 0", "corrects the high band") },
    { "audio_cover_strength", NUMBER(0, 1), DEFAULT(1, "the share of steps that see the source") },
    { "cover_noise_strength", NUMBER(0, 1), DEFAULT(0, "the share of the source in the start") },
    { "cover_from", CHOICE(2, "codes|latents"), DEFAULT_WORD("codes", "latents keep more of it") },
    { 0 },
};
/* clang-format on */

static const release RELEASES[] = {
    { "ace-step", ACESTEP_REPO, ACESTEP_MAIN_FILE, .bytes = 6340000000 },
    { 0 },
};
static const catalogue CATALOGUE = { "", RELEASES };

typedef struct {
    codec shared; /* first, so that the two pointers convert */
    fsq quantiser;
    autoencoder vae;
    acestep_stack tokenizer, detokenizer;
    float *silence; /* [frames_per_code][latent_width] */
} acestep;

/* ---- Opening --------------------------------------------------------------------------------- */

static bool has_step(const acestep_checkpoint *c, codec_step step)
{
    return c->steps & STEP_BIT(step);
}

static double bytes_needed(const acestep_checkpoint *c, codec_precision types)
{
    double encoding = 0, decoding = 0;
    if (has_step(c, STEP_ENCODE)) encoding += c->halves[HALF_ENCODER].parameters;
    if (has_step(c, STEP_QUANTISE)) encoding += tokenizer_parameters(c->tokenizer);
    if (has_step(c, STEP_DEQUANTISE)) decoding += detokenizer_parameters(c->detokenizer);
    if (has_step(c, STEP_DECODE)) decoding += c->halves[HALF_DECODER].parameters;
    return codec_weight_bytes(types.encoding, encoding) +
           codec_weight_bytes(types.decoding, decoding);
}

static utter_status record_decoder(codec *model, net *n, const void *checkpoint)
{
    acestep *m = (acestep *)model;
    const acestep_checkpoint *c = checkpoint;
    n->allowed = net_stage(n, CODEC_DECODER);
    TRY(autoencoder_load(&m->vae, n, &c->halves[HALF_DECODER]));
    *model = (codec){ c->steps, c->config.sample_rate, m->vae.channels, m->vae.hop,
                      .latent_width = m->vae.latent_width };
    return UTTER_OK;
}

static utter_status load_steps(acestep *m, net *n, const acestep_checkpoint *c,
                               codec_precision types)
{
    n->file = c->vae;
    n->allowed = types.encoding;
    if (has_step(c, STEP_ENCODE)) TRY(autoencoder_load(&m->vae, n, &c->halves[HALF_ENCODER]));
    if (has_step(c, STEP_DECODE))
        TRY(codec_load_decoder(
            n, (codec_decoder){ &ACESTEP_FAMILY, &m->shared, record_decoder, c, 0.2 }));
    n->allowed = types.decoding;
    if (has_step(c, STEP_DEQUANTISE))
        TRY(detokenizer_load(&m->detokenizer, n, c->tokenizer, c->detokenizer, &c->config));
    if (!has_step(c, STEP_QUANTISE)) return UTTER_OK;
    n->allowed = types.encoding;
    return tokenizer_load(&m->tokenizer, n, c->tokenizer, &c->config);
}

static utter_status agree_on_latents(acestep *m, const acestep_checkpoint *c)
{
    const int widths[] = { m->vae.latent_width, m->tokenizer.latent_width,
                           m->detokenizer.latent_width };
    int *agreed = &m->shared.latent_width;
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        if (*agreed && widths[i] && widths[i] != *agreed)
            return fail(UTTER_EFORMAT,
                        "%s has latents of %d channels, but %s has %d; use files of one model",
                        weights_path(c->tokenizer.file), widths[i],
                        widths[0] ? "the VAE" : "its tokenizer", *agreed);
        *agreed = MAX(*agreed, widths[i]);
    }
    return UTTER_OK;
}

static utter_status load(acestep *m, acestep_checkpoint *c, const model_source *from)
{
    const codec_precision types = codec_precision_of(from->precision);
    TRY(acestep_checkpoint_open(c, from));
    TRY(codec_check_memory(from->backend, "ACE-Step", bytes_needed(c, types)));

    net n = source_net(from, NULL);
    const utter_status status = load_steps(m, &n, c, types);
    net_finish(&n);
    TRY(status);

    m->quantiser = c->config.quantiser;
    m->shared =
        (codec){ c->steps, c->config.sample_rate, m->vae.channels, m->vae.hop, .types = n.used };
    if (c->steps & CODE_STEPS) {
        m->shared.codebooks = 1;
        m->shared.entries = m->quantiser.entries;
        m->shared.frames_per_code = c->config.frames_per_code;
    }
    TRY(agree_on_latents(m, c)); /* first, or the silence is blamed for a tokenizer's width */
    if (!has_step(c, STEP_QUANTISE)) return UTTER_OK;
    return acestep_read_silence(c, m->shared.latent_width, c->config.frames_per_code, &m->silence);
}

/* The tokenizer's names fit GGUF only without their root, so the detokenizer's need theirs. */
static utter_status put_rest(const acestep *m, const acestep_checkpoint *c, converter *out)
{
    if (c->tokenizer.file && !m->silence)
        return fail(UTTER_ENOTFOUND,
                    "%s lacks the silence latent that its tokenizer needs; give the model's "
                    "silence_latent.pt as the part silence=PATH",
                    weights_path(c->tokenizer.file));
    converter_rename(out, c->tokenizer.file, TOKENIZER_ROOT, "");
    if (c->files[ACESTEP_DETOKENIZER] && c->detokenizer.file && !*c->detokenizer.root)
        converter_rename(out, c->detokenizer.file, "", DETOKENIZER_ROOT);
    if (m->silence)
        converter_put_values(out, named(SILENCE_TENSOR), m->silence, m->shared.frames_per_code,
                             m->shared.latent_width);
    return acestep_config_to_gguf(&c->config, out->out);
}

static void close_model(codec *model)
{
    acestep *m = (acestep *)model;
    autoencoder_free(&m->vae);
    acestep_stack_free(&m->tokenizer);
    acestep_stack_free(&m->detokenizer);
    free(m->silence);
    free(m);
}

static utter_status open_model(const model_source *from, codec **out)
{
    acestep *m = calloc(1, sizeof *m);
    if (!m) return fail_memory();
    *out = &m->shared;
    acestep_checkpoint checkpoint = { 0 };
    utter_status status = load(m, &checkpoint, from);
    if (status == UTTER_OK && from->converter) status = put_rest(m, &checkpoint, from->converter);
    acestep_checkpoint_close(&checkpoint, from->converter);
    return status;
}

/* ---- Running --------------------------------------------------------------------------------- */

static utter_status read_clamped(flow *f, void *rows, size_t wanted, size_t *count)
{
    TRY(f->input->read(f->input, rows, wanted, count));
    float *samples = rows;
    for (size_t i = 0; i < *count * f->width; i++)
        samples[i] = MAX(-1, MIN(samples[i], 1));
    return UTTER_OK;
}

static utter_status append(const codec *model, codec_step step, const codec_request *request,
                           flow **chain)
{
    const acestep *m = (const acestep *)model;
    const flow_setting *how = &request->how;
    if (request->settings.given)
        return fail(UTTER_EINVAL, "ace-step's settings are for composing; leave them out");
    switch (step) {
    case STEP_ENCODE:
        if (!flow_append(chain, sizeof(flow), (flow){ (*chain)->width, .read = read_clamped }))
            return fail_memory();
        return flow_through(chain, m->vae.graphs[HALF_ENCODER], NULL, how);
    case STEP_QUANTISE:
        TRY(flow_pad(chain, model->frames_per_code, m->silence));
        TRY(flow_stack(chain, &m->tokenizer, how));
        return flow_fsq_codes(chain, &m->quantiser);
    case STEP_DEQUANTISE:
        TRY(flow_fsq_values(chain, &m->quantiser));
        return flow_stack(chain, &m->detokenizer, how);
    default: return flow_through(chain, m->vae.graphs[HALF_DECODER], NULL, how);
    }
}

const family ACESTEP_FAMILY = {
    .name = "ace-step",
    .settings = SETTINGS,
    .model_type = "acestep",
    .architecture = "acestep",
    .recognises = acestep_recognises,
    .parts = PARTS,
    .part_steps = PART_STEPS,
    .optional_parts = TEXT_PARTS,
    .lazy_parts = TEXT_PARTS,
    .gguf_parts = PART_BIT(ACESTEP_VAE) | PART_BIT(ACESTEP_TEXT_ENCODER),
    .part_file = acestep_part_file,
    .catalogue = &CATALOGUE,
    .stored_type = codec_stored_type,
    .codec = &(const codec_family){ open_model, close_model, NULL, append, .gives_hints = true },
    .composes = true,
};
