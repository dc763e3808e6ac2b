#include "models/whisper/features.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "audio/dsp/mel.h"

enum {
    FFT_SIZE = 400,
    MARGIN_FRAMES = 2, /* A frame reads this far to each side. */
    MARGIN = MARGIN_FRAMES * WHISPER_HOP,
};

/* Levels are in decades of power above FLOOR, so one unit is 10 dB. */
#define FLOOR 1e-10
#define FLOOR_DECADES 10
#define UNIT_DECADES 4 /* in one unit of the encoder's input */
#define RANGE 8        /* below the loudest, that the model is given */

/* ---- Telling silence ------------------------------------------------------------------------- */

/* Whisper writes "you" or "Thank you." for silence and for hiss, and is often too sure of it for
 * its own test of no speech. But speech rises and falls, and those do not. */

enum { BLOCK_FRAMES = 10, BAND_GROUPS = 8, LEAST_BLOCKS = 4, MOST_BLOCKS = 2048 };
#define LEAST_RISE 0.6f /* of a group's loudest block, over its lower quartile */
#define DITHER 2.5f     /* The last bit of 16-bit sound stays under this level. */
#define FADED 4         /* below the loudest so far, for a short stretch after speech */

/* A pause is this far below the speech beside it, and longer than the closure of a consonant. */
#define QUIET 3.5f
enum { PAUSE_FRAMES = 15 };

static int compare_floats(const void *a, const void *b)
{
    const float x = *(const float *)a, y = *(const float *)b;
    return (x > y) - (x < y);
}

/* The frames at each end are in no block, since a sound that is cut off clicks. */
static int block_count(const mel_window *w)
{
    return MIN(MOST_BLOCKS, (w->sound_frames - 2 * MARGIN_FRAMES) / BLOCK_FRAMES);
}

static float block_level(const mel_window *w, const float *levels, int block, int group)
{
    const int first = group * w->bands / BAND_GROUPS, end = (group + 1) * w->bands / BAND_GROUPS;
    const float *row = levels + (size_t)(MARGIN_FRAMES + block * BLOCK_FRAMES) * w->bands;
    float sum = 0;
    for (int frame = 0; frame < BLOCK_FRAMES; frame++, row += w->bands)
        for (int band = first; band < end; band++)
            sum += row[band];
    return sum / (float)(BLOCK_FRAMES * (end - first));
}

static bool group_rises(const mel_window *w, const float *levels, int blocks, int group)
{
    float sorted[MOST_BLOCKS];
    for (int block = 0; block < blocks; block++)
        sorted[block] = block_level(w, levels, block, group);
    qsort(sorted, blocks, sizeof *sorted, compare_floats);
    return sorted[blocks - 1] - sorted[blocks / 4] > LEAST_RISE;
}

/* A stretch too short to rise is judged by the sound before it, which `loudest` and `has_speech`
 * still describe. */
static bool may_be_speech(const mel_window *w, const float *levels, float peak)
{
    const int blocks = block_count(w);
    if (peak < DITHER) return false;
    if (blocks < LEAST_BLOCKS) return peak > w->loudest + (w->has_speech ? -FADED : LEAST_RISE);
    for (int group = 0; group < BAND_GROUPS; group++)
        if (group_rises(w, levels, blocks, group)) return true;
    return false;
}

/* A window's first timestamp must lie in its first second. After a longer silence the model's times
 * are wrong, and the next window would repeat words. So such a silence is passed over, but for its
 * end: the model often drops a word that starts with its window. */
static int leading_silence(const mel_window *w, const float *levels)
{
    enum { MOST_SILENT_BLOCKS = 10, KEPT_BLOCKS = 5 };
    if (!w->has_speech && w->sound_frames < w->frames) return w->sound_frames;
    if (!w->has_speech) return w->frames - MIN(w->frames / 2, KEPT_BLOCKS * BLOCK_FRAMES);
    int steady = block_count(w); /* the blocks before the first change of level */
    for (int group = 0; group < BAND_GROUPS; group++) {
        float lowest = INFINITY, highest = -INFINITY;
        for (int block = 0; block < steady; block++) {
            const float level = block_level(w, levels, block, group);
            lowest = MIN(lowest, level);
            highest = MAX(highest, level);
            if (highest - lowest > LEAST_RISE) steady = block;
        }
    }
    return steady > MOST_SILENT_BLOCKS ? (steady - KEPT_BLOCKS) * BLOCK_FRAMES : 0;
}

/* ---- The window ------------------------------------------------------------------------------ */

/* The samples that are kept from before the window. The sound's own start is mirrored instead. */
static size_t lead_of(const mel_window *w)
{
    return (size_t)MIN(w->start, MARGIN);
}

