#include "audio/dsp/loudness.h"

#include <ebur128.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/input_file.h"

enum { MOST_GAIN_DB = 30 }; /* More would only bring up noise. */
enum { MOST_TRIALS = 4 };

/* The limiter sets its gain once a hop, and starts to lower the gain some hops before a peak. */
enum { HOP = 64, ATTACK_HOPS = 8, BLOCK_HOPS = LEVELLER_BLOCK / HOP };
enum { OVERSAMPLING = 4, TAPS = 24 };
enum { WINDOW = TAPS + LEVELLER_BLOCK + ATTACK_HOPS * HOP + TAPS }; /* frames */
#define RELEASE_SECONDS 0.05f
#define CEILING 0.75f /* -2.5 dB; a peak near half the rate may be read 0.4 dB too low */

struct leveller {
    ebur128_state *meter;
    input_file *spool;
    output_file *spool_writer;
    uint32_t rate, channels;
    float lufs, gain, sample_peak;
    uint64_t position; /* of the next block, in frames */
    float limiting;    /* the limiter's gain at that position */
    float sinc[OVERSAMPLING - 1][TAPS];
    float window[WINDOW * 2]; /* a block, with the frames around it */
};

void apply_gain(float *samples, size_t count, float gain)
{
    const float knee = 0.9f, room = 1 - knee;
    for (size_t i = 0; i < count; i++) {
        const float x = samples[i] * gain, over = fabsf(x) - knee;
        samples[i] = over > 0 ? copysignf(knee + room * over / (over + room), x) : x;
    }
}

/* ---- Measuring ------------------------------------------------------------------------------- */

/* With a histogram, memory does not grow with the length. */
static utter_status restart_meter(leveller *l)
{
    if (l->meter) ebur128_destroy(&l->meter);
    l->meter = ebur128_init(l->channels, l->rate, EBUR128_MODE_I | EBUR128_MODE_HISTOGRAM);
    return l->meter ? UTTER_OK : fail_memory();
}

static utter_status measure(leveller *l, const float *samples, size_t frames)
{
    return ebur128_add_frames_float(l->meter, samples, frames) == EBUR128_SUCCESS ? UTTER_OK
                                                                                  : fail_memory();
}

/* Silence, and sound of under 0.4 s, have no loudness and lack nothing. */
static double missing_db(const leveller *l)
{
    double measured = -HUGE_VAL;
    ebur128_loudness_global(l->meter, &measured);
    return isfinite(measured) ? l->lufs - measured : 0;
}

/* Sincs under a Hann window, which give the values between two samples. */
static void design_interpolator(leveller *l)
{
    for (int phase = 1; phase < OVERSAMPLING; phase++)
        for (int tap = 0; tap < TAPS; tap++) {
            const double x = M_PI * (tap + 1 - TAPS / 2.0 - (double)phase / OVERSAMPLING);
            l->sinc[phase - 1][tap] = (float)(sin(x) / x * (1 + cos(2 * x / TAPS)) / 2);
        }
}

utter_status leveller_open(uint32_t rate, uint32_t channels, float lufs, leveller **out)
{
    if (!(lufs >= -60 && lufs <= -5))
        return fail(UTTER_EINVAL, "a loudness of %g LUFS is out of range; give -60 to -5", lufs);
    leveller *l = *out = calloc(1, sizeof *l);
    if (!l) return fail_memory();
    l->rate = rate;
    l->channels = channels;
    l->lufs = lufs;
    design_interpolator(l);
    TRY(restart_meter(l));
    return input_file_temporary("the sound", &l->spool, &l->spool_writer);
}

void leveller_free(leveller *l)
{
    if (!l) return;
    if (l->meter) ebur128_destroy(&l->meter);
    input_file_free(l->spool);
    output_file_free(l->spool_writer);
    free(l);
}

static float largest(const float *samples, size_t count)
{
    float peak = 0;
    for (size_t i = 0; i < count; i++)
        peak = MAX(peak, fabsf(samples[i]));
    return peak;
}

