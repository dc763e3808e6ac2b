/* Tortoise (Betker 2023): a voice and English text, to 24 kHz speech by a fast path or a slow one.
 *
 *   sentence ─ cleaners.c, script.c ─▶ ids ─┐
 *   recordings ─ voices.c ─▶ two latents ───┴─ candidates.c ─ ─▶ codes [N], latents [N][1024]
 *
 *   fast     latents of one take ─ stretching ─▶ frames ─ HiFi-GAN ─▶ samples, as they are drawn
 *   quality  codes ─ clvp.c ─▶ the best ─ diffusion.c ─▶ mel [F][100] ─ UnivNet ─▶ samples */
#include "models/tortoise/tortoise.h"

#include <stdlib.h>

#include "family/catalogue.h"
#include "family/config.h"
#include "family/open.h"
#include "models/tortoise/clvp.h"
#include "models/tortoise/diffusion.h"
#include "models/tortoise/model.h"
#include "models/tortoise/plan.h"
#include "models/tortoise/script.h"
#include "models/tortoise/vocoders.h"
#include "models/tortoise/voices.h"

/* ---- Finding --------------------------------------------------------------------------------- */

/* This is the repository that the maker's code downloads. */
static const release RELEASES[] = {
    { "tortoise", "Manmay/tortoise-tts", TORTOISE_MAIN_FILE, .bytes = 4450000000 }, { 0 }
};
static const catalogue CATALOGUE = { "en", RELEASES };

enum { LONGEST_CLIP_SECONDS = 120 };

/* ---- A converted file, which holds every part that the model has ----------------------------- */

static weight_type stored_type(const found_tensor *t, utter_precision precision)
{
    enum { SMALL = 4096 };
    if (t->weight->rank == 1 || t->weight->count <= SMALL) return WEIGHT_F32;
    return stage_stored(TORTOISE_STAGES.others, precision);
}

/* Records a network only so that its tensors are checked and found. */
static utter_status find_network(const tortoise *m, net *n, const lazy_network *which)
{
    if (!lazy_is_there(m, which)) return UTTER_OK;
    graph *graphs[LAZY_MAX_GRAPHS] = { 0 };
    n->file = m->files.at[which->part];
    const utter_status status = which->record(m, n, graphs);
    for (int i = 0; i < LAZY_MAX_GRAPHS; i++)
        graph_free(graphs[i]);
    return status;
}

/* Finds the tensors of a part that none of those networks asks for. */
static utter_status find_rest(tortoise *m, net *n, tortoise_part part)
{
    n->file = m->files.at[part];
    n->graph = m->gpt.decoder.heads[0]; /* only to hold a failure */
    if (!n->file) return UTTER_OK;
    if (part == PART_HIFIGAN) return record_hifigan(m, n, &m->hifigan);
    if (part >= PART_RANDOM_GPT) return find_random_layers(n, (matrix[RANDOM_LAYERS]){ 0 });
    if (net_has(n, named(STOCK_LATENT))) net_find_any(n, named(STOCK_LATENT));
    return graph_status(n->graph);
}

static utter_status put_model(tortoise *m, net *n, converter *c)
{
    const lazy_network *const networks[] = { &VOICE_ENCODERS[VOICE_OF_GPT],
                                             &VOICE_ENCODERS[VOICE_OF_DIFFUSION], &CLVP, &DENOISER,
                                             &UNIVNET };
    for (tortoise_part part = PART_GPT; part < PART_TOKENIZER; part++)
        TRY(kept_failure(&m->files.damage[part]));
    if (m->files.tokenizer)
        TRY(config_put_json(c->out, TOKENIZER_KEY, m->files.tokenizer, JSON_COMPACT));
    TRY(gpt_put(&m->gpt, n, c));
    for (size_t i = 0; i < COUNT_OF(networks); i++)
        TRY(find_network(m, n, networks[i]));
    for (tortoise_part part = PART_GPT + 1; part < PART_TOKENIZER; part++)
        TRY(find_rest(m, n, part));
    tortoise_name_found(&m->files, c);
    return UTTER_OK;
}

/* ---- Opening --------------------------------------------------------------------------------- */

/* It loads now, so that the packed cache has it. Damage stops only the requests that need it. */
static utter_status load_hifigan(tortoise *m, net *n)
{
    n->file = m->files.at[PART_HIFIGAN];
    if (!n->file) return UTTER_OK;
    return tortoise_keep_damage(&m->files, PART_HIFIGAN, hifigan_load(m, n));
}

static utter_status load(tortoise *m, net *n, const model_source *from)
{
    m->backend = from->backend;
    m->precision = from->precision;
    m->verdicts = from->verdicts;
    m->store = from->backend ? from->backend->store : NULL;
    if (!(m->lazy = lazy_networks_new())) return fail_memory();
    TRY(tortoise_files_open(&m->files, from));
    TRY(tortoise_tokenizer(m->files.tokenizer, tokenizer_path(from->paths), &m->tokenizer));

    n->file = m->files.at[PART_GPT];
    if (from->converter) return put_model(m, n, from->converter);
    TRY(gpt_load(&m->gpt, n, m->tokenizer, tokenizer_path(from->paths)));
    TRY(load_hifigan(m, n));
    m->shared = (speech_model){ .sample_rate = TORTOISE_RATE,
                                .locale = "en",
                                .longest_piece = 200,
                                .longest_raw_piece = 2000,
                                .gain = 1,
                                .types = n->used,
                                .codebooks = 1,
                                .longest_clip = (size_t)LONGEST_CLIP_SECONDS * CLIP_RATE,
                                .clip_rate = CLIP_RATE,
                                .defaults = tortoise_defaults(m) };
    return UTTER_OK;
}

static void close_model(speech_model *model)
{
    tortoise *m = (tortoise *)model;
    lazy_networks_free(m->lazy);
    graph_free(m->hifigan);
    gpt_free(&m->gpt);
    bpe_free(m->tokenizer);
    tortoise_files_close(&m->files);
    free(m);
}

static utter_status open_model(const model_source *from, speech_model **out)
{
    tortoise *m = calloc(1, sizeof *m);
    if (!m) return fail_memory();
    *out = &m->shared;
    net n = source_net(from, NULL);
    const utter_status status = load(m, &n, from);
    net_finish(&n);
    return status;
}

const family TORTOISE_FAMILY = {
    .name = "tortoise",
    .settings = TORTOISE_SETTINGS,
    .architecture = "tortoise",
    .recognises = tortoise_recognises,
    .parts = TORTOISE_PARTS,
    .optional_parts = ~PART_BIT(PART_GPT),
    .lazy_parts = ~(PART_BIT(PART_GPT) | PART_BIT(PART_HIFIGAN) | PART_BIT(PART_TOKENIZER)),
    .is_large = true,
    .part_file = tortoise_part_file,
    .catalogue = &CATALOGUE,
    .stored_type = stored_type,
    .speech = &(const speech_family){ open_model, close_model, &TORTOISE_SYNTHESIS, tortoise_clone,
                                      .import_voice = tortoise_import_voice,
                                      .languages = (const char *const[]){ "en", NULL },
                                      .lacks_phonemes = true,
                                      .longest_clip_seconds = LONGEST_CLIP_SECONDS },
};
