#include "models/valle/network.h"

_Static_assert((int)HEAD_COUNT <= MOST_HEADS, "a decoder has room for every head");

/* VALL-E (Wang et al. 2023) as its maker builds it, on Llama's layer (Touvron et al. 2023, section
 * 2.2) with GELU in the gate. A NAR pass lifts the causal mask with its sequences' `unmasked`. */
const tensor *valle_layer(const transformer_builder *b, const tensor *x)
{
    const tensor *h = nn_norm(b, b->names->attention_norm, x); /* RMSNorm, [T][width] */
    h = nn_self_attention(b, h, .rope = b->rope, .causal = true, .skip_unread = true);
    x = nn_attention_out(b, b->names->attention_out, h, x); /* [T][width] */
    return nn_mlp(b, nn_norm(b, b->names->mlp_norm, x), x); /* through [T][hidden] */
}

/* ---- Loading --------------------------------------------------------------------------------- */

/* An AR step waits for memory, so `auto` takes 8 bits for the layers. Only one head runs at a
 * time, and 16 bits cost it little. q8 rounds the activations too, as llama.cpp does: that speeds
 * the NAR passes, but has not been judged on the real weights. Tables stay in the file, so they
 * need not be small. */
const valle_stages VALLE_STAGES = {
    .layers = { IN_Q8, IN_Q8 | IN_INT8, IN_Q4 },
    .keys = { IN_Q8, IN_Q8 | IN_INT8, IN_Q8 },
    .heads = { IN_Q16, IN_Q8, IN_Q8 },
    .tables = { IN_Q16, IN_Q16, IN_Q16 },
};

static utter_status record(valle_network *v, net *n, utter_precision precision)
{
    const valle_checkpoint *c = &v->checkpoint;
    n->keep_blocks = precision_keeps_blocks(precision);
    const transformer_stack stack = { &c->shape, c->names, VALLE_STAGES.layers, VALLE_STAGES.keys,
                                      .layer = valle_layer };
    TRY(decoder_load_body(&v->decoder, n, &stack, precision));

    n->allowed = stage_allowed(VALLE_STAGES.heads, precision);
    for (int h = 0; h < HEAD_COUNT; h++)
        if (c->heads[h].outputs) TRY(decoder_load_head(&v->decoder, n, h, c->heads[h]));
    v->types = n->used;
    return scheduler_new(&v->decoder, &v->scheduler);
}

utter_status valle_network_load(valle_network *v, const model_source *from)
{
    TRY(valle_checkpoint_open(&v->checkpoint, from->paths[VALLE_PART_MODEL]));
    net n = { .file = v->checkpoint.file, .backend = from->backend };
    const utter_status status = record(v, &n, from->precision);
    net_finish(&n);
    return status;
}

void valle_network_free(valle_network *n)
{
    scheduler_free(n->scheduler);
    decoder_free(&n->decoder);
    valle_checkpoint_close(&n->checkpoint);
}
