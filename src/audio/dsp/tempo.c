#include "audio/dsp/tempo.h"

#include <math.h>
#include <sonic.h>

/* Fixed, so that the result does not depend on the sizes of reads. */
enum { BLOCK = 1024 };

/* Sonic works in 16 bits, and would wrap a sample that is past full scale, as a model's may be. */
#define HEADROOM 2.0f

typedef struct {
    flow flow;
    sonicStream sonic;
    int64_t taken, given; /* samples so far */
    int64_t length;       /* of the result; INT64_MAX until the input ends */
} tempo;

/* Sonic adds or drops whole pitch periods, and its flush forgets the share of the last one that it
 * had yet to make up for. That much of the end is cut, or filled with silence. */
static int64_t final_length(const tempo *t)
{
    const int64_t due = llrint((double)t->taken / sonicGetSpeed(t->sonic));
    const int waiting = sonicSamplesAvailable(t->sonic);
    const int period = sonicGetSampleRate(t->sonic) / SONIC_MIN_PITCH;
    return t->given + MAX(MAX(0, waiting - period), MIN(due - t->given, waiting + period));
}

static utter_status feed(tempo *t)
{
    float block[BLOCK];
    size_t count;
    TRY(t->flow.input->read(t->flow.input, block, BLOCK, &count));
    for (size_t i = 0; i < count; i++)
        block[i] = MAX(-1, MIN(block[i] / HEADROOM, 1));
    t->taken += (int64_t)count;
    if (!sonicWriteFloatToStream(t->sonic, block, (int)count)) return fail_memory();
    if (count == BLOCK) return UTTER_OK;
    if (!sonicFlushStream(t->sonic)) return fail_memory();
    t->length = final_length(t);
    return UTTER_OK;
}

static utter_status read_samples(flow *f, void *rows, size_t wanted, size_t *count)
{
    tempo *t = (tempo *)f;
    for (*count = 0; *count < wanted && t->given < t->length;) {
        if (t->length == INT64_MAX && sonicSamplesAvailable(t->sonic) == 0) {
            TRY(feed(t));
            continue;
        }
        float *out = (float *)rows + *count;
        const int most = (int)MIN((int64_t)MIN(wanted - *count, BLOCK), t->length - t->given);
        const int got = sonicReadFloatFromStream(t->sonic, out, most), made = got ? got : most;
        for (int i = 0; i < made; i++)
            out[i] = got ? out[i] * HEADROOM : 0;
        *count += made;
        t->given += made;
    }
    return UTTER_OK;
}

static void close_tempo(flow *f)
{
    if (((tempo *)f)->sonic) sonicDestroyStream(((tempo *)f)->sonic);
}

utter_status flow_tempo(flow **chain, uint32_t rate, float speed)
{
    tempo *t = flow_append(chain, sizeof *t, (flow){ 1, NULL, read_samples, close_tempo });
    if (!t || !(t->sonic = sonicCreateStream((int)rate, 1))) return fail_memory();
    t->length = INT64_MAX;
    sonicSetSpeed(t->sonic, speed);
    return UTTER_OK;
}
