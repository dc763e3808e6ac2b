/* The definition of every kernel, and what runs on a CPU that has nothing better. */
#include <math.h>

#include "backends/cpu/kernels/kernels.h"
#include "base/fp16.h"

static float leaky(float x, float slope)
{
    return x < 0 ? x * slope : x;
}

static word *word_of(operand x, int row, int index)
{
    return &x.words[index / BLOCK_WORDS * x.block_stride + row * BLOCK_WORDS + index % BLOCK_WORDS];
}

static float channel_or_zero(const float *row, int channel, int channels, float slope)
{
    return channel < channels ? leaky(row[channel], slope) : 0;
}

static void convert_f32(operand to, const float *from, size_t stride, int rows, int channels,
                        float slope)
{
    for (int r = 0; r < rows; r++, from += stride)
        for (int c = 0; c < ROUND_UP(channels, BLOCK_WORDS); c++)
            word_of(to, r, c)->f32 = channel_or_zero(from, c, channels, slope);
}

/* The channel in the low half of a row's i-th word. */
static int low_channel(int i)
{
    return i + i / BLOCK_WORDS * BLOCK_WORDS;
}

static void convert_bf16(operand to, const float *from, size_t stride, int rows, int channels,
                         float slope)
{
    for (int r = 0; r < rows; r++, from += stride) {
        for (int i = 0; i < ROUND_UP(channels, 2 * BLOCK_WORDS) / 2; i++) {
            const float low = channel_or_zero(from, low_channel(i), channels, slope);
            const float high = channel_or_zero(from, low_channel(i) + BLOCK_WORDS, channels, slope);
            word_of(to, r, i)->bits = bf16_from_f32(low) | bf16_from_f32(high) << 16;
        }
    }
}

static void convert_q16(operand to, const float *from, size_t stride, int rows, int channels,
                        float slope)
{
    for (int r = 0; r < rows; r++, from += stride) {
        float squares = Q16_FLOOR;
        for (int c = 0; c < channels; c++)
            squares += leaky(from[c], slope) * leaky(from[c], slope);
        to.scales[r] = sqrtf(squares) / Q16_NORM;

        for (int i = 0; i < ROUND_UP(channels, 2 * BLOCK_WORDS) / 2; i++) {
            for (int half = 0; half < 2; half++) {
                const int c = low_channel(i) + half * BLOCK_WORDS;
                const float x = channel_or_zero(from, c, channels, slope);
                word_of(to, r, i)->q16[half] = (int16_t)lrintf(x / to.scales[r]);
            }
        }
    }
}

static void rotate(float *x, size_t n, int width)
{
    for (size_t i = 0; i < n; i++)
        x[i] *= rotation_sign((int)(i % width));
    for (int step = 1; step < width; step *= 2) {
        for (size_t i = 0; i < n; i++) {
            if (i & step) continue;
            const float a = x[i], b = x[i + step];
            x[i] = a + b;
            x[i + step] = a - b;
        }
    }
}

/* Fills x with the block that starts at channel `first`, and returns its largest size. */
static float read_block(number_type type, float *x, const float *row, int first, int channels,
                        float slope)
{
    const int count = block_channels(type);
    for (int i = 0; i < count; i++)
        x[i] = channel_or_zero(row, first + i, channels, slope);
    if (type != TYPE_Q4) rotate(x, count, rotated_channels(type, channels));
    float top = 0;
    for (int i = 0; i < count && !isnan(top); i++)
        top = MAX(top, fabsf(x[i]));
    return top;
}

static int byte_code(float x, float scale)
{
    const float code = rintf(x / scale);
    return isnan(code) ? 0 : (int)code;
}

static void convert_int8(operand to, const float *from, size_t stride, int rows, int channels,
                         float slope)
{
    enum { BYTES = 4 * BLOCK_WORDS };
    for (int r = 0; r < rows; r++, from += stride) {
        float x[BYTES], top = 0;
        for (int first = 0; first < channels && !isnan(top); first += BYTES) {
            const float own = read_block(TYPE_INT8, x, from, first, channels, slope);
            top = MAX(top, own);
        }
        to.scales[r] = (top + BYTES_FLOOR) / INT8_MAX;
        for (int first = 0; first < channels; first += BYTES) {
            word *block = word_of(to, r, first / 4);
            read_block(TYPE_INT8, x, from, first, channels, slope);
            for (int i = 0; i < BYTES; i++)
                block[i / 4].unsigned_bytes[i % 4] = (uint8_t)(byte_code(x[i], to.scales[r]) + 128);
        }
    }
}

