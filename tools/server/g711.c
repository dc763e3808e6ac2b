/* Each code is a small float: a sign, a segment of three bits and a step of four. The sign is
 * taken by one's complement, so that both halves of the range round alike. */
#include "server/g711.h"

/* Segment s starts at 128 << s. */
static int segment_of(int magnitude)
{
    int segment = 0;
    while (magnitude >= 256 << segment)
        segment++;
    return segment;
}

uint8_t g711_mu_law(int16_t sample)
{
    enum { BIAS = 132 };
    const int biased = (sample < 0 ? ~sample : sample) + BIAS;
    const int magnitude = biased < INT16_MAX ? biased : INT16_MAX, segment = segment_of(magnitude);
    return (uint8_t) ~((sample < 0) << 7 | segment << 4 | (magnitude >> (segment + 3) & 15));
}

uint8_t g711_a_law(int16_t sample)
{
    enum { EVEN_BITS = 0x55 };
    const int magnitude = sample < 0 ? ~sample : sample, segment = segment_of(magnitude);
    const int step = magnitude >> (segment ? segment + 3 : 4) & 15;
    return (uint8_t)(((sample >= 0) << 7 | segment << 4 | step) ^ EVEN_BITS);
}
