/* utter bench: how fast a model runs on this machine. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "measures.h"
#include "terminal.h"
#include "text.h"
#include "tokens.h"
#include "voice.h"

enum { RUNS = 5, MOST_BENCH_BYTES = 100000 };

static const char paragraph[] =
    "The ferry left the harbor a little after dawn, while the gulls were still asleep on the roofs "
    "of town. Nobody on deck said much. A woman in a yellow coat poured coffee from a dented "
    "flask, and two boys counted the buoys as they slid past. Would the fog lift before noon? The "
    "captain thought so, though he had been wrong twice that week. By the time the island came "
    "into view, the sun had dried the benches and everyone was talking at once.";

/* Prints the lines that every kind of model has. The peak memory is one, so call this after the
 * runs. */
static void print_setup(const request *r, const utter_model *model, const measures *m)
{
    progress_clear();
    printf("model        %s\n", r->model ? r->model : UTTER_DEFAULT_MODEL);
    printf("device       %s\n", utter_model_device(model));
    printf("cpu          %s\n", utter_cpu_level());
    printf("threads      %u\n", utter_model_threads(model));
    printf("precision    %s\n", utter_model_precision(model));
    printf("load         %.0f ms\n", 1e3 * m->load_seconds);
    printf("peak memory  %.0f MB\n", (double)peak_memory_bytes() / 1e6);
}

/* ---- Speech ---------------------------------------------------------------------------------- */

static utter_status speak_to_nothing(utter_stream *stream, const text *t, measures *m)
{
    utter_status status = utter_stream_write(stream, t->bytes, t->size);
    if (status == UTTER_OK) status = utter_stream_end(stream);
    for (size_t count = 1; status == UTTER_OK && count > 0;) {
        float samples[4096];
        status = utter_stream_read(stream, samples, COUNT_OF(samples), &count);
        if (status == UTTER_OK) count_samples(m, count);
    }
    return status;
}

static int time_speech(utter_speak_options options, const utter_model *model, const text *t,
                       measures *m)
{
    options.flags |= UTTER_SPEAK_SEEDED; /* Every run then makes the same sound. */
    m->seed = options.seed;
    m->samples = 0;
    m->text_given_at = now();

    utter_stream *stream;
    TRY(check(utter_stream_open(model, &options, &stream)));
    const int status = check(speak_to_nothing(stream, t, m));
    m->seconds = now() - m->text_given_at;
    utter_stream_free(stream);
    return status;
}

static int bench_speech(const request *r, const utter_model *model, const text *t, measures *m)
{
    double first_audio[RUNS], seconds[RUNS];
    utter_speak_options options;
    utter_voice *cloned = NULL;
    int status = voice_choose(r, model, &options, &cloned);
    for (int i = 0; i < RUNS && status == DONE; i++) {
        progress_show("run %d of %d", i + 1, RUNS);
        status = time_speech(options, model, t, m);
        first_audio[i] = m->first_audio_seconds;
        seconds[i] = m->seconds;
    }
    utter_voice_free(cloned);
    TRY(status);
    m->first_audio_seconds = median(first_audio, RUNS);
    m->seconds = median(seconds, RUNS);

    print_setup(r, model, m);
    printf("first audio  %.1f ms\n", 1e3 * m->first_audio_seconds);
    printf("speed        %.1f times real time (%.1f s of speech in %.3f s, median of %d)\n",
           audio_seconds(model, m) / m->seconds, audio_seconds(model, m), m->seconds, RUNS);
    return r->json ? print_speech_json(r, model, m) : DONE;
}

/* ---- Text: reading a prompt, and then writing ------------------------------------------------ */

enum { PROMPT_TOKENS = 512, NEW_TOKENS = 128 };

/* Repeats the built-in text, which is ASCII and so may be cut after any token. */
static int fit_prompt(const request *r, const utter_model *model, size_t wanted, text *prompt)
{
    text repeated = { 0 };
    tokens found = { 0 };
    int status = DONE;
    while (status == DONE && found.count < wanted) {
        status = text_append(&repeated, prompt->bytes, prompt->size);
        if (status == DONE) status = text_append(&repeated, "\n", 1);
        if (status == DONE) status = tokens_find(r, model, repeated.bytes, repeated.size, &found);
    }
    prompt->size = 0;
    for (size_t i = 0; status == DONE && i < wanted; i++) {
        size_t size;
        const char *bytes = utter_token_bytes(model, found.ids[i], &size);
        status = text_append(prompt, bytes, size);
    }
    tokens_free(&found);
    text_free(&repeated);
    return status;
}

