/* A q8 block against many rows, with half the multiplications (Winograd, 1968):
 *
 *     x0 w0 + x1 w1 = (x0 + w1) (x1 + w0) - x0 x1 - w0 w1
 *
 * The last two terms belong to a row and to an output, so each is found once. The integers are the
 * same as those of the plain sum, and there are as many instructions. But more of them are adds,
 * which suits AVX2: it has no fused 16-bit form, and only some of its pipes multiply. */
#include "backends/cpu/kernels/vector_block.h"

#if LANES == 8 && !HAS_VNNI
_Static_assert((int)Q16_NORM + 1 - INT8_MIN <= INT16_MAX, "a code plus an activation must fit");

enum { PAIRED_ROWS = 4, HALF_BLOCK = BLOCK_WORDS / 2 }; /* Word i is paired with word i + 8. */

INLINE bool pairs_up(number_type type, int rows)
{
    return type == TYPE_Q8 && rows >= 2 * PAIRED_ROWS;
}

/* Folds two vectors into one, whose lanes add up alternately to a's total and b's. */
INLINE __m256i fold_two(__m256i a, __m256i b)
{
    return _mm256_add_epi32(_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
}

INLINE void find_row_terms(int rows, const word *x, word *terms)
{
    for (int first = 0; first + PAIRED_ROWS <= rows; first += PAIRED_ROWS) {
        __m256i p[PAIRED_ROWS];
        UNROLL
        for (int r = 0; r < PAIRED_ROWS; r++, x += BLOCK_WORDS)
            p[r] = _mm256_madd_epi16((__m256i)load(x), (__m256i)load(x + HALF_BLOCK));
        const __m256i all = fold_two(fold_two(p[0], p[2]), fold_two(p[1], p[3]));
        _mm_storeu_si128((void *)(terms + first), _mm_add_epi32(_mm256_castsi256_si128(all),
                                                                _mm256_extracti128_si256(all, 1)));
    }
}

INLINE vi plus_codes(word x, vi codes)
{
    return (vi)((vu16)in_every_lane(x) + (vu16)codes);
}

/* The block is widened once, into memory. Returns the rows that it has done. */
INLINE int add_paired_rows(int rows, row_of_sums *sums, const word *x, const word *row_terms,
                           const word *w, int column)
{
    vi wide[BLOCK_WORDS][TILE_VECTORS], output_terms[TILE_VECTORS] = { 0 };
    UNROLL
    for (int n = 0; n < HALF_BLOCK * TILE_VECTORS; n++) {
        const int i = n / TILE_VECTORS, v = n % TILE_VECTORS;
        wide[i][v] = widen_q8(w, i, column + v * LANES);
        wide[i + HALF_BLOCK][v] = widen_q8(w, i + HALF_BLOCK, column + v * LANES);
        output_terms[v] = dot_q16(output_terms[v], wide[i][v], wide[i + HALF_BLOCK][v]);
    }
    int done = 0;
    for (; done + PAIRED_ROWS <= rows; done += PAIRED_ROWS, x += PAIRED_ROWS * BLOCK_WORDS) {
        tile t;
        FOR_TILE(PAIRED_ROWS)
            t.dots[r][v] = -output_terms[v] - in_every_lane(row_terms[done + r]);
        _Pragma("GCC unroll 1") for (int i = 0; i < HALF_BLOCK; i++)
        {
            FOR_TILE(PAIRED_ROWS) {
                const word *own = x + r * BLOCK_WORDS + i;
                t.dots[r][v] = dot_q16(t.dots[r][v], plus_codes(own[0], wide[i + HALF_BLOCK][v]),
                                       plus_codes(own[HALF_BLOCK], wide[i][v]));
            }
        }
        finish_coded_block(TYPE_Q8, PAIRED_ROWS, &t, sums + done, x, w, column);
    }
    return done;
}
#else
#define pairs_up(type, rows) false
#define find_row_terms(rows, x, terms) (void)0
#define add_paired_rows(rows, sums, x, row_terms, w, column) ((void)(row_terms), 0)
#endif
