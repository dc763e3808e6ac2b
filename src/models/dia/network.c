/*   bytes [L] ─ embeddings ─ encoder, 12 layers ─▶ context
 *                                                     │ cross-attention
 *   ids [T][9] ─ sum of 9 embeddings ─ decoder, 18 layers ─ heads ─▶ logits [T][9][1028] */
#include "models/dia/network.h"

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

static utter_status record(dia_network *d, net *n, utter_precision precision)
{
    const dia_checkpoint *c = &d->checkpoint;
    const transformer_stack encoding = { &c->config.encoder, &c->layout.encoder, DIA_STAGES.encoder,
                                         DIA_STAGES.keys, .layer = encoder_layer };
    const transformer_stack decoding = { &c->config.decoder,
                                         &c->layout.decoder,
                                         DIA_STAGES.decoder,
                                         DIA_STAGES.keys,
                                         decoder_layer,
                                         &c->config,
                                         .context_rope = c->config.april };
    n->keep_blocks = precision_keeps_blocks(precision);
    const bool has_blocks = n->keep_blocks && weights_is_gguf(c->file);
    TRY(transformer_check_memory(c->file, n->backend,
                                 transformer_bytes(&encoding, precision, has_blocks) +
                                     transformer_bytes(&decoding, precision, has_blocks)));
    TRY(transformer_load(&d->encoder, n, &encoding, precision));
    TRY(transformer_load(&d->decoder.body, n, &decoding, precision));

    n->allowed = stage_allowed(DIA_STAGES.head, precision);
    TRY(decoder_load_head(&d->decoder, n, 0, c->heads));
    d->types = n->used;
    return scheduler_new(&d->decoder, &d->scheduler);
}

/* The maker guides away from a text of zero bytes. Its positions all hold one vector, and attention
 * over equal values gives that value, so one position does for any length: each layer's
 * cross-attention is then a constant. */
static utter_status encode_no_text(dia_network *n)
{
    transformer_pass encoder;
    utter_status status = transformer_pass_init(&encoder, &n->encoder, NULL);
    if (status == UTTER_OK) status = dia_encode_text(n, &encoder, "", 1, &n->unguided);
    transformer_pass_free(&encoder);
    return status;
}

utter_status dia_network_load(dia_network *d, const model_source *from)
{
    TRY(dia_checkpoint_open(&d->checkpoint, from));
    net n = dia_checkpoint_net(&d->checkpoint, from->backend);
    const utter_status status = record(d, &n, from->precision);
    net_finish(&n);
    return status == UTTER_OK ? encode_no_text(d) : status;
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
