/* GGUF files: ours, those of llama.cpp's first converter, and damaged ones. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "neox/foreign.h"
#include "neox/run.h"
#include "support/tensor_set.h"

#include "nn/net.h"

#define NAME "parallel"
#define SAMPLE TESTS_DIR "/data/neox/format-1.gguf" /* NAME, converted at q4 */

static const char *converted(const char *tiny, utter_precision precision)
{
    const char *path = scratch_path("%s-%d.gguf", tiny, precision);
    assert_ok(utter_convert(tiny_checkpoint("neox", tiny), OPTIONS(.precision = precision), path));
    return path;
}

static void assert_tokenizes(const utter_model *model)
{
    const utter_model *models[] = { model, open_text_model(tiny_checkpoint("neox", NAME), 0) };
    buffer text = read_file(TESTS_DIR "/data/neox/prose.txt");
    assert_ok(buffer_printf(&text, "cafe\u0301 <|endoftext|> \u65E5"));
    int32_t ids[2][1024] = { { 0 } };
    for (int i = 0; i < 2; i++)
        assert_ok(utter_tokenize(models[i], text.data, text.size, 0, ids[i], 1024, &(size_t){ 0 }));
    assert_memory_equal(ids[0], ids[1], sizeof ids[0]);
    utter_model_close((utter_model *)models[1]);
    buffer_free(&text);
}

static void converted_models_match(void **state)
{
    (void)state;
    for (const char *const *tiny = LIST("parallel", "sequential", "wide"); *tiny; tiny++) {
        utter_model *model =
            open_text_model(converted(*tiny, UTTER_PRECISION_F32), UTTER_PRECISION_F32);
        assert_tokenizes(model);
        assert_int_equal(utter_model_context_length(model), 160);
        require(logit_error(model, *tiny) < LOGIT_TOLERANCE);
        for (uint32_t precision = 0; precision <= UTTER_PRECISION_Q4; precision++)
            require(logit_divergence(open_text_model(converted(*tiny, precision), 0), *tiny) <
                    (precision == UTTER_PRECISION_Q4 ? 0.5 : 0.01));
    }
}

enum { POSITIONS = 150, VOCABULARY = 320 };

static float *prose_logits(const char *path, utter_precision precision, const char *types)
{
    int count;
    int32_t *ids = stage_ids(NAME, "ids", &count);
    utter_model *model = open_text_model(path, precision);
    require(strstr(utter_model_precision(model), types));
    require(count == POSITIONS && utter_model_vocabulary_size(model) == VOCABULARY);
    float *logits = all_logits(model, ids, count, count);
    utter_model_close(model);
    free(ids);
    return logits;
}

/* A file's own codes are used as they are, so only the 16-bit activations differ from f32. */
static void q8_files_run_as_they_are(void **state)
{
    (void)state;
    /* v is stored in F16 and rounded on loading. By way of the q4 file, it has been already. */
    const char *path = scratch_path("eight.gguf");
    assert_ok(utter_convert(converted(NAME, UTTER_PRECISION_Q4),
                            OPTIONS(.precision = UTTER_PRECISION_Q8), path));
    float *want = prose_logits(path, UTTER_PRECISION_F32, "f32");
    float *got = prose_logits(path, UTTER_PRECISION_Q8, "q16+q8");
    require(snr_db(want, got, (size_t)POSITIONS * VOCABULARY) > 55);
    free(want);
    free(got);
}

/* Here activations have 8 bits, and must meet the rule for `auto`. */
static void q4_files_run_and_convert_as_they_are(void **state)
{
    (void)state;
    const char *path = converted(NAME, UTTER_PRECISION_Q4), *again = scratch_path("again.gguf");
    float *want = prose_logits(path, UTTER_PRECISION_F32, "f32");
    float *got = prose_logits(path, UTTER_PRECISION_AUTO, "q4");
    double total = 0;
    for (size_t i = 0; i < POSITIONS; i++)
        total += divergence(want + i * VOCABULARY, got + i * VOCABULARY, VOCABULARY);
    require(total / POSITIONS < 0.01);
    free(want);
    free(got);

    assert_ok(utter_convert(path, NULL, again));
    buffer before = read_file(path), after = read_file(again);
    assert_int_equal(after.size, before.size);
    assert_memory_equal(after.data, before.data, before.size);
    buffer_free(&before);
    buffer_free(&after);
}