static int time_completion(const request *r, const utter_model *model, const text *prompt,
                           uint32_t new_tokens, utter_completion_facts *facts)
{
    /* min_tokens bars the end token. The user's settings follow these two, and so win. */
    char least[SETTING_BYTES], most[SETTING_BYTES];
    snprintf(least, sizeof least, "min_tokens=%u", utter_model_context_length(model));
    snprintf(most, sizeof most, "max_tokens=%u", new_tokens);
    const char *settings[2 + COUNT_OF(r->settings)] = { least, most };
    memcpy(settings + 2, r->settings, sizeof r->settings);
    utter_complete_options options = r->complete_options;
    options.settings = settings;
    options.flags |= UTTER_COMPLETE_SEEDED;

    utter_completion *completion;
    TRY(check(utter_completion_open(model, &options, &completion)));
    utter_status status = utter_completion_write(completion, prompt->bytes, prompt->size);
    for (size_t size = 1; status == UTTER_OK && size > 0;) {
        const char *piece;
        status = utter_completion_read(completion, &piece, &size);
    }
    *facts = *utter_completion_report(completion);
    utter_completion_free(completion);
    return check(status);
}

static void print_rate(const char *name, uint32_t count, double seconds)
{
    if (seconds > 0)
        printf("%-12s %.1f tokens/s (%u in %.3f s, median of %d)\n", name,
               per_second(count, seconds), count, seconds, RUNS);
    else
        printf("%-12s not measured: too few new tokens\n", name);
}

static int bench_text(const request *r, const utter_model *model, text *t, measures *m)
{
    const uint32_t context = utter_model_context_length(model);
    const uint32_t new_tokens = context / 4 < NEW_TOKENS ? context / 4 : NEW_TOKENS;
    const uint32_t room = context - new_tokens;
    if (!text_is_given(r))
        TRY(fit_prompt(r, model, room < PROMPT_TOKENS ? room : PROMPT_TOKENS, t));

    utter_completion_facts facts;
    double prompt_seconds[RUNS], new_seconds[RUNS];
    for (int i = 0; i < RUNS; i++) {
        progress_show("run %d of %d", i + 1, RUNS);
        TRY(time_completion(r, model, t, new_tokens, &facts));
        prompt_seconds[i] = facts.prompt_seconds;
        new_seconds[i] = facts.new_seconds;
    }
    facts.prompt_seconds = median(prompt_seconds, RUNS);
    facts.new_seconds = median(new_seconds, RUNS);

    print_setup(r, model, m);
    print_rate("prompt", facts.prompt_tokens, facts.prompt_seconds);
    print_rate("decoding", facts.new_steps, facts.new_seconds);
    return r->json ? print_completion_json(r, model, m, &facts) : DONE;
}

/* ---- Codecs, whose speed does not depend on what the input holds ----------------------------- */

enum { BENCH_SECONDS = 5, BLOCK_VALUES = 16384 };

typedef struct {
    const char *name;
    struct {
        uint32_t from, to;
        const char *words;
    } ways[2]; /* The first way that the model has is taken. */
} direction;

static const direction directions[] = {
    { "encoding",
      { { UTTER_AUDIO, UTTER_CODES, "audio to codes" },
        { UTTER_AUDIO, UTTER_LATENTS, "audio to latents" } } },
    { "decoding",
      { { UTTER_CODES, UTTER_AUDIO, "codes to audio" },
        { UTTER_LATENTS, UTTER_AUDIO, "latents to audio" } } },
};

typedef struct {
    const char *words; /* NULL if the model cannot go this way */
    double audio_seconds, seconds;
} timing;

typedef struct {
    uint32_t form, width, entries, state;
    size_t left; /* rows */
} noise;

static int give_noise(void *user, void *rows, size_t capacity, size_t *count)
{
    noise *n = user;
    *count = capacity < n->left ? capacity : n->left;
    n->left -= *count;
    for (size_t i = 0; i < *count * n->width; i++) {
        n->state = n->state * 1664525 + 1013904223;
        if (n->form == UTTER_CODES)
            ((int32_t *)rows)[i] = (int32_t)((n->state >> 8) % n->entries);
        else
            ((float *)rows)[i] = (float)(n->state >> 8) * 0x1p-24f - 0.5f;
    }
    return 0;
}

static noise noise_for(const utter_codec_facts *c, uint32_t form, double *audio_seconds)
{
    const bool is_audio = form == UTTER_AUDIO, is_codes = form == UTTER_CODES;
    const double row = is_audio ? 1 : (double)c->hop * (is_codes ? c->frames_per_code : 1);
    const double rows = row > 0 ? ceil(BENCH_SECONDS * (double)c->sample_rate / row) : 0;
    *audio_seconds = rows * row / c->sample_rate;
    const uint32_t width = is_audio ? c->channels : is_codes ? c->codebooks : c->latent_width;
    return (noise){ form, width, c->entries, 1, (size_t)rows };
}

