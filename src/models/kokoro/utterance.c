#include "models/kokoro/utterance.h"

#include <math.h>
#include <string.h>

#include "base/random.h"
#include "base/work.h"
#include "family/durations.h"
#include "family/finite.h"

#define LOUDEST_SILENCE 0.003f

enum { TRIMMED_OPENING = 7 }; /* frames, as measured: its kept silence and the first sound */

utter_status kokoro_utterance_init(kokoro_utterance *u, const kokoro_network *network,
                                   const atomic_bool *cancel)
{
    *u = (kokoro_utterance){ .network = network };
    TRY(runner_new(network->text, network->backend, cancel, &u->text));
    TRY(runner_new(network->prosody, network->backend, cancel, &u->prosody));
    return runner_new(network->sound, network->backend, cancel, &u->sound);
}

static void free_work(kokoro_utterance *u)
{
    for (int i = 0; i < TEXT_OUTPUTS; i++)
        buffer_free(&u->encoded[i]);
    buffer_free(&u->repeated);
    buffer_free(&u->curves);
    buffer_free(&u->signal);
    buffer_free(&u->source);
    buffer_free(&u->spectra);
    work_return_memory(u->metered);
    u->metered = 0;
}

void kokoro_utterance_trim(kokoro_utterance *u)
{
    runner_trim(u->text, 0);
    runner_trim(u->prosody, 0);
    runner_trim(u->sound, 0);
    free_work(u);
}

void kokoro_utterance_free(kokoro_utterance *u)
{
    runner_free(u->text);
    runner_free(u->prosody);
    runner_free(u->sound);
    free_work(u);
    buffer_free(&u->samples);
}

static float *floats(const buffer *b)
{
    return (float *)b->data;
}

static utter_status read_output(runner *r, int output, size_t rows, int width, buffer *to)
{
    size_t count;
    TRY(buffer_reserve(to, rows * width * sizeof(float)));
    TRY(runner_read(r, output, floats(to), rows, &count));
    if (count < rows)
        return fail(UTTER_EFORMAT, "the model's rates are not Kokoro's; check that it is Kokoro");
    return check_finite(floats(to), rows * width);
}

/* An opening that will be trimmed keeps its frames, so that as many go as at any other pace. The
 * model would also fill a longer one with a vowel. */
static void set_pace(kokoro_utterance *u, const float *lengths, float pace, bool trims)
{
    const int first = trims;
    const long opening = trims ? u->durations[0] : 0, heard = MIN(opening, TRIMMED_OPENING);
    const long rest = lrintf((float)((long)u->frames - opening + heard) / pace) - heard;
    durations_fit(lengths + first, u->ids - first, rintf, rest, u->durations + first);
    u->frames = opening + rest;
}

/* Logit i says whether a sound lasts more than i frames. */
static utter_status count_frames(kokoro_utterance *u, float pace, bool trims)
{
    float lengths[KOKORO_MOST_IDS];
    const float *logit = floats(&u->encoded[TEXT_DURATIONS]);
    u->frames = 0;
    for (int t = 0; t < u->ids; t++) {
        double expected = 0;
        for (int i = 0; i < u->network->widths[TEXT_DURATIONS]; i++)
            expected += 1 / (1 + exp(-(double)*logit++));
        lengths[t] = (float)expected;
        u->durations[t] = MAX(1, (int32_t)lrint(expected));
        u->frames += u->durations[t];
    }
    if (pace != 1) set_pace(u, lengths, pace, trims);
    if (u->frames <= KOKORO_MOST_FRAMES) return UTTER_OK;
    return fail(UTTER_ELIMIT,
                "one piece of speech would last over %d s; shorten it, or raise the speed",
                KOKORO_MOST_FRAMES * KOKORO_FRAME / KOKORO_RATE);
}

/* Gives each id's row to each of its frames. */
static utter_status repeat(kokoro_utterance *u, int output)
{
    const size_t size = u->network->widths[output] * sizeof(float);
    buffer_set_size(&u->repeated, 0);
    for (int t = 0; t < u->ids; t++)
        for (int i = 0; i < u->durations[t]; i++)
            TRY(buffer_append(&u->repeated, u->encoded[output].data + t * size, size));
    return UTTER_OK;
}

utter_status kokoro_plan(kokoro_utterance *u, const int32_t *ids, int count, const float *style,
                         float pace, bool trims)
{
    int32_t positions[KOKORO_MOST_IDS];
    for (int t = 0; t < count; t++)
        positions[t] = t;
    u->ids = count;
    u->style = style;
    const source prosody_style = { 1, .data = style + KOKORO_HALF_STYLE };
    const source text[] = { { count, .data = ids },
                            { count, .data = positions },
                            { 1, .data = &(int32_t){ 0 } },
                            prosody_style };
    TRY(runner_start(u->text, text, false));
    for (int i = 0; i < TEXT_OUTPUTS; i++)
        TRY(read_output(u->text, i, count, u->network->widths[i], &u->encoded[i]));
    TRY(count_frames(u, pace, trims));

    TRY(repeat(u, TEXT_PROSODY));
    const source frames[] = { { (int64_t)u->frames, .data = u->repeated.data }, prosody_style };
    TRY(runner_start(u->prosody, frames, false));
    return read_output(u->prosody, 0, 2 * u->frames, 2, &u->curves);
}

static size_t spectrum_count(const kokoro_utterance *u)
{
    return u->frames * KOKORO_FRAME / SPECTRUM_HOP + 1;
}

utter_status kokoro_make_source(kokoro_utterance *u, uint64_t key, float noise_scale)
{
    const size_t count = u->frames * KOKORO_FRAME;
    /* The signal and the samples, and the spectra of each. */
    const size_t bytes = 2 * (count + spectrum_count(u) * SPECTRUM_VALUES) * sizeof(float);
    TRY(work_take_memory(bytes));
    u->metered += bytes;
    TRY(buffer_reserve(&u->signal, count * sizeof(float)));
    TRY(buffer_reserve(&u->source, spectrum_count(u) * SPECTRUM_VALUES * sizeof(float)));
    float *signal = floats(&u->signal);
    random_normal(key, 0, count, signal);
    for (size_t i = 0; i < count; i++)
        signal[i] *= noise_scale;
    kokoro_excite(&u->network->mix, floats(&u->curves), 2 * u->frames, signal);
    return kokoro_analyse(signal, count, floats(&u->source));
}

utter_status kokoro_generate(kokoro_utterance *u)
{
    const size_t spectra = spectrum_count(u);
    TRY(repeat(u, TEXT_CONTENT));
    const source inputs[] = { { (int64_t)u->frames, .data = u->repeated.data },
                              { 2 * (int64_t)u->frames, .data = u->curves.data },
                              { (int64_t)spectra, .data = u->source.data },
                              { 1, .data = u->style } };
    TRY(runner_start(u->sound, inputs, false));
    TRY(read_output(u->sound, 0, spectra, SPECTRUM_VALUES, &u->spectra));
    TRY(buffer_reserve(&u->samples, u->frames * KOKORO_FRAME * sizeof(float)));
    TRY(kokoro_synthesise(floats(&u->spectra), u->frames * KOKORO_FRAME, floats(&u->samples)));
    return check_finite(floats(&u->samples), u->frames * KOKORO_FRAME);
}

int kokoro_silent_frames(const kokoro_utterance *u)
{
    int quiet = 0;
    while (quiet < u->durations[0] * KOKORO_FRAME &&
           fabsf(floats(&u->samples)[quiet]) < LOUDEST_SILENCE)
        quiet++;
    return quiet / KOKORO_FRAME;
}
