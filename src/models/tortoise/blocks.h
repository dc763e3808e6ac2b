/* The layers that the voice encoders and the diffusion model share. */
#ifndef UTTER_TORTOISE_BLOCKS_H
#define UTTER_TORTOISE_BLOCKS_H

#include "nn/linear.h"

/* then(GroupNorm(x) * scale + shift). The last two are rows, or NULL. */
const tensor *group_norm(net *n, name layer, const tensor *x, activation_kind then,
                         const tensor *scale, const tensor *shift);

enum { HEADS_OF_BIAS = 0 };

/* x + Attention(GroupNorm(x)). HEADS_OF_BIAS adds a relative bias, which tells their number. */
const tensor *attention_block(net *n, name block, const tensor *x, int heads);

/* The attention blocks from BLOCKS.first on, for as long as the file has them. */
const tensor *attention_blocks(net *n, const char *blocks, int first, const tensor *x, int heads);

#endif
