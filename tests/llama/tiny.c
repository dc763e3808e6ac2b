/* Tiny random models against transformers. Both have 2 layers, 6 query and 2 key heads, and a
 * tokenizer of Llama 3's kind. "llama" has biases and its own output matrix; "qwen3" is tied.
 *
 *   ids [150][1], positions [12][1], logits [12][424]   as for GPT-NeoX in tiny_checkpoint.h
 *   odd                                                 the ids of odd.txt */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "neox/run.h"

static const char *const NAMES[] = { "llama", "qwen3" };

static double error_of(const char *folder, const char *name)
{
    utter_model *model = open_text_model(folder, UTTER_PRECISION_F32);
    const reference want = reference_stage("llama", name, "logits");
    const reference positions = reference_stage("llama", name, "positions");
    const reference stored = reference_stage("llama", name, "ids");
    assert_int_equal(utter_model_vocabulary_size(model), want.columns);
    int32_t ids[150];
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        ids[i] = (int32_t)stored.values[i];

    float *logits = all_logits(model, ids, COUNT_OF(ids), 64);
    double worst = 0;
    for (size_t i = 0; i < want.count; i++) {
        const size_t row = (size_t)positions.values[i / want.columns];
        const float got = logits[row * want.columns + i % want.columns];
        require(isfinite(got));
        worst = MAX(worst, fabsf(got - want.values[i]));
    }
    free(logits);
    utter_model_close(model);
    return worst;
}

/* A copy of a tiny model, with the first `from` in one file changed to `to`. */
static const char *edited(const char *name, const char *file, const char *from, const char *to)
{
    static int copies;
    const char *folder = scratch_path("copy-%d", ++copies);
    require(mkdir(folder, 0777) == 0);
    for (const char *const *f = LIST("model.safetensors", "config.json", "tokenizer.json"); *f;
         f++) {
        buffer old = read_file(tiny_file("llama", name, *f)), text = { 0 };
        const char *at = strcmp(*f, file) == 0 ? strstr(old.data, from) : NULL;
        require(at || strcmp(*f, file) != 0);
        if (at)
            assert_ok(buffer_printf(&text, "%.*s%s%s", (int)(at - old.data), old.data, to,
                                    at + strlen(from)));
        const buffer *kept = at ? &text : &old;
        write_file(scratch_path("copy-%d/%s", copies, *f), kept->data, kept->size);
        buffer_free(&old);
        buffer_free(&text);
    }
    return folder;
}

static void logits_match(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        const double error = error_of(tiny_checkpoint("llama", NAMES[i]), NAMES[i]);
        print_message("%s: within %.1e\n", NAMES[i], error);
        require(error < LOGIT_TOLERANCE);
    }
}

static void a_wrong_detail_fails(void **state)
{
    (void)state;
    static const char *const edits[][3] = {
        { "llama", "500.0", "600.0" },
        { "llama", "mlp_bias\": true", "mlp_bias\": false" },
        { "qwen3", "0.01", "1e-6" },
        { "qwen3", "\"qwen3\"", "\"llama\"" },
    };
    for (size_t i = 0; i < COUNT_OF(edits); i++)
        require(error_of(edited(edits[i][0], "config.json", edits[i][1], edits[i][2]),
                         edits[i][0]) > 2 * LOGIT_TOLERANCE);
}

static bool gives_the_odd_ids(const char *folder)
{
    utter_model *model;
    assert_ok(utter_model_open(folder, OPTIONS(.flags = UTTER_TOKENIZER_ONLY), &model));
    const bool same = tokenizes_as(model, TESTS_DIR "/data/llama/odd.txt",
                                   reference_stage("llama", "llama", "odd"));
    utter_model_close(model);
    return same;
}

static void ids_match(void **state)
{
    (void)state;
    require(gives_the_odd_ids(tiny_checkpoint("llama", "llama")));
    require(
        !gives_the_odd_ids(edited("llama", "tokenizer.json", "merges\": true", "merges\": false")));
    require(!gives_the_odd_ids(edited("llama", "tokenizer.json", "{1,3}", "")));
}

