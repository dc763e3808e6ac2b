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

static void find_ends(neox_checkpoint *c, net *n)
{
    const bool gguf = weights_is_gguf(c->file);
    const int width = c->config.shape.width;
    c->embeddings =
        net_matrix(n, named(gguf ? "token_embd" : "gpt_neox.embed_in"), 0, width, false);

    const name output = named(gguf                                  ? "output"
                              : net_has(n, named("lm_head.weight")) ? "lm_head"
                                                                    : "embed_out");
    const bool tied = c->config.tied && !net_has(n, child(output, "weight"));
    c->output = tied ? c->embeddings : net_matrix(n, output, c->embeddings.outputs, width, false);
    if (c->embeddings.outputs > BPE_MAX_TOKENS) net_refuse(n, "has over %d tokens", BPE_MAX_TOKENS);

    const int layers = c->config.shape.layers;
    if (net_has(n, named("%s.%d.%s.weight", c->names.layers, layers, c->names.qkv)))
        net_refuse(n, "has more layers than the %d of its settings", layers);
}

static utter_status read_ends(neox_checkpoint *c)
{
    net n = { .file = c->file };
    graph *failures;
    TRY(net_begin(&n, &failures));
    find_ends(c, &n);
    const utter_status status = graph_status(failures);
    graph_free(failures);
    return status;
}

static utter_status read_centre(neox_checkpoint *c)
{
    const size_t count = weights_array_length(c->file, NEOX_KEY_CENTRE);
    if (count == 0) return UTTER_OK;
    if (count != (size_t)c->output.inputs)
        return fail(UTTER_EFORMAT, "%s has a damaged " NEOX_KEY_CENTRE "; convert the model again",
                    weights_path(c->file));
    c->centre = malloc(count * sizeof *c->centre);
    return c->centre ? weights_floats(c->file, NEOX_KEY_CENTRE, c->centre) : fail_memory();
}

utter_status neox_checkpoint_open_tokenizer(neox_checkpoint *c, const model_source *from)
{
    const char *path = from->paths[NEOX_PART_TOKENIZER];
    if (path) return bpe_from_json(path, &c->tokenizer);
    if (!c->file) TRY(weights_open(from->paths[NEOX_PART_MODEL], &c->file));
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

static utter_status fit_tokenizer(neox_checkpoint *c)
{
    if (bpe_size(c->tokenizer) > (size_t)c->embeddings.outputs)
        return fail(UTTER_EFORMAT,
                    "the tokenizer has %zu tokens, but %s has only %d; use the one published with "
                    "the model",
                    bpe_size(c->tokenizer), weights_path(c->file), c->embeddings.outputs);
    settle_end_tokens(&c->config, c->tokenizer);
    return UTTER_OK;
}

utter_status neox_checkpoint_open(neox_checkpoint *c, const model_source *from)
{
    TRY(weights_open(from->paths[NEOX_PART_MODEL], &c->file));
    const char *config = from->paths[NEOX_PART_CONFIG];
    TRY(config ? neox_config_from_json(&c->config, config)
               : neox_config_from_gguf(&c->config, c->file));
    const char *generation = from->paths[NEOX_PART_GENERATION];
    if (generation) TRY(neox_config_read_generation(&c->config, generation));
    c->names = names_in(c->file, from->flags);
    TRY(read_ends(c));
    TRY(read_centre(c));
    TRY(neox_checkpoint_open_tokenizer(c, from));
    return fit_tokenizer(c);
}

void neox_checkpoint_close(neox_checkpoint *c)
{
    bpe_free(c->tokenizer);
    weights_close(c->file);
    free(c->centre);
}

/* Any centre gives the same logits, so the mean of a sample will do. */
utter_status neox_checkpoint_centre(neox_checkpoint *c)
{
    enum { SAMPLE = 1024 };
    const weight_type stored = c->output.parts[0].weight->type;
    if (c->centre || stored == WEIGHT_Q8_0 || stored == WEIGHT_Q4_0) return UTTER_OK;
    const int width = c->output.inputs, rows = MIN(SAMPLE, c->output.outputs);
    c->centre = calloc(2, width * sizeof *c->centre);
    if (!c->centre) return fail_memory();

    float *row = c->centre + width;
    for (int i = 0; i < rows; i++) {
        TRY(matrix_read_row(&c->output, i * (c->output.outputs / rows), row));
        for (int k = 0; k < width; k++)
            c->centre[k] += row[k] / (float)rows;
    }
    c->output.centre = c->centre;
    return UTTER_OK;
}
