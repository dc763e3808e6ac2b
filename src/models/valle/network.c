#include "models/valle/network.h"

#include <string.h>

#include "family/open.h"
#include "generate/replay.h"
#include "models/valle/prompt.h"
#include "models/valle/script.h"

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

/* Only one head runs at a time, and 16 bits cost it little. q8 rounds the activations too, which
 * speeds the NAR passes. Tables stay in the file, so they need not be small. */
const valle_stages VALLE_STAGES = {
    .layers = { "", FOR_DECODING, IN_Q8, IN_Q8 | IN_INT8, IN_Q4 },
    .keys = { "", FOR_DECODING, IN_Q8, IN_Q8 | IN_INT8, IN_Q8 },
    .heads = { "heads", IN_Q16, IN_Q16, IN_Q8, IN_Q8 },
    .tables = { .usual = IN_Q16 },
};

static utter_status record(void *network, net *n)
{
    valle_network *v = network;
    const valle_checkpoint *c = &v->checkpoint;
    n->keep_blocks = precision_keeps_blocks(n->precision);
    const transformer_stack stack = { &c->shape, c->names, VALLE_STAGES.layers, VALLE_STAGES.keys,
                                      .layer = valle_layer };
    TRY(decoder_load_body(&v->decoder, n, &stack));

    n->allowed = net_stage(n, VALLE_STAGES.heads);
    for (int h = 0; h < HEAD_COUNT; h++)
        if (c->heads[h].outputs) TRY(decoder_load_head(&v->decoder, n, h, c->heads[h]));
    return UTTER_OK;
}

/* The probe writes level 0 of a few frames, with no voice. Its logits are those of that writing,
 * and of one whole pass over the frames: a guided step of demasking, or else the next level. */
enum { PROBE_FRAMES = 24 };

typedef struct {
    const valle_checkpoint *checkpoint;
    int level; /* of the whole pass */
    int32_t codes[PROBE_FRAMES][VALLE_LEVELS];
} probe_frames;

static utter_status lay_probe(const probe_frames *p, branch *b, int index, bool is_whole)
{
    const char *ipa = index ? "" : "ʃiː sˈɔː maɪ dˈɛsk.";
    buffer ids = { 0 };
    utter_status status = valle_tokenize(ipa, strlen(ipa), &ids);
    const valle_context c = { (const int32_t *)ids.data,
                              .symbol_count = (int)(ids.size / sizeof(int32_t)) };
    const valle_frames frames = { p->codes[0], PROBE_FRAMES };
    if (status == UTTER_OK)
        status = is_whole ? valle_lay_whole(b, p->checkpoint, c, p->level, frames)
                          : valle_lay_prefix(b, p->checkpoint, c, 0);
    buffer_free(&ids);
    return status;
}

static utter_status start_writing(const void *frames, branch *b, int index)
{
    return lay_probe(frames, b, index, false);
}

static utter_status start_whole_pass(const void *frames, branch *b, int index)
{
    return lay_probe(frames, b, index, true);
}

static utter_status add_frame(const void *frames, branch *b, const int32_t *code, int step)
{
    (void)step;
    return branch_add_token(b, &((const probe_frames *)frames)->checkpoint->tables[TABLE_AR],
                            *code);
}

static replay writing_of(const valle_network *v, const probe_frames *p)
{
    return (replay){ &v->decoder,   p,        0, PROBE_FRAMES + 1, 1, VALLE_CODES, 0,
                     start_writing, add_frame };
}

static utter_status generate_probe(void *network, buffer *codes)
{
    const valle_network *v = network;
    const probe_frames p = { .checkpoint = &v->checkpoint };
    const replay r = writing_of(v, &p);
    return replay_generate(&r, codes, NULL);
}

static utter_status probe(void *network, const buffer *codes, probe_output *out)
{
    const valle_network *v = network;
    const bool demasks = v->checkpoint.config.has_length;
    probe_frames p = { &v->checkpoint, .level = demasks ? 0 : 1 };
    replay r = writing_of(v, &p);
    TRY(replay_logits(&r, codes, out));
    if (!demasks && !v->decoder.heads[1]) return UTTER_OK;

    for (int t = 0; t < PROBE_FRAMES; t++)
        p.codes[t][0] = demasks && t % 3 ? VALLE_MASK : ((const int32_t *)codes->data)[t];
    r = (replay){ &v->decoder,
                  &p,
                  demasks ? HEAD_DEMASK : 1,
                  PROBE_FRAMES,
                  1,
                  VALLE_CODES,
                  demasks ? VALLE_WEAKEST_GUIDANCE : 0,
                  start_whole_pass,
                  NULL };
    return replay_logits(&r, codes, out);
}

utter_status valle_network_load(valle_network *v, const model_source *from)
{
    static const measured_network network = { "model", OUTPUT_LOGITS, record, probe,
                                              generate_probe };
    TRY(valle_checkpoint_open(&v->checkpoint, from->paths[VALLE_PART_MODEL]));
    net n = source_net(from, v->checkpoint.file);
    const utter_status status = net_record_measured(&n, &network, v);
    v->types = n.used;
    net_finish(&n);
    return status == UTTER_OK ? scheduler_new(&v->decoder, &v->scheduler) : status;
}

void valle_network_free(valle_network *n)
{
    scheduler_free(n->scheduler);
    decoder_free(&n->decoder);
    valle_checkpoint_close(&n->checkpoint);
}
