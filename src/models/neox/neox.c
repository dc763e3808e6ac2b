/* GPT-NeoX (Black et al. 2022): Pythia and its relatives, on generate/language_model.h. */
#include "models/neox/neox.h"

#include <stdlib.h>

#include "models/neox/catalogue.h"
#include "models/neox/checkpoint.h"
#include "models/neox/convert.h"

static const utter_setting SETTINGS[] = { TEXT_SETTINGS, { 0 } };

typedef struct {
    language_model lm; /* first, so that the pointers convert */
    neox_checkpoint checkpoint;
} neox;

/* ---- The network ----------------------------------------------------------------------------- */

/* Black et al. 2022, section 2.1. Both branches read the same input:
 *     x + Attn(LN1(x)) + FF(LN2(x))
 * In a model that is not `parallel`, LN2 reads the first sum, as in GPT-2. */
static const tensor *neox_layer(const language_model *m, const transformer_builder *b,
                                const tensor *x)
{
    const bool parallel = ((const neox *)m)->checkpoint.config.parallel;
    const tensor *h = nn_norm(b, b->names->attention_norm, x);    /* [T][width] */
    h = nn_self_attention(b, h, .rope = b->rope, .causal = true); /* [T][heads * head_dim] */
    const tensor *sum = nn_attention_out(b, b->names->attention_out, h, x); /* [T][width] */
    h = nn_norm(b, b->names->mlp_norm, parallel ? x : sum);
    return nn_mlp(b, h, sum); /* GELU, through [T][hidden] */
}

/* ---- Opening --------------------------------------------------------------------------------- */

static utter_status load(neox *m, const model_source *from)
{
    neox_checkpoint *c = &m->checkpoint;
    TRY(neox_checkpoint_open(c, from));
    TRY(lm_check_memory(&c->weights, from, &NEOX_STAGES));
    if (from->precision != UTTER_PRECISION_F32) TRY(neox_checkpoint_centre(c));

    m->lm.shared = (text_model){
        .context = c->config.context,
        .end_tokens = c->config.end_tokens,
        .end_token_count = c->config.end_token_count,
        .qkv_order = c->names.interleaved ? UTTER_QKV_INTERLEAVED : UTTER_QKV_GROUPED,
        .order_is_guess = hides_qkv_order(c->file) && !(from->flags & QKV_ORDERS),
    };
    return lm_load(&m->lm, &c->weights, from, &NEOX_STAGES, neox_layer);
}

static void close_model(text_model *model)
{
    neox *m = (neox *)model;
    lm_free(&m->lm);
    neox_checkpoint_close(&m->checkpoint);
    free(m);
}

static utter_status open_model(const model_source *from, text_model **out)
{
    neox *m = calloc(1, sizeof *m);
    if (!m) return fail_memory();
    *out = &m->lm.shared;
    const utter_status status = from->flags & UTTER_TOKENIZER_ONLY
                                    ? neox_checkpoint_open_tokenizer(&m->checkpoint, from)
                                    : load(m, from);
    m->lm.shared.tokenizer = m->checkpoint.tokenizer;
    return status;
}

const family NEOX_FAMILY = {
    .name = "neox",
    .settings = SETTINGS,
    .model_type = "gpt_neox",
    .architecture = "gptneox",
    .parts = LM_PARTS,
    .optional_parts = PART_BIT(LM_PART_GENERATION),
    .part_file = lm_part_file,
    .find_name = neox_find_name,
    .list = neox_list,
    .convert = neox_convert,
    .text = &(const text_family){ open_model, close_model, lm_begin, lm_feed, lm_end },
};
