#include "models/piper/piper.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "family/alphabet.h"
#include "family/open.h"
#include "models/piper/config.h"
#include "models/piper/symbols.h"
#include "models/piper/utterance.h"
#include "nn/probe.h"
#include "text/phonemes/phonemes.h"

/* The voices were trained on single sentences, and attention costs the square of the length.
 * Digits can spell many more symbols than they have characters, so both are limited. */
enum { PIECE_CHARACTERS = 400, PIECE_SYMBOLS = 600, RAW_SYMBOLS = 4000 };

/* Piper scales each sentence to full scale, which a stream cannot. Voices peak at 0.3 to 0.6. */
#define GAIN 1.5f

/* From 1.25 on, a voice can lose more words than stretched sound does. At 0.5 they are still as
 * clear. */
#define SLOWEST_PACE 0.5f
#define FASTEST_PACE 1.1f

static const char *const PARTS[] = { "model", "config", NULL };

enum { NOISE_SCALE = SPEECH_SETTING_COUNT, NOISE_W, LENGTH_SCALE };
static const utter_setting SETTINGS[] = {
    SPEECH_SETTINGS,
    { "noise_scale", NUMBER(0, 2), DEFAULT(PIPER_NOISE_SCALE, "variation in the sound") },
    { "noise_w", NUMBER(0, 2), DEFAULT(PIPER_NOISE_W, "variation in the timing") },
    { "length_scale", NUMBER(0.1, 10), DEFAULT(PIPER_LENGTH_SCALE, "length of each sound") },
    { 0 },
};

typedef struct {
    speech_model shared; /* first, so that the two pointers convert */
    piper_config config;
    vits vits;
} piper;

/* ---- Opening --------------------------------------------------------------------------------- */

static char *config_file(const char *main_file, int part)
{
    (void)part;
    return string_printf("%s.%s", main_file, strrchr(main_file, '.')[1] == 'O' ? "JSON" : "json");
}

/* Names may be numbers, so a speaker that the file does not name cannot go by its bare index. */
static utter_status name_speakers(piper *p)
{
    if (p->config.speakers == 1) return UTTER_OK;
    char **names = p->shared.voices = calloc(p->config.speakers, sizeof *names);
    if (!names) return fail_memory();
    p->shared.voice_count = p->config.speakers;

    const char *speaker;
    const json_t *index;
    json_object_foreach(p->config.speaker_ids, speaker, index) {
        char **slot = &names[json_integer_value(index)];
        if (!*slot && !(*slot = strdup(speaker))) return fail_memory();
    }
    for (int i = 0; i < p->config.speakers; i++)
        if (!names[i] && !(names[i] = string_printf("speaker-%d", i))) return fail_memory();
    return UTTER_OK;
}

/* Only the flow's and the decoder's kernels lose bits, so the durations never change. `auto` does
 * not round a BF16 file again. */
static weight_type stored_type(const found_tensor *t, utter_precision precision)
{
    const char *text = t->name.text;
    const bool in_flow = strstr(text, "flow.") == text;
    if (t->weight->rank != 3 || (!in_flow && strstr(text, "dec.") != text)) return WEIGHT_F32;
    if (precision == UTTER_PRECISION_AUTO && t->weight->type == WEIGHT_BF16) return WEIGHT_BF16;
    return stage_stored(in_flow ? VITS_FLOW : VITS_DECODER, precision);
}

typedef struct {
    piper *model;
    const char *config_path;
} loading;

static utter_status record(void *user, net *n)
{
    const loading *l = user;
    TRY(vits_load(&l->model->vits, n));
    return piper_config_load(&l->model->config, l->config_path, n->file, &l->model->vits);
}

/* About a second of speech. A voice that has none of these symbols gets any ids. */
static utter_status spell_probe(void *user, buffer *ids)
{
    enum { SYMBOLS = 32 };
    const piper *p = ((const loading *)user)->model;
    buffer symbols = { 0 };
    utter_status status = piper_symbols(
        &p->config, p->config.espeak_voice ? "ʃiː sˈɔː maɪ dˈɛsk." : "she saw my desk.", &symbols);
    if (status == UTTER_OK)
        status = piper_ids(&p->config, &(const char *){ buffer_text(&symbols) }, SYMBOLS, ids);
    buffer_free(&symbols);
    return status != UTTER_OK || ids->size ? status : probe_ids(SYMBOLS, p->vits.symbols, ids);
}

static void draw_probe_noise(void *user, noise_stage stage, size_t first, size_t count,
                             float *values)
{
    (void)user;
    random_normal(random_key(1, 0, stage), first, count, values);
}

