#include "models/kokoro/convert.h"

#include <string.h>

#include "models/kokoro/network.h"
#include "nn/net_gguf.h"

/* Only the decoder's large kernels lose bits, so durations and pitch never change. */
static weight_type stored_type(const found_tensor *t, utter_precision precision)
{
    const bool is_kernel =
        t->weight->rank == 3 && t->weight->shape[0] > 1 && t->weight->shape[1] > 1;
    if (!is_kernel || strstr(t->name.text, "decoder.") != t->name.text) return WEIGHT_F32;
    return stage_stored(KOKORO_STAGES.decoder, precision);
}

utter_status kokoro_convert(const model_source *from, gguf_writer *out)
{
    kokoro_types types;
    weight_file *file;
    TRY(kokoro_types_for(from->precision, &types));
    TRY(kokoro_open_file(from->paths[0], &file));
    kokoro_network network;
    buffer found = { 0 };
    utter_status status = kokoro_network_load(&network, file, NULL, types, &found);
    if (status == UTTER_OK) status = net_write_tensors(out, &found, stored_type, from->precision);
    buffer_free(&found);
    kokoro_network_free(&network);
    weights_close(file);
    return status;
}
