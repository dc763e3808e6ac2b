#include "models/dia/convert.h"

#include "codecs/dac/dac.h"
#include "models/dia/network.h"
#include "nn/transformer_gguf.h"

typedef struct {
    net net;
    matrix_writer writer;
} converter;

static utter_status put_model(converter *c, const dia_checkpoint *m, const model_source *from)
{
    const utter_precision precision = from->precision;
    const weight_type embeddings = stage_stored(DIA_STAGES.embeddings, precision);
    const weight_type keys = stage_stored(DIA_STAGES.keys, precision);
    const dia_layout *to = &DIA_HUB_LAYOUT;
    matrix_writer *w = &c->writer;
    dia_config_to_gguf(&m->config, w->out);
    matrix_put(w, named("%s.weight", to->text_embeddings), m->text_embeddings, embeddings);
    transformer_put(w, &c->net, &m->config.encoder, &m->layout.encoder, &to->encoder,
                    stage_stored(DIA_STAGES.encoder, precision), keys);
    matrix_put(w, named("%s.weight", to->embeddings), m->embeddings, embeddings);
    transformer_put(w, &c->net, &m->config.decoder, &m->layout.decoder, &to->decoder,
                    stage_stored(DIA_STAGES.decoder, precision), keys);
    matrix_put(w, named("%s.weight", to->heads), m->heads,
               stage_stored(DIA_STAGES.head, precision));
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