static void convert_byte_block(number_type type, word *block, const float *x, float top)
{
    for (int i = 0; type == TYPE_SHORT_INT8 && i < BLOCK_VALUES; i += 2)
        top = MAX(fabsf(x[i] + x[i + 1]), top);
    float scale = (top + BYTES_FLOOR) / INT8_MAX;
    if (type == TYPE_SHORT_INT8)
        scale = sqrtf(MAX(short_scale_squared(x), scale * scale) + Q16_FLOOR);

    uint32_t totals[2] = { 0 };
    for (int i = 0; i < BLOCK_VALUES; i++) {
        const int code = byte_code(x[i], scale);
        block[i / 4].bytes[i % 4] = (int8_t)code;
        totals[i / 2 % 2] += code;
    }
    block[BYTES_SCALE].f32 = scale;
    block[BYTES_OFFSET].bits =
        type == TYPE_Q4 ? Q4_OFFSET(totals[0] + totals[1]) : SHORT_OFFSETS(totals[0], totals[1]);
}

static void convert_byte_blocks(number_type type, operand to, const float *from, size_t stride,
                                int rows, int channels, float slope)
{
    for (int r = 0; r < rows; r++, from += stride) {
        for (int first = 0; first < channels; first += BLOCK_VALUES) {
            float x[BLOCK_VALUES];
            const float top = read_block(type, x, from, first, channels, slope);
            convert_byte_block(type, word_of(to, r, first / 2), x, top);
        }
    }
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

/* A tap_fn adds one tap of one row to the sums of one panel. */
typedef void tap_fn(float sums[PANEL], const matmul_args *p, int row, const word *w);

static void tap_f32(float sums[restrict PANEL], const matmul_args *p, int row, const word *w)
{
    for (int i = 0; i < p->blocks * BLOCK_WORDS; i++, w += PANEL) {
        const float x = word_of(p->x, row, i)->f32;
        for (int c = 0; c < PANEL; c++)
            sums[c] += x * w[c].f32;
    }
}

static void tap_bf16(float sums[restrict PANEL], const matmul_args *p, int row, const word *w)
{
    for (int i = 0; i < p->blocks * BLOCK_WORDS; i++, w += PANEL) {
        const uint32_t x = word_of(p->x, row, i)->bits;
        for (int c = 0; c < PANEL; c++)
            sums[c] += f32_from_bf16(x) * f32_from_bf16(w[c].bits) +
                       f32_from_bf16(x >> 16) * f32_from_bf16(w[c].bits >> 16);
    }
}

static void tap_q16(float sums[restrict PANEL], const matmul_args *p, int row, const word *w)
{
    int32_t dots[PANEL] = { 0 };
    for (int i = 0; i < p->blocks * BLOCK_WORDS; i++, w += PANEL) {
        const word x = *word_of(p->x, row, i);
        for (int c = 0; c < PANEL; c++)
            dots[c] += x.q16[0] * w[c].q16[0] + x.q16[1] * w[c].q16[1];
    }
    for (int c = 0; c < PANEL; c++)
        sums[c] += (float)dots[c] * p->x.scales[row];
}

static void tap_int8(float sums[restrict PANEL], const matmul_args *p, int row, const word *w)
{
    int32_t dots[PANEL];
    memcpy(dots, w, sizeof dots);
    for (int i = 0; i < p->blocks * BLOCK_WORDS; i++) {
        const word x = *word_of(p->x, row, i);
        w += PANEL;
        for (int c = 0; c < PANEL; c++)
            for (int j = 0; j < 4; j++)
                dots[c] += x.unsigned_bytes[j] * w[c].bytes[j];
    }
    for (int c = 0; c < PANEL; c++)
        sums[c] += (float)dots[c] * p->x.scales[row];
}

static inline void matmul(number_type type, const matmul_args *p, tap_fn *add_tap)
{
    const float *weight_scales = has_scales(type) ? p->weight_scales : NULL;
    const size_t tap = tap_words(type, p->blocks);
    for (int column = 0; column < p->columns; column += PANEL) {
        const word *panel = p->weights + column / PANEL * p->taps * tap;
        for (int r = 0; r < p->rows; r++) {
            float sums[PANEL] = { 0 };
            for (int k = 0; k < p->taps; k++)
                add_tap(sums, p, r + p->tap_rows[k], panel + k * tap);
            for (int c = column; c < MIN(column + PANEL, p->columns); c++)
                matmul_store(p, r, c, sums[c - column] * (weight_scales ? weight_scales[c] : 1));
        }
    }
}

static void matmul_f32(const matmul_args *p)
{
    matmul(TYPE_F32, p, tap_f32);
}

static void matmul_bf16(const matmul_args *p)
{
    matmul(TYPE_BF16, p, tap_bf16);
}

static void matmul_q16(const matmul_args *p)
{
    matmul(TYPE_Q16, p, tap_q16);
}

static void matmul_int8(const matmul_args *p)
{
    matmul(TYPE_INT8, p, tap_int8);
}

static inline void add_q8_block(int32_t dots[restrict TILE_COLUMNS], const word *x, const word *w)
{
    const int8_t *codes = (const int8_t *)w;
    for (int i = 0; i < BLOCK_WORDS; i++)
        for (int c = 0; c < TILE_COLUMNS; c++, codes += 2)
            dots[c] += x[i].q16[0] * codes[0] + x[i].q16[1] * codes[1];
}

static inline void add_q4_block(int32_t dots[restrict TILE_COLUMNS], const word *x, const word *w)
{
    for (int i = 0; i < BLOCK_VALUES; i++) {
        const word *line = w + i / 4 % 4 * TILE_COLUMNS;
        const int shift = i % 4 * 8 + i / 16 * 4;
        for (int c = 0; c < TILE_COLUMNS; c++)
            dots[c] += x[i / 4].bytes[i % 4] * (int16_t)(line[c].bits >> shift & 15);
    }
}

/* In whole integers, so that the vector kernels' offsets and short sums are held to them. */
static inline void add_short_block(float sums[restrict TILE_COLUMNS], const word *x, const word *w)
{
    int32_t dots[TILE_COLUMNS] = { 0 };
    for (int i = 0; i < BLOCK_VALUES / 4; i++, w += TILE_COLUMNS)
        for (int c = 0; c < TILE_COLUMNS; c++)
            for (int j = 0; j < 4; j++)
                dots[c] += x[i].bytes[j] * (w[c].unsigned_bytes[j] - 128);
    for (int c = 0; c < TILE_COLUMNS; c++)
        sums[c] += (float)dots[c] * x[BYTES_SCALE].f32;
}

static inline void add_coded_block(number_type type, float sums[restrict TILE_COLUMNS],
                                   const word *x, const word *w)
{
    int32_t dots[TILE_COLUMNS] = { 0 };
    (type == TYPE_Q8 ? add_q8_block : add_q4_block)(dots, x, w + scale_words(type));
    const float scale = type == TYPE_Q8 ? 1 : x[BYTES_SCALE].f32;
    const float offset = type == TYPE_Q8 ? 0 : x[BYTES_OFFSET].f32 - ROUNDER;
    for (int c = 0; c < TILE_COLUMNS; c++)
        sums[c] += ((float)dots[c] + offset) * f32_from_fp16((uint16_t)w[c / 2].q16[c % 2]) * scale;
}

static inline void matmul_coded(number_type type, const matmul_args *p)
{
    const size_t words = tile_words(type, p->taps, p->blocks);
    for (int column = 0; column < p->columns; column += TILE_COLUMNS) {
        for (int r = 0; r < p->rows; r++) {
            const word *w = p->weights + column / TILE_COLUMNS * words;
            float sums[TILE_COLUMNS] = { 0 };
            for (int i = 0; i < p->taps * p->blocks; i++, w += coded_block_words(type)) {
                const word *x =
                    word_of(p->x, r + p->tap_rows[i / p->blocks], i % p->blocks * BLOCK_WORDS);
                if (type == TYPE_SHORT_INT8)
                    add_short_block(sums, x, w);
                else
                    add_coded_block(type, sums, x, w);
            }
            for (int c = column; c < MIN(column + TILE_COLUMNS, p->columns); c++) {
                const float scale = type == TYPE_Q8   ? p->x.scales[r]
                                    : type == TYPE_Q4 ? 1
                                                      : p->weight_scales[c];
                matmul_store(p, r, c, sums[c - column] * scale);
            }
        }
    }
}

static void matmul_q8(const matmul_args *p)
{
    matmul_coded(TYPE_Q8, p);
}

static void matmul_q4(const matmul_args *p)
{
    matmul_coded(TYPE_Q4, p);
}

static void matmul_short_int8(const matmul_args *p)
{
    matmul_coded(TYPE_SHORT_INT8, p);
}

static void matmul_narrow(const matmul_args *p)
{
    for (int r = 0; r < p->rows; r++) {
        const word *w = p->weights;
        for (int c = 0; c < p->columns; c++) {
            float sum = 0;
            for (int k = 0; k < p->taps; k++)
                for (int i = 0; i < p->blocks * BLOCK_WORDS; i++)
                    sum += word_of(p->x, r + p->tap_rows[k], i)->f32 * w++->f32;
            matmul_store(p, r, c, sum);
        }
    }
}

static void activate(float *out, const float *x, size_t n, activation f)
{
    for (size_t i = 0; i < n; i++) {
        float v = x[i];
        switch (f.kind) {
        case ACT_NONE: break;
        case ACT_LEAKY: v = leaky(v, f.slope); break;
        case ACT_TANH: v = tanhf(v); break;
        case ACT_ELU: v = v < 0 ? expm1f(v) : v; break;
        case ACT_GELU: v *= 0.5f * (1 + erff(v * (float)M_SQRT1_2)); break;
        case ACT_GELU_TANH: v *= 0.5f * (1 + tanhf(v * (GELU_LINEAR + GELU_CUBIC * v * v))); break;
        case ACT_SILU: v /= 1 + expf(-v); break;
        case ACT_GATED_TANH: v = tanhf(v) / (1 + expf(-x[n + i])); break;
        }
        out[i] = f.gated ? v * x[n + i] : v;
    }
}

static void snake(float *out, const float *x, size_t n, const snake_layer *layer)
{
    for (size_t i = 0; i < n; i++) {
        const float sine = sinf((float)M_PI * layer->frequency[i] * x[i]);
        out[i] = x[i] + layer->gain[i] * sine * sine;
    }
}

static float sigmoid(float x)
{
    return 1 / (1 + expf(-x));
}

static void lstm_cell(float *out, float *cell, const float *gates, size_t stride, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        const float *g = gates + i;
        cell[i] = sigmoid(g[stride]) * cell[i] + sigmoid(g[0]) * tanhf(g[2 * stride]);
        out[i] = sigmoid(g[3 * stride]) * tanhf(cell[i]);
    }
}

