/* Sound as Whisper takes it: a window of 30 seconds that moves along, as log-mel frames. */
#ifndef UTTER_WHISPER_FEATURES_H
#define UTTER_WHISPER_FEATURES_H

#include "base/buffer.h"
#include "base/flow.h"

enum { WHISPER_RATE = 16000, WHISPER_HOP = 160 };

/* Starts zeroed, but for the first two fields. */
typedef struct {
    int bands, frames;

    uint64_t start;    /* the window's first sample, in the whole sound */
    int sound_frames;  /* the frames that the sound reaches; silence fills the rest */
    bool has_speech;   /* False if the sound is plainly none. */
    int silent_frames; /* at the start; unless 0, they are to be passed over, and no more is heard
                        */
    buffer mel;        /* floats [frames][bands], as the encoder takes them */

    buffer samples; /* floats, from a little before `start` */
    bool has_ended;
    float loudest; /* the highest value so far, in decades above the floor of the logarithm */
} mel_window;

/* Reads the sound that the window lacks, and analyses the window. After UTTER_NEED_AUDIO it may be
 * called again. No sound_frames means that the sound is over. */
utter_status mel_window_fill(mel_window *w, flow *sound);

typedef struct {
    int first, end;
} frame_range;

/* The longest part of a range that has no pause in it, nor silence at its ends. */
frame_range mel_window_trim(const mel_window *w, frame_range range);

/* The sample at which the sound that has been read ends. */
uint64_t mel_window_end(const mel_window *w);

/* Moves on by at most sound_frames. */
void mel_window_advance(mel_window *w, int frames);

void mel_window_free(mel_window *w);

#endif
