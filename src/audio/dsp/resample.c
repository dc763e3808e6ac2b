#include "audio/dsp/resample.h"

#include <soxr.h>
#include <string.h>

enum { BLOCK_ROWS = 1024 };

/* ---- Channels -------------------------------------------------------------------------------- */

/* A miswired cable or a "stereo" effect puts channels in opposite phase, and their mean is silence.
 * So each block is also summed with its channels turned to agree, and that sum replaces a mean
 * which has lost nearly all the energy. The change back waits until the mean has lost little. */
enum { TURNING_RATIO = 10, RETURNING_RATIO = 2 }; /* of energies */
enum { FADE_ROWS = 128 };

typedef struct {
    flow flow;
    size_t count, given; /* rows of `mixed` */
    float mixed[BLOCK_ROWS * 2];
    float *signs, *earlier_signs; /* each [the input's width], after `block` */
    bool is_turned;
    float block[]; /* [BLOCK_ROWS][the input's width] */
} mixer;

static float dot_of_blocks(const float *a, const float *b)
{
    enum { LANES = 8 }; /* One running sum would not vectorise. */
    float lanes[LANES] = { 0 }, sum = 0;
    for (int i = 0; i < BLOCK_ROWS; i += LANES)
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] += a[i + lane] * b[i + lane];
    for (int lane = 0; lane < LANES; lane++)
        sum += lanes[lane];
    return sum;
}

/* Gives each channel the sign with which it adds to the channels before it. Returns whether the
 * block's sum needs those signs. */
static bool find_signs(mixer *m, int width)
{
    float plain[BLOCK_ROWS] = { 0 }, turned[BLOCK_ROWS] = { 0 }, channel[BLOCK_ROWS];
    for (int c = 0; c < width; c++) {
        for (size_t i = 0; i < BLOCK_ROWS; i++)
            channel[i] = m->block[i * width + c];
        const float sign = m->signs[c] = c > 0 && dot_of_blocks(turned, channel) < 0 ? -1 : 1;
        for (size_t i = 0; i < BLOCK_ROWS; i++) {
            plain[i] += channel[i];
            turned[i] += sign * channel[i];
        }
    }
    const float ratio = m->is_turned ? RETURNING_RATIO : TURNING_RATIO;
    return dot_of_blocks(turned, turned) > ratio * dot_of_blocks(plain, plain);
}

/* A short last block says too little about phase, and keeps the signs of the block before it. */
static void mix_to_mono(mixer *m, int width, bool is_first)
{
    memcpy(m->earlier_signs, m->signs, width * sizeof *m->signs);
    if (m->count == BLOCK_ROWS) m->is_turned = find_signs(m, width);
    for (int c = 0; !m->is_turned && c < width; c++)
        m->signs[c] = 1;

    double sums[BLOCK_ROWS] = { 0 };
    for (int c = 0; c < width; c++) {
        const float *in = m->block + c, sign = m->signs[c];
        const size_t faded = is_first || sign == m->earlier_signs[c] ? 0 : MIN(m->count, FADE_ROWS);
        for (size_t i = 0; i < faded; i++)
            sums[i] += in[i * width] * sign * (2 * (float)i / FADE_ROWS - 1);
        for (size_t i = faded; i < m->count; i++)
            sums[i] += in[i * width] * sign;
    }
    for (size_t i = 0; i < m->count; i++)
        m->mixed[i] = (float)(sums[i] / width);
}

static utter_status mix_block(mixer *m)
{
    flow *input = m->flow.input;
    const bool is_first = m->given == 0;
    m->given = m->count = 0;
    TRY(input->read(input, m->block, BLOCK_ROWS, &m->count));
    if (m->flow.width == 1) mix_to_mono(m, input->width, is_first);
    for (size_t i = 0; m->flow.width == 2 && i < m->count; i++) {
        m->mixed[2 * i] = m->block[i * input->width];
        m->mixed[2 * i + 1] = m->block[i * input->width + (input->width > 1)];
    }
    return UTTER_OK;
}

