/*   bytes [L] ─ embeddings ─ encoder, 12 layers ─▶ context
 *                                                     │ cross-attention
 *   ids [T][9] ─ sum of 9 embeddings ─ decoder, 18 layers ─ heads ─▶ logits [T][9][1028]
 *
 * A step reads nine rows of the embeddings, so they stay in the file. */
#include "models/dia/network.h"

#include <string.h>

/* ---- The layers ------------------------------------------------------------------------------ */

/* Dia has no paper. It is the encoder and decoder of Vaswani et al. 2017, section 3.1, with Llama's
 * parts: RMSNorm before each block, RoPE and SwiGLU. Every byte of the text sees all the others. */
static const tensor *encoder_layer(const transformer_builder *b, const tensor *x)
{
    const tensor *h = nn_norm(b, b->names->attention_norm, x); /* [L][width] */
    h = nn_self_attention(b, h, .rope = b->rope);              /* [L][heads * head_dim] */
    x = nn_attention_out(b, b->names->attention_out, h, x);    /* [L][width] */
    return nn_mlp(b, nn_norm(b, b->names->mlp_norm, x), x);    /* through [L][hidden] */
}

/* Self-attention has grouped queries. Only April's release has RoPE in cross-attention. */
static const tensor *decoder_layer(const transformer_builder *b, const tensor *x, bool april)
{
    const tensor *h = nn_norm(b, b->names->attention_norm, x);    /* [T][width] */
    h = nn_self_attention(b, h, .rope = b->rope, .causal = true); /* [T][heads * head_dim] */
    x = nn_attention_out(b, b->names->attention_out, h, x);       /* [T][width] */

    h = nn_norm(b, b->names->cross_norm, x);
    h = nn_cross_attention(b, h, april ? b->rope : NULL); /* [T][context_heads * head_dim] */
    x = nn_attention_out(b, b->names->cross_out, h, x);   /* [T][width] */

    return nn_mlp(b, nn_norm(b, b->names->mlp_norm, x), x); /* through [T][hidden] */
}

static utter_status record_encoder(dia_network *d, net *n, type_set keys)
{
    const dia_checkpoint *c = &d->checkpoint;
    transformer_builder b = { n, &c->config.encoder, &c->layout.encoder, .key_types = keys };
    const tensor *x;
    TRY(transformer_begin(&b, &d->encoder, &x));
    for (; b.layer < b.shape->layers; b.layer++)
        x = encoder_layer(&b, x);
    return transformer_end(&b, &d->encoder, x);
}

static utter_status record_decoder(dia_network *d, net *n, type_set keys)
{
    const dia_checkpoint *c = &d->checkpoint;
    transformer_builder b = { n, &c->config.decoder, &c->layout.decoder, .key_types = keys };
    const tensor *x;
    TRY(transformer_begin(&b, &d->decoder, &x));
    for (; b.layer < b.shape->layers; b.layer++)
        x = decoder_layer(&b, x, c->config.april);
    TRY(transformer_end(&b, &d->decoder, x));
    return transformer_record_context(&b, &d->decoder, c->config.april);
}

/* ---- Loading --------------------------------------------------------------------------------- */

/* Attention's scores are not scaled down, so at `auto` what makes them gets 16 bits. So does the
 * encoder, which runs only once for a piece. Embeddings stay in the file, so they need not be
 * small. */
const dia_stages DIA_STAGES = {
    .encoder = { IN_Q16, IN_Q8, IN_Q8 },
    .decoder = { IN_Q8, IN_Q8, IN_Q4 },
    .keys = { IN_Q16, IN_Q8, IN_Q8 },
    .head = { IN_Q8, IN_Q8, IN_Q8 },
    .embeddings = { IN_Q16, IN_Q16, IN_Q16 },
};

static utter_status check_memory(const dia_checkpoint *c, const backend *b,
                                 utter_precision precision)
{
    number_type encoder = stage_narrowest(DIA_STAGES.encoder, precision);
    number_type decoder = stage_narrowest(DIA_STAGES.decoder, precision);
    number_type keys = stage_narrowest(DIA_STAGES.keys, precision);
    if (precision_keeps_blocks(precision) && weights_is_gguf(c->file))
        encoder = decoder = keys = TYPE_Q4; /* The file's own blocks may be this small. */
    return transformer_check_memory(c->file, b,
                                    transformer_bytes(&c->config.encoder, encoder, keys) +
                                        transformer_bytes(&c->config.decoder, decoder, keys));
}