static void format_1_keeps_opening(void **state)
{
    (void)state;
    utter_model *model = open_text_model(SAMPLE, UTTER_PRECISION_AUTO);
    assert_tokenizes(model);
    require(logit_divergence(model, NAME) < 0.05);

    assert_ok(utter_model_open(SAMPLE, OPTIONS(.flags = UTTER_TOKENIZER_ONLY), &model));
    assert_tokenizes(model);
    utter_model_close(model);
}

/* ---- llama.cpp's files ----------------------------------------------------------------------- */

/* With the maker's interleaved rows. `key` may add a string. */
static const char *old_file(const char *architecture, const char *key, const char *value)
{
    return foreign_gguf(tiny_checkpoint("neox", NAME),
                        (foreign_form){ architecture, key, value, false });
}

static double error_with(const char *path, uint32_t flags)
{
    utter_model *model;
    assert_ok(
        utter_model_open(path, OPTIONS(.precision = UTTER_PRECISION_F32, .flags = flags), &model));
    assert_tokenizes(model);
    return logit_error(model, NAME);
}

/* Random weights predict nothing in either order, so the first guess stands. */
static void both_orders_of_rows_open(void **state)
{
    (void)state;
    require(error_with(old_file("gptneox", "utter.activation", "gelu"), 0) < LOGIT_TOLERANCE);
    const double tanh_form = error_with(old_file("gptneox", NULL, NULL), 0);
    require(tanh_form > LOGIT_TOLERANCE && tanh_form < 0.01);
    require(error_with(old_file("gptneox", NULL, NULL), UTTER_QKV_GROUPED) > 1);

    const char *between = old_file("gptneox", "tokenizer.ggml.pre", "mpt");
    require(error_with(between, 0) > 1);
    require(error_with(between, UTTER_QKV_INTERLEAVED) == tanh_form);
}

enum { WIDTH = 128, DEPTH = 64 };

static float *zeroed(tensor_set all, const char *called)
{
    checkpoint_tensor *t = tensor_named(all, called);
    float *values = keep_until_exit(calloc(checkpoint_values(t), sizeof *values));
    t->values = values;
    return values;
}

/* The least of language models: one head averages the embeddings so far, which favours their
 * tokens. Every other layer adds nothing. */
static const char *repeating_model(void)
{
    const tensor_set all = tensors_without(tiny_tensors("neox", NAME), "no such name");
    for (size_t i = 0; i < all.count; i++) {
        float *values = zeroed(all, all.items[i].name);
        for (int k = 0; strstr(all.items[i].name, "norm.weight") && k < WIDTH; k++)
            values[k] = 1;
    }
    float *in = zeroed(all, "gpt_neox.embed_in.weight"), *out = zeroed(all, "embed_out.weight");
    uint64_t seed = 1;
    for (int i = 0; i < VOCABULARY * WIDTH; i++) {
        in[i] = test_random(&seed) & 1 ? 1 : -1;
        out[i] = in[i] / 12;
    }
    float *qkv = zeroed(all, "gpt_neox.layers.0.attention.query_key_value.weight");
    float *dense = zeroed(all, "gpt_neox.layers.0.attention.dense.weight");
    for (int i = 0; i < DEPTH; i++) {
        qkv[(2 * DEPTH + i) * WIDTH + i] = 1;
        dense[i * WIDTH + i] = 100;
    }
    const char *folder = edited_checkpoint(NAME, "{", "{");
    const char *path = scratch_path("%s/model.safetensors", base_name(folder));
    require(unlink(path) == 0);
    checkpoint_save_safetensors(path, all.items, all.count);
    return folder;
}

static bool has_logits(const char *path, const float *want)
{
    float *got = prose_logits(path, UTTER_PRECISION_F32, "f32");
    const bool same = snr_db(want, got, (size_t)POSITIONS * VOCABULARY) > 90;
    free(got);
    return same;
}

