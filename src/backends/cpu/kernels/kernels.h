/* The kernel table. generic.c defines every entry in plain C; the other levels are only faster.
 *
 * Matmuls work on 32-bit words, each one f32 or two 16-bit numbers. A block is 16 words: 16 f32
 * channels, or 32 narrow ones with channel i in the low half of word i and channel i + 16 in its
 * high half (so converting needs no shuffle). But for two changes on Arm, which the table
 * of kernels names, the layouts are the same at every level:
 *
 *     activations   [block][row][16 words]
 *     weights       [panel of 16 outputs][tap][block][word][16 outputs]
 *
 * Rows lie a cache line apart whatever the width, so a tap is a constant offset. Channels are
 * padded with zeros to whole blocks, and outputs to a pair of panels.
 *
 * In int8 a block is 64 bytes in order, after both sides have been rotated (see rotate_fn).
 * Activations are stored plus 128, and each tap of a panel starts with a line of the sums that take
 * that out again.
 *
 * The coded types have blocks of 32 channels, and lie in one stream for each pair of panels:
 *
 *     [tile of 32 outputs][tap][block]{ [32 scales, as fp16] [line][32 outputs] }
 *
 * In q8, an output has two signed bytes in each of 16 lines: the codes for the two channels of one
 * word of q16 activations. So one instruction loads and widens them.
 *
 * In q4, an output's four words are the 16 bytes of its q4_block. The error of q4 is far above that
 * of 8-bit activations, which multiply twice as fast, so a block of those is 32 signed bytes in
 * order, then their scale, and the offset that takes the 8 out of the weights' codes.
 *
 * Short int8 has such activations, rotated. An output has its codes plus 128 in eight words, and no
 * scale in the block. */
#ifndef UTTER_CPU_KERNELS_H
#define UTTER_CPU_KERNELS_H

#include <math.h>
#include <string.h>

#include "graph/blocks.h"
#include "graph/graph.h"

enum {
    PACKING_VERSION = 6, /* Packed weights are kept on disk: raise it with any change to them. */
    BLOCK_WORDS = 16,
    PANEL = 16,
    TILE_COLUMNS = 2 * PANEL,
    ROW_SLACK = 32, /* A matmul may read, and ignore, this many rows past its activations. */
};

/* A q16 row, and each tap of a q16 output, is scaled to this L2 norm. By Cauchy-Schwarz their dot
 * product then fits in 32 bits, and 16 bits have room to add a q8 code (vector_paired.h). The
 * floor, added to the squared norm, keeps a zero row finite. */
#define Q16_NORM 32630.0f
#define Q16_FLOOR 1e-30f

/* Short int8 is the form that int8 takes on a CPU with no dot product of bytes. There the products
 * of bytes 0 and 1 of a block's words are summed in 16 bits, and so are those of bytes 2 and 3.
 * Each such half of a block is scaled, on both sides, to at most SHORT_NORM. Rounding adds at most
 * 2 to that, and 181^2 fits. The instruction also saturates each pair of products, so two
 * activations that form a pair add up to at most 127. */
#define TYPE_SHORT_INT8 ((number_type)TYPE_COUNT)
#define SHORT_NORM 179.0f
enum { KERNEL_TYPES = TYPE_COUNT + 1 };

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

static inline bool is_coded(number_type type)
{
    return is_blocked(type) || type == TYPE_SHORT_INT8;
}

static inline int code_bits(number_type type)
{
    return type == TYPE_Q4 ? 4 : 8;
}

/* A block's offset, from the sum of its codes as an unsigned number or vector. For q4 it is the
 * bits of a float that includes ROUNDER: integers added to those need no conversion afterwards.
 * Short int8 has an offset for each half, which wraps as that half's sum does. */
#define Q4_OFFSET(total) ((word){ .f32 = ROUNDER }.bits - 8 * (total))
#define SHORT_OFFSETS(low, high) ((-((low) << 7) & 0xFFFF) | -((high) << 7) << 16)

/* The words before the codes of a coded block. */
static inline int scale_words(number_type type)
{
    return type == TYPE_SHORT_INT8 ? 0 : TILE_COLUMNS / 2;
}

/* The words in one block of one tile. Each output has as many words as a code has bits. */
static inline size_t coded_block_words(number_type type)
{
    return scale_words(type) + (size_t)code_bits(type) * TILE_COLUMNS;
}

/* The channels that are rotated together. A narrow layer fills only half of an int8 block. */
static inline int rotated_channels(number_type type, int channels)
{
    return channels <= BLOCK_VALUES ? BLOCK_VALUES : block_channels(type);
}

/* A bent function of a channel's index. Rows with a mean, as after a ReLU, would otherwise rotate
 * into one large value. */
static inline float rotation_sign(int i)
{
    return __builtin_parity(i & i >> 3 & 7) ? -1 : 1;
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
    bool half_block; /* Of int8: only the first half of the one block has weights other than 0. */
    const word *weights;
    const float
        *weight_scales; /* for q16 and both int8s; like the bias, padded as the panels are */
    const float *bias;
    addend add[2];
    float scale;
    float *out;
    size_t out_stride;
    int rows, columns;
    /* to prefetch, in f32 and q16: the weights of the next matmul of this shape, or NULL */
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
    return taps * (is_coded(type) ? blocks * coded_block_words(type) : 2 * tap_words(type, blocks));
}

