/* Kokoro-82M (hexgrad, 2025): StyleTTS 2 with an iSTFTNet decoder, at 24 kHz.
 *
 *   sentence ─ symbols.c ─▶ ids ─┐             ┌─ pitch ─ source.c ─┐
 *                                ├─ network.c ─┤                    ├─▶ spectra ─▶ samples
 *   voice ─ voices.c ─▶ style ───┘             └─ content ──────────┘ */
#include "models/kokoro/kokoro.h"

#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "family/catalogue.h"
#include "family/open.h"
#include "models/kokoro/network.h"
#include "models/kokoro/speech.h"
#include "models/kokoro/symbols.h"
#include "models/kokoro/utterance.h"
#include "models/kokoro/voices.h"
#include "nn/verdict.h"
#include "text/phonemes/phonemes.h"
#include "text/unicode.h"

/* At 1.5 the model starts to lose words. Below 0.8 it is no clearer than stretched sound, and its
 * memory grows with the length. */
#define SLOWEST_PACE 0.8f
#define FASTEST_PACE 1.25f

static const char *const PARTS[] = { "model", NULL };

static const utter_setting SETTINGS[] = {
    SPEECH_SETTINGS,
    { "noise_scale", NUMBER(0, 2),
      DEFAULT(1, "breath in the source; at 0 the seed has no effect") },
    { 0 },
};

static const release RELEASES[] = {
    { "kokoro", KOKORO_REPO, KOKORO_MAIN_FILE, 326000000, KOKORO_VOICE_COUNT },
    { 0 },
};
static const catalogue CATALOGUE = { "en", RELEASES };

/* Only the decoder's large kernels lose bits, so durations and pitch never change. */
static weight_type stored_type(const found_tensor *t, utter_precision precision)
{
    const bool is_kernel =
        t->weight->rank == 3 && t->weight->shape[0] > 1 && t->weight->shape[1] > 1;
    if (!is_kernel || strstr(t->name.text, "decoder.") != t->name.text) return WEIGHT_F32;
    return stage_stored(KOKORO_DECODER, precision);
}

/* The probe plans its piece once. */
typedef struct {
    kokoro_network *network;
    kokoro_utterance piece;
    float style[KOKORO_STYLE];
} loading;

static utter_status record_sound(void *user, net *n)
{
    return kokoro_load_sound(((loading *)user)->network, n);
}

static utter_status plan_probe(void *user, buffer *input)
{
    enum { MOST_IDS = 32, MOST_FRAMES = 80 };
    (void)input;
    loading *l = user;
    int32_t ids[MOST_IDS] = { 0 };
    int count = 1;
    for (const char *symbols = "ʃi sˈɔ mI dˈɛsk"; *symbols;)
        ids[count++] = kokoro_id(unicode_next(&symbols));
    count++;
    /* Voices are files apart from the model, so the probe has a timbre of its own, as widely spread
     * as theirs. It loses about 7 dB more than they do, so the verdict errs on the safe side. */
    random_normal(random_key(1, 0, 0), 0, KOKORO_HALF_STYLE, l->style);
    for (int i = 0; i < KOKORO_HALF_STYLE; i++)
        l->style[i] *= 0.125f;

    kokoro_utterance *u = &l->piece;
    kokoro_utterance_free(u);
    TRY(kokoro_utterance_init(u, l->network, NULL));
    TRY(kokoro_plan(u, ids, count, l->style, FASTEST_PACE, false));
    if (u->frames > MOST_FRAMES)
        TRY(kokoro_plan(u, ids, count, l->style, FASTEST_PACE * (float)u->frames / MOST_FRAMES,
                        false));
    return kokoro_make_source(u, 1, 1);
}

static utter_status probe(void *user, const buffer *input, probe_output *out)
{
    (void)input;
    kokoro_utterance *u = &((loading *)user)->piece;
    TRY(kokoro_generate(u));
    return buffer_append(&out->values, u->samples.data, u->frames * KOKORO_FRAME * sizeof(float));
}

static utter_status load_network(kokoro_network *network, net *n)
{
    static const measured_network sound = { "decoder", OUTPUT_SOUND, record_sound, probe,
                                            plan_probe };
    TRY(kokoro_load_prosody(network, n));
    loading l = { .network = network };
    const utter_status status = net_record_measured(n, &sound, &l);
    kokoro_utterance_free(&l.piece);
    return status;
}

static utter_status load(void *model, net *n, const model_source *from)
{
    kokoro *k = model;
    if (!from->converter) phonemes_prepare();
    TRY(load_network(&k->network, n));
    if (from->converter) return UTTER_OK; /* The voices stay in their own files. */

    if (!(k->voices = kokoro_voices_new(from->paths[0]))) return fail_memory();
    k->shared = (speech_model){ .sample_rate = KOKORO_RATE,
                                .locale = KOKORO_LANGUAGES[0],
                                .languages = KOKORO_LANGUAGES,
                                .voices = (char **)KOKORO_VOICES,
                                .voice_count = KOKORO_VOICE_COUNT,
                                .language_of_mix = kokoro_language_of,
                                .longest_piece = 400,
                                .longest_raw_piece = 2 * KOKORO_MOST_SYMBOLS,
                                .gain = 1.5f,
                                .slowest_pace = SLOWEST_PACE,
                                .fastest_pace = FASTEST_PACE,
                                .takes_phonemes = true,
                                .types = n->used };
    /* Loads a voice now, to spare the first request. Only those that need it fail without it. */
    return phonemes_check_voice(kokoro_espeak_voice(0)) == UTTER_ENOMEM ? UTTER_ENOMEM : UTTER_OK;
}

static void close_model(speech_model *model)
{
    kokoro *k = (kokoro *)model;
    kokoro_network_free(&k->network);
    kokoro_voices_free(k->voices);
    free(k);
}

static utter_status open_model(const model_source *from, speech_model **out)
{
    weight_file *file;
    TRY(kokoro_open_file(from->paths[0], &file));
    kokoro *m = calloc(1, sizeof *m);
    if (m) *out = &m->shared;
    return source_load_file(from, file, load, m);
}

const family KOKORO_FAMILY = {
    .name = "kokoro",
    .settings = SETTINGS,
    .architecture = "kokoro",
    .recognises = kokoro_recognises,
    .parts = PARTS,
    .pull_rest = kokoro_pull_voices,
    .catalogue = &CATALOGUE,
    .stored_type = stored_type,
    .lacks_blocks = true,
    .is_large = true,
    .speech =
        &(const speech_family){ open_model, close_model, &KOKORO_SYNTHESIS,
                                .hash_voice = kokoro_hash_voice, .phonemise = kokoro_phonemise,
                                .list_voice_files = kokoro_list_voice_files,
                                .languages = KOKORO_LANGUAGES },
};
