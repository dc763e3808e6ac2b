/* The kernel table. generic.c defines every entry in plain C; the other levels are only faster.
 *
 * Matmuls work on 32-bit words, each one f32 or two 16-bit numbers. A block is 16 words: 16 f32
 * channels, or 32 narrow ones with channel i in the low half of word i and channel i + 16 in its
 * high half (so converting needs no shuffle). The layouts are the same at every level:
 *
 *     activations   [block][row][16 words]
 *     weights       [panel of 16 outputs][tap][block][word][16 outputs]
 *
 * Rows lie a cache line apart whatever the width, so a tap is a constant offset. Channels are
 * padded with zeros to whole blocks, and outputs to a pair of panels.
 *
 * In int8 a block is 64 channels, with channel i + 16 j in byte j of word i. Activations are stored
 * plus 128, and each tap of a panel starts with a line of the sums that take that out again.
 *
 * Weights in blocks of 8 or 4 bits have one tap, and lie in one stream for each pair of panels:
 *
 *     [tile of 32 outputs][block]{ [32 scales, as fp16] [line][32 outputs] }
 *
 * In q8, an output has two signed bytes in each of 16 lines: the codes for the two channels of one
 * word of q16 activations. So one instruction loads and widens them.
 *
 * In q4, an output's four words are the 16 bytes of its q4_block. The error of q4 is far above that
 * of 8-bit activations, which multiply twice as fast, so a block of those is 32 signed bytes in
 * order, then their scale, and the offset that takes the 8 out of the weights' codes. q8x8 has such
 * activations, and a q8_block's codes plus 128 as eight words. Its offset takes out that 128. */
#ifndef UTTER_CPU_KERNELS_H
#define UTTER_CPU_KERNELS_H

#include <math.h>
#include <string.h>

#include "graph/blocks.h"
#include "graph/graph.h"

enum {
    PACKING_VERSION = 4, /* Packed weights are kept on disk: raise it with any change to them. */
    BLOCK_WORDS = 16,
    PANEL = 16,
    TILE_COLUMNS = 2 * PANEL,
    MIX_TERMS = 4,
    ROW_SLACK = 32, /* A matmul may read, and ignore, this many rows past its activations. */
};

/* A q16 row, and each tap of a q16 output, is scaled to this L2 norm. By Cauchy-Schwarz their dot
 * product then fits in 32 bits, and 16 bits have room to add a q8 code (vector_paired.h). The
 * floor, added to the squared norm, keeps a zero row finite. */
#define Q16_NORM 32630.0f
#define Q16_FLOOR 1e-30f

/* ACT_GELU_TANH takes the tanh of GELU_LINEAR x + GELU_CUBIC x^3. */
#define GELU_LINEAR 0.7978845608f
#define GELU_CUBIC (0.044715f * GELU_LINEAR)

/* Adding this to a float of size below 2^22 rounds it to an integer, held in the low bits. */
#define ROUNDER 0x1.8p23f

typedef union {
    float f32;
    uint32_t bits;
    int16_t q16[2];
    int8_t bytes[4];
    uint8_t unsigned_bytes[4];
} word;

static inline int block_channels(number_type type)
{
    return (type == TYPE_F32 ? 1 : type == TYPE_INT8 ? 4 : 2) * BLOCK_WORDS;
}

enum { BYTES_SCALE = BLOCK_VALUES / 4, BYTES_OFFSET }; /* words of a block of activations */
/* added to a block's largest magnitude, to keep a block of zeros finite */
#define BYTES_FLOOR 1e-20f

static inline int code_bits(number_type type)
{
    return type == TYPE_Q4 ? 4 : 8;
}

/* `total` is the sum of the codes, or NaN if a value was not finite. The offset is a float that
 * includes ROUNDER: integers added to its bits need no conversion afterwards. */
static inline void finish_byte_block(number_type type, word *block, float scale, float total)
{
    const int zero = 1 << (code_bits(type) - 1);
    block[BYTES_SCALE].f32 = isnan(total) ? total : scale;
    block[BYTES_OFFSET].f32 = isnan(total) ? ROUNDER : ROUNDER - (float)zero * total;
}

enum { SCALE_WORDS = TILE_COLUMNS / 2 };

/* The words in one block of one tile. Each output has as many words as a code has bits. */
static inline size_t coded_block_words(number_type type)
{
    return SCALE_WORDS + (size_t)code_bits(type) * TILE_COLUMNS;
}

/* Activations, converted to a matmul's type. */
typedef struct {
    word *words;
    size_t block_stride; /* in words */
    float *scales;       /* for q16, q8 and int8: the scale of each row */
} operand;

