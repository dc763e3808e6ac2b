#include "models/valle/convert.h"

#include <stdlib.h>
#include <string.h>

#include "codecs/encodec/encodec.h"
#include "codecs/vocos/vocos.h"
#include "models/valle/network.h"
#include "nn/codec_precision.h"
#include "nn/transformer_gguf.h"

/* All of it must last until the file is finished. */
typedef struct {
    valle_checkpoint model;
    net net;
    matrix_writer writer;
    declared_codec codec, vocoder;
} converter;

static utter_status read_separator(const void *user, int64_t row, float *values)
{
    (void)row;
    const valle_checkpoint *m = user;
    memcpy(values, m->separator.data, m->shape.width * sizeof *values);
    return UTTER_OK;
}

static void put_layer(matrix_writer *w, name layer, const matrix *m, weight_type type)
{
    if (m->outputs) matrix_put(w, child(layer, "weight"), *m, type);
    if (m->parts[0].bias) matrix_put_bias(w, child(layer, "bias"), *m);
}

static utter_status put_network(converter *c, utter_precision precision)
{
    const valle_checkpoint *m = &c->model;
    matrix_writer *w = &c->writer;
    const int width = m->shape.width;
    TRY(valle_config_write(&m->config, w->out));
    gguf_put_tensor(w->out, &(weight){ VALLE_SEPARATOR, WEIGHT_F32, 1, { width }, .count = width },
                    read_separator, m);
    for (valle_table t = 0; t < TABLE_COUNT; t++)
        put_layer(w, valle_table_name(t), &m->tables[t],
                  stage_stored(VALLE_STAGES.tables, precision));
    transformer_put(w, &c->net, &m->shape, m->names, &VALLE_NAMES,
                    stage_stored(VALLE_STAGES.layers, precision),
                    stage_stored(VALLE_STAGES.keys, precision));
    for (int h = 0; h < HEAD_COUNT; h++)
        put_layer(w, valle_head_name(h), &m->heads[h], stage_stored(VALLE_STAGES.heads, precision));
    TRY(graph_status(c->net.graph));
    return w->status;
}

static utter_status put_codecs(converter *c, const model_source *from)
{
    part_source coding, decoding;
    TRY(part_source_find(&coding, from, c->model.file, &VALLE_CODEC));
    TRY(part_source_find(&decoding, from, c->model.file, &VALLE_VOCODER));
    TRY(encodec_declare(&coding.source, c->writer.out, &c->codec));
    if (decoding.family == &VOCOS_FAMILY)
        return vocos_declare(&decoding.source, c->writer.out, &c->vocoder);
    if (strcmp(coding.source.paths[0], decoding.source.paths[0]) == 0) return UTTER_OK;
    return fail(UTTER_EUNSUPPORTED,
                "a file can hold only one EnCodec; give the same as the codec and as the vocoder");
}

static utter_status convert(converter *c, const model_source *from)
{
    TRY(valle_checkpoint_open(&c->model, from->paths[VALLE_PART_MODEL]));
    c->net.file = c->model.file;
    TRY(net_begin(&c->net, &(graph *){ NULL }));
    TRY(put_network(c, from->precision));
    TRY(put_codecs(c, from));
    return gguf_writer_finish(c->writer.out);
}

utter_status valle_convert(const model_source *from, gguf_writer *out)
{
    converter *c = calloc(1, sizeof *c);
    if (!c) return fail_memory();
    c->writer = (matrix_writer){ out, .keep_blocks = from->precision == UTTER_PRECISION_AUTO };
    const utter_status status = convert(c, from);
    declared_codec_free(&c->codec);
    declared_codec_free(&c->vocoder);
    matrix_writer_free(&c->writer);
    graph_free(c->net.graph);
    valle_checkpoint_close(&c->model);
    free(c);
    return status;
}
