/* Kokoro's three graphs. With T ids, F frames and S = 120 F + 1 spectra:
 *
 *   text      ids [T], positions [T], a 0, prosody style ─▶ duration logits, prosody, content [T]
 *   prosody   prosody [F], prosody style                 ─▶ pitch and energy [2 F]
 *   sound     content [F], those two, the source's spectra [S], sound style ─▶ spectra [S]
 *
 * Each of them needs the whole piece: the LSTMs run both ways, and the norms are over time. */
#ifndef UTTER_KOKORO_NETWORK_H
#define UTTER_KOKORO_NETWORK_H

#include "models/kokoro/source.h"
#include "nn/net.h"

enum {
    KOKORO_SYMBOLS = 178,
    KOKORO_MOST_IDS = 512, /* with the two ends */
    KOKORO_HALF_STYLE = 128,
    KOKORO_STYLE = 2 * KOKORO_HALF_STYLE, /* for the sound, then for the prosody */
};
enum { TEXT_DURATIONS, TEXT_PROSODY, TEXT_CONTENT, TEXT_OUTPUTS };

/* All before the decoder is f32, since it decides the durations and the pitch. */
extern const stage_types KOKORO_DECODER;

typedef struct {
    backend *backend;
    graph *text, *prosody, *sound;
    int widths[TEXT_OUTPUTS];
    harmonic_mix mix;
} kokoro_network;

bool kokoro_recognises(const weight_file *file);

/* Opens a file of any layout, with its tensors under the names of the maker's classes. */
utter_status kokoro_open_file(const char *path, weight_file **out);

/* The first call loads two graphs, and the second the third. Free the network in any case. */
utter_status kokoro_load_prosody(kokoro_network *k, net *n);
utter_status kokoro_load_sound(kokoro_network *k, net *n);
void kokoro_network_free(kokoro_network *k);

#endif
