/* Converts activations to bytes, in vectors, and rotates them where the type asks for that. */
#include <math.h>

#include "backends/cpu/kernels/vector.h"

enum { RUN_VECTORS = BLOCK_VALUES / LANES }; /* in a run of 32 channels */

#define FOR_EACH(v, count)                                                                         \
    UNROLL                                                                                         \
    for (int(v) = 0; (v) < (count); (v)++)

/* Both functions give constants. */
INLINE vf rotation_signs(int first)
{
    vf signs = { 0 };
    FOR_EACH(i, LANES)
        signs[i] = rotation_sign(first + i);
    return signs;
}

INLINE vf butterfly_signs(int step)
{
    vf signs = { 0 };
    FOR_EACH(i, LANES)
        signs[i] = i & step ? -1 : 1;
    return signs;
}

/* rotate_fn for one run, of `count` vectors. */
INLINE void rotate_run(vf *x, int count)
{
    FOR_EACH(v, count) {
        x[v] *= rotation_signs(v * LANES);
        FOR_EACH(bit, __builtin_ctz(LANES))
            x[v] = vfma(x[v], butterfly_signs(1 << bit), swap_lanes(x[v], 1 << bit));
    }
    FOR_EACH(bit, __builtin_ctz(count)) {
        FOR_EACH(v, count) {
            if (v & 1 << bit) continue;
            const vf a = x[v], b = x[v + (1 << bit)];
            x[v] = a + b;
            x[v + (1 << bit)] = a - b;
        }
    }
}

/* Reads `count` vectors of a row that has `left` channels to go. */
INLINE void load_run(vf *x, int count, const float *from, int left, float slope)
{
    if (__builtin_expect(left >= count * LANES, 1))
        FOR_EACH(v, count)
            x[v] = load(from + v * LANES);
    else
        FOR_EACH(v, count)
            x[v] = load_some(from + v * LANES, left - v * LANES, 0);
    if (slope != 1)
        FOR_EACH(v, count)
            x[v] = leaky(x[v], slope);
}

INLINE void rotate_runs(float *values, size_t n, int count)
{
    for (size_t at = 0; at < n; at += count * LANES) {
        vf x[2 * RUN_VECTORS];
        load_run(x, count, values + at, count * LANES, 1);
        rotate_run(x, count);
        FOR_EACH(v, count)
            store(values + at + v * LANES, x[v]);
    }
}

static void rotate(float *x, size_t n, int width)
{
    if (width == BLOCK_VALUES)
        rotate_runs(x, n, RUN_VECTORS);
    else
        rotate_runs(x, n, 2 * RUN_VECTORS);
}

/* Stores 32 values as bytes, and returns the sum of the codes in each lane. */
INLINE vu round_run(word *to, const vf *x, float factor)
{
    vi codes[RUN_VECTORS];
    vu totals = { 0 };
    FOR_EACH(v, RUN_VECTORS) {
        codes[v] = (vi)((vu)vfma(x[v], splat(factor), splat(ROUNDER)) - (vu)splat(ROUNDER));
        totals += (vu)codes[v];
    }
    store_bytes(to, codes);
    return totals;
}

/* ---- int8 ------------------------------------------------------------------------------------ */

/* A NaN spreads over its run, so any lane shows it. */
INLINE float int8_scale(int count, const float *from, int channels, float slope)
{
    vf tops = { 0 }, zeros = { 0 };
    for (int c = 0; c < channels; c += count * LANES) {
        vf x[2 * RUN_VECTORS];
        load_run(x, count, from + c, channels - c, slope);
        rotate_run(x, count);
        FOR_EACH(v, count)
            tops = vmax(tops, vabs(x[v]));
        zeros = vfma(x[0], splat(0), zeros);
    }
    return (vtop(tops) + BYTES_FLOOR) * (1.0f / INT8_MAX) + zeros[0];
}

INLINE void convert_int8_row(int count, operand to, const float *from, int channels, float slope)
{
    const float factor = 1 / to.scales[0];
    for (int c = 0; c < channels; c += count * LANES, to.words += to.block_stride) {
        vf x[2 * RUN_VECTORS];
        word codes[BLOCK_WORDS] = { 0 };
        load_run(x, count, from + c, channels - c, slope);
        rotate_run(x, count);
        FOR_EACH(run, count / RUN_VECTORS)
            round_run(codes + run * BLOCK_VALUES / 4, x + run * RUN_VECTORS, factor);
        FOR_EACH(i, BLOCK_WORDS)
            to.words[i].bits = codes[i].bits ^ (HAS_SIGNED_DOTS ? 0 : 0x80808080);
    }
}

/* A row is rotated twice, since it may be of any length. Scales come first, for as many rows as
 * stay in L1: their long chains of dependence then overlap. */
INLINE void convert_int8_rows(int count, operand to, const float *from, size_t stride, int rows,
                              int channels, float slope)
{
    const int group = MAX(1, 2048 / channels);
    for (int first = 0; first < rows; first += group) {
        for (int r = first; r < MIN(rows, first + group); r++)
            to.scales[r] = int8_scale(count, from + r * stride, channels, slope);
        for (int r = first; r < MIN(rows, first + group); r++)
            convert_int8_row(count, operand_at(to, r), from + r * stride, channels, slope);
    }
}

