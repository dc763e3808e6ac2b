#include "audio/dsp/resample.h"

#include <soxr.h>
#include <string.h>

enum { BLOCK_ROWS = 1024 };

typedef struct {
    flow flow;
    float block[]; /* [BLOCK_ROWS][the input's width] */
} mixer;

static void mix_row(const float *in, int in_width, float *out, int out_width)
{
    if (out_width == 2) {
        out[0] = in[0];
        out[1] = in[in_width > 1];
        return;
    }
    double sum = 0;
    for (int i = 0; i < in_width; i++)
        sum += in[i];
    out[0] = (float)(sum / in_width);
}

static utter_status read_mixed(flow *f, void *rows, size_t wanted, size_t *count)
{
    float *block = ((mixer *)f)->block, *out = rows;
    size_t got = BLOCK_ROWS;
    for (*count = 0; *count < wanted && got == BLOCK_ROWS; *count += got) {
        TRY(f->input->read(f->input, block, MIN(wanted - *count, BLOCK_ROWS), &got));
        for (size_t i = 0; i < got; i++, out += f->width)
            mix_row(block + i * f->input->width, f->input->width, out, f->width);
    }
    return UTTER_OK;
}

static utter_status mix(flow **chain, int channels)
{
    const size_t size = sizeof(mixer) + sizeof(float) * BLOCK_ROWS * (*chain)->width;
    if (!flow_append(chain, size, (flow){ channels, .read = read_mixed })) return fail_memory();
    return UTTER_OK;
}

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
