#include "models/dia/take.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"

static int32_t *code_at(const dia_take *t, int frame, int channel)
{
    return &t->frames[(size_t)frame * t->config->channels + channel];
}

utter_status dia_take_start(dia_take *t, const int32_t *prompt)
{
    const size_t frame_bytes = t->config->channels * sizeof *prompt;
    t->row = t->prompt;
    t->end = INT_MAX;
    t->frames = calloc(t->most_rows, frame_bytes);
    if (!t->frames) return fail_memory();
    if (t->prompt) memcpy(t->frames, prompt, t->prompt * frame_bytes);
    return UTTER_OK;
}

void dia_take_row(const dia_take *t, int row, int32_t *ids)
{
    const dia_config *c = t->config;
    for (int i = 0; i < c->channels; i++) {
        const int frame = row - 1 - c->delays[i];
        ids[i] = frame < 0         ? c->bos
                 : frame < t->end  ? *code_at(t, frame, i)
                 : frame == t->end ? c->eos
                                   : c->pad;
    }
}

static code_run run_before(const dia_take *t, int frame, int channel)
{
    code_run run = { frame ? *code_at(t, frame - 1, channel) : 0, 0 };
    while (run.length < frame && *code_at(t, frame - 1 - run.length, channel) == run.code)
        run.length++;
    return run;
}

utter_status dia_take_advance(dia_take *t, dia_guide *guide, const float *with,
                              const float *without)
{
    const dia_config *c = t->config;
    t->row++;
    for (int i = 0; i < c->channels; i++) {
        const int frame = t->row - 1 - c->delays[i], at = i * c->vocabulary;
        if (frame < t->prompt || frame >= t->end) continue;
        distribution choices;
        TRY(dia_guide_filter(guide, i, with + at, without + at, run_before(t, frame, i), &choices));
        const int32_t id =
            sampler_draw(choices, random_key(t->seed, t->number, i), frame - t->prompt);
        *code_at(t, frame, i) = id;

        /* The first channel has no delay, and must leave the others room to catch up. */
        if (id == c->eos || (i == 0 && t->row >= t->most_rows - c->longest_delay)) {
            t->end = frame;
            t->capped = id != c->eos;
        }
    }
    return UTTER_OK;
}

int dia_take_whole_frames(const dia_take *t)
{
    return MAX(t->prompt, MIN(t->row - t->config->longest_delay, t->end));
}
