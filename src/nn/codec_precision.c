#include "nn/codec_precision.h"

#include <string.h>

#include "nn/precision.h"

/* `auto` leaves out bf16, which is no faster than q16 on most machines and is far less exact. */
static const stage_types ENCODING = { .at_auto = IN_F32 },
                         DECODING = { .at_auto = IN_F32 | IN_Q16 };

utter_status codec_precision_of(utter_precision precision, const char *model, codec_precision *out)
{
    if (precision >= UTTER_PRECISION_Q8)
        return fail(UTTER_EUNSUPPORTED,
                    "%s has no 8-bit or 4-bit form; use the precision auto, f32, q16 or bf16",
                    model);
    *out =
        (codec_precision){ stage_allowed(ENCODING, precision), stage_allowed(DECODING, precision) };
    return UTTER_OK;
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

void codec_drop_root(buffer *found, const char *root)
{
    found_tensor *tensors = (found_tensor *)found->data;
    for (size_t i = 0; i < found->size / sizeof *tensors; i++)
        if (strncmp(tensors[i].name.text, root, strlen(root)) == 0)
            tensors[i].name = named("%s", tensors[i].name.text + strlen(root));
}

/* GGUF has no room for PyTorch's newer names for a weight norm. */
static name shortened(name full)
{
    const char *newer = strstr(full.text, "parametrizations.weight.original");
    if (!newer) return full;
    return named("%.*sweight_%c", (int)(newer - full.text), full.text,
                 string_ends_with(newer, "0") ? 'g' : 'v');
}

static weight_type stored_type(const found_tensor *t, utter_precision precision)
{
    const char *text = t->name.text;
    const weight_type source = t->weight->type;
    const bool product = t->weight->rank > 1 && !strstr(text, "quantizer") &&
                         (string_ends_with(text, ".weight") || string_ends_with(text, ".weight_v"));
    if (!product || precision == UTTER_PRECISION_F32) return WEIGHT_F32;
    if (precision == UTTER_PRECISION_BF16) return WEIGHT_BF16;
    if (source == WEIGHT_F16 || source == WEIGHT_BF16) return source;
    const bool decoding = strstr(text, "decoder") || strstr(text, "detokenizer");
    return stage_stored(decoding ? DECODING : ENCODING, precision);
}

void codec_put_tensors(gguf_writer *out, buffer *found, utter_precision precision)
{
    found_tensor *tensors = (found_tensor *)found->data;
    const size_t count = found->size / sizeof *tensors;
    for (size_t i = 0; i < count; i++) {
        tensors[i].name = shortened(tensors[i].name);
        tensors[i].type = stored_type(&tensors[i], precision);
    }
    net_put_tensors(out, tensors, count);
}

void declared_codec_free(declared_codec *d)
{
    buffer_free(&d->found);
    weights_close(d->file);
}
