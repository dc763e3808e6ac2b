/* The monotonic rational-quadratic spline of Durkan et al. 2019, from -5 to 5. */
#ifndef UTTER_PIPER_SPLINE_H
#define UTTER_PIPER_SPLINE_H

/* The parameters: the bins' widths, their heights, and the slopes at the inner knots. */
enum { SPLINE_BINS = 10, SPLINE_PARAMETERS = 3 * SPLINE_BINS - 1 };

/* The x at which the spline is y. Widths and heights are multiplied by `scale` first. */
float spline_invert(const float parameters[SPLINE_PARAMETERS], float scale, float y);

#endif