/* The voice's own settings are left out, since a request may replace them. */
static utter_status probe(void *user, const buffer *ids, probe_output *out)
{
    enum { MOST_SAMPLES = 1 << 15 };
    const piper *p = ((const loading *)user)->model;
    const utterance_options options = {
        p->config.default_speaker, PIPER_NOISE_SCALE, 0,
        PIPER_LENGTH_SCALE,        .pace = 1,         .draw = draw_probe_noise
    };
    TRY(buffer_reserve(&out->values, MOST_SAMPLES * sizeof(float)));
    utterance u;
    size_t count = 0;
    utter_status status = utterance_init(&u, &p->vits, NULL);
    if (status == UTTER_OK)
        status = utterance_start(&u, (const int32_t *)ids->data, (int)(ids->size / sizeof(int32_t)),
                                 &options);
    if (status == UTTER_OK)
        status = utterance_read(&u, (float *)out->values.data, MOST_SAMPLES, &count);
    buffer_set_size(&out->values, count * sizeof(float));
    utterance_free(&u);
    return status;
}

static utter_status load(void *model, net *n, const model_source *from)
{
    static const measured_network network = { "voice", OUTPUT_SOUND, record, probe, spell_probe };
    piper *p = model;
    const piper_config *c = &p->config;
    if (!from->converter) phonemes_prepare();
    TRY(net_record_measured(n, &network, &(loading){ p, from->paths[PIPER_PART_CONFIG] }));
    if (from->converter) return piper_config_to_gguf(c, &p->vits, from->converter->out);

    p->shared = (speech_model){ .sample_rate = c->sample_rate,
                                .locale = c->locale,
                                .default_voice = c->default_speaker,
                                .longest_piece = PIECE_CHARACTERS,
                                .longest_raw_piece = RAW_SYMBOLS,
                                .gain = GAIN,
                                .slowest_pace = SLOWEST_PACE,
                                .fastest_pace = FASTEST_PACE,
                                .takes_phonemes = c->espeak_voice != NULL,
                                .types = n->used };
    setting_give(&p->shared.defaults, NOISE_SCALE, c->noise_scale);
    setting_give(&p->shared.defaults, NOISE_W, c->noise_w);
    setting_give(&p->shared.defaults, LENGTH_SCALE, c->length_scale);
    /* Loads the voice now, to spare the first request. Only those that need it fail without it. */
    if (c->espeak_voice && phonemes_check_voice(c->espeak_voice) == UTTER_ENOMEM)
        return UTTER_ENOMEM;
    return name_speakers(p);
}

static void close_model(speech_model *model)
{
    piper *p = (piper *)model;
    for (int i = 0; i < model->voice_count; i++)
        free(model->voices[i]);
    free(model->voices);
    piper_config_free(&p->config);
    vits_free(&p->vits);
    free(p);
}

static utter_status open_model(const model_source *from, speech_model **out)
{
    piper *m = calloc(1, sizeof *m);
    if (m) *out = &m->shared;
    return source_load(from, load, m);
}

/* ---- Speaking -------------------------------------------------------------------------------- */

struct speech_state {
    const piper *model;
    const speech_request *request;
    utterance utterance;
    uint64_t seed; /* of the attempt in hand */
    uint64_t runs; /* of the model so far; each has its own noise */

    buffer symbols, ids;
    byte_string phrase; /* the symbols of those ids */
    const char *rest;   /* of the symbols: what no phrase has taken */
};

static void draw_noise(void *user, noise_stage stage, size_t first, size_t count, float *values)
{
    const speech_state *s = user;
    random_normal(random_key(s->seed, s->runs, stage), first, count, values);
}

static void end(speech_state *s)
{
    utterance_free(&s->utterance);
    buffer_free(&s->symbols);
    buffer_free(&s->ids);
}

static utter_status begin(speech_state *s, const speech_model *model, const speech_request *request)
{
    const piper *p = s->model = (const piper *)model;
    s->request = request;
    if (p->config.espeak_voice && !request->phonemes)
        TRY(phonemes_check_voice(p->config.espeak_voice));
    return utterance_init(&s->utterance, &p->vits, request->cancel);
}

static bool has_symbol(const speech_model *model, UChar32 symbol)
{
    return piper_has_symbol(&((const piper *)model)->config, symbol);
}

static utter_status read_letters(speech_state *s, const char *text)
{
    TRY(piper_symbols(&s->model->config, text, &s->symbols));
    return alphabet_check_letters(s->request, &s->model->shared, has_symbol,
                                  buffer_text(&s->symbols));
}

static utter_status read_respelled(const piper_config *c, const speech_request *r, const char *text,
                                   buffer *ipa, buffer *symbols)
{
    if (r->phonemes) return piper_symbols(c, text, symbols);
    TRY(piper_require_vowel_marks(c->espeak_voice, text));
    TRY(phonemes_from_text(c->espeak_voice, text, ipa));
    return piper_symbols(c, buffer_text(ipa), symbols);
}

