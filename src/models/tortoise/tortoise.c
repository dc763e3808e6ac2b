/* Tortoise (Betker 2023): a voice and English text, to 24 kHz speech by a fast path or a slow one.
 *
 *   sentence ─ cleaners.c, script.c ─▶ ids ─┐
 *   recordings ─ voices.c ─▶ two latents ───┴─ gpt.c, takes.c ─▶ codes [N], latents [N][1024]
 *
 *   fast     latents of one take ─ stretching ─▶ frames ─ HiFi-GAN ─▶ samples, as they are drawn
 *   quality  takes ─ clvp.c ─▶ the best ─ diffusion.c ─▶ mel [F][100] ─ UnivNet ─▶ samples */
#include "models/tortoise/tortoise.h"

#include <stdlib.h>

#include "family/catalogue.h"
#include "models/tortoise/clone.h"
#include "models/tortoise/clvp.h"
#include "models/tortoise/denoiser.h"
#include "models/tortoise/model.h"
#include "models/tortoise/plan.h"
#include "models/tortoise/script.h"
#include "models/tortoise/vocoders.h"
#include "models/tortoise/voices.h"
#include "nn/net_gguf.h"

/* ---- Finding --------------------------------------------------------------------------------- */

/* This is the repository that the maker's code downloads. */
static const release RELEASES[] = {
    { "tortoise", "Manmay/tortoise-tts", TORTOISE_MAIN_FILE, .bytes = 4450000000 }, { 0 }
};
static const catalogue CATALOGUE = { "en", RELEASES };

enum { LONGEST_CLIP_SECONDS = 120 };

/* ---- Opening --------------------------------------------------------------------------------- */

/* It loads now, so that the packed cache has it. Damage stops only the requests that need it. */
static utter_status load_hifigan(tortoise *m, net *n)
{
    n->file = m->files.at[PART_HIFIGAN];
    n->allowed = m->allowed;
    if (!n->file) return UTTER_OK;
    return tortoise_keep_damage(&m->files, PART_HIFIGAN, record_hifigan(m, n, &m->hifigan));
}