static inline operand operand_at(operand x, int row)
{
    return (operand){ x.words + row * BLOCK_WORDS, x.block_stride, x.scales + row };
}

typedef struct {
    const float *data; /* NULL for none */
    ptrdiff_t stride;
} addend;

/* out[r][c] = scale * (sum over taps k of x[r + tap_rows[k]] . w[c][k] + bias[c] + addends) */
typedef struct {
    operand x;
    const int *tap_rows;
    int taps, blocks;
    const word *weights;
    const float *weight_scales; /* for q16 and int8; like the bias, padded as the panels are */
    const float *bias;
    addend add[2];
    float scale;
    float *out;
    size_t out_stride;
    int rows, columns;
    /* to prefetch: the weights of the next matmul of this shape, or NULL */
    const word *next_weights;
} matmul_args;

static inline size_t panel_words(int taps, int blocks)
{
    return (size_t)taps * blocks * BLOCK_WORDS * PANEL;
}

/* The words in one tap of one panel. */
static inline size_t tap_words(number_type type, int blocks)
{
    return panel_words(1, blocks) + (type == TYPE_INT8 ? PANEL : 0);
}

/* Whether each tap is summed in integers, and then scaled. */
static inline bool has_scales(number_type type)
{
    return type == TYPE_Q16 || type == TYPE_INT8;
}

static inline size_t tile_words(number_type type, int taps, int blocks)
{
    return is_blocked(type) ? blocks * coded_block_words(type) : 2 * taps * tap_words(type, blocks);
}

/* Applies a leaky ReLU, and converts. */
typedef void convert_fn(operand to, const float *from, size_t stride, int rows, int channels,
                        float slope);
typedef void matmul_fn(const matmul_args *p);

/* Arrays need only float alignment, and nothing past their end is touched. `out` may be an input.
 * No result depends on where in a call its row falls. */
typedef struct {
    convert_fn *convert[TYPE_COUNT];
    matmul_fn *matmul[TYPE_COUNT];
    /* For one or two outputs, in f32, with weights [output][tap][block][word]. */
    matmul_fn *matmul_narrow;
    /* The f32 matmul with one tap at row 0, for weights in fp16. */
    matmul_fn *matmul_fp16;

    /* n results. A gate reads 2n inputs. */
    void (*activate)(float *out, const float *x, size_t n, activation f);
    void (*snake)(float *out, const float *x, size_t n, const snake_layer *layer);
    /* One step of n units. The gates i, f, g and o start `stride` apart. */
    void (*lstm_cell)(float *out, float *cell, const float *gates, size_t stride, size_t n);
    int (*argmax)(const float *x, size_t n); /* as op_argmax() */
    /* In place: the softmax of scale * x, for a positive scale. */
    void (*softmax)(float *x, size_t n, float scale);
    /* one run of `width` channels */
    void (*layer_norm)(float *out, const float *x, const norm_layer *layer);
    /* The weighted sum of some rows, each after a leaky ReLU. */
    void (*mix)(float *out, const float *const rows[MIX_TERMS], const float weights[MIX_TERMS],
                size_t n, float slope);
    /* sum += a * b */
    void (*multiply_add)(float *sum, const float *a, const float *b, size_t n);
    /* sums += x - pivots, and squares += (x - pivots)^2 */
    void (*add_moments)(float *sums, float *squares, const float *x, const float *pivots, size_t n);
} kernels;

void kernels_init_generic(kernels *k);
void kernels_init_avx2(kernels *k);
void kernels_init_avx512(kernels *k);
void kernels_init_avx512_vnni(kernels *k);
void kernels_init_avx512_bf16(kernels *k);
void kernels_init_amx(kernels *k);
void kernels_init_neon(kernels *k);

/* Round to nearest, ties away from zero: one add, where ties to even takes three operations. */
static inline uint32_t bf16_from_f32(float x)
{
    return ((word){ .f32 = x }.bits + 0x8000) >> 16;
}

static inline float f32_from_bf16(uint32_t bits)
{
    return (word){ .bits = bits << 16 }.f32;
}

/* The epilogue of a matmul, for one output: bias, addends and scale. */
static inline void matmul_store(const matmul_args *p, int row, int column, float sum)
{
    sum += p->bias[column];
    for (int i = 0; i < 2; i++)
        if (p->add[i].data) sum += p->add[i].data[row * p->add[i].stride + column];
    p->out[row * p->out_stride + column] = sum * p->scale;
}

#endif