utter_status leveller_write(leveller *l, const float *samples, size_t frames)
{
    const size_t count = frames * l->channels;
    TRY(measure(l, samples, frames));
    l->sample_peak = fmaxf(l->sample_peak, largest(samples, count));
    if (output_file_append(l->spool_writer, samples, count * sizeof *samples) != UTTER_OK)
        return input_file_no_room(l->spool);
    l->spool->size += count * sizeof *samples;
    return UTTER_OK;
}

/* ---- Limiting -------------------------------------------------------------------------------- */

/* The gain that brings a hop's true peak down to the ceiling. Most hops are too far below the
 * ceiling to need the values between their samples. */
static float allowed_gain(const leveller *l, const float *hop)
{
    const int channels = (int)l->channels, count = HOP * channels;
    float peak = largest(hop, (size_t)count + channels);
    if (2 * peak * l->gain < CEILING) return 1;
    for (int phase = 1; phase < OVERSAMPLING; phase++) {
        float between[HOP * 2] = { 0 };
        for (int tap = 0; tap < TAPS; tap++)
            for (int i = 0; i < count; i++)
                between[i] += l->sinc[phase - 1][tap] * hop[(tap + 1 - TAPS / 2) * channels + i];
        peak = fmaxf(peak, largest(between, (size_t)count));
    }
    return fminf(1, CEILING / (peak * l->gain));
}

/* The highest gain from which a ramp still gets under each of the coming hops' limits. */
static float gain_before(const float allowed[ATTACK_HOPS])
{
    float gain = 1;
    for (int i = 0; i < ATTACK_HOPS; i++)
        gain = fminf(gain, allowed[i] + (1 - allowed[i]) * (float)i / ATTACK_HOPS);
    return gain;
}

static utter_status read_block(leveller *l, float *samples, size_t *frames)
{
    const size_t channels = l->channels, frame_size = channels * sizeof *samples;
    const size_t before = (size_t)MIN(l->position, TAPS); /* Silence precedes the start. */
    *frames = input_file_part(l->spool, l->position * frame_size, LEVELLER_BLOCK * frame_size) /
              frame_size;
    memset(l->window, 0, TAPS * frame_size);
    TRY(input_file_peek(l->spool, (l->position - before) * frame_size,
                        l->window + (TAPS - before) * channels,
                        (WINDOW - TAPS + before) * frame_size));

    const float *in = l->window + TAPS * channels;
    float allowed[BLOCK_HOPS + ATTACK_HOPS];
    for (size_t hop = 0; hop < COUNT_OF(allowed); hop++)
        allowed[hop] = allowed_gain(l, in + hop * HOP * channels);
    if (l->position == 0) l->limiting = gain_before(allowed);
    const float release = HOP / (RELEASE_SECONDS * (float)l->rate);
    for (size_t hop = 0; hop < BLOCK_HOPS; hop++) {
        const float from = l->limiting, released = from + (1 - from) * release;
        l->limiting = fminf(fminf(released, allowed[hop]), gain_before(allowed + hop + 1));
        const float step = (l->limiting - from) / (float)(HOP * channels);
        for (size_t i = 0; i < HOP * channels; i++)
            *samples++ = *in++ * l->gain * (from + step * (float)i);
    }
    l->position += *frames;
    return UTTER_OK;
}

/* Limiting takes loudness away, so a gain that needs much of it is tried and corrected. */
static utter_status choose_gain(leveller *l, float *scratch)
{
    double db = 0;
    for (int trial = 0;; trial++) {
        const double missing = missing_db(l);
        db = fmin(db + missing, MOST_GAIN_DB);
        l->gain = (float)pow(10, db / 20);
        if (l->sample_peak * l->gain < 1.5f * CEILING || trial == MOST_TRIALS ||
            (trial > 0 && missing < 0.3))
            return UTTER_OK;
        TRY(restart_meter(l));
        for (size_t frames = LEVELLER_BLOCK; frames;) {
            TRY(read_block(l, scratch, &frames));
            TRY(measure(l, scratch, frames));
        }
        l->position = 0;
    }
}

utter_status leveller_read(leveller *l, float *samples, size_t *frames)
{
    if (l->gain == 0) TRY(choose_gain(l, samples));
    return read_block(l, samples, frames);
}