static void a_model_that_predicts_shows_its_order(void **state)
{
    (void)state;
    const char *folder = repeating_model(), *again = scratch_path("ours.gguf");
    float *want = prose_logits(folder, UTTER_PRECISION_F32, "f32");
    for (int i = 0; i < 4; i++) {
        const char *path = foreign_gguf(
            folder, (foreign_form){ NULL, i & 1 ? "tokenizer.ggml.pre" : NULL, "olmo", i & 2 });
        require(has_logits(path, want));
        assert_ok(utter_convert(path, OPTIONS(.precision = UTTER_PRECISION_F32), again));
        require(has_logits(again, want));

        const uint32_t wrong = i & 2 ? UTTER_QKV_INTERLEAVED : UTTER_QKV_GROUPED;
        assert_ok(
            utter_convert(path, OPTIONS(.precision = UTTER_PRECISION_F32, .flags = wrong), again));
        require(!has_logits(again, want)); /* The flag counts, and our own files are not scored. */
    }
    free(want);
}

static utter_status append(void *file, const void *bytes, size_t size)
{
    return buffer_append(file, bytes, size);
}

static void the_first_converters_vocabulary_gets_its_runs_of_spaces(void **state)
{
    (void)state;
    enum { TOKENS = 50254, FIRST_BYTE = 2 };
    static char text[TOKENS][8];
    static byte_string tokens[TOKENS] = { { "<|endoftext|>", 13 }, { "<|padding|>", 11 } };
    for (int id = FIRST_BYTE; id < TOKENS; id++) {
        const int size = id < FIRST_BYTE + 256 ? snprintf(text[id], 8, "%c", id - FIRST_BYTE)
                                               : snprintf(text[id], 8, "%d", id);
        tokens[id] = (byte_string){ text[id], size };
    }
    buffer bytes = { 0 };
    gguf_writer *out = gguf_writer_new(append, &bytes);
    gguf_put_string(out, "general.architecture", "gptneox");
    gguf_put_string(out, "tokenizer.ggml.model", "gpt2");
    gguf_put_strings(out, "tokenizer.ggml.tokens", tokens, TOKENS);
    gguf_put_strings(out, "tokenizer.ggml.merges", tokens, 0);
    assert_ok(gguf_writer_finish(out));
    gguf_writer_free(out);
    const char *path = scratch_path("vocabulary.gguf");
    write_file(path, bytes.data, bytes.size);
    buffer_free(&bytes);

    utter_model *model;
    int32_t ids[8];
    size_t count, size;
    assert_ok(utter_model_open(path, OPTIONS(.flags = UTTER_TOKENIZER_ONLY), &model));
    assert_ok(utter_tokenize(model, "a    b<|endoftext|>", 19, 0, ids, COUNT_OF(ids), &count));
    const int32_t want[] = { FIRST_BYTE + 'a', 50274, FIRST_BYTE + 'b', 0 };
    assert_int_equal(count, COUNT_OF(want));
    assert_memory_equal(ids, want, sizeof want);
    utter_token_bytes(model, TOKENS, &size);
    assert_int_equal(size, 24);
    utter_model_close(model);
}

/* ---- Refusals -------------------------------------------------------------------------------- */

/* The sample, with the 32-bit number that lies `skip` bytes after `text` changed. */
static const char *patched(const char *text, size_t skip, uint32_t value)
{
    buffer bytes = read_file(SAMPLE);
    char *at = memmem(bytes.data, bytes.size, text, strlen(text));
    require(at);
    memcpy(at + strlen(text) + skip, &value, sizeof value);
    const char *path = scratch_path("patched.gguf");
    write_file(path, bytes.data, bytes.size);
    buffer_free(&bytes);
    return path;
}

