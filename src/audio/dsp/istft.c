#include "audio/dsp/istft.h"

#include <string.h>

typedef struct {
    flow flow;
    istft_shape shape;
    fft *fft;
    bool started, ended;
    int next, end; /* of the samples in `sum` that no later frame will reach */

    /* [size] each, after the bins. The first two start where the latest frame does. */
    float *sum, *envelope, *frame;
    fft_bin bins[];
} istft;

static void slide(float *values, int size, int hop)
{
    memmove(values, values + hop, (size - hop) * sizeof *values);
    memset(values + size - hop, 0, hop * sizeof *values);
}

static void add_frame(istft *s)
{
    const int size = s->shape.size, hop = s->shape.hop;
    const float *window = s->shape.window;
    slide(s->sum, size, hop);
    slide(s->envelope, size, hop);
    fft_inverse(s->fft, s->bins, s->frame);
    for (int i = 0; i < size; i++) {
        s->sum[i] += window[i] * s->frame[i];
        s->envelope[i] += window[i] * window[i];
    }
    s->next -= s->end;
    s->end = hop;
    s->started = true;
}

static utter_status advance(istft *s)
{
    size_t frames;
    TRY(s->flow.input->read(s->flow.input, s->bins, 1, &frames));
    s->ended = frames == 0;
    if (frames)
        add_frame(s);
    else if (s->started)
        s->end = s->shape.size - s->shape.trim;
    return UTTER_OK;
}

static utter_status read_samples(flow *f, void *rows, size_t wanted, size_t *count)
{
    istft *s = (istft *)f;
    float *samples = rows;
    for (*count = 0; *count < wanted && (s->next < s->end || !s->ended);) {
        if (s->next >= s->end) TRY(advance(s));
        for (; s->next < s->end && *count < wanted; s->next++) {
            const float envelope = s->envelope[s->next];
            samples[(*count)++] = envelope > 0 ? s->sum[s->next] / envelope : 0;
        }
    }
    return UTTER_OK;
}

static void close_istft(flow *f)
{
    fft_free(((istft *)f)->fft);
}

utter_status flow_istft(flow **chain, istft_shape shape)
{
    const int size = (*chain)->width - 2;
    if (shape.size != size || shape.hop < 1 || shape.trim < 0 || shape.trim > size - shape.hop)
        return fail(UTTER_EFORMAT,
                    "spectra of %d values do not fit a window of %d with a hop of %d; check that "
                    "the model's files belong together",
                    (*chain)->width, shape.size, shape.hop);

    const size_t bins = size / 2 + 1;
    istft *s = flow_append(chain, sizeof *s + bins * sizeof(fft_bin) + 3 * sizeof(float) * size,
                           (flow){ 1, NULL, read_samples, close_istft });
    if (!s) return fail_memory();
    s->shape = shape;
    s->next = shape.trim;
    s->sum = (float *)(s->bins + bins);
    s->envelope = s->sum + size;
    s->frame = s->envelope + size;
    return fft_new(size, &s->fft);
}
