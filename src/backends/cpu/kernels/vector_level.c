/* Compiled once for each vector level, with its flags and with KERNELS_INIT naming the function. */
#include "backends/cpu/kernels/vector_bytes.h"
#include "backends/cpu/kernels/vector_coded.h"
#include "backends/cpu/kernels/vector_convert.h"
#include "backends/cpu/kernels/vector_matmul.h"
#include "backends/cpu/kernels/vector_rows.h"

void KERNELS_INIT(kernels *k);
void KERNELS_INIT(kernels *k)
{
    *k = (kernels){
        .convert = { convert_f32, convert_q16, convert_bf16, convert_q16, convert_q4, convert_int8,
                     convert_short_int8 },
        .matmul = { matmul_f32, matmul_q16, matmul_bf16, matmul_q8, matmul_q4,
                    HAS_BYTE_DOTS ? matmul_int8 : k->matmul[TYPE_INT8],
                    HAS_SHORT_DOTS ? matmul_short_int8 : k->matmul[TYPE_SHORT_INT8] },
        .int8_form = HAS_SHORT_DOTS ? TYPE_SHORT_INT8 : TYPE_INT8,
        .rotate = rotate,
        .signed_int8 = HAS_SIGNED_DOTS,
        .interleaved = HAS_MATRIX_DOTS ? TYPE_BIT(TYPE_INT8) | TYPE_BIT(TYPE_BF16) : 0,
        .matmul_narrow = matmul_narrow,
        .activate = activate,
        .snake = snake,
        .lstm_cell = lstm_cell,
        .argmax = argmax,
        .softmax = softmax,
        .layer_norm = layer_norm,
        .mix_inputs = mix_inputs,
        .mix_outputs = mix_outputs,
        .multiply_add = multiply_add,
        .add_moments = add_moments,
    };
}