static utter_status read_mixed(flow *f, void *rows, size_t wanted, size_t *count)
{
    mixer *m = (mixer *)f;
    for (*count = 0; *count < wanted;) {
        if (m->given == m->count) TRY(mix_block(m));
        if (m->count == 0) break;
        const size_t part = MIN(wanted - *count, m->count - m->given);
        memcpy((float *)rows + *count * f->width, m->mixed + m->given * f->width,
               part * f->width * sizeof(float));
        m->given += part;
        *count += part;
    }
    return UTTER_OK;
}

static utter_status mix(flow **chain, int channels)
{
    const size_t width = (*chain)->width;
    mixer *m = flow_append(chain, sizeof *m + sizeof(float) * (BLOCK_ROWS + 2) * width,
                           (flow){ channels, .read = read_mixed });
    if (!m) return fail_memory();
    m->signs = m->block + BLOCK_ROWS * width;
    m->earlier_signs = m->signs + width;
    return UTTER_OK;
}

/* ---- Rates ----------------------------------------------------------------------------------- */

/* Silence follows the input until the rows are all made. A flush would do the same, but would
 * round the length in floating point. */
typedef struct {
    flow flow;
    soxr_t soxr;
    uint32_t from_rate, to_rate;
    uint64_t taken, made, total; /* rows; the total is UINT64_MAX until the input ends */
    size_t waiting;              /* rows of the block that soxr has yet to see */
    float block[BLOCK_ROWS * 2];
} resampler;

static utter_status refill(resampler *r)
{
    size_t got;
    memset(r->block, 0, sizeof r->block);
    TRY(r->flow.input->read(r->flow.input, r->block, BLOCK_ROWS, &got));
    r->taken += got;
    r->waiting = BLOCK_ROWS;
    if (got < BLOCK_ROWS) r->total = resampled_rows(r->taken, r->from_rate, r->to_rate);
    return UTTER_OK;
}

static utter_status read_resampled(flow *f, void *rows, size_t wanted, size_t *count)
{
    resampler *r = (resampler *)f;
    for (*count = 0; *count < wanted && r->made < r->total;) {
        const size_t room = (size_t)MIN(wanted - *count, r->total - r->made);
        size_t made;
        if (soxr_process(r->soxr, r->block, r->waiting, NULL, (float *)rows + *count * f->width,
                         room, &made))
            return fail_memory();
        r->waiting = 0;
        r->made += made;
        *count += made;
        if (made < room) TRY(refill(r));
    }
    return UTTER_OK;
}

static void close_resampler(flow *f)
{
    const resampler *r = (resampler *)f;
    if (r->soxr) soxr_delete(r->soxr);
}

static utter_status resample(flow **chain, uint32_t from_rate, uint32_t to_rate)
{
    const flow link = { (*chain)->width, .read = read_resampled, .close = close_resampler };
    resampler *r = flow_append(chain, sizeof *r, link);
    if (!r) return fail_memory();
    r->from_rate = from_rate;
    r->to_rate = to_rate;
    r->total = UINT64_MAX;
    /* The defaults: floats, high quality, one thread. */
    r->soxr = soxr_create(from_rate, to_rate, (unsigned)link.width, NULL, NULL, NULL, NULL);
    return r->soxr ? UTTER_OK : fail_memory();
}

static utter_status check_rate(uint32_t rate)
{
    if (is_input_rate(rate)) return UTTER_OK;
    return fail(UTTER_EINVAL, "a sample rate of %u Hz is out of range; use %d to %d", rate,
                LOWEST_INPUT_RATE, HIGHEST_INPUT_RATE);
}

utter_status flow_resample(flow **chain, uint32_t from_rate, uint32_t to_rate, int channels)
{
    TRY(check_rate(from_rate));
    TRY(check_rate(to_rate));
    if (channels != 1 && channels != 2)
        return fail(UTTER_EINVAL, "audio cannot be mixed to %d channels; use 1 or 2", channels);

    if ((*chain)->width != channels) TRY(mix(chain, channels));
    return from_rate == to_rate ? UTTER_OK : resample(chain, from_rate, to_rate);
}

uint64_t resampled_rows(uint64_t rows, uint32_t from_rate, uint32_t to_rate)
{
    const uint64_t seconds = rows / from_rate, rest = rows % from_rate;
    const uint64_t nearest = seconds * to_rate + (rest * to_rate + from_rate / 2) / from_rate;
    return MAX(nearest, MIN(rows, 1));
}
