/* How fast a codec encodes and decodes. Its speed does not depend on what the input holds. */
#include <math.h>
#include <stdio.h>

#include "bench.h"
#include "terminal.h"

enum { BENCH_SECONDS = 5, BLOCK_VALUES = 16384 };

typedef struct {
    const char *name;
    struct {
        uint32_t from, to;
        const char *words;
    } ways[2]; /* the first that the model has is taken */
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
        double seconds[BENCH_RUNS];
        utter_status status = UTTER_OK;
        for (int i = 0; status == UTTER_OK && i < BENCH_RUNS; i++) {
            progress_show("%s, run %d of %d", d->name, i + 1, BENCH_RUNS);
            status = run_once(model, &o, t);
            seconds[i] = t->seconds;
        }
        if (status == UTTER_EUNSUPPORTED) continue;
        TRY(check(status));
        t->words = d->ways[way].words;
        t->seconds = median(seconds, BENCH_RUNS);
        break;
    }
    return DONE;
}

static double speed_of(const timing *t)
{
    return t->words ? t->audio_seconds / t->seconds : NAN;
}

int bench_codec(const request *r, const utter_model *model, measures *m)
{
    if (text_is_given(r)) return misuse("a codec is timed on its own input; leave out the text");
    timing times[COUNT_OF(directions)] = { 0 };
    for (size_t i = 0; i < COUNT_OF(directions); i++)
        TRY(time_direction(r, model, &directions[i], &times[i]));
    if (!times[0].words && !times[1].words) return check(UTTER_EUNSUPPORTED);

    bench_print_setup(r, model, m);
    for (size_t i = 0; i < COUNT_OF(directions); i++) {
        const timing *t = &times[i];
        if (!t->words) continue;
        printf("%-12s %.1f times real time (%s, %.1f s in %.3f s, median of %d)\n",
               directions[i].name, speed_of(t), t->words, t->audio_seconds, t->seconds, BENCH_RUNS);
    }
    if (!r->json) return DONE;
    return print_json(r, model, m, "\"encoding_speed\":%s,\"decoding_speed\":%s",
                      figure(speed_of(&times[0])).text, figure(speed_of(&times[1])).text);
}
