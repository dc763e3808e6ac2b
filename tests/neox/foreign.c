#include "neox/foreign.h"

#include <stdio.h>

#include "neox/run.h"

#include "models/neox/config.h"

static weight_file *original;
static transformer_shape shape;

static utter_status append(void *file, const void *bytes, size_t size)
{
    return buffer_append(file, bytes, size);
}

static utter_status read_as_stored(const void *w, int64_t row, float *values)
{
    return ((const weight *)w)->rank == 1 ? weights_read(original, w, values)
                                          : weights_read_rows(original, w, row, 1, values);
}

/* From [query, key or value][head][head_dim] to the maker's [head][query, key or value][head_dim].
 */
static int64_t makers_row(int64_t row)
{
    const int64_t kind = row / shape.width, head = row % shape.width / shape.head_dim;
    return (head * 3 + kind) * shape.head_dim + row % shape.head_dim;
}

static utter_status read_grouped(const void *user, int64_t row, float *values)
{
    const weight *w = user;
    if (w->rank == 2) return weights_read_rows(original, w, makers_row(row), 1, values);
    for (size_t i = 0; i < w->count; i++)
        TRY(weights_read_rows(original, w, makers_row((int64_t)i), 1, values + i));
    return UTTER_OK;
}

static void copy_tensor(gguf_writer *out, name to, name from, bool regroups)
{
    const weight *w = weights_find(original, from.text);
    require(w);
    weight form = *w;
    form.name = to.text;
    gguf_put_tensor(out, &form, regroups ? read_grouped : read_as_stored, w);
}

static void copy_tensors(gguf_writer *out, bool grouped)
{
    enum { PARTS = 6, QKV = 1 };
    static const char *const parts[PARTS][2] = {
        { "attn_norm", "input_layernorm" },   { "attn_qkv", "attention.query_key_value" },
        { "attn_output", "attention.dense" }, { "ffn_norm", "post_attention_layernorm" },
        { "ffn_up", "mlp.dense_h_to_4h" },    { "ffn_down", "mlp.dense_4h_to_h" },
    };
    copy_tensor(out, named("token_embd.weight"), named("gpt_neox.embed_in.weight"), false);
    copy_tensor(out, named("output.weight"), named("embed_out.weight"), false);
    for (const char *const *kind = LIST("weight", "bias"); *kind; kind++) {
        copy_tensor(out, named("output_norm.%s", *kind),
                    named("gpt_neox.final_layer_norm.%s", *kind), false);
        for (int i = 0; i < PARTS * shape.layers; i++)
            copy_tensor(out, named("blk.%d.%s.%s", i / PARTS, parts[i % PARTS][0], *kind),
                        named("gpt_neox.layers.%d.%s.%s", i / PARTS, parts[i % PARTS][1], *kind),
                        grouped && i % PARTS == QKV);
    }
}

static void put_tokenizer(gguf_writer *out, const char *path)
{
    bpe *tokenizer;
    bpe_lists lists;
    buffer storage = { 0 }, tokens = { 0 };
    assert_ok(bpe_from_json(path, &tokenizer));
    assert_ok(bpe_to_lists(tokenizer, 0, &lists, &storage));
    for (int32_t id = 0; id < (int32_t)lists.token_count && lists.types[id] != BPE_ADDED; id++) {
        byte_string token;
        token.data = bpe_token_bytes(tokenizer, id, &token.size);
        assert_ok(buffer_append(&tokens, &token, sizeof token));
    }
    gguf_put_string(out, "tokenizer.ggml.model", "gpt2");
    gguf_put_strings(out, "tokenizer.ggml.tokens", (const byte_string *)tokens.data,
                     tokens.size / sizeof(byte_string));
    gguf_put_strings(out, "tokenizer.ggml.merges", lists.merges, lists.merge_count);
    buffer_free(&storage);
    buffer_free(&tokens);
    bpe_free(tokenizer);
}

static void put_config(gguf_writer *out, const char *path)
{
    neox_config config;
    assert_ok(neox_config_from_json(&config, path));
    shape = config.shape;
    gguf_put_u32(out, "gptneox.context_length", config.context);
    gguf_put_u32(out, "gptneox.embedding_length", shape.width);
    gguf_put_u32(out, "gptneox.block_count", shape.layers);
    gguf_put_u32(out, "gptneox.feed_forward_length", shape.hidden);
    gguf_put_u32(out, "gptneox.rope.dimension_count", shape.rope_dim);
    gguf_put_u32(out, "gptneox.attention.head_count", shape.heads);
    gguf_put_bool(out, "gptneox.use_parallel_residual", config.parallel);
    gguf_put_f32(out, "gptneox.attention.layer_norm_epsilon", shape.epsilon);
}

const char *foreign_gguf(const char *folder, foreign_form form)
{
#define IN_FOLDER(file) keep_until_exit(string_printf("%s/" file, folder))
    assert_ok(weights_open(IN_FOLDER("model.safetensors"), &original));
    buffer bytes = { 0 };
    gguf_writer *out = gguf_writer_new(append, &bytes);
    gguf_put_string(out, "general.architecture", form.architecture ? form.architecture : "gptneox");
    if (form.key) gguf_put_string(out, form.key, form.value);
    put_config(out, IN_FOLDER("config.json"));
    put_tokenizer(out, IN_FOLDER("tokenizer.json"));
    copy_tensors(out, form.grouped);
    assert_ok(gguf_writer_finish(out));
    bytes.data[4] = 2; /* the version */

    const char *path = scratch_path("foreign.GGUF");
    remove(path);
    write_file(path, bytes.data, bytes.size);
    gguf_writer_free(out);
    buffer_free(&bytes);
    weights_close(original);
    return path;
}
