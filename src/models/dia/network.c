/*   bytes [L] ─ embeddings ─ encoder, 12 layers ─▶ context
 *                                                     │ cross-attention
 *   ids [T][9] ─ sum of 9 embeddings ─ decoder, 18 layers ─ heads ─▶ logits [T][9][1028] */
#include "models/dia/network.h"

#include <string.h>

#include "generate/replay.h"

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
static const tensor *decoder_layer(const transformer_builder *b, const tensor *x)
{
    const bool april = ((const dia_config *)b->config)->april;
    const tensor *h = nn_norm(b, b->names->attention_norm, x);    /* [T][width] */
    h = nn_self_attention(b, h, .rope = b->rope, .causal = true); /* [T][heads * head_dim] */
    x = nn_attention_out(b, b->names->attention_out, h, x);       /* [T][width] */

    h = nn_norm(b, b->names->cross_norm, x);
    h = nn_cross_attention(b, h, april ? b->rope : NULL); /* [T][context_heads * head_dim] */
    x = nn_attention_out(b, b->names->cross_out, h, x);   /* [T][width] */

    return nn_mlp(b, nn_norm(b, b->names->mlp_norm, x), x); /* through [T][hidden] */
}

/* ---- Loading --------------------------------------------------------------------------------- */

/* Attention's scores are not scaled down, so a file that is converted at `auto` has 16 bits for
 * what makes them. The encoder runs only once for a piece, so it keeps 16 bits at `auto` in any
 * case. Embeddings stay in the file, so they need not be small. */
const dia_stages DIA_STAGES = {
    .encoder = { "encoder", IN_Q16, IN_Q16, IN_Q8, IN_Q8 },
    .decoder = { "", FOR_DECODING, IN_Q8, IN_Q8, IN_Q4 },
    .keys = { "", FOR_DECODING, IN_Q16, IN_Q8, IN_Q8 },
    .head = { "head", FOR_DECODING, IN_Q8, IN_Q8, IN_Q8 },
    .embeddings = { .usual = IN_Q16 },
};

static utter_status record(void *network, net *n)
{
    dia_network *d = network;
    const dia_checkpoint *c = &d->checkpoint;
    const transformer_stack encoding = { &c->config.encoder, &c->layout.encoder, DIA_STAGES.encoder,
                                         DIA_STAGES.encoder, .layer = encoder_layer };
    const transformer_stack decoding = { &c->config.decoder,
                                         &c->layout.decoder,
                                         DIA_STAGES.decoder,
                                         DIA_STAGES.keys,
                                         decoder_layer,
                                         &c->config,
                                         .context_rope = c->config.april };
    n->keep_blocks = precision_keeps_blocks(n->precision);
    const bool has_blocks = n->keep_blocks && weights_is_gguf(c->file);
    TRY(transformer_check_memory(c->file, n->backend,
                                 transformer_bytes(&encoding, n->precision, has_blocks) +
                                     transformer_bytes(&decoding, n->precision, has_blocks)));
    TRY(transformer_load(&d->encoder, n, &encoding));
    TRY(transformer_load(&d->decoder.body, n, &decoding));
    n->allowed = net_stage(n, DIA_STAGES.head);
    return decoder_load_head(&d->decoder, n, 0, c->heads);
}

static utter_status encode_once(const dia_network *n, const char *tokens, size_t count, branch *b)
{
    transformer_pass encoder;
    utter_status status = transformer_pass_init(&encoder, &n->encoder, NULL);
    if (status == UTTER_OK) status = dia_encode_text(n, &encoder, tokens, (int)count, b);
    transformer_pass_free(&encoder);
    return status;
}

/* The maker guides away from a text of zero bytes. Its positions all hold one vector, and attention
 * over equal values gives that value, so one position does for any length: each layer's
 * cross-attention is then a constant. */
static utter_status encode_no_text(const dia_network *n, branch *b)
{
    return encode_once(n, "", 1, b);
}

/* Step s draws the code of frame s - delay, and a channel has BOS until its first frame. */
static utter_status add_probe_step(const void *network, branch *b, const int32_t *drawn, int step)
{
    const dia_network *n = network;
    const dia_config *c = &n->checkpoint.config;
    int32_t ids[DIA_MAX_CHANNELS] = { 0 };
    for (int i = 0; i < c->channels; i++)
        ids[i] = step < c->delays[i] ? c->bos : drawn[i];
    return dia_add_row(n, b, ids);
}

