/* A convolution's weights in the order in which the kernels read them. */
#ifndef UTTER_CPU_PACK_H
#define UTTER_CPU_PACK_H

#include "backends/cpu/winograd.h"

/* A transposed convolution is one ordinary convolution for each phase, that is, for each of the
 * `stride` output rows that an input row gives. An ordinary convolution has one phase, or one for
 * each point of winograd.h. */
typedef struct {
    int taps;
    int tap_rows[CONV_MAX_TAPS]; /* input rows, from the first that the op reaches */
    word *weights;
    float *scales;
    uint64_t label; /* for a weight_store, ... */
    size_t bytes;   /* ... which gets the weights and the scales after them */
} packed_phase;

typedef struct {
    number_type type; /* the kernels' form of the layer's type */
    bool narrow;      /* for matmul_narrow */
    int blocks, phase_count;
    float *bias;
    const winograd_form *winograd; /* NULL for a plain convolution */
    const float *zeros;            /* for that form: as many as the inputs or the padded outputs */
    packed_phase phases[];
} packed_conv;

/* The layer's side of a matmul, for some outputs from the start of a tile. */
static inline matmul_args packed_matmul(const conv_layer *layer, const packed_phase *phase,
                                        int column, int columns)
{
    const packed_conv *packed = layer->packed;
    const size_t tile = tile_words(packed->type, phase->taps, packed->blocks);
    return (matmul_args){ .tap_rows = phase->tap_rows,
                          .taps = phase->taps,
                          .blocks = packed->blocks,
                          .half_block = layer->shape.inputs <= BLOCK_VALUES,
                          .weights = phase->weights + column / TILE_COLUMNS * tile,
                          .weight_scales = phase->scales + column,
                          .bias = packed->bias + column,
                          .scale = 1,
                          .columns = columns };
}

number_type pack_type(const cpu_backend *cpu, type_set allowed, const conv_shape *shape);
utter_status pack_conv(cpu_backend *cpu, conv_layer *layer, type_set allowed, const float *weight,
                       const float *bias);
utter_status pack_linear(cpu_backend *cpu, conv_layer *layer, type_set allowed,
                         const row_source *weight, const float *bias);
utter_status pack_offer(backend *b, const conv_layer *layer, weight_store *store);

/* Puts q8 or q4 blocks, [outputs][count] with no alignment, in their places in a tile, from column
 * `first`. False if a scale is not finite. */
bool pack_coded_outputs(number_type type, word *tile, int first, int outputs, const void *blocks,
                        int count);

/* Gives a packed tile the order of the kernels' `interleaved` types. */
void interleave_lines(number_type type, word *tile, int taps, int blocks);

#endif
