#include "models/neox/checkpoint.h"

#include <stdlib.h>
#include <string.h>

#include "tokenizer/bpe_gguf.h"

#define END_OF_TEXT "<|endoftext|>"

static const transformer_names HUB_NAMES = {
    .layers = "gpt_neox.layers",
    .final_norm = "gpt_neox.final_layer_norm",
    .attention_norm = "input_layernorm",
    .qkv = "attention.query_key_value",
    .interleaved = true,
    .attention_out = "attention.dense",
    .mlp_norm = "post_attention_layernorm",
    .up = "mlp.dense_h_to_4h",
    .down = "mlp.dense_4h_to_h",
};

const transformer_names NEOX_GGUF_NAMES = {
    .layers = "blk",
    .final_norm = "output_norm",
    .attention_norm = "attn_norm",
    .qkv = "attn_qkv",
    .attention_out = "attn_output",
    .mlp_norm = "ffn_norm",
    .up = "ffn_up",
    .down = "ffn_down",
};

/* llama.cpp's converter began to group the rows within weeks of adding this key, which makes it a
 * good first guess. */
static transformer_names names_in(const weight_file *file, uint32_t flags)
{
    transformer_names names = HUB_NAMES;
    if (weights_is_gguf(file)) {
        names = NEOX_GGUF_NAMES;
        names.interleaved = !weights_string(file, "tokenizer.ggml.pre");
    }
    if (flags & QKV_ORDERS) names.interleaved = flags & UTTER_QKV_INTERLEAVED;
    return names;
}

/* The small Pythias have attention scores in the tens of thousands, so queries and keys get more
 * bits than the rest. */
const lm_stages NEOX_STAGES = {
    .body = { IN_Q8, IN_Q8, IN_Q4 },
    .keys = { IN_Q16, IN_Q16, IN_Q8 },
    .head = { IN_Q8, IN_Q8, IN_Q8 },
    .keeps_blocks = true,
};

static utter_status find_matrices(neox_checkpoint *c)
{
    lm_weights *w = &c->weights;
    *w = (lm_weights){ c->file, &c->config.shape, .names = &c->names };
    if (weights_is_gguf(c->file))
        return lm_find_matrices(w, "token_embd", "output", c->config.tied);
    const char *output = weights_find(c->file, "lm_head.weight") ? "lm_head" : "embed_out";
    return lm_find_matrices(w, "gpt_neox.embed_in", output, c->config.tied);
}

static utter_status read_centre(lm_weights *w)
{
    const size_t count = weights_array_length(w->file, NEOX_KEY_CENTRE);
    if (count == 0) return UTTER_OK;
    if (count != (size_t)w->output.inputs)
        return fail(UTTER_EFORMAT, "%s has a damaged " NEOX_KEY_CENTRE "; convert the model again",
                    weights_path(w->file));
    w->centre = malloc(count * sizeof *w->centre);
    return w->centre ? weights_floats(w->file, NEOX_KEY_CENTRE, w->centre) : fail_memory();
}

utter_status neox_checkpoint_open_tokenizer(neox_checkpoint *c, const model_source *from)
{
    const char *path = from->paths[LM_PART_TOKENIZER];
    if (path) return bpe_from_json(path, &c->tokenizer);
    if (!c->file) TRY(weights_open(from->paths[LM_PART_MODEL], &c->file));
    return bpe_from_gguf(c->file, true, &c->tokenizer);
}

/* transformers' default end token, 2, is "!" here, and its saving copies that to both JSON files.
 * So it counts only if it is special, as does any that the model's author may not have chosen. */
static bool is_end_token(const neox_config *c, int index, const bpe *tokenizer)
{
    const int32_t id = c->end_tokens[index];
    if (index < c->doubtful_end_tokens || id == 2) return bpe_is_special(tokenizer, id);
    return id >= 0 && (size_t)id < bpe_size(tokenizer);
}

static void settle_end_tokens(neox_config *c, const bpe *tokenizer)
{
    const int32_t end_of_text = bpe_find(tokenizer, END_OF_TEXT, strlen(END_OF_TEXT));
    int kept = 0;
    for (int i = 0; i < c->end_token_count; i++) {
        bool is_new = c->end_tokens[i] != end_of_text;
        for (int k = 0; k < kept; k++)
            is_new &= c->end_tokens[k] != c->end_tokens[i];
        if (is_new && is_end_token(c, i, tokenizer)) c->end_tokens[kept++] = c->end_tokens[i];
    }
    if (end_of_text >= 0) c->end_tokens[kept++] = end_of_text;
    c->end_token_count = kept;
}

utter_status neox_checkpoint_open(neox_checkpoint *c, const model_source *from)
{
    TRY(weights_open(from->paths[LM_PART_MODEL], &c->file));
    const char *config = from->paths[LM_PART_CONFIG];
    TRY(config ? neox_config_from_json(&c->config, config)
               : neox_config_from_gguf(&c->config, c->file));
    const char *generation = from->paths[LM_PART_GENERATION];
    if (generation) TRY(neox_config_read_generation(&c->config, generation));
    c->names = names_in(c->file, from->flags);
    TRY(find_matrices(c));
    TRY(read_centre(&c->weights));
    TRY(neox_checkpoint_open_tokenizer(c, from));
    TRY(lm_check_tokenizer(&c->weights, c->tokenizer));
    settle_end_tokens(&c->config, c->tokenizer);
    return UTTER_OK;
}

void neox_checkpoint_close(neox_checkpoint *c)
{
    bpe_free(c->tokenizer);
    weights_close(c->file);
    free(c->weights.centre);
}

/* Any centre gives the same logits, so the mean of a sample will do. */
utter_status neox_checkpoint_centre(neox_checkpoint *c)
{
    enum { SAMPLE = 1024 };
    lm_weights *w = &c->weights;
    const weight_type stored = w->output.slices[0].weight->type;
    if (w->centre || stored == WEIGHT_Q8_0 || stored == WEIGHT_Q4_0) return UTTER_OK;
    const int width = w->output.inputs, rows = MIN(SAMPLE, w->output.outputs);
    w->centre = calloc(2, width * sizeof *w->centre);
    if (!w->centre) return fail_memory();

    float *row = w->centre + width;
    for (int i = 0; i < rows; i++) {
        TRY(matrix_read_row(&w->output, i * (w->output.outputs / rows), row));
        for (int k = 0; k < width; k++)
            w->centre[k] += row[k] / (float)rows;
    }
    w->output.centre = w->centre;
    return UTTER_OK;
}
