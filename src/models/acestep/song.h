/* ACE-Step 1.5's music model (arXiv 2602.00744), in three stages that are never loaded together.
 *
 *   caption ─ Qwen3 ─────────────────────────────┐
 *   lyrics ─ Qwen3's embeddings ─ lyric encoder ─┼─ conditions ─┐
 *   reference [750][64] ─ timbre encoder ────────┘              ├─ DiT ─▶ latents [T][64]
 *   noise [T][64], and silence, hints or a source [T][64] ──────┘ */
#ifndef UTTER_ACESTEP_SONG_H
#define UTTER_ACESTEP_SONG_H

#include "codecs/acestep/checkpoint.h"
#include "generate/solver.h"

enum { FRAME_RATE = 25, MOST_SECONDS = 600, TIMBRE_SECONDS = 30, FEWEST_FRAMES = 128 };
typedef enum { TASK_SONG, TASK_COVER, TASK_REPAINT } song_task;

/* What the DiT may attend to. The probe, which measures precision, has a time of its own too. */
enum { FIRST_CONTEXT, SECOND_CONTEXT, NULL_CONTEXT, PROBE_CONTEXT, CONTEXTS };
#define PROBE_TIME 0.75f

typedef struct {
    int first, count;
} row_span;

/* Rounds down, but not for the error in a decimal such as 1.16. */
static inline double seconds_to_frames(double seconds)
{
    return floor(seconds * FRAME_RATE + 1e-3);
}

/* Starts zeroed, but for the options and the settings. */
typedef struct {
    utter_song_options options;
    setting_values settings;
    acestep_checkpoint checkpoint;
    weight_file *text_file;
    bpe *tokenizer;
    int width, dit_width; /* of latents, and of the DiT */
    float *silence;

    /* The caller sets these latents. An empty table is silence, or for the noise the seed's. */
    row_table source, hints, reference, noise;

    song_task task;
    int frames;      /* of the song, which the DiT sees padded to FEWEST_FRAMES */
    int cover_steps; /* The later steps see silence, and the prompt of a new song. */
    rectified_flow flow;

    /* Each holds ids at first, and is replaced by each network's output in turn. */
    row_table prompts[2], lyrics;
    row_table conditions;
    row_span contexts[CONTEXTS]; /* in the conditions */
    row_table times;   /* [steps + 1][7 * dit_width]: a layer's modulations, and the last norm's */
    row_table latents; /* the result */
} song;

/* Opens the files and reads no network. Call song_free() in any case. */
utter_status song_open(song *s, const model_files *files);
void song_free(song *s);

/* Checks a request for a song of so many frames, and makes its prompts and its schedule. */
utter_status song_plan(song *s, int frames);

/* Fills a table of latents up to so many frames, from the start of the silence. */
utter_status song_pad(const song *s, row_table *latents, int frames);

/* The stages, in order. Each loads its networks through `n`, and runs them. */
utter_status song_encode_text(song *s, net *n);
utter_status song_encode_conditions(song *s, net *n);
utter_status song_denoise(song *s, net *n);

utter_status song_progress(const song *s, const char *stage, size_t done, size_t total);

#endif
