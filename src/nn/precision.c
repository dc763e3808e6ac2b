#include "nn/precision.h"

type_set stage_allowed(stage_types stage, utter_precision precision)
{
    switch (precision) {
    case UTTER_PRECISION_F32: return IN_F32;
    case UTTER_PRECISION_BF16: return IN_BF16;
    case UTTER_PRECISION_Q16: return IN_Q16;
    case UTTER_PRECISION_Q8: return stage.at_q8 ? stage.at_q8 : stage.usual;
    case UTTER_PRECISION_Q4: return stage.at_q4 ? stage.at_q4 : stage.usual;
    default: return stage.usual;
    }
}

/* Of the types that every back end has. Q16 comes before BF16, since it is as small and more
 * exact. */
static number_type narrowest(type_set allowed)
{
    static const number_type order[] = { TYPE_Q4, TYPE_Q8, TYPE_Q16, TYPE_BF16 };
    for (size_t i = 0; i < COUNT_OF(order); i++)
        if (allowed & TYPE_BIT(order[i])) return order[i];
    return TYPE_F32;
}

number_type stage_narrowest(stage_types stage, utter_precision precision)
{
    const type_set measured = precision == UTTER_PRECISION_AUTO ? stage.candidates : 0;
    return narrowest(stage_allowed(stage, precision) | measured);
}

weight_type stage_stored(stage_types stage, utter_precision precision)
{
    switch (narrowest(stage_allowed(stage, precision))) {
    case TYPE_Q4: return WEIGHT_Q4_0;
    case TYPE_Q8: return WEIGHT_Q8_0;
    case TYPE_Q16: return WEIGHT_F16;
    case TYPE_BF16: return WEIGHT_BF16;
    default: return WEIGHT_F32;
    }
}

utter_status types_describe(type_set types, buffer *text)
{
    static const char *const names[TYPE_COUNT] = { "f32", "q16", "bf16", "q8", "q4", "int8" };
    for (int type = 0; type < TYPE_COUNT; type++)
        if (types & TYPE_BIT(type))
            TRY(buffer_printf(text, "%s%s", types & (TYPE_BIT(type) - 1) ? "+" : "", names[type]));
    return UTTER_OK;
}