static void what_is_unknown_is_named(void **state)
{
    (void)state;
    enum { TYPE_OF_MATRIX = 4 + 2 * 8, IQ4_NL = 20 };
    utter_model *m;
    assert_fails(utter_model_open(old_file("llama", NULL, NULL), NULL, &m), UTTER_EUNSUPPORTED,
                 "architecture \"llama\"");
    assert_fails(utter_model_open(old_file("gptneox", "tokenizer.ggml.pre", "qwen2"), NULL, &m),
                 UTTER_EUNSUPPORTED, "qwen2");
    assert_fails(
        utter_model_open(old_file("gptneox", "gptneox.rope.scaling.type", "yarn"), NULL, &m),
        UTTER_EUNSUPPORTED, "yarn");
    assert_fails(utter_model_open(patched("blk.1.ffn_up.weight", TYPE_OF_MATRIX, IQ4_NL), NULL, &m),
                 UTTER_EUNSUPPORTED, "IQ4_NL");
    require(utter_model_open(patched("blk.1.ffn_up.weight", TYPE_OF_MATRIX, 999), NULL, &m) !=
            UTTER_OK);
    require(strstr(utter_last_error(), "type"));
    assert_fails(utter_model_open(patched("utter.format_version", 4, 2), NULL, &m),
                 UTTER_EUNSUPPORTED, "later utter");
    assert_fails(utter_model_open(SAMPLE, OPTIONS(.flags = 3), &m), UTTER_EINVAL, "flag");
}

static void extreme_keys_do_no_harm(void **state)
{
    (void)state;
    static const uint32_t values[] = { 0, 1, 3, 128, 1 << 20, INT32_MAX, UINT32_MAX };
    for (const char *const *key =
             LIST("block_count", "embedding_length", "head_count", "feed_forward_length",
                  "context_length", "dimension_count", "epsilon", "freq_base", "eos_token_id");
         *key; key++) {
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            utter_model *model;
            const utter_status status =
                utter_model_open(patched(*key, 4, values[i]), OPTIONS(.threads = 1), &model);
            require(status == UTTER_OK || status == UTTER_EFORMAT);
            if (model) assert_ok(utter_score(model, (int32_t[]){ 7, 8 }, 2, &(float){ 0 }));
            utter_model_close(model);
        }
    }
}

/* Every byte of the header and near the end, where the checks differ, and a sample of the rest. */
static void a_file_cut_anywhere_is_refused(void **state)
{
    (void)state;
    enum { HEADER = 9000, TAIL = 200, STEP = 997 };
    buffer bytes = read_file(SAMPLE);
    const char *path = scratch_path("cut.gguf"), *result = scratch_path("never.gguf");
    write_file(path, bytes.data, bytes.size);
    for (off_t size = (off_t)bytes.size - 1; size >= 0; size--) {
        if (size > HEADER && size < (off_t)bytes.size - TAIL && size % STEP) continue;
        require(truncate(path, size) == 0);
        utter_model *model;
        assert_fails(utter_model_open(path, OPTIONS(.threads = 1), &model), UTTER_EFORMAT, path);
        if (size % STEP) continue;
        assert_fails(utter_convert(path, NULL, result), UTTER_EFORMAT, path);
        require(access(result, F_OK) != 0);
    }
    buffer_free(&bytes);
}

static void a_failed_conversion_leaves_nothing(void **state)
{
    (void)state;
    const char *result = scratch_path("failed.gguf");
    assert_fails(utter_convert(edited_checkpoint(NAME, "192", "200"), NULL, result), UTTER_EFORMAT,
                 "dense_h_to_4h");
    require(access(result, F_OK) != 0);
    assert_fails(utter_convert(SAMPLE, NULL, "/dev/full"), UTTER_EIO, "/dev/full");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(converted_models_match),
        cmocka_unit_test(q8_files_run_as_they_are),
        cmocka_unit_test(q4_files_run_and_convert_as_they_are),
        cmocka_unit_test(format_1_keeps_opening),
        cmocka_unit_test(both_orders_of_rows_open),
        cmocka_unit_test(a_model_that_predicts_shows_its_order),
        cmocka_unit_test(the_first_converters_vocabulary_gets_its_runs_of_spaces),
        cmocka_unit_test(what_is_unknown_is_named),
        cmocka_unit_test(extreme_keys_do_no_harm),
        cmocka_unit_test(a_file_cut_anywhere_is_refused),
        cmocka_unit_test(a_failed_conversion_leaves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
