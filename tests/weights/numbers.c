/* Half precision against its definition, and blocks against the gguf package's quantiser. */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "graph/blocks.h"
#include "weights/files.h"

enum { SIGN = 0x8000, BLOCKS = 12 };

/* Of a positive half. Infinity gives 2^16, which is where rounding places it. */
static float defined_value(int half)
{
    const int exponent = half >> 10, fraction = half & 1023;
    return exponent ? ldexpf(1024 + fraction, exponent - 25) : ldexpf(fraction, -24);
}

static void every_fp16_has_its_value(void **state)
{
    (void)state;
    for (int half = 0; half <= UINT16_MAX; half++) {
        const int magnitude = half & ~SIGN;
        const float got = f32_from_fp16((uint16_t)half);
        assert_int_equal(!signbit(got), !(half & SIGN));
        assert_int_equal(fp16_is_finite((uint16_t)half), magnitude < FP16_EXPONENT);
        if (magnitude < FP16_EXPONENT) require(fabsf(got) == defined_value(magnitude));
        if (magnitude == FP16_EXPONENT) require(isinf(got));
        if (magnitude > FP16_EXPONENT) require(isnan(got));
    }
}

static void assert_rounds(float x, int half)
{
    assert_int_equal(fp16_from_f32(x), half);
    assert_int_equal(fp16_from_f32(-x), half | SIGN);
}

static void floats_round_to_nearest_and_ties_to_even(void **state)
{
    (void)state;
    for (int half = 0; half < FP16_EXPONENT; half++) {
        const float tie = (defined_value(half) + defined_value(half + 1)) / 2;
        assert_rounds(defined_value(half), half);
        assert_rounds(nextafterf(tie, 0), half);
        assert_rounds(tie, half + (half & 1));
        assert_rounds(nextafterf(tie, INFINITY), half + 1);
    }
    assert_rounds(FLT_TRUE_MIN, 0);
    assert_rounds(FLT_MAX, FP16_EXPONENT);
    assert_rounds(INFINITY, FP16_EXPONENT);
    require(!fp16_is_finite(fp16_from_f32(NAN)));
}

/* The package picks codes before it rounds the scale, so a value near a tie may go the other way.
 * The scale moves by 2^-11 at most: 1/16 of a code at 127, and so for under one value in eight. */
static void blocks_are_within_one_code_of_the_package(void **state)
{
    (void)state;
    float values[BLOCKS * BLOCK_VALUES];
    q8_block q8[BLOCKS], want8[BLOCKS] = { 0 };
    q4_block q4[BLOCKS], want4[BLOCKS] = { 0 };
    weight_file *file = must_open(SAMPLE("types.gguf"));
    require(must_find(file, "F32")->count == COUNT_OF(values));
    assert_ok(weights_read(file, must_find(file, "F32"), values));
    require(must_find(file, "Q8_0")->data.left == sizeof want8);
    require(must_find(file, "Q4_0")->data.left == sizeof want4);
    assert_ok(cursor_read(must_find(file, "Q8_0")->data, want8));
    assert_ok(cursor_read(must_find(file, "Q4_0")->data, want4));
    weights_close(file);

    require(q8_from_f32(q8, values, BLOCKS) && q4_from_f32(q4, values, BLOCKS));
    int moved8 = 0, moved4 = 0;
    for (int b = 0; b < BLOCKS; b++) {
        require(f32_from_fp16(q8[b].scale) == f32_from_fp16(want8[b].scale));
        require(f32_from_fp16(q4[b].scale) == f32_from_fp16(want4[b].scale));
        for (int i = 0; i < BLOCK_VALUES; i++) {
            const int shift = i / 16 * 4, apart8 = abs(q8[b].codes[i] - want8[b].codes[i]);
            const int apart4 =
                abs((q4[b].codes[i % 16] >> shift & 15) - (want4[b].codes[i % 16] >> shift & 15));
            require(apart8 <= 1 && apart4 <= 1);
            moved8 += apart8, moved4 += apart4;
        }
    }
    assert_in_range(moved8, 0, COUNT_OF(values) / 8);
    assert_in_range(moved4, 0, COUNT_OF(values) / 8);
}

static void a_scale_must_fit_fp16(void **state)
{
    (void)state;
    q8_block q8;
    q4_block q4;
    require(q8_from_f32(&q8, (float[BLOCK_VALUES]){ 127 * FP16_MAX }, 1));
    require(!q8_from_f32(&q8, (float[BLOCK_VALUES]){ 128 * FP16_MAX }, 1));
    require(q4_from_f32(&q4, (float[BLOCK_VALUES]){ 8 * FP16_MAX }, 1));
    require(!q4_from_f32(&q4, (float[BLOCK_VALUES]){ -9 * FP16_MAX }, 1));
    require(q8_from_f32(&q8, (float[BLOCK_VALUES]){ FLT_MIN }, 1) && !q8.scale && !q8.codes[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_fp16_has_its_value),
        cmocka_unit_test(floats_round_to_nearest_and_ties_to_even),
        cmocka_unit_test(blocks_are_within_one_code_of_the_package),
        cmocka_unit_test(a_scale_must_fit_fp16),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