static utter_status run_once(const utter_model *model, const utter_coder_options *o, timing *t)
{
    static float block[BLOCK_VALUES];
    noise source = noise_for(utter_model_codec(model), o->from, &t->audio_seconds);
    const double start = now();
    utter_coder *coder;
    utter_status status = utter_coder_open(model, o, give_noise, &source, &coder);
    for (size_t count = 1; status == UTTER_OK && count > 0;)
        status = utter_coder_read(coder, block, BLOCK_VALUES / utter_coder_width(coder), &count);
    utter_coder_free(coder);
    t->seconds = now() - start;
    return status;
}

static int time_direction(const request *r, const utter_model *model, const direction *d, timing *t)
{
    for (size_t way = 0; way < COUNT_OF(d->ways); way++) {
        const utter_coder_options o = { sizeof o, d->ways[way].from, d->ways[way].to,
                                        .seed = r->seed.value, .settings = r->settings };
        double seconds[RUNS];
        utter_status status = UTTER_OK;
        for (int i = 0; status == UTTER_OK && i < RUNS; i++) {
            progress_show("%s, run %d of %d", d->name, i + 1, RUNS);
            status = run_once(model, &o, t);
            seconds[i] = t->seconds;
        }
        if (status == UTTER_EUNSUPPORTED) continue;
        TRY(check(status));
        t->words = d->ways[way].words;
        t->seconds = median(seconds, RUNS);
        break;
    }
    return DONE;
}

static double speed_of(const timing *t)
{
    return t->words ? t->audio_seconds / t->seconds : NAN;
}

static int bench_codec(const request *r, const utter_model *model, measures *m)
{
    if (text_is_given(r)) return misuse("a codec is timed on its own input; leave out the text");
    timing times[COUNT_OF(directions)] = { 0 };
    for (size_t i = 0; i < COUNT_OF(directions); i++)
        TRY(time_direction(r, model, &directions[i], &times[i]));
    if (!times[0].words && !times[1].words) return check(UTTER_EUNSUPPORTED);

    print_setup(r, model, m);
    for (size_t i = 0; i < COUNT_OF(directions); i++) {
        const timing *t = &times[i];
        if (!t->words) continue;
        printf("%-12s %.1f times real time (%s, %.1f s in %.3f s, median of %d)\n",
               directions[i].name, speed_of(t), t->words, t->audio_seconds, t->seconds, RUNS);
    }
    if (!r->json) return DONE;
    return print_json(r, model, m, "\"encoding_speed\":%s,\"decoding_speed\":%s",
                      figure(speed_of(&times[0])).text, figure(speed_of(&times[1])).text);
}

/* ---- The command ----------------------------------------------------------------------------- */

static int choose_text(const request *r, text *t)
{
    if (text_is_given(r)) return text_read(r, MOST_BENCH_BYTES, t);
    if (r->phonemes) return misuse("the built-in text is not IPA; give a text for --phonemes");
    return text_append(t, paragraph, sizeof paragraph - 1);
}

static int time_model(const request *r, const utter_model *model, text *t, measures *m)
{
    if (utter_model_abilities(model) & UTTER_CAN_SPEAK) return bench_speech(r, model, t, m);
    if (utter_model_abilities(model) & UTTER_CAN_LISTEN)
        return misuse("%s needs a recording; time it with `utter transcribe CLIP --json`",
                      utter_model_family(model));
    if (r->speak_options.voice || r->speak_options.speed != 0 || r->raw || r->phonemes)
        return misuse("--voice, --speed, --raw and --phonemes are for speech; leave them out");
    return utter_model_codec(model) ? bench_codec(r, model, m) : bench_text(r, model, t, m);
}

static int bench(const request *r)
{
    text t = { 0 };
    utter_model *model = NULL;
    measures m = { 0 };
    TRY(voice_check(r));
    int status = choose_text(r, &t);
    if (status == DONE) status = load_model(r, &model, &m);
    if (status == DONE) status = time_model(r, model, &t, &m);
    utter_model_close(model);
    text_free(&t);
    return status;
}

const command bench_command = {
    .name = "bench",
    .arguments = "[TEXT... | -f FILE] [OPTION]...",
    .summary = "measure how fast a model runs on this machine",
    .details = "Runs a model five times, and prints the load time, peak memory and median speed.\n"
               "A speech model speaks a built-in paragraph, or the text, without playing it. A\n"
               "text model reads a prompt of 512 tokens, or the text, and then writes 128. A\n"
               "codec encodes and decodes five seconds of noise.\n",
    .takes = TAKES_MODEL | TAKES_TEXT_MODEL | TAKES_TEXT | TAKES_SPEECH,
    .settings_of = UTTER_CAN_SPEAK | UTTER_CAN_COMPLETE | UTTER_CAN_ENCODE | UTTER_CAN_DECODE,
    .run = bench,
};
