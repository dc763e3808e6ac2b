#include "models/valle/network.h"

#include <string.h>

/* VALL-E (Wang et al. 2023) as its maker builds it, on Llama's layer (Touvron et al. 2023, section
 * 2.2) with GELU in the gate. A NAR pass lifts the causal mask with its sequences' `unmasked`. */
static const tensor *valle_layer(const transformer_builder *b, const tensor *x)
{
    const tensor *h = nn_norm(b, b->names->attention_norm, x); /* RMSNorm, [T][width] */
    h = nn_self_attention(b, h, .rope = b->rope, .causal = true, .skip_unread = true);
    x = nn_attention_out(b, b->names->attention_out, h, x); /* [T][width] */
    return nn_mlp(b, nn_norm(b, b->names->mlp_norm, x), x); /* through [T][hidden] */
}

utter_status valle_record_body(transformer_builder *b, transformer *body)
{
    const tensor *x;
    TRY(transformer_begin(b, body, &x));
    for (; b->layer < b->shape->layers; b->layer++)
        x = valle_layer(b, x);
    return transformer_end(b, body, x);
}

/* ---- Loading --------------------------------------------------------------------------------- */

/* An AR step waits for memory, so `auto` takes 8 bits for the layers. Only one head runs at a
 * time, and 16 bits cost it little. q8 rounds the activations too, as llama.cpp does: that speeds
 * the NAR passes, but has not been judged on the real weights. Tables stay in the file, so they
 * need not be small. */
const valle_stages VALLE_STAGES = {
    .layers = { IN_Q8, IN_Q8 | IN_Q8X8, IN_Q4 },
    .keys = { IN_Q8, IN_Q8 | IN_Q8X8, IN_Q8 },
    .heads = { IN_Q16, IN_Q8, IN_Q8 },
    .tables = { IN_Q16, IN_Q16, IN_Q16 },
};

static utter_status record(valle_network *v, net *n, utter_precision precision)
{
    const valle_checkpoint *c = &v->checkpoint;
    n->keep_blocks = precision_keeps_blocks(precision);
    const double bytes =
        n->keep_blocks && weights_is_gguf(c->file) /* Its blocks may be smaller. */
            ? transformer_bytes(&c->shape, TYPE_Q4, TYPE_Q4)
            : transformer_bytes(&c->shape, stage_narrowest(VALLE_STAGES.layers, precision),
                                stage_narrowest(VALLE_STAGES.keys, precision));
    TRY(transformer_check_memory(c->file, n->backend, bytes));
    n->allowed = stage_allowed(VALLE_STAGES.layers, precision);
    const type_set keys = stage_allowed(VALLE_STAGES.keys, precision);
    transformer_builder b = { n, &c->shape, c->names, .key_types = keys };
    TRY(valle_record_body(&b, &v->body));

    n->allowed = stage_allowed(VALLE_STAGES.heads, precision);
    for (int h = 0; h < HEAD_COUNT; h++) {
        if (!c->heads[h].outputs) continue;
        TRY(net_begin(n, &v->heads[h]));
        const tensor *x = op_input(n->graph, c->shape.width);
        graph_output(n->graph, nn_linear(n, c->heads[h], x, (conv_extras){ 0 }));
        TRY(graph_status(n->graph));
    }
    v->types = n->used;
    return UTTER_OK;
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
    for (int h = 0; h < HEAD_COUNT; h++)
        graph_free(n->heads[h]);
    transformer_free(&n->body);
    valle_checkpoint_close(&n->checkpoint);
}

/* ---- Running --------------------------------------------------------------------------------- */

utter_status valle_pass_init(valle_pass *p, const valle_network *n, const atomic_bool *cancel)
{
    *p = (valle_pass){ n, .layout = { .model = &n->checkpoint } };
    return transformer_pass_init(&p->body, &n->body, cancel);
}

void valle_pass_restart(valle_pass *p)
{
    valle_layout *l = &p->layout;
    valle_layout_advance(l);
    for (; l->count > 0; l->count--) {
        backend *b = p->network->body.backend;
        b->cache_free(b, l->sequences[l->count - 1].cache);
    }
}

void valle_pass_free(valle_pass *p)
{
    valle_pass_restart(p);
    valle_layout_free(&p->layout);
    transformer_pass_free(&p->body);
    for (int h = 0; h < HEAD_COUNT; h++)
        runner_free(p->heads[h]);
    buffer_free(&p->logits);
}

/* Logits for the last `wanted` rows of each sequence. */
static utter_status run(valle_pass *p, int head, int wanted, float **logits)
{
    const valle_network *n = p->network;
    valle_layout *l = &p->layout;
    const size_t width = n->body.shape.width, rows = (size_t)l->count * wanted;
    float *x = (float *)l->x.data;
    for (int i = 0; i < l->count; i++)
        l->sequences[i].unread = l->sequences[i].rows - wanted;
    TRY(transformer_run(&p->body, l->sequences, l->count, x, (const int32_t *)l->positions.data,
                        x));
    for (int i = 0, end = 0; i < l->count; i++) {
        end += l->sequences[i].rows;
        memmove(x + i * wanted * width, x + (end - wanted) * width, wanted * width * sizeof *x);
    }

    if (!p->heads[head])
        TRY(runner_new(n->heads[head], n->body.backend, p->body.cancel, &p->heads[head]));
    TRY(buffer_reserve(&p->logits, rows * n->checkpoint.heads[head].outputs * sizeof(float)));
    *logits = (float *)p->logits.data;
    TRY(runner_start(p->heads[head], &(source){ (int64_t)rows, .data = x }, false));
    TRY(runner_read(p->heads[head], 0, *logits, rows, &(size_t){ 0 }));
    valle_layout_advance(l);
    return UTTER_OK;
}

utter_status valle_step(valle_pass *p, int head, float **logits)
{
    for (sequence *s = p->layout.sequences; s < p->layout.sequences + p->layout.count; s++)
        if (!s->cache) TRY(transformer_cache(&p->network->body, &s->cache));
    return run(p, head, 1, logits);
}

utter_status valle_run_whole(valle_pass *p, int head, int frames, float **logits)
{
    for (int i = 0; i < p->layout.count; i++)
        p->layout.sequences[i].unmasked = p->network->checkpoint.config.unmasks;
    return run(p, head, frames, logits);
}