static utter_status start_probe(const void *network, branch *b, int index)
{
    static const char script[] = "\1 She saw my desk. \2 Did she?";
    TRY(index ? encode_no_text(network, b) : encode_once(network, script, strlen(script), b));
    return add_probe_step(network, b, (int32_t[DIA_MAX_CHANNELS]){ 0 }, -1);
}

static replay probe_of(const dia_network *n)
{
    enum { CODES = 128, LONGEST_WAIT = 16 };
    const dia_config *c = &n->checkpoint.config;
    return (replay){ &n->decoder,
                     n,
                     0,
                     MIN(c->longest_delay, LONGEST_WAIT) + DIV_UP(CODES, c->channels),
                     c->channels,
                     c->eos,
                     .guidance = c->cfg_scale != 0 ? 1 + c->cfg_scale : 0,
                     start_probe,
                     add_probe_step };
}

static utter_status generate_probe(void *network, buffer *ids)
{
    const replay r = probe_of(network);
    return replay_generate(&r, ids, NULL);
}

/* Leaves out the logits of a channel that is still waiting, since nothing is drawn from them. */
static utter_status probe(void *network, const buffer *ids, probe_output *out)
{
    const replay r = probe_of(network);
    TRY(replay_logits(&r, ids, out));
    const int32_t *delays = ((const dia_network *)network)->checkpoint.config.delays;
    const size_t row_bytes = r.choices * sizeof(float);
    char *rows = out->values.data;
    size_t kept = 0;
    for (int row = 0; row < r.steps * r.channels; row++)
        if (row / r.channels >= delays[row % r.channels])
            memmove(rows + kept++ * row_bytes, rows + row * row_bytes, row_bytes);
    buffer_set_size(&out->values, kept * row_bytes);
    return UTTER_OK;
}

utter_status dia_network_load(dia_network *d, const model_source *from)
{
    static const measured_network network = { "model", OUTPUT_LOGITS, record, probe,
                                              generate_probe };
    TRY(dia_checkpoint_open(&d->checkpoint, from));
    net n = dia_checkpoint_net(&d->checkpoint, from->backend);
    n.precision = from->precision;
    n.verdicts = from->verdicts;
    const utter_status status = net_record_measured(&n, &network, d);
    d->types = n.used;
    net_finish(&n);
    TRY(status);
    TRY(scheduler_new(&d->decoder, &d->scheduler));
    return encode_no_text(d, &d->unguided);
}

void dia_network_free(dia_network *n)
{
    scheduler_free(n->scheduler);
    branch_free(&n->unguided, &n->decoder);
    decoder_free(&n->decoder);
    transformer_free(&n->encoder);
    weights_close(n->checkpoint.file);
}

/* ---- Input ----------------------------------------------------------------------------------- */

static utter_status encode(const dia_network *n, transformer_pass *encoder, const char *tokens,
                           int count, branch *text, branch *b)
{
    const matrix *table = &n->checkpoint.text_embeddings;
    for (int i = 0; i < count; i++) {
        const uint8_t byte = tokens[i];
        if (byte >= table->outputs)
            return fail(UTTER_EFORMAT, "this model knows only bytes below %d; give it plain ASCII",
                        table->outputs);
        TRY(branch_add_token(text, table, byte));
    }
    float *x = (float *)text->x.data;
    TRY(transformer_run(encoder, &text->sequence, 1, x, NULL, x));
    return branch_set_context(b, &n->decoder, x, count, encoder->cancel);
}

utter_status dia_encode_text(const dia_network *n, transformer_pass *encoder, const char *tokens,
                             int count, branch *b)
{
    branch text = { 0 };
    const utter_status status = encode(n, encoder, tokens, count, &text, b);
    branch_free(&text, &n->decoder);
    return status;
}

utter_status dia_add_row(const dia_network *n, branch *b, const int32_t *ids)
{
    const dia_checkpoint *c = &n->checkpoint;
    TRY(branch_add_token(b, &c->embeddings, ids[0]));
    for (int i = 1; i < c->config.channels; i++)
        TRY(branch_sum_token(b, &c->embeddings, i * c->config.vocabulary + ids[i]));
    return UTTER_OK;
}
