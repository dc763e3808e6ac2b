#include "models/valle/prompt.h"

#include <stdlib.h>

/* ---- Rows ------------------------------------------------------------------------------------ */

/* A row for each frame, which sums its codes from level `first` to level `last`. */
static utter_status add_frames(branch *b, const matrix *tables, valle_frames frames, int first,
                               int last)
{
    for (int t = 0; t < frames.count; t++) {
        const int32_t *codes = frames.codes + t * VALLE_LEVELS;
        TRY(branch_add_token(b, &tables[first], codes[first]));
        for (int level = first + 1; level <= last; level++)
            TRY(branch_sum_token(b, &tables[level], codes[level]));
    }
    return UTTER_OK;
}

static utter_status add_separator(branch *b, const valle_checkpoint *m)
{
    return branch_add_row(b, (const float *)m->separator.data, m->shape.width);
}

static utter_status end_segment(branch *b, const valle_checkpoint *m)
{
    TRY(add_separator(b, m));
    if (m->config.restarts_positions) b->position = 0;
    return UTTER_OK;
}

/* Ends the first segment, and adds the two short ones. */
static utter_status add_labels(branch *b, const valle_checkpoint *m, int language, int level)
{
    TRY(end_segment(b, m));
    TRY(branch_add_token(b, &m->tables[TABLE_LANGUAGE], language));
    TRY(end_segment(b, m));
    TRY(branch_add_token(b, &m->tables[TABLE_LEVEL], level));
    return end_segment(b, m);
}

/* The maker does not count a task's row, in training either. So the rows after the prompt each get
 * the position of the next, and the very last that of padding. */
static bool shifts_positions(const valle_checkpoint *m, valle_context c)
{
    return m->config.restarts_positions && c.prompt.count && c.task != TASK_SPEAK;
}

utter_status valle_lay_prefix(branch *b, const valle_checkpoint *m, valle_context c, int level)
{
    for (int i = 0; i < c.symbol_count; i++)
        TRY(branch_add_token(b, &m->tables[TABLE_TEXT], c.symbols[i]));
    TRY(add_labels(b, m, c.language, level));
    if (c.prompt.count == 0) return UTTER_OK;

    if (c.task != TASK_SPEAK) TRY(branch_add_token(b, &m->tables[TABLE_TASK], c.task));
    const int last = MAX(0, level - 1);
    TRY(add_frames(b, &m->tables[TABLE_PROMPT], c.prompt, m->config.sums_prompt ? 0 : last, last));
    if (!shifts_positions(m, c)) return end_segment(b, m);
    b->position = 0;
    return add_separator(b, m);
}

utter_status valle_lay_whole(branch *b, const valle_checkpoint *m, valle_context c, int level,
                             valle_frames output)
{
    const int last = MAX(0, level - 1);
    TRY(valle_lay_prefix(b, m, c, level));
    TRY(add_frames(b, &m->tables[level ? TABLE_NAR : TABLE_DEMASK], output,
                   m->config.sums_output ? 0 : last, last));
    if (shifts_positions(m, c)) ((int32_t *)b->positions.data)[b->sequence.rows - 1] = 1;
    b->sequence.unmasked = m->config.unmasks;
    return UTTER_OK;
}

/* The last level is left out, and each of the others but the first has the next one's table. */
utter_status valle_lay_recording(branch *b, const valle_checkpoint *m, valle_frames recording,
                                 int language)
{
    for (int t = 0; t < recording.count; t++) {
        const int32_t *codes = recording.codes + t * VALLE_LEVELS;
        TRY(branch_add_token(b, &m->tables[TABLE_AR], codes[0]));
        for (int level = 1; level < VALLE_LEVELS - 1; level++)
            TRY(branch_sum_token(b, &m->tables[TABLE_NAR + level], codes[level]));
    }
    return add_labels(b, m, language, 0);
}

/* ---- Cutting a voice ------------------------------------------------------------------------- */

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
