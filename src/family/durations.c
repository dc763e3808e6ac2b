#include "family/durations.h"

/* The search covers scales up to this, and ends at the precision of a float. */
enum { LARGEST_SCALE = 64, HALVINGS = 30 };

typedef struct {
    const float *lengths;
    int count;
    float (*rounded)(float);
} prediction;

static int32_t frames_at(prediction p, int i, float scale)
{
    const int32_t frames = (int32_t)p.rounded(p.lengths[i] * scale);
    return MAX(frames, scale > 0);
}

static int64_t total_at(prediction p, float scale)
{
    int64_t total = 0;
    for (int i = 0; i < p.count; i++)
        total += frames_at(p, i, scale);
    return total;
}

void durations_fit(const float *lengths, int count, float (*rounded)(float), int64_t total,
                   int32_t *frames)
{
    const prediction p = { lengths, count, rounded };
    float low = 0, high = LARGEST_SCALE;
    for (int i = 0; i < HALVINGS; i++) {
        const float middle = (low + high) / 2;
        *(total_at(p, middle) <= total ? &low : &high) = middle;
    }

    /* Equal lengths gain a frame at the same scale, so the frames that are left are spread evenly
     * over the symbols that are next to gain one; or over all, if no scale reaches the total. */
    const int64_t below = total_at(p, low), step = total_at(p, high) - below;
    int64_t passed = 0, given = 0;
    for (int i = 0; i < count; i++) {
        frames[i] = frames_at(p, i, low);
        passed += step ? frames_at(p, i, high) - frames[i] : 1;
        const int64_t due = (total - below) * passed / (step ? step : count);
        frames[i] += (int32_t)(due - given);
        given = due;
    }
}