static utter_status phonemise(const speech_model *model, const speech_request *r, const char *text,
                              buffer *symbols)
{
    const piper_config *c = &((const piper *)model)->config;
    buffer respelled = { 0 }, ipa = { 0 };
    buffer_set_size(symbols, 0);
    utter_status status = alphabet_respell(r, model, has_symbol, c->espeak_voice, text, &respelled);
    if (status == UTTER_OK) status = read_respelled(c, r, buffer_text(&respelled), &ipa, symbols);
    buffer_free(&respelled);
    buffer_free(&ipa);
    return status;
}

static utter_status say(speech_state *s, text_piece *piece)
{
    TRY(splitter_next(s->request->text, piece));
    if (!piece->text) return UTTER_OK;
    buffer_set_size(&s->symbols, 0);
    const bool takes_ipa = s->model->config.espeak_voice || s->request->phonemes;
    TRY(takes_ipa ? phonemise(&s->model->shared, s->request, piece->text, &s->symbols)
                  : read_letters(s, piece->text));
    s->rest = buffer_text(&s->symbols);
    return UTTER_OK;
}

static utter_status cut(speech_state *s, speech_phrase *phrase)
{
    const bool raw = s->request->raw;
    const char *first = s->rest;
    TRY(piper_ids(&s->model->config, &s->rest, raw ? RAW_SYMBOLS : PIECE_SYMBOLS, &s->ids));
    s->phrase = (byte_string){ first, (size_t)(s->rest - first) };
    phrase->is_last = !*s->rest;
    if (!raw || phrase->is_last) return UTTER_OK;
    return fail(UTTER_ELIMIT,
                "raw text is spoken in one piece, of at most %d phonemes; shorten it, or let utter "
                "split it",
                RAW_SYMBOLS);
}

typedef struct {
    flow flow;
    utterance *utterance;
} utterance_flow;

static utter_status read_samples(flow *f, void *samples, size_t wanted, size_t *count)
{
    return utterance_read(((utterance_flow *)f)->utterance, samples, wanted, count);
}

/* More noise than the voice's own is the likeliest cause of a garbled phrase, so each further
 * attempt has half the excess of the one before. */
static float noise_for(const speech_phrase *phrase, double asked, double own)
{
    return (float)(asked > own && phrase->attempt ? own + ldexp(asked - own, -phrase->attempt)
                                                  : asked);
}

static utter_status render(speech_state *s, speech_phrase *phrase, flow **sound)
{
    const speech_request *r = s->request;
    if (s->ids.size == 0) return UTTER_OK;

    const utterance_options options = {
        .speaker = r->voice,
        .noise_scale = noise_for(phrase, r->settings.at[NOISE_SCALE], s->model->config.noise_scale),
        .noise_w = noise_for(phrase, r->settings.at[NOISE_W], s->model->config.noise_w),
        .length_scale = (float)r->settings.at[LENGTH_SCALE],
        .pace = r->pace,
        .eager = s->runs == 0,
        .draw = draw_noise,
        .user = s,
    };
    s->runs += !phrase->was_rendered;
    s->seed = phrase_seed(r, phrase);
    const size_t ids = s->ids.size / sizeof(int32_t);
    TRY(utterance_start(&s->utterance, (const int32_t *)s->ids.data, (int)ids, &options));
    utterance_flow *f = flow_append(sound, sizeof *f, (flow){ 1, .read = read_samples });
    if (!f) return fail_memory();
    f->utterance = &s->utterance;
    return UTTER_OK;
}

/* No phrase is cut ahead, so each has been rendered. */
static utter_status time_symbols(speech_state *s, speech_phrase *phrase, bool is_rendered)
{
    (void)is_rendered;
    const size_t ids = s->ids.size / sizeof(int32_t);
    if (ids == 0) return UTTER_OK;
    for (size_t i = 0; i < ids; i++)
        phrase->samples += (size_t)s->utterance.frames[i] * s->utterance.model->hop;
    return piper_time_symbols(&s->model->config, s->request, s->phrase, s->utterance.frames, ids);
}

static const synthesis SYNTHESIS = {
    sizeof(speech_state), sizeof(speech_phrase), begin, end, say, cut, render, .time = time_symbols,
};

const family PIPER_FAMILY = {
    .name = "piper",
    .settings = SETTINGS,
    .parts = PARTS,
    .architecture = "piper",
    .part_file = config_file,
    .find_name = piper_find_name,
    .list = piper_list,
    .stored_type = stored_type,
    .lacks_blocks = true,
    .speech = &(const speech_family){ open_model, close_model, .synthesis = &SYNTHESIS,
                                      .phonemise = phonemise },
};
