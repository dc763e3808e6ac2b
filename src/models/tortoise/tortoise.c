/* Tortoise (Betker 2023): a voice and English text, to 24 kHz speech by a fast path or a slow one.
 *
 *   sentence ─ cleaners.c, script.c ─▶ ids ─┐
 *   recordings ─ voices.c ─▶ two latents ───┴─ gpt.c, takes.c ─▶ codes [N], latents [N][1024]
 *
 *   fast     latents of one take ─ stretch.c ─▶ frames ─ HiFi-GAN ─▶ samples, as they are drawn
 *   quality  takes ─ clvp.c ─▶ the best ─ diffusion.c ─▶ mel [F][100] ─ UnivNet ─▶ samples */
#include "models/tortoise/tortoise.h"

#include <stdlib.h>

#include "family/catalogue.h"
#include "models/tortoise/clone.h"
#include "models/tortoise/convert.h"
#include "models/tortoise/plan.h"
#include "models/tortoise/script.h"
#include "models/tortoise/speech.h"
#include "models/tortoise/vocoders.h"
#include "models/tortoise/voices.h"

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
                                .clip_rate = CLIP_RATE };
    return UTTER_OK;
}

void tortoise_release(tortoise *m)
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
    .convert = tortoise_convert,
    .speech = &(const speech_family){ open_model, close_model, tortoise_begin, tortoise_say,
                                      tortoise_read, tortoise_end, tortoise_clone,
                                      .import_voice = tortoise_import_voice,
                                      .languages = (const char *const[]){ "en", NULL },
                                      .lacks_phonemes = true,
                                      .longest_clip_seconds = LONGEST_CLIP_SECONDS },
};