static size_t samples_held(const mel_window *w)
{
    return w->samples.size / sizeof(float);
}

static size_t samples_wanted(const mel_window *w)
{
    return lead_of(w) + (size_t)w->frames * WHISPER_HOP + MARGIN;
}

static utter_status read_sound(mel_window *w, flow *sound)
{
    const size_t wanted = samples_wanted(w) - samples_held(w);
    TRY(buffer_reserve(&w->samples, wanted * sizeof(float)));
    if (w->has_ended) return UTTER_OK;
    size_t count = 0;
    const utter_status status =
        sound->read(sound, w->samples.data + w->samples.size, wanted, &count);
    buffer_set_size(&w->samples, w->samples.size + count * sizeof(float));
    w->has_ended = status == UTTER_OK && count < wanted;
    return status;
}

/* Leaves the levels of the window's frames in w->mel. Frames of pure padding need no transform. */
static utter_status measure_levels(mel_window *w)
{
    const mel_shape shape = { WHISPER_RATE,       FFT_SIZE,      WHISPER_HOP,   w->bands,
                              WHISPER_RATE / 2.0, .power = true, .floor = FLOOR };
    const size_t count = MIN(samples_wanted(w), samples_held(w) + 2 * (size_t)MARGIN);
    const size_t skipped = lead_of(w) / WHISPER_HOP;
    memset(w->samples.data + w->samples.size, 0, (count - samples_held(w)) * sizeof(float));
    TRY(buffer_reserve(&w->mel, mel_frames(&shape, samples_wanted(w)) * w->bands * sizeof(float)));
    float *mel = (float *)w->mel.data;
    TRY(log_mel(&shape, (const float *)w->samples.data, count, mel));

    const size_t measured = (mel_frames(&shape, count) - skipped) * w->bands;
    for (size_t i = 0; i < (size_t)w->frames * w->bands; i++)
        mel[i] = i < measured ? mel[i + skipped * w->bands] * (float)M_LOG10E + FLOOR_DECADES : 0;
    return UTTER_OK;
}

/* The maker takes the loudest of the whole recording, which a stream cannot know. */
utter_status mel_window_fill(mel_window *w, flow *sound)
{
    TRY(read_sound(w, sound));
    w->sound_frames = (int)MIN((size_t)w->frames, (samples_held(w) - lead_of(w)) / WHISPER_HOP);
    if (w->sound_frames == 0) return UTTER_OK;
    TRY(measure_levels(w));

    float *mel = (float *)w->mel.data, peak = 0;
    const size_t count = (size_t)w->frames * w->bands;
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(mel[i]))
            return fail(UTTER_EFORMAT, "the sound is far too loud; give samples from -1 to 1");
        peak = MAX(peak, mel[i]);
    }
    const float loudest = MAX(w->loudest, peak);
    for (size_t i = 0; i < count; i++)
        mel[i] = MAX(mel[i], loudest - RANGE);
    w->has_speech = may_be_speech(w, mel, peak);
    w->silent_frames = leading_silence(w, mel);
    w->loudest = loudest;
    for (size_t i = 0; i < count; i++)
        mel[i] = (mel[i] - FLOOR_DECADES) / UNIT_DECADES + 1;
    return UTTER_OK;
}

static float peak_of(const mel_window *w, int first, int end)
{
    const float *mel = (const float *)w->mel.data;
    float peak = -INFINITY;
    for (int i = first * w->bands; i < end * w->bands; i++)
        peak = MAX(peak, mel[i]);
    return peak;
}

frame_range mel_window_trim(const mel_window *w, frame_range range)
{
    const float quiet = peak_of(w, range.first, range.end) - QUIET / UNIT_DECADES;
    frame_range longest = { range.first, range.first }, run = longest;
    for (int frame = range.first; frame < range.end; frame++) {
        if (peak_of(w, frame, frame + 1) < quiet) continue;
        if (run.first == run.end || frame - run.end >= PAUSE_FRAMES) run.first = frame;
        run.end = frame + 1;
        if (run.end - run.first >= longest.end - longest.first) longest = run;
    }
    return longest;
}

uint64_t mel_window_end(const mel_window *w)
{
    return w->start - lead_of(w) + samples_held(w);
}

void mel_window_advance(mel_window *w, int frames)
{
    const size_t step = (size_t)frames * WHISPER_HOP, lead = lead_of(w);
    w->start += step;
    buffer_drop_first(&w->samples, (lead + step - lead_of(w)) * sizeof(float));
}

void mel_window_free(mel_window *w)
{
    buffer_free(&w->mel);
    buffer_free(&w->samples);
}