static utter_status load(tortoise *m, net *n, const model_source *from)
{
    m->backend = from->backend;
    m->allowed = stage_allowed(TORTOISE_STAGES.others, from->precision);
    if (!(m->late = late_networks_new())) return fail_memory();
    TRY(tortoise_files_open(&m->files, from));
    TRY(tortoise_tokenizer(m->files.tokenizer, tokenizer_path(from->paths), &m->tokenizer));

    n->file = m->files.at[PART_GPT];
    TRY(gpt_load(&m->gpt, n, from->precision));
    if (bpe_size(m->tokenizer) > (size_t)m->gpt.text.ids.outputs)
        return fail(
            UTTER_EFORMAT,
            "%s has %zu tokens, and the model has %d; give the tokenizer that it was trained with",
            tokenizer_path(from->paths), bpe_size(m->tokenizer), m->gpt.text.ids.outputs);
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

/* Frees all that the model holds, however little has loaded. */
static void tortoise_release(tortoise *m)
{
    late_networks_free(m->late);
    graph_free(m->hifigan);
    gpt_free(&m->gpt);
    bpe_free(m->tokenizer);
    tortoise_files_close(&m->files);
}

static void close_model(speech_model *model)
{
    tortoise_release((tortoise *)model);
    free(model);
}

static utter_status open_model(const model_source *from, speech_model **out)
{
    tortoise *m = calloc(1, sizeof *m);
    if (!m) return fail_memory();
    *out = &m->shared;
    net n = { .backend = from->backend };
    const utter_status status = load(m, &n, from);
    net_finish(&n);
    return status;
}

/* ---- Converting ------------------------------------------------------------------------------ */

/* Each network is recorded with no back end, which checks it and lists the tensors that it uses. */

typedef struct {
    tortoise model;
    net net;
    buffer found;
    matrix_writer writer;
} converter;

static utter_status list_network(converter *c, const late_network *which)
{
    if (!late_is_there(&c->model, which)) return UTTER_OK;
    graph *graphs[LATE_MAX_GRAPHS] = { 0 };
    c->net.file = c->model.files.at[which->part];
    const utter_status status = which->record(&c->model, &c->net, graphs);
    for (int i = 0; i < LATE_MAX_GRAPHS; i++)
        graph_free(graphs[i]);
    return status;
}

/* What no network of the part asks for. */
static utter_status list_the_rest(converter *c, tortoise_part part)
{
    net *n = &c->net;
    n->file = c->model.files.at[part];
    n->graph = c->model.gpt.head; /* only to hold a failure */
    if (!n->file || part == PART_GPT) return UTTER_OK;
    if (part == PART_HIFIGAN) return record_hifigan(&c->model, n, &c->model.hifigan);
    if (part >= PART_RANDOM_GPT) return find_random_layers(n, (matrix[RANDOM_LAYERS]){ 0 });
    if (net_has(n, named(STOCK_LATENT))) net_find_any(n, named(STOCK_LATENT));
    return graph_status(n->graph);
}

static weight_type stored_type(const weight *w, utter_precision precision)
{
    enum { SMALL = 4096 };
    if (w->rank == 1 || w->count <= SMALL) return WEIGHT_F32;
    return stage_stored(TORTOISE_STAGES.others, precision);
}

static utter_status put_listed(converter *c, utter_precision precision)
{
    found_tensor *found = (found_tensor *)c->found.data;
    const size_t count = c->found.size / sizeof *found;
    for (found_tensor *t = found; t < found + count; t++) {
        tortoise_part part = PART_GPT;
        while (c->model.files.at[part] != t->file)
            part++;
        t->name = converted_name(part, t->name);
        t->type = stored_type(t->weight, precision);
        t->stride = t->dilation = 0; /* The code knows them. */
    }
    net_put_tensors(c->writer.out, found, count);
    return gguf_writer_finish(c->writer.out);
}

static utter_status put_tokenizer(converter *c, char *const *paths)
{
    const json_t *given = c->model.files.tokenizer;
    TRY(tortoise_tokenizer(given, tokenizer_path(paths), &c->model.tokenizer));
    if (!given) return UTTER_OK;
    char *text = json_dumps(given, JSON_COMPACT);
    if (!text) return fail_memory();
    gguf_put_string(c->writer.out, TOKENIZER_KEY, text);
    free(text);
    return UTTER_OK;
}

static utter_status convert(converter *c, const model_source *from)
{
    const late_network *const networks[] = { &VOICE_ENCODERS[VOICE_OF_GPT],
                                             &VOICE_ENCODERS[VOICE_OF_DIFFUSION], &CLVP, &DENOISER,
                                             &UNIVNET };
    TRY(tortoise_files_open(&c->model.files, from));
    for (tortoise_part part = PART_GPT; part < PART_TOKENIZER; part++)
        TRY(kept_failure(&c->model.files.damage[part]));
    TRY(put_tokenizer(c, from->paths));
    c->net = (net){ c->model.files.at[PART_GPT], .found = &c->found };
    TRY(gpt_put(&c->model.gpt, &c->net, &c->writer, from->precision));
    for (size_t i = 0; i < COUNT_OF(networks); i++)
        TRY(list_network(c, networks[i]));
    for (tortoise_part part = PART_GPT; part < PART_TOKENIZER; part++)
        TRY(list_the_rest(c, part));
    return put_listed(c, from->precision);
}

/* The file holds every part that the model has. */
static utter_status convert_model(const model_source *from, gguf_writer *out)
{
    converter c = { .writer = { out, .keep_blocks = from->precision == UTTER_PRECISION_AUTO } };
    const utter_status status = convert(&c, from);
    matrix_writer_free(&c.writer);
    buffer_free(&c.found);
    net_finish(&c.net);
    tortoise_release(&c.model);
    return status;
}

const family TORTOISE_FAMILY = {
    .name = "tortoise",
    .settings = TORTOISE_SETTINGS,
    .architecture = "tortoise",
    .recognises = tortoise_recognises,
    .parts = TORTOISE_PARTS,
    .optional_parts = ~PART_BIT(PART_GPT),
    .late_parts = ~(PART_BIT(PART_GPT) | PART_BIT(PART_HIFIGAN) | PART_BIT(PART_TOKENIZER)),
    .is_large = true,
    .part_file = tortoise_part_file,
    .catalogue = &CATALOGUE,
    .convert = convert_model,
    .speech = &(const speech_family){ open_model, close_model, tortoise_begin, tortoise_say,
                                      tortoise_read, tortoise_end, tortoise_clone,
                                      .import_voice = tortoise_import_voice,
                                      .languages = (const char *const[]){ "en", NULL },
                                      .lacks_phonemes = true,
                                      .longest_clip_seconds = LONGEST_CLIP_SECONDS },
};