static void a_pattern_that_backtracks_is_stopped(void **state)
{
    (void)state;
    static const char text[] = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";
    utter_model *model = open_text_model(edited("llama", "tokenizer.json", "(?i:", "(a+)+b|(?i:"),
                                         UTTER_PRECISION_F32);
    size_t count;
    assert_fails(utter_tokenize(model, text, strlen(text), 0, NULL, 0, &count), UTTER_ELIMIT,
                 "pattern");
    utter_model_close(model);
}

/* The end token is set to the first choice of the model. */
static void a_text_begins_once_and_ends_as_the_generation_config_says(void **state)
{
    (void)state;
    const char *folder = edited("llama", "config.json", "{", "{");
    utter_model *model = open_text_model(folder, UTTER_PRECISION_F32);
    const int32_t prompt[] = { 0, bpe_find(model->text->tokenizer, "a", 1) };
    const int vocabulary = (int)utter_model_vocabulary_size(model);
    float *logits = all_logits(model, prompt, 2, 2);
    int best = 0;
    for (int i = 0; i < (int)bpe_size(model->text->tokenizer); i++)
        if (logits[vocabulary + i] > logits[vocabulary + best]) best = i;
    free(logits);
    utter_model_close(model);

    const char *json = keep_until_exit(string_printf("{\"eos_token_id\": [99999, %d]}", best));
    write_file(keep_until_exit(string_printf("%s/generation_config.json", folder)), json,
               strlen(json));
    model = open_text_model(folder, UTTER_PRECISION_F32);
    utter_completion *c;
    assert_ok(utter_completion_open(
        model, COMPLETING(.settings = LIST("temperature=0", "max_tokens=3")), &c));
    assert_string_equal(take_turn(c, "a"), "");
    assert_int_equal(utter_completion_report(c)->turn_end, UTTER_TURN_END_TOKEN);
    assert_int_equal(utter_completion_report(c)->prompt_tokens, 2);
    take_turn(c, "a");
    assert_int_equal(utter_completion_report(c)->prompt_tokens, 3);
    utter_completion_free(c);
    utter_model_close(model);
}

static void what_it_lacks_is_refused_by_name(void **state)
{
    (void)state;
    static const char *const cases[][4] = {
        { "config.json", "\"default\"", "\"llama3\"", "scaling \"llama3\"" },
        { "config.json", "{", "{\"rope_scaling\": {\"type\": \"yarn\"},", "scaling \"yarn\"" },
        { "config.json", "\"silu\"", "\"gelu\"", "activation \"gelu\"" },
        { "config.json", "window\": false", "window\": true", "use_sliding_window" },
        { "config.json", "{", "{\"partial_rotary_factor\": 0.5,", "partial_rotary_factor" },
        { "config.json", "{", "{\"quantization_config\": {\"quant_method\": \"fp8\"},", "fp8" },
        { "tokenizer.json", "fallback\": false", "fallback\": true", "SentencePiece" },
        { "tokenizer.json", "Isolated", "Removed", "Removed" },
        { "tokenizer.json", "(?i:", "((?i:", "pattern" },
        { "tokenizer.json", "\"ids\": [0]", "\"ids\": [0, 1]", "TemplateProcessing" },
    };
    utter_model *model;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(
            utter_model_open(edited("qwen3", cases[i][0], cases[i][1], cases[i][2]), NULL, &model),
            UTTER_EUNSUPPORTED, cases[i][3]);
    assert_fails(utter_convert(tiny_checkpoint("llama", "llama"), NULL, scratch_path("a.gguf")),
                 UTTER_EUNSUPPORTED, "convert llama");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(logits_match),
        cmocka_unit_test(a_wrong_detail_fails),
        cmocka_unit_test(ids_match),
        cmocka_unit_test(a_pattern_that_backtracks_is_stopped),
        cmocka_unit_test(a_text_begins_once_and_ends_as_the_generation_config_says),
        cmocka_unit_test(what_it_lacks_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
