#include "nn/codec_precision.h"

#include <string.h>

#include "nn/precision.h"

/* `auto` leaves out bf16, which is no faster than q16 on most machines and is far less exact. */
static const stage_types ENCODING = { .usual = IN_F32 };
const stage_types CODEC_DECODER = { "upsampling", FOR_CONVOLUTIONS, .usual = IN_F32 | IN_Q16 };

codec_precision codec_precision_of(utter_precision precision)
{
    return (codec_precision){ stage_allowed(ENCODING, precision),
                              stage_allowed(CODEC_DECODER, precision) };
}

double codec_weight_bytes(type_set allowed, double parameters)
{
    return parameters * (allowed == TYPE_BIT(TYPE_F32) ? 4 : 2);
}

utter_status codec_check_memory(const backend *b, const char *model, double bytes)
{
    if (!b || bytes <= (double)b->memory) return UTTER_OK;
    return fail(UTTER_ENOMEM,
                "%s needs at least %.0f MB of memory at this precision, and there is %.0f MB; "
                "choose the precision q16, or allow more memory",
                model, bytes / 1e6, (double)b->memory / 1e6);
}

weight_type codec_stored_type(const found_tensor *t, utter_precision precision)
{
    const char *text = t->name.text;
    const weight_type source = t->weight->type;
    const bool product = t->weight->rank > 1 && !strstr(text, "quantizer") &&
                         (string_ends_with(text, ".weight") || string_ends_with(text, ".weight_v"));
    if (!product || precision == UTTER_PRECISION_F32) return WEIGHT_F32;
    if (precision == UTTER_PRECISION_BF16) return WEIGHT_BF16;
    if (source == WEIGHT_F16 || source == WEIGHT_BF16) return source;
    const bool decoding = strstr(text, "decoder") || strstr(text, "detokenizer");
    return stage_stored(decoding ? CODEC_DECODER : ENCODING, precision);
}
