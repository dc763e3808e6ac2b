#include "audio/dsp/loudness.h"

#include <ebur128.h>
#include <math.h>
#include <stdlib.h>

#include "base/input_file.h"

enum { MOST_GAIN_DB = 30 }; /* More would only bring up noise. */

struct leveller {
    ebur128_state *meter;
    input_file *spool;
    output_file *spool_writer;
    uint64_t bytes_read;
    float lufs, gain;
};

void apply_gain(float *samples, size_t count, float gain)
{
    const float knee = 0.9f, room = 1 - knee;
    for (size_t i = 0; i < count; i++) {
        const float x = samples[i] * gain, over = fabsf(x) - knee;
        samples[i] = over > 0 ? copysignf(knee + room * over / (over + room), x) : x;
    }
}

utter_status leveller_open(uint32_t rate, uint32_t channels, float lufs, leveller **out)
{
    if (!(lufs >= -60 && lufs <= -5))
        return fail(UTTER_EINVAL, "a loudness of %g LUFS is out of range; give -60 to -5", lufs);
    leveller *l = *out = calloc(1, sizeof *l);
    if (!l) return fail_memory();
    l->lufs = lufs;
    /* With a histogram, memory does not grow with the length. */
    l->meter = ebur128_init(channels, rate, EBUR128_MODE_I | EBUR128_MODE_HISTOGRAM);
    return l->meter ? input_file_temporary("the sound", &l->spool, &l->spool_writer)
                    : fail_memory();
}

void leveller_free(leveller *l)
{
    if (!l) return;
    if (l->meter) ebur128_destroy(&l->meter);
    input_file_free(l->spool);
    output_file_free(l->spool_writer);
    free(l);
}

utter_status leveller_write(leveller *l, const float *samples, size_t frames)
{
    const size_t size = frames * l->meter->channels * sizeof *samples;
    if (ebur128_add_frames_float(l->meter, samples, frames) != EBUR128_SUCCESS)
        return fail_memory();
    if (output_file_append(l->spool_writer, samples, size) != UTTER_OK)
        return input_file_no_room(l->spool);
    l->spool->size += size;
    return UTTER_OK;
}

/* Silence, and sound of under 0.4 s, have no loudness and stay as they are. */
static float choose_gain(const leveller *l)
{
    double measured = -HUGE_VAL;
    ebur128_loudness_global(l->meter, &measured);
    return isfinite(measured) ? (float)pow(10, MIN(l->lufs - measured, MOST_GAIN_DB) / 20) : 1;
}

utter_status leveller_read(leveller *l, float *samples, size_t wanted, size_t *frames)
{
    if (l->bytes_read == 0) l->gain = choose_gain(l);
    const size_t frame_size = l->meter->channels * sizeof *samples;
    const size_t size = input_file_part(l->spool, l->bytes_read, wanted * frame_size);
    *frames = size / frame_size;
    if (size) TRY(input_file_read(l->spool, l->bytes_read, samples, size));
    l->bytes_read += size;
    apply_gain(samples, size / sizeof *samples, l->gain);
    return UTTER_OK;
}
