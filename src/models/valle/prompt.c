#include "models/valle/prompt.h"

#include <math.h>
#include <stdlib.h>

/* A pause outlasts the closure of a consonant, which is up to 0.1 s. */
enum { PAUSE_FRAMES = 12 };

/* Shares of the power of the loudest stretch of that length: -20 and -30 dB. */
#define QUIETEST_SPEECH 0.01
#define LOUDEST_PAUSE 0.001

/* energy[t] is that of all the frames before t: [frames + 1]. */
static utter_status sum_energy(flow *sound, int hop, int frames, float *samples, double *energy)
{
    for (int t = 0; t < frames; t++) {
        size_t count;
        TRY(sound->read(sound, samples, hop, &count));
        energy[t + 1] = energy[t];
        for (size_t i = 0; i < count; i++)
            energy[t + 1] += (double)samples[i] * samples[i];
    }
    return UTTER_OK;
}

static double stretch_from(const double *energy, int t)
{
    return energy[t + PAUSE_FRAMES] - energy[t];
}

static valle_frames choose_part(valle_frames voice, const double *energy)
{
    double loudest = 0;
    for (int t = 0; t + PAUSE_FRAMES <= voice.count; t++)
        loudest = MAX(loudest, stretch_from(energy, t));

    int start = 0;
    while (start < voice.count - VALLE_SHORTEST_PROMPT &&
           stretch_from(energy, start) < QUIETEST_SPEECH * loudest)
        start++;

    valle_frames part = { voice.codes + start * VALLE_LEVELS, voice.count - start };
    if (part.count <= VALLE_LONGEST_PROMPT) return part;
    const int longest = MIN(VALLE_LONGEST_PROMPT, part.count - PAUSE_FRAMES / 2);
    double least = HUGE_VAL;
    part.count = longest;
    for (int length = VALLE_SHORTEST_PROMPT; length <= longest; length++) {
        const double around = stretch_from(energy, start + length - PAUSE_FRAMES / 2);
        if (around > least) continue;
        least = MAX(around, LOUDEST_PAUSE * loudest);
        part.count = length;
    }
    return part;
}

utter_status valle_cut_prompt(valle_frames *voice, flow *sound, int hop)
{
    float *samples = malloc(hop * sizeof *samples);
    double *energy = calloc(voice->count + 1, sizeof *energy);
    const utter_status status =
        samples && energy ? sum_energy(sound, hop, voice->count, samples, energy) : fail_memory();
    if (status == UTTER_OK) *voice = choose_part(*voice, energy);
    free(samples);
    free(energy);
    return status;
}