static utter_status record(dia_network *d, net *n, utter_precision precision)
{
    const dia_checkpoint *c = &d->checkpoint;
    const type_set keys = stage_allowed(DIA_STAGES.keys, precision);
    n->keep_blocks = precision_keeps_blocks(precision);
    n->allowed = stage_allowed(DIA_STAGES.encoder, precision);
    TRY(record_encoder(d, n, keys));
    n->allowed = stage_allowed(DIA_STAGES.decoder, precision);
    TRY(record_decoder(d, n, keys));

    n->allowed = stage_allowed(DIA_STAGES.head, precision);
    TRY(net_begin(n, &d->head));
    const tensor *x = op_input(d->head, c->config.decoder.width);
    graph_output(d->head, nn_linear(n, c->heads, x, (conv_extras){ 0 }));
    d->types = n->used;
    return graph_status(d->head);
}

/* The maker guides away from a text of zero bytes. Its positions all hold one vector, and attention
 * over equal values gives that value, so one position does for any length: each layer's
 * cross-attention is then a constant. */
static utter_status encode_no_text(dia_network *n)
{
    dia_pass p;
    utter_status status = dia_pass_init(&p, n, NULL);
    if (status == UTTER_OK) status = dia_encode_text(&p, "", 1, &n->blank);
    dia_pass_free(&p);
    return status;
}

utter_status dia_network_load(dia_network *d, const model_source *from)
{
    TRY(dia_checkpoint_open(&d->checkpoint, from));
    TRY(check_memory(&d->checkpoint, from->backend, from->precision));
    net n = dia_checkpoint_net(&d->checkpoint, from->backend);
    const utter_status status = record(d, &n, from->precision);
    net_finish(&n);
    return status == UTTER_OK ? encode_no_text(d) : status;
}

void dia_network_free(dia_network *n)
{
    if (n->blank) n->decoder.backend->cache_free(n->decoder.backend, n->blank);
    graph_free(n->head);
    transformer_free(&n->encoder);
    transformer_free(&n->decoder);
    weights_close(n->checkpoint.file);
}

/* ---- Running --------------------------------------------------------------------------------- */

utter_status dia_pass_init(dia_pass *p, const dia_network *n, const atomic_bool *cancel)
{
    *p = (dia_pass){ .network = n };
    TRY(transformer_pass_init(&p->encoder, &n->encoder, cancel));
    TRY(transformer_pass_init(&p->decoder, &n->decoder, cancel));
    return runner_new(n->head, n->decoder.backend, cancel, &p->head);
}

void dia_pass_free(dia_pass *p)
{
    transformer_pass_free(&p->encoder);
    transformer_pass_free(&p->decoder);
    runner_free(p->head);
    buffer_free(&p->rows);
}

utter_status dia_encode_text(dia_pass *p, const char *tokens, int count, kv_cache **context)
{
    const matrix *table = &p->network->checkpoint.text_embeddings;
    const size_t width = table->inputs;
    TRY(buffer_reserve(&p->rows, count * width * sizeof(float)));
    float *x = (float *)p->rows.data;
    for (int i = 0; i < count; i++) {
        const uint8_t byte = tokens[i];
        if (byte >= table->outputs)
            return fail(UTTER_EFORMAT, "this model knows only bytes below %d; give it plain ASCII",
                        table->outputs);
        TRY(matrix_read_row(table, byte, x + i * width));
    }
    TRY(transformer_run(&p->encoder, &(sequence){ .rows = count }, 1, x, NULL, x));
    return transformer_context(&p->decoder, x, count, context);
}

/* `sum` has a spare row after it. */
static utter_status embed(const dia_checkpoint *c, const int32_t *ids, float *sum)
{
    const int width = c->embeddings.inputs;
    float *one = sum + width;
    memset(sum, 0, width * sizeof *sum);
    for (int channel = 0; channel < c->config.channels; channel++) {
        TRY(matrix_read_row(&c->embeddings, channel * c->config.vocabulary + ids[channel], one));
        for (int i = 0; i < width; i++)
            sum[i] += one[i];
    }
    return UTTER_OK;
}

utter_status dia_feed(dia_pass *p, sequence *sequences, int count, const int32_t *ids,
                      float *logits)
{
    const dia_checkpoint *c = &p->network->checkpoint;
    const size_t width = c->embeddings.inputs, channels = c->config.channels;
    size_t rows = 0;
    for (int i = 0; i < count; i++)
        rows += sequences[i].rows;
    TRY(buffer_reserve(&p->rows, (rows + 1) * width * sizeof(float)));

    float *x = (float *)p->rows.data;
    for (size_t r = 0; r < rows; r++, ids += channels) {
        if (r && memcmp(ids, ids - channels, channels * sizeof *ids) == 0) /* as in guidance */
            memcpy(x + r * width, x + (r - 1) * width, width * sizeof *x);
        else
            TRY(embed(c, ids, x + r * width));
    }
    TRY(transformer_run(&p->decoder, sequences, count, x, NULL, x));
    if (!logits) return UTTER_OK;
    TRY(runner_start(p->head, &(source){ (int64_t)rows, .data = x }, false));
    return runner_read(p->head, 0, logits, rows, &(size_t){ 0 });
}
