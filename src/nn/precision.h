/* What a precision means for each stage of a model, when it runs and in a converted file. */
#ifndef UTTER_NN_PRECISION_H
#define UTTER_NN_PRECISION_H

#include <stdatomic.h>

#include "base/buffer.h"
#include "graph/graph.h"
#include "weights/weights.h"

enum {
    IN_F32 = TYPE_BIT(TYPE_F32),
    IN_Q16 = TYPE_BIT(TYPE_Q16),
    IN_BF16 = TYPE_BIT(TYPE_BF16),
    IN_Q8 = TYPE_BIT(TYPE_Q8),
    IN_Q4 = TYPE_BIT(TYPE_Q4),
    IN_INT8 = TYPE_BIT(TYPE_INT8),

    /* The usual candidates. Only linear layers have q8, which spares memory and no arithmetic. */
    FOR_CONVOLUTIONS = IN_Q16 | IN_INT8,
    FOR_DECODING = IN_Q16 | IN_Q8 | IN_INT8,
};

/* A row of a model's table of stages. At f32, bf16 and q16, every stage takes just that type. */
typedef struct {
    const char *name; /* as users see it in a verdict; unique in its network */

    /* The types that `auto` measures against f32 (see verdict.h). From safest to fastest, their
     * order is q16, bf16, q8, int8. A stage with no candidates keeps its usual types. */
    type_set candidates;

    /* The types at q8 and q4, where a 0 means `usual`. Those also serve for converting at auto. */
    type_set usual, at_q8, at_q4;
} stage_types;

/* The stage's types where nothing is measured. The back end takes the fastest. */
type_set stage_allowed(stage_types stage, utter_precision precision);

/* The narrowest type that the stage may take, for low estimates of memory. */
number_type stage_narrowest(stage_types stage, utter_precision precision);

/* The type of the stage's matrices in a converted file. */
weight_type stage_stored(stage_types stage, utter_precision precision);

/* For net.keep_blocks: whether a matrix that a file stores in blocks runs in those blocks. */
static inline bool precision_keeps_blocks(utter_precision precision)
{
    return precision == UTTER_PRECISION_AUTO || precision >= UTTER_PRECISION_Q8;
}

/* Appends the names of some types, as in "f32+q16". */
utter_status types_describe(type_set types, buffer *text);

/* ---- What the owner of a model needs of verdict.c -------------------------------------------- */

/* "fastest" or "safest" if UTTER_MIX asks for that mix in place of a measured one; else NULL. */
const char *forced_mix(void);

enum { MOST_VERDICTS = 16 };

/* The verdicts of one model. Starts zeroed. One thread may add to it while others read. */
typedef struct verdict_list {
    utter_mix items[MOST_VERDICTS];
    atomic_int count;
    /* Q16 or F32 if some stage that is usually in q8 was found to need that; otherwise AUTO. */
    utter_precision for_converting;
} verdict_list;

void verdict_list_free(verdict_list *list);

#endif
