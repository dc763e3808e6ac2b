#include "nn/precision.h"

type_set stage_allowed(stage_types stage, utter_precision precision)
{
    switch (precision) {
    case UTTER_PRECISION_F32: return IN_F32;
    case UTTER_PRECISION_BF16: return IN_BF16;
    case UTTER_PRECISION_Q16: return IN_Q16;
    case UTTER_PRECISION_Q8: return stage.at_q8 ? stage.at_q8 : stage.at_auto;
    case UTTER_PRECISION_Q4: return stage.at_q4 ? stage.at_q4 : stage.at_auto;
    default: return stage.at_auto;
    }
}

/* Q16 comes before BF16, since it is as small and more exact. */
number_type stage_narrowest(stage_types stage, utter_precision precision)
{
    static const number_type order[] = { TYPE_Q4, TYPE_Q8, TYPE_Q16, TYPE_BF16 };
    const type_set allowed = stage_allowed(stage, precision);
    for (size_t i = 0; i < COUNT_OF(order); i++)
        if (allowed & TYPE_BIT(order[i])) return order[i];
    return TYPE_F32;
}

weight_type stage_stored(stage_types stage, utter_precision precision)
{
    switch (stage_narrowest(stage, precision)) {
    case TYPE_Q4: return WEIGHT_Q4_0;
    case TYPE_Q8: return WEIGHT_Q8_0;
    case TYPE_Q16: return WEIGHT_F16;
    case TYPE_BF16: return WEIGHT_BF16;
    default: return WEIGHT_F32;
    }
}
