#include "models/dia/convert.h"

#include "codecs/dac/dac.h"
#include "models/dia/checkpoint.h"
#include "nn/transformer_gguf.h"

/* As when running. Embeddings take no memory, so they need not be small. */
typedef struct {
    weight_type encoder, decoder, keys, head, embeddings;
} stored_types;

static const stored_types TYPES[] = {
    [UTTER_PRECISION_AUTO] = { WEIGHT_F16, WEIGHT_Q8_0, WEIGHT_F16, WEIGHT_Q8_0, WEIGHT_F16 },
    [UTTER_PRECISION_F32] = { WEIGHT_F32, WEIGHT_F32, WEIGHT_F32, WEIGHT_F32, WEIGHT_F32 },
    [UTTER_PRECISION_BF16] = { WEIGHT_BF16, WEIGHT_BF16, WEIGHT_BF16, WEIGHT_BF16, WEIGHT_BF16 },
    [UTTER_PRECISION_Q16] = { WEIGHT_F16, WEIGHT_F16, WEIGHT_F16, WEIGHT_F16, WEIGHT_F16 },
    [UTTER_PRECISION_Q8] = { WEIGHT_Q8_0, WEIGHT_Q8_0, WEIGHT_Q8_0, WEIGHT_Q8_0, WEIGHT_F16 },
    [UTTER_PRECISION_Q4] = { WEIGHT_Q8_0, WEIGHT_Q4_0, WEIGHT_Q8_0, WEIGHT_Q8_0, WEIGHT_F16 },
};

typedef struct {
    net net;
    matrix_writer writer;
} converter;

static utter_status put_model(converter *c, const dia_checkpoint *m, const model_source *from)
{
    const stored_types t = TYPES[from->precision];
    const dia_layout *to = &DIA_HUB_LAYOUT;
    matrix_writer *w = &c->writer;
    dia_config_to_gguf(&m->config, w->out);
    matrix_put(w, named("%s.weight", to->text_embeddings), m->text_embeddings, t.embeddings);
    transformer_put(w, &c->net, &m->config.encoder, &m->layout.encoder, &to->encoder, t.encoder,
                    t.keys);
    matrix_put(w, named("%s.weight", to->embeddings), m->embeddings, t.embeddings);
    transformer_put(w, &c->net, &m->config.decoder, &m->layout.decoder, &to->decoder, t.decoder,
                    t.keys);
    matrix_put(w, named("%s.weight", to->heads), m->heads, t.head);
    TRY(graph_status(c->net.graph));
    TRY(w->status);

    part_source dac;
    TRY(part_source_find(&dac, from, m->file, &DIA_CODEC));
    return DAC_FAMILY.convert(&dac.source, w->out);
}

static utter_status convert(const dia_checkpoint *m, const model_source *from, gguf_writer *out)
{
    const bool keep_blocks = from->precision == UTTER_PRECISION_AUTO;
    converter c = { dia_checkpoint_net(m, NULL), .writer = { out, .keep_blocks = keep_blocks } };
    graph *failures;
    TRY(net_begin(&c.net, &failures));
    const utter_status status = put_model(&c, m, from);
    matrix_writer_free(&c.writer);
    graph_free(failures);
    return status;
}

utter_status dia_convert(const model_source *from, gguf_writer *out)
{
    dia_checkpoint m = { 0 };
    utter_status status = dia_checkpoint_open(&m, from);
    if (status == UTTER_OK) status = convert(&m, from, out);
    weights_close(m.file);
    return status;
}
