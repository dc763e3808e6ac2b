#include "nn/hifigan.h"

enum { BLOCKS = 3, MAX_SAMPLES_PER_FRAME = 4096, MAX_STAGES = 8 };

#define SLOPE LEAKY(0.1f)

/* One residual block. Its last convolution also adds `sum`, the blocks before it, and scales. */
static const tensor *residual_block(net *n, name block, const tensor *x, const tensor *sum,
                                    float scale)
{
    const bool paired = conv_kernel(n->file, child(block, "convs1.0")); /* the paper's first kind */
    const int layers = paired ? 3 : 2, width = x->channels;
    for (int i = 0; i < layers; i++) {
        const bool last = i == layers - 1;
        const tensor *y = paired ? nn_conv(n, child(block, "convs1.%d", i), x, width,
                                           .dilation = 2 * i + 1, .before = SLOPE)
                                 : x;
        x = nn_conv(n, child(block, paired ? "convs2.%d" : "convs.%d", i), y, width,
                    .before = SLOPE, .add = x, .add_too = last ? sum : NULL,
                    .scale = last ? scale : 1);
    }
    return x;
}

/* Looks for the stage's blocks, so that missing upsampling weights are reported as missing. */
static bool has_stage(const net *n, name prefix, int stage)
{
    const name block = child(prefix, "resblocks.%d", stage * BLOCKS);
    return conv_kernel(n->file, child(block, "convs.0")) ||
           conv_kernel(n->file, child(block, "convs1.0"));
}

const tensor *nn_hifigan(net *n, name prefix, const tensor *x, const tensor *condition)
{
    x = nn_conv(n, child(prefix, "conv_pre"), x, ANY_WIDTH, .add = condition);

    const type_set usual = n->allowed;
    int samples_per_frame = 1;
    for (int stage = 0; stage == 0 || has_stage(n, prefix, stage); stage++) {
        x = nn_conv(n, child(prefix, "ups.%d", stage), x, ANY_WIDTH, .transposed = true,
                    .strided = !n->steps_in_file, .before = SLOPE);
        samples_per_frame *= x->reach.up;
        if (samples_per_frame > MAX_SAMPLES_PER_FRAME || stage == MAX_STAGES)
            net_refuse(n, "has over %d stages, or %d samples in a frame", MAX_STAGES,
                       MAX_SAMPLES_PER_FRAME);

        const tensor *mean = NULL;
        const name blocks = named("blocks.%d", stage);
        n->allowed = net_stage(
            n, (stage_types){ blocks.text, FOR_CONVOLUTIONS | IN_BF16, .usual = IN_F32 | IN_Q16 });
        for (int i = 0; i < BLOCKS; i++)
            mean = residual_block(n, child(prefix, "resblocks.%d", stage * BLOCKS + i), x, mean,
                                  i == BLOCKS - 1 ? 1.0f / BLOCKS : 1);
        n->allowed = usual;
        x = mean;
    }

    /* The authors left PyTorch's default slope here. */
    const name post = child(prefix, "conv_post");
    x = nn_conv(n, post, x, 1, .no_bias = !net_has(n, child(post, "bias")), .before = LEAKY(0.01f));
    return op_activate(n->graph, ACTIVATION(ACT_TANH), x);
}
