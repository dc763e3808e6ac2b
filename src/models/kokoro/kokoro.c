/* Kokoro-82M (hexgrad, 2025): StyleTTS 2 with an iSTFTNet decoder, at 24 kHz.
 *
 *   sentence ─ symbols.c ─▶ ids ─┐             ┌─ pitch ─ source.c ─┐
 *                                ├─ network.c ─┤                    ├─▶ spectra ─▶ samples
 *   voice ─ voices.c ─▶ style ───┘             └─ content ──────────┘ */
#include "models/kokoro/kokoro.h"

#include <stdlib.h>
#include <string.h>

#include "family/catalogue.h"
#include "family/open.h"
#include "models/kokoro/network.h"
#include "models/kokoro/speech.h"
#include "models/kokoro/symbols.h"
#include "models/kokoro/voices.h"
#include "text/phonemes/phonemes.h"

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

static const stage_types DECODER = { .at_auto = IN_F32 | IN_Q16 },
                         RESBLOCKS = { .at_auto = IN_F32 | IN_Q16 | IN_INT8 };

/* Only the decoder's large kernels lose bits, so durations and pitch never change. */
static weight_type stored_type(const found_tensor *t, utter_precision precision)
{
    const bool is_kernel =
        t->weight->rank == 3 && t->weight->shape[0] > 1 && t->weight->shape[1] > 1;
    if (!is_kernel || strstr(t->name.text, "decoder.") != t->name.text) return WEIGHT_F32;
    return stage_stored(DECODER, precision);
}

static utter_status load(void *model, net *n, const model_source *from)
{
    kokoro *k = model;
    const kokoro_types types = { stage_allowed(DECODER, from->precision),
                                 stage_allowed(RESBLOCKS, from->precision) };
    if (!from->converter) phonemes_prepare();
    TRY(kokoro_network_load(&k->network, n, types));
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
                                .types = k->network.types };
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
    .speech =
        &(const speech_family){ open_model, close_model, &KOKORO_SYNTHESIS,
                                .hash_voice = kokoro_hash_voice, .phonemise = kokoro_phonemise,
                                .list_voice_files = kokoro_list_voice_files,
                                .languages = KOKORO_LANGUAGES },
};