static void convert_int8(operand to, const float *from, size_t stride, int rows, int channels,
                         float slope)
{
    if (rotated_channels(TYPE_INT8, channels) == BLOCK_VALUES)
        convert_int8_rows(RUN_VECTORS, to, from, stride, rows, channels, slope);
    else
        convert_int8_rows(2 * RUN_VECTORS, to, from, stride, rows, channels, slope);
}

/* ---- Blocks with their own scale ------------------------------------------------------------- */

/* Blocks are converted LANES at a time, a step for all before the next. So the chains of dependence
 * are short, and what belongs to a whole block is found in one lane for each. */
typedef struct {
    vf x[LANES][RUN_VECTORS];
    word *to[LANES];
    int count;
} block_group;

/* Lanes that have the bit `step` come from b, and the others from a. */
INLINE vf blend(vf a, vf b, int step)
{
    const vi from_b = butterfly_signs(step) < 0;
    return (vf)(((vi)a & ~from_b) | ((vi)b & from_b));
}

typedef enum { FOLD_MAX, FOLD_ADD, FOLD_ADD_INTEGERS } fold_kind;

/* Combines each lane with the one `step` away: a's in the lanes without that bit, b's in the rest.
 */
INLINE vf fold(fold_kind kind, vf a, vf b, int step)
{
    const vf own = blend(a, b, step), other = swap_lanes(blend(b, a, step), step);
    if (kind == FOLD_MAX) return vmax(own, other);
    return kind == FOLD_ADD ? own + other : (vf)((vu)own + (vu)other);
}

/* Folds LANES vectors by each step but 2, which parts the halves of a block. v[0] and v[2] are left
 * with both halves of every block, for a last fold. */
INLINE void fold_halves(fold_kind kind, vf v[LANES])
{
    FOR_EACH(bit, __builtin_ctz(LANES)) {
        const int step = 1 << bit;
        FOR_EACH(i, LANES)
            if (step != 2 && !(i & (2 * step - 1) & ~2)) v[i] = fold(kind, v[i], v[i + step], step);
    }
}

/* A NaN reaches every lane of a rotated block, and for q4 the sum of `zeros`. */
INLINE vf find_scales(number_type type, const block_group *g)
{
    vf tops[LANES], squares[LANES];
    for (int i = 0; i < LANES; i++) {
        FOR_EACH(v, RUN_VECTORS) {
            const vf x = g->x[i][v], pair = x + swap_lanes(x, 1);
            const vf top = type == TYPE_Q4 ? vabs(x) : (vf)vmax(vabs(x), vabs(pair));
            tops[i] = v ? (vf)vmax(tops[i], top) : top;
            squares[i] = vfma(x, type == TYPE_Q4 ? splat(0) : x, v ? squares[i] : splat(0));
        }
    }
    fold_halves(FOLD_MAX, tops);
    fold_halves(FOLD_ADD, squares);
    const vf step = (fold(FOLD_MAX, tops[0], tops[2], 2) + BYTES_FLOOR) * (1.0f / INT8_MAX);
    if (type == TYPE_Q4) return step + fold(FOLD_ADD, squares[0], squares[2], 2);
    const vf half = fold(FOLD_MAX, squares[0], squares[2], 2) * (1 / (SHORT_NORM * SHORT_NORM));
    return vsqrt(vmax(step * step, half) + Q16_FLOOR);
}

INLINE void finish_blocks(number_type type, block_group *g)
{
    const vf scales = find_scales(type, g), factors = 1 / scales;
    vf totals[LANES] = { 0 };
    for (int i = 0; i < g->count; i++)
        totals[i] = (vf)round_run(g->to[i], g->x[i], factors[i]);
    fold_halves(FOLD_ADD_INTEGERS, totals);
    const vu low = (vu)blend(totals[0], swap_lanes(totals[2], 2), 2);
    const vu high = (vu)blend(swap_lanes(totals[0], 2), totals[2], 2);
    const vu offsets = type == TYPE_Q4 ? Q4_OFFSET(low + high) : SHORT_OFFSETS(low, high);
    for (int i = 0; i < g->count; i++) {
        g->to[i][BYTES_SCALE].f32 = scales[i];
        g->to[i][BYTES_OFFSET].bits = offsets[i];
    }
    g->count = 0;
}

INLINE void convert_byte_blocks(number_type type, operand to, const float *from, size_t stride,
                                int rows, int channels, float slope)
{
    block_group g;
    g.count = 0;
    for (int r = 0; r < rows; r++, from += stride) {
        word *block = operand_at(to, r).words;
        for (int c = 0; c < channels; c += BLOCK_VALUES, block += to.block_stride) {
            vf x[RUN_VECTORS];
            load_run(x, RUN_VECTORS, from + c, channels - c, slope);
            if (type == TYPE_SHORT_INT8) rotate_run(x, RUN_VECTORS);
            FOR_EACH(v, RUN_VECTORS)
                g.x[g.count][v] = x[v];
            g.to[g.count++] = block;
            if (g.count == LANES) finish_blocks(type, &g);
        }
    }
    if (g.count == 0) return;
    memset(g.x[g.count], 0, (LANES - g.count) * sizeof g.x[0]);
    finish_blocks(type, &g);
}

static void convert_q4(operand to, const float *from, size_t stride, int rows, int channels,
                       float slope)
{
    convert_byte_blocks(TYPE_Q4, to, from, stride, rows, channels, slope);
}

static void convert_short_int8(operand to, const float *from, size_t stride, int rows, int channels,
                               float slope)
{
    convert_byte_blocks(TYPE_SHORT_INT8, to, from, stride, rows, channels, slope);
}
