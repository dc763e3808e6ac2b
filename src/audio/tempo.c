#include "audio/tempo.h"

#include <sonic.h>

/* Fixed, so that the result does not depend on the sizes of reads. */
enum { BLOCK = 1024 };

typedef struct {
    flow flow;
    sonicStream sonic;
    bool ended;
} tempo;

static utter_status feed(tempo *t)
{
    float block[BLOCK];
    size_t count;
    TRY(t->flow.input->read(t->flow.input, block, BLOCK, &count));
    for (size_t i = 0; i < count; i++)
        block[i] = MAX(-1, MIN(block[i], 1)); /* Sonic would wrap it. */
    t->ended = count < BLOCK;
    const bool took = sonicWriteFloatToStream(t->sonic, block, (int)count);
    return took && (!t->ended || sonicFlushStream(t->sonic)) ? UTTER_OK : fail_memory();
}

static utter_status read_samples(flow *f, void *rows, size_t wanted, size_t *count)
{
    tempo *t = (tempo *)f;
    for (*count = 0; *count < wanted;) {
        const int got = sonicReadFloatFromStream(t->sonic, (float *)rows + *count,
                                                 (int)MIN(wanted - *count, BLOCK));
        *count += got;
        if (got == 0 && t->ended) break;
        if (got == 0) TRY(feed(t));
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
    sonicSetSpeed(t->sonic, speed);
    return UTTER_OK;
}
