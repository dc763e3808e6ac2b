/* Listening with Whisper, and comparing its stages with those that transformers gave. */
#ifndef UTTER_TESTS_WHISPER_LISTENING_H
#define UTTER_TESTS_WHISPER_LISTENING_H

#include "support/reference.h"
#include "support/support.h"
#include "support/tiny_checkpoint.h"

#include "models/whisper/alignment.h"
#include "models/whisper/features.h"

#define LISTENING(...)                                                                             \
    (&(utter_listen_options){ .size = sizeof(utter_listen_options), __VA_ARGS__ })
#define SETTINGS(...) .settings = ((const char *const[]){ __VA_ARGS__, NULL })

/* One try, whose result is kept however unlikely it is. */
#define GREEDY SETTINGS("temperature_increment_on_fallback=0", "no_speech_threshold=1")

typedef struct {
    float *samples; /* They last until the program exits. */
    size_t count;
} sound;

/* Noise that rises and falls every 0.15 s at 16 kHz, and is loudest at its start. */
sound bursts(size_t count);
void save_sound(const char *path, sound s, uint32_t rate);

utter_model *open_whisper(const char *which, utter_precision precision, uint32_t threads);

/* All that a listener gave. It lasts until the program exits. */
typedef struct {
    buffer text, tokens; /* tokens are int32_t */
    buffer segments;     /* utter_segment, whose pointers are stale */
    buffer marks;        /* utter_mark, whose texts have been checked against `text` */
    const char *language;
    uint64_t samples;
} heard;

#define COUNT_IN(b, type) ((b).size / sizeof(type))

/* Appends to `h` until the end, or until the listener needs sound. Returns the last status. */
utter_status read_listener(utter_listener *listener, heard *h);
heard hear_all(utter_listener *listener); /* Ends, reads and frees the listener. */
heard hear(const utter_model *model, sound s, const utter_listen_options *options);

bool has_tokens(heard h, reference want);

/* The first window of a sound, up to the decoder's context. It may not move. */
typedef struct {
    const whisper *model;
    mel_window window;
    buffer audio;
    listening_request request;
    window_decoder decoder;
} first_window;

void first_window_open(first_window *w, const utter_model *model, sound s);
void first_window_close(first_window *w);

/* [ids][V], valid until the window's next use. */
const float *logits_after(first_window *w, reference ids);

/* The largest difference between a stage and every `step`-th row of `got`. */
double worst_error(reference want, const float *got, size_t step);

#endif
