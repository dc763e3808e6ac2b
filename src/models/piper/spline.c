#include "models/piper/spline.h"

#include <math.h>

#define BOUND 5.0f
#define SMALLEST 1e-3f /* of a bin's share, and of a slope */

static void find_knots(const float *logits, float scale, float knots[SPLINE_BINS + 1])
{
    float top = logits[0], total = 0, shares[SPLINE_BINS];
    for (int i = 1; i < SPLINE_BINS; i++)
        top = logits[i] > top ? logits[i] : top;
    for (int i = 0; i < SPLINE_BINS; i++) {
        shares[i] = expf((logits[i] - top) * scale);
        total += shares[i];
    }
    float covered = 0;
    for (int i = 0; i < SPLINE_BINS; i++) {
        knots[i] = 2 * BOUND * covered - BOUND;
        covered += SMALLEST + (1 - SMALLEST * SPLINE_BINS) * shares[i] / total;
    }
    knots[SPLINE_BINS] = BOUND;
}

/* The ends have slope 1, to meet the identity outside. */
static float slope_at(const float *parameters, int knot)
{
    if (knot == 0 || knot == SPLINE_BINS) return 1;
    const float raw = parameters[2 * SPLINE_BINS + knot - 1];
    return SMALLEST + (raw > 20 ? raw : log1pf(expf(raw)));
}

float spline_invert(const float parameters[SPLINE_PARAMETERS], float scale, float y)
{
    if (fabsf(y) > BOUND) return y;
    float xs[SPLINE_BINS + 1], ys[SPLINE_BINS + 1];
    find_knots(parameters, scale, xs);
    find_knots(parameters + SPLINE_BINS, scale, ys);
    int bin = 0;
    while (bin < SPLINE_BINS - 1 && y >= ys[bin + 1])
        bin++;

    /* The paper's equations 29 to 32: a quadratic in the position within the bin. */
    const float width = xs[bin + 1] - xs[bin], height = ys[bin + 1] - ys[bin];
    const float mean_slope = height / width, rise = y - ys[bin];
    const float left = slope_at(parameters, bin), right = slope_at(parameters, bin + 1);
    const float bend = rise * (left + right - 2 * mean_slope);
    const float a = bend + height * (mean_slope - left), b = height * left - bend;
    const float c = -mean_slope * rise;
    return xs[bin] + width * 2 * c / (-b - sqrtf(fmaxf(0, b * b - 4 * a * c)));
}