/* Applies a leaky ReLU, and converts. */
typedef void convert_fn(operand to, const float *from, size_t stride, int rows, int channels,
                        float slope);
typedef void matmul_fn(const matmul_args *p);

/* Multiplies each run of `width` values, 32 or 64, by rotation_sign() and then by Sylvester's
 * Hadamard matrix. Doing so to both sides multiplies a dot product by `width`, and spreads each
 * outlier over its run, so that one scale can serve many values. */
typedef void rotate_fn(float *x, size_t n, int width);

/* A softmax's largest input, and the total of e^(scale (x - top)). A term whose exponent is below
 * -SOFTMAX_RANGE may become 0: it changes no sum, and denormals would slow the next matmul. */
typedef struct {
    float top, total;
} softmax_sum;
#define SOFTMAX_RANGE 30.0f

/* For winograd.h: weighted sums of some rows. */
enum { QUAD = 4, MIX_MOST_ROWS = 10 };

typedef struct {
    int rows;                                    /* that are read: 6, 7, 8 or 10 */
    float weights[MIX_MOST_ROWS][MIX_MOST_ROWS]; /* [row read][row written] */
} mix_matrix;

/* Four rows of scale * (sum + bias + addends). Any row and any addend may be NULL. */
typedef struct {
    float *out[QUAD];
    const float *add[QUAD][2], *bias;
    float scale;
} mixed_quad;

/* Arrays need only float alignment, and nothing past their end is touched. `out` may be an input.
 * No result depends on where in a call its row falls. */
typedef struct {
    convert_fn *convert[KERNEL_TYPES];
    matmul_fn *matmul[KERNEL_TYPES];
    number_type int8_form; /* TYPE_INT8 or TYPE_SHORT_INT8, whichever is faster */
    rotate_fn *rotate;     /* for weights; convert() rotates activations */
    bool signed_int8; /* int8 activations are stored without the 128, and offsets are not read */
    /* In these types, each two lines of a panel's weights are interleaved: [16 outputs][2 words] */
    type_set interleaved;
    /* For one or two outputs, in f32, with weights [output][tap][block][word]. */
    matmul_fn *matmul_narrow;

    /* n results. A gate reads 2n inputs. */
    void (*activate)(float *out, const float *x, size_t n, activation f);
    void (*snake)(float *out, const float *x, size_t n, const snake_layer *layer);
    /* One step of n units. The gates i, f, g and o start `stride` apart. */
    void (*lstm_cell)(float *out, float *cell, const float *gates, size_t stride, size_t n);
    int (*argmax)(const float *x, size_t n); /* as op_argmax() */
    /* In place: the softmax of scale * x, for a positive scale, but not divided by its total. Each
     * result is then multiplied by its gain, unless `gains` is NULL. */
    softmax_sum (*softmax)(float *x, size_t n, float scale, const float *gains);
    /* one run of `width` channels */
    void (*layer_norm)(float *out, const float *x, const norm_layer *layer);
    /* Writes as many rows as it reads, `stride` apart. It reads them through a leaky ReLU. */
    void (*mix_inputs)(float *out, size_t stride, const float *const *rows, const mix_matrix *m,
                       size_t n, float slope);
    void (*mix_outputs)(const mixed_quad *q, const float *rows, size_t stride, const mix_matrix *m,
                        size_t n);
    /* sum += a * b */
    void (*multiply_add)(float *sum, const float *a, const float *b, size_t n);
    /* sums += x - pivots, and squares += (x - pivots)^2 */
    void (*add_moments)(float *sums, float *squares, const float *x, const float *pivots, size_t n);
} kernels;

void kernels_init_generic(kernels *k);
void kernels_init_avx2(kernels *k);
void kernels_init_avxvnni(kernels *k);
void kernels_init_avx512(kernels *k);
void kernels_init_avx512_vnni(kernels *k);
void kernels_init_avx512_bf16(kernels *k);
void kernels_init_amx(kernels *k); /* over a level with VNNI */
void kernels_init_neon(kernels *k);
void kernels_init_dotprod(kernels *k);
void kernels_init_i8mm(kernels *k);

/* Round to nearest, ties away from zero: one add, where ties to even takes three operations. */
static inline uint32_t bf16_from_f32(float x)
{
    return ((word){ .f32 = x }.bits + 0x8000) >> 16;
}

static inline float f32_from_bf16(uint32_t bits)
{
    return (word){ .bits = bits << 16 }.f32;
}

static inline uint32_t q16_from_f32(float x)
{
    return (word){ .f32 = x + ROUNDER }.bits & 0xFFFF;
}

/* Sizes compare as their bits do. In that form the loop becomes vectors, and keeps a NaN. */
static inline float largest_size(const float *x, int count)
{
    int32_t top = 0;
    for (int i = 0; i < count; i++) {
        const int32_t size = (int32_t)((word){ .f32 = x[i] }.bits & INT32_MAX);
        top = MAX(top, size);
    }
    return (word){ .bits = top }.f32;
}

/* The square of the least scale at which a rotated block keeps within SHORT_NORM. */
static inline float short_scale_squared(const float x[BLOCK_VALUES])
{
    float squares[4] = { 0 };
    for (int i = 0; i < BLOCK_VALUES; i += 4)
        for (int byte = 0; byte < 4; byte++)
            squares[byte] += x[i + byte] * x[i + byte];
    return MAX(squares[0] + squares[1], squares[2] + squares[3]) / (SHORT_NORM * SHORT_NORM);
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
