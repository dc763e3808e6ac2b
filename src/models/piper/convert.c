#include "models/piper/convert.h"

#include <string.h>

#include "models/piper/config.h"
#include "models/piper/piper.h"
#include "nn/net_gguf.h"

/* Only the flow's and the decoder's kernels lose bits, so the durations never change. `auto` does
 * not round a BF16 file again. */
static weight_type stored_type(const found_tensor *t, utter_precision precision)
{
    const char *text = t->name.text;
    const bool in_flow = strstr(text, "flow.") == text;
    if (t->weight->rank != 3 || (!in_flow && strstr(text, "dec.") != text)) return WEIGHT_F32;
    if (precision == UTTER_PRECISION_AUTO && t->weight->type == WEIGHT_BF16) return WEIGHT_BF16;
    return stage_stored(in_flow ? VITS_STAGES.flow : VITS_STAGES.decoder, precision);
}

static utter_status write_voice(gguf_writer *out, const vits *v, const piper_config *config,
                                buffer *found, utter_precision precision)
{
    TRY(piper_config_to_gguf(config, out));
    gguf_put_f32(out, VITS_KEY_DURATION_SCALE, v->log_frames_scale);
    return net_write_tensors(out, found, stored_type, precision);
}

utter_status piper_convert(const model_source *from, gguf_writer *out)
{
    weight_file *file;
    TRY(vits_types_for(from->precision, &(vits_types){ 0 }));
    TRY(weights_open(from->paths[PIPER_PART_MODEL], &file));

    vits v;
    piper_config config = { 0 };
    buffer found = { 0 };
    utter_status status = vits_survey(&v, file, &found);
    if (status == UTTER_OK)
        status = piper_config_load(&config, from->paths[PIPER_PART_CONFIG], file, &v);
    if (status == UTTER_OK) status = write_voice(out, &v, &config, &found, from->precision);
    buffer_free(&found);
    piper_config_free(&config);
    vits_free(&v);
    weights_close(file);
    return status;
}