static int argmax(const float *x, size_t n)
{
    size_t best = 0;
    for (size_t i = 0; i < n; i++) {
        if (!isfinite(x[i])) return -1;
        if (x[i] > x[best]) best = i;
    }
    return (int)best;
}

static softmax_sum softmax(float *x, size_t n, float scale, const float *gains)
{
    softmax_sum sum = { -INFINITY, 0 };
    for (size_t i = 0; i < n; i++)
        sum.top = MAX(sum.top, x[i]);
    for (size_t i = 0; i < n; i++) {
        const float term = expf((x[i] - sum.top) * scale);
        sum.total += term;
        x[i] = gains ? term * gains[i] : term;
    }
    return sum;
}

static void layer_norm(float *out, const float *x, const norm_layer *layer)
{
    const size_t n = layer->width;
    float total = 0, squares = 0;
    for (size_t i = 0; !layer->rms && i < n; i++)
        total += x[i];
    const float mean = total / (float)n;
    for (size_t i = 0; i < n; i++)
        squares += (x[i] - mean) * (x[i] - mean);
    const float scale = 1 / sqrtf(squares / (float)n + layer->epsilon);
    for (size_t i = 0; i < n; i++)
        out[i] = (x[i] - mean) * scale * layer->gain[i] + (layer->bias ? layer->bias[i] : 0);
}

