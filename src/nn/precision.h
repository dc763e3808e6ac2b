/* What a precision means for each stage of a model, when it runs and in a converted file. */
#ifndef UTTER_NN_PRECISION_H
#define UTTER_NN_PRECISION_H

#include "graph/graph.h"
#include "weights/weights.h"

enum {
    IN_F32 = TYPE_BIT(TYPE_F32),
    IN_Q16 = TYPE_BIT(TYPE_Q16),
    IN_BF16 = TYPE_BIT(TYPE_BF16),
    IN_Q8 = TYPE_BIT(TYPE_Q8),
    IN_Q4 = TYPE_BIT(TYPE_Q4),
    IN_INT8 = TYPE_BIT(TYPE_INT8),
};

/* A row of a model's table of stages: the types that the stage's matmuls may take at the precisions
 * auto, q8 and q4. A 0 in at_q8 or at_q4 means at_auto. At f32, bf16 and q16, every stage takes
 * just that type. */
typedef struct {
    type_set at_auto, at_q8, at_q4;
} stage_types;

/* The set for net.allowed. The back end takes the fastest. */
type_set stage_allowed(stage_types stage, utter_precision precision);

/* The narrowest allowed type that every back end has, for estimates of memory. */
number_type stage_narrowest(stage_types stage, utter_precision precision);

/* The type of the stage's matrices in a converted file. */
weight_type stage_stored(stage_types stage, utter_precision precision);

/* For net.keep_blocks: whether a matrix that a file stores in blocks runs in those blocks. */
static inline bool precision_keeps_blocks(utter_precision precision)
{
    return precision == UTTER_PRECISION_AUTO || precision >= UTTER_PRECISION_Q8;
}

#endif
