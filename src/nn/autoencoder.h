/* The convolutional autoencoder of DAC (Kumar et al. 2023), which the Oobleck VAE shares.
 *
 *   encoder   conv ─ blocks of { 3 units, Snake, strided conv } ─ Snake ─ conv
 *   decoder   conv ─ blocks of { Snake, transposed conv, 3 units } ─ Snake ─ conv
 *   unit      x + conv(Snake(conv(Snake(x)))), with dilations of 1, 3 and 9
 *
 * DAC's decoder ends with tanh. The VAE's has none, and no last bias; its Snakes have a second
 * parameter; and its encoder gives a mean and a spread. All sizes come from the tensors. */
#ifndef UTTER_NN_AUTOENCODER_H
#define UTTER_NN_AUTOENCODER_H

#include "nn/net.h"

typedef enum { HALF_ENCODER, HALF_DECODER, HALF_COUNT } half_kind;

/* The encoder or the decoder, as found in a file. */
typedef struct {
    const struct half_names *names;
    const char *root; /* the prefix of every tensor's name, such as "state_dict." */
    int blocks;       /* 0 if the file lacks this half */
    bool variational;
    double parameters; /* an estimate, slightly low */
} autoencoder_half;

autoencoder_half autoencoder_find(const weight_file *file, half_kind kind);

/* Starts zeroed. */
typedef struct {
    graph *graphs[HALF_COUNT]; /* [samples][channels] to [samples / hop][latent_width], and back */
    int channels, hop, latent_width;
} autoencoder;

/* Records a half that was found in n->file, with matmuls of the types in n->allowed. A VAE's
 * encoder gives only the mean. Call autoencoder_free() even after a failure. */
utter_status autoencoder_load(autoencoder *a, net *n, const autoencoder_half *half);
void autoencoder_free(autoencoder *a);

#endif