static void mix_inputs(float *out, size_t stride, const float *const *rows, const mix_matrix *m,
                       size_t n, float slope)
{
    for (int o = 0; o < m->rows; o++, out += stride) {
        for (size_t i = 0; i < n; i++) {
            out[i] = 0;
            for (int r = 0; r < m->rows; r++)
                out[i] += m->weights[r][o] * leaky(rows[r][i], slope);
        }
    }
}

static void mix_outputs(const mixed_quad *q, const float *rows, size_t stride, const mix_matrix *m,
                        size_t n)
{
    for (int o = 0; o < QUAD; o++) {
        for (size_t i = 0; q->out[o] && i < n; i++) {
            float sum = q->bias[i];
            for (int r = 0; r < m->rows; r++)
                sum += m->weights[r][o] * rows[r * stride + i];
            for (int k = 0; k < 2; k++)
                if (q->add[o][k]) sum += q->add[o][k][i];
            q->out[o][i] = sum * q->scale;
        }
    }
}

static void multiply_add(float *sum, const float *a, const float *b, size_t n)
{
    for (size_t i = 0; i < n; i++)
        sum[i] += a[i] * b[i];
}

static void add_moments(float *sums, float *squares, const float *x, const float *pivots, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        const float centred = x[i] - pivots[i];
        sums[i] += centred;
        squares[i] += centred * centred;
    }
}

void kernels_init_generic(kernels *k)
{
    *k = (kernels){
        .convert = { convert_f32, convert_q16, convert_bf16, convert_q16, convert_q4, convert_int8,
                     convert_short_int8 },
        .matmul = { matmul_f32, matmul_q16, matmul_bf16, matmul_q8, matmul_q4, matmul_int8,
                    matmul_short_int8 },
        .int8_form = TYPE_INT8,
        .rotate = rotate,
        .matmul_narrow = matmul_narrow,
        .activate = activate,
        .snake = snake,
        .lstm_cell = lstm_cell,
        .argmax = argmax,
        .softmax = softmax,
        .layer_norm = layer_norm,
        .mix_inputs = mix_inputs,
        .mix_outputs = mix_outputs,
        .multiply_add = multiply_add,
        .add_moments = add_moments,
    };
}
