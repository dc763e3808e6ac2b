/* Records an op, and also works out its result from the formula, whole and in double precision. */
#ifndef UTTER_TESTS_GRAPH_TWIN_H
#define UTTER_TESTS_GRAPH_TWIN_H

#include "support/support.h"

#include "base/arena.h"
#include "graph/runner.h"

typedef struct {
    backend *backend;
    graph *graph;
    uint64_t random;
    type_set allowed;
    source inputs[8];
    int input_count;
    sequence_list sequences;
    arena memory;
} rig;

typedef struct {
    const tensor *tensor;
    int rows, channels;
    float *values;
} twin;

/* The same seed draws the same inputs and weights. */
rig rig_open(uint64_t seed, int threads, number_type type);
void rig_close(rig *r);

/* Reads x as the graph's output, `chunk` rows at a time, and checks its length. */
float *rig_run(rig *r, twin x, bool eager, size_t chunk);

twin twin_input(rig *r, int rows, int channels);
twin twin_input_row(rig *r, int channels);
twin twin_embed(rig *r, int rows, int entries, int channels);
twin twin_columns(rig *r, twin x, int first, int count);
/* The addends may be NULL. */
twin twin_conv(rig *r, twin x, conv_shape shape, float slope, const twin *add, const twin *add_too,
               float scale);
twin twin_depthwise(rig *r, twin x, int taps, int dilation);
twin twin_layer_norm(rig *r, twin x);
/* Draws the gain and bias if `affine`, and ends in SiLU. The rows may be NULL. */
twin twin_time_norm(rig *r, twin x, int width, bool affine, const twin *scale, const twin *shift);
twin twin_frame_conv(rig *r, twin x, twin weights, twin bias);
twin twin_tanh(rig *r, twin x);
twin twin_gate(rig *r, twin x);
twin twin_snake(rig *r, twin x);
twin twin_modulate(rig *r, twin x, twin scale, twin shift);
twin twin_lstm(rig *r, twin gates);
/* Looks the id up in a random table. */
twin twin_argmax(rig *r, twin x, int channels);
twin twin_add(rig *r, twin a, twin b);
twin twin_concat(rig *r, twin a, twin b);
twin twin_rearrange(rig *r, twin x, row_order order);
twin twin_rope(rig *r, twin x, int head_dim, twin rope);
/* Draws the tables for which the layer has a window. */
twin twin_attention(rig *r, twin q, twin k, twin v, attention_layer a);

#endif
