/* Speech through the public interface, and a measure of how alike two clips sound. */
#ifndef UTTER_TESTS_SPEECH_H
#define UTTER_TESTS_SPEECH_H

#include "support/support.h"

typedef struct {
    float *samples; /* for the caller to free */
    size_t count;
} clip;

utter_model *open_model(const char *name, uint32_t threads, utter_precision precision);

/* Reads until the end, or until the stream needs text. Returns the last status. */
utter_status read_stream(utter_stream *stream, size_t read_size, clip *appended);

clip speak(const utter_model *model, const char *text, const utter_speak_options *options);

typedef struct {
    utter_mark at[32]; /* without their texts */
    size_t count;
    clip sound; /* It lasts until the program exits. */
} early_marks;

/* Fails if any mark comes after a read that gave some of its sound. */
early_marks speak_with_early_marks(const utter_model *model, const char *text,
                                   utter_speak_options options);

bool clips_equal(clip a, clip b);

/* snr_db() on the magnitudes of a 1024-sample Hann STFT, which ignores shifts of phase. */
double spectral_snr_db(const float *want, const float *got, size_t count);

#endif
