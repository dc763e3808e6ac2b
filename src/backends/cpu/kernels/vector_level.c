/* Compiled once for each vector level, with its flags and with KERNELS_INIT naming the function. */
#include "backends/cpu/kernels/vector_coded.h"
#include "backends/cpu/kernels/vector_convert.h"
#include "backends/cpu/kernels/vector_halves.h"
#include "backends/cpu/kernels/vector_multiply.h"
#include "backends/cpu/kernels/vector_rows.h"

void KERNELS_INIT(kernels *k)
{
    *k = (kernels){
        .convert = { convert_f32, convert_q16, convert_bf16, convert_q16, convert_q4, convert_q8x8,
                     convert_int8 },
        .multiply = { multiply_f32, multiply_q16, multiply_bf16, multiply_q8, multiply_q4,
                      HAS_BYTE_DOTS ? multiply_q8x8 : k->multiply[TYPE_Q8X8],
                      HAS_BYTE_DOTS ? multiply_int8 : k->multiply[TYPE_INT8] },
        .multiply_narrow = multiply_narrow,
        .multiply_halves = multiply_halves,
        .activate = activate,
        .snake = snake,
        .lstm_cell = lstm_cell,
        .argmax = argmax,
        .softmax = softmax,
        .layer_norm = layer_norm,
        .mix = mix,
        .multiply_add = multiply_add,
        .add_moments = add_moments,
    };
}
