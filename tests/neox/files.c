/* The hub's layouts of a GPT-NeoX model, sound and damaged. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "neox/run.h"
#include "support/checkpoint_writer.h"
#include "support/mock_hub.h"

#include "backends/cpu/cpu.h"
#include "models/neox/neox.h"

#define NAME "parallel"
enum { TENSORS = 2 * 12 + 4 };

static checkpoint_tensor tensors[TENSORS];

static void read_tensor(const weight_file *file, checkpoint_tensor *t, char *name)
{
    const weight *w = weights_find(file, name);
    require(w);
    float *values = malloc(w->count * sizeof *values);
    assert_ok(weights_read(file, w, values));
    *t = (checkpoint_tensor){ name, WEIGHT_F32, w->rank, { w->shape[0], w->shape[1] }, values };
}

static int read_tensors(void **state)
{
    (void)state;
    static const char *const parts[] = { "input_layernorm",   "attention.query_key_value",
                                         "attention.dense",   "post_attention_layernorm",
                                         "mlp.dense_h_to_4h", "mlp.dense_4h_to_h" };
    weight_file *file;
    tiny_checkpoint("neox", NAME);
    assert_ok(weights_open(scratch_path("neox-" NAME "/model.safetensors"), &file));
    checkpoint_tensor *t = tensors;
    for (const char *const *name =
             LIST("embed_out.weight", "gpt_neox.embed_in.weight",
                  "gpt_neox.final_layer_norm.weight", "gpt_neox.final_layer_norm.bias");
         *name; name++)
        read_tensor(file, t++, strdup(*name));
    for (int i = 0; i < 24; i++)
        read_tensor(file, t++,
                    string_printf("gpt_neox.layers.%d.%s.%s", i / 12, parts[i / 2 % 6],
                                  i % 2 ? "bias" : "weight"));
    weights_close(file);
    return 0;
}

/* A folder with the config and the tokenizer, and the path of a file in it. */
static const char *folder;
static const char *in_new_folder(const char *file)
{
    folder = edited_checkpoint(NAME, "", "");
    const char *base = base_name(folder);
    require(unlink(scratch_path("%s/model.safetensors", base)) == 0);
    return scratch_path("%s/%s", base, file);
}

static void assert_right(const char *path)
{
    require(logit_error(open_text_model(path, UTTER_PRECISION_F32), NAME) < LOGIT_TOLERANCE);
}

static void assert_refused(const char *path, utter_status status, const char *words)
{
    utter_model *model;
    assert_fails(utter_model_open(path, NULL, &model), status, words);
    assert_null(model);
}

static void every_layout_opens(void **state)
{
    (void)state;
    checkpoint_save_torch(in_new_folder("pytorch_model.bin"), tensors, TENSORS);
    assert_right(folder);
    checkpoint_save_shards(in_new_folder("pytorch_model.bin.index.json"), checkpoint_save_torch, 3,
                           tensors, TENSORS);
    assert_right(folder);
    checkpoint_save_shards(in_new_folder("model.safetensors.index.json"),
                           checkpoint_save_safetensors, 4, tensors, TENSORS);
    assert_right(folder);

    const char *file = in_new_folder("Tuned.SAFETENSORS");
    checkpoint_tensor renamed[TENSORS];
    memcpy(renamed, tensors, sizeof renamed);
    renamed[0].name = "lm_head.weight";
    checkpoint_save_safetensors(file, renamed, TENSORS);
    assert_right(file);

    assert_right(edited_checkpoint(NAME, "", "\xEF\xBB\xBF\r\n"));
    assert_right(edited_checkpoint(NAME, "\"rotary_pct\": 0.25", "\"rope_scaling\": null"));
    assert_right(edited_checkpoint(NAME, "\"eos_token_id\": 0", "\"eos_token_id\": [1, 0]"));
}

static void the_makers_files_come_before_conversions(void **state)
{
    (void)state;
    const char *both = edited_checkpoint(NAME, "", "");
    for (const char *const *file = LIST("model.onnx", "q4.gguf", "pytorch_model.bin"); *file;
         file++)
        write_file(scratch_path("%s/%s", base_name(both), *file), "?", 1);
    assert_right(both);
}

static void parts_may_lie_elsewhere(void **state)
{
    (void)state;
    const char *file = scratch_path("alone.safetensors");
    checkpoint_save_safetensors(file, tensors, TENSORS);
    assert_refused(file, UTTER_ENOTFOUND, "config=PATH");

    char *config = string_printf("config=%s/config.json", tiny_checkpoint("neox", NAME));
    const char *tokenizer = "tokenizer=" TESTS_DIR "/data/neox/tokenizer.json";
    utter_model *model;
    assert_fails(utter_model_open(file, OPTIONS(.parts = LIST(config)), &model), UTTER_ENOTFOUND,
                 "tokenizer.json");
    assert_ok(utter_model_open(
        file, OPTIONS(.precision = UTTER_PRECISION_F32, .parts = LIST(config, tokenizer)), &model));
    require(logit_error(model, NAME) < LOGIT_TOLERANCE);
    free(config);
}

static void a_wrong_config_is_named(void **state)
{
    (void)state;
    static const struct {
        const char *from, *to;
        utter_status status;
        const char *words;
    } cases[] = {
        { "\"gpt_neox\"", "\"mamba\"", UTTER_EUNSUPPORTED, "model_type \"mamba\"" },
        { "\"model_type\"", "\"other\"", UTTER_EFORMAT, "no model_type" },
        { "\"gelu\"", "\"mish\"", UTTER_EUNSUPPORTED, "activation \"mish\"" },
        { "{", "{\"rope_scaling\": {\"type\": \"linear\"},", UTTER_EUNSUPPORTED,
          "scaling \"linear\"" },
        { "{", "{\"rope_parameters\": {\"rope_type\": \"yarn\"},", UTTER_EUNSUPPORTED,
          "scaling \"yarn\"" },
        { "\"hidden_size\"", "\"other\"", UTTER_EFORMAT, "hidden_size" },
        { "heads\": 2", "heads\": 3", UTTER_EFORMAT, "num_attention_heads" },
        { "0.25", "0.11", UTTER_EFORMAT, "rotary_pct" },
        { "layers\": 2", "layers\": 3", UTTER_EFORMAT, "no tensor gpt_neox.layers.2" },
        { "layers\": 2", "layers\": 1", UTTER_EFORMAT, "more layers" },
        { "192", "200", UTTER_EFORMAT, "dense_h_to_4h" },
        { "}", "", UTTER_EFORMAT, "JSON" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(edited_checkpoint(NAME, cases[i].from, cases[i].to), cases[i].status,
                       cases[i].words);
}

static void extreme_numbers_do_no_harm(void **state)
{
    (void)state;
    const char *const *keys =
        LIST("eos_token_id", "hidden_size", "intermediate_size", "layer_norm_eps",
             "max_position_embeddings", "num_attention_heads", "num_hidden_layers",
             "rotary_emb_base", "rotary_pct", "use_parallel_residual");
    const char *const *values = LIST("0", "-2", "1", "0.5", "128", "1048576", "2147483647",
                                     "4294967296", "1e300", "\"7\"", "null", "[]");
    for (const char *const *key = keys; *key; key++) {
        for (const char *const *value = values; *value; value++) {
            char *from = string_printf("\"%s\"", *key),
                 *to = string_printf("%s: %s, \"was\"", from, *value);
            utter_model *model;
            const utter_status status =
                utter_model_open(edited_checkpoint(NAME, from, to), OPTIONS(.threads = 1), &model);
            require(status == UTTER_OK || status == UTTER_EFORMAT);
            if (model) assert_ok(utter_score(model, (int32_t[]){ 7, 8 }, 2, &(float){ 0 }));
            utter_model_close(model);
            free(from);
            free(to);
        }
    }
}

static void any_tensor_missing_or_not_finite_is_named(void **state)
{
    (void)state;
    const char *file = in_new_folder("model.safetensors");
    for (int i = 0; i < TENSORS; i++) {
        checkpoint_tensor others[TENSORS];
        memcpy(others, tensors, sizeof others);
        others[i] = others[TENSORS - 1];
        checkpoint_save_safetensors(file, others, TENSORS - 1);
        assert_refused(folder, UTTER_EFORMAT, tensors[i].name);

        float *first = (float *)tensors[i].values;
        const float kept = *first;
        *first = NAN;
        checkpoint_save_safetensors(file, tensors, TENSORS);
        *first = kept;
        utter_model *model;
        utter_status status = utter_model_open(folder, NULL, &model);
        if (model) status = utter_score(model, (int32_t[]){ 0, 8 }, 2, &(float){ 0 });
        assert_fails(status, UTTER_EFORMAT, tensors[i].name);
        utter_model_close(model);
    }
}

static void a_model_too_large_for_memory_is_refused(void **state)
{
    (void)state;
    const char *from = base_name(tiny_checkpoint("neox", NAME));
    char *paths[MAX_PARTS] = { (char *)scratch_path("%s/model.safetensors", from),
                               (char *)scratch_path("%s/config.json", from),
                               (char *)scratch_path("%s/tokenizer.json", from) };
    backend *b;
    text_model *model;
    assert_ok(cpu_backend_open(1, &b));
    b->memory = 500000; /* The matrices have 270,336 values. */
    assert_fails(NEOX_FAMILY.text->open(
                     &(model_source){ paths, b, .precision = UTTER_PRECISION_Q16 }, &model),
                 UTTER_ENOMEM, "lower precision");
    NEOX_FAMILY.text->close(model);
    assert_ok(NEOX_FAMILY.text->open(&(model_source){ paths, b, .precision = UTTER_PRECISION_Q8 },
                                     &model));
    NEOX_FAMILY.text->close(model);
    b->close(b);
}

static void note_name(void *names, const utter_model_entry *entry)
{
    assert_ok(buffer_printf(names, "%s;", entry->name));
}

static void shards_download_and_then_open_offline(void **state)
{
    (void)state;
    mock_hub *hub = mock_hub_start();
    checkpoint_save_shards(in_new_folder("model.safetensors.index.json"),
                           checkpoint_save_safetensors, 2, tensors, TENSORS);
    const char *const *files = LIST("config.json", "tokenizer.json", "model.safetensors.index.json",
                                    "model.safetensors.0", "model.safetensors.1");
    mock_hub_publish(hub, "EleutherAI/pythia-14m", folder, files);
    mock_hub_publish(hub, "EleutherAI/pythia-70m-deduped", folder, files);
    mock_hub_publish(hub, "someone/mamba", folder, files + 1);
    mock_hub_add(hub, "someone/mamba", "config.json", "{\"model_type\": \"mamba\"}", 23, false);

    assert_refused("someone/mamba", UTTER_EUNSUPPORTED, "gpt_neox");
    utter_model *model;
    size_t count;
    assert_ok(utter_model_open("pythia-14m", OPTIONS(.flags = UTTER_TOKENIZER_ONLY), &model));
    assert_ok(utter_tokenize(model, "<|padding|>", 11, 0, NULL, 0, &count));
    assert_fails(utter_score(model, (int32_t[]){ 7, 8 }, 2, &(float){ 0 }), UTTER_EUNSUPPORTED,
                 "no weights");
    utter_model_close(model);
    require(count == 1 && mock_hub_count(hub).bytes < 20000); /* Neither fetched a shard. */
    assert_refused("pythia-70m-none", UTTER_ENOTFOUND, "utter models");
    assert_refused("pythia-7", UTTER_ENOTFOUND, "utter models");
    assert_right("pythia-70m-deduped");
    assert_ok(utter_pull("pythia-14m", NULL, NULL));

    mock_hub_unplug(hub);
    assert_right("pythia-14m");
    assert_right("EleutherAI/pythia-14m");
    buffer names = { 0 };
    assert_ok(utter_list_models(UTTER_LIST_DOWNLOADED, note_name, &names));
    assert_string_equal(names.data, "pythia-14m;");
    buffer_free(&names);
    mock_hub_stop(hub);
}

static void assert_end_tokens(const char *name, const char *want)
{
    utter_model *model = open_text_model(name, UTTER_PRECISION_F32);
    buffer ids = { 0 };
    for (int i = 0; i < model->text->end_token_count; i++)
        assert_ok(buffer_printf(&ids, "%s%d", i ? " " : "", model->text->end_tokens[i]));
    assert_string_equal(buffer_text(&ids), want);
    buffer_free(&ids);
    utter_model_close(model);
}

/* Tokens 0 and 1 are special, and 2 is transformers' default. */
static void generation_config_adds_end_tokens(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "{}", "0" },
        { "{\"eos_token_id\": 2}", "0" },
        { "{\"eos_token_id\": 1}", "1 0" },
        { "{\"eos_token_id\": [0, 295, 1, 295, -1, 9999]}", "295 1 0" },
    };
    checkpoint_save_safetensors(in_new_folder("model.safetensors"), tensors, TENSORS);
    const char *file = scratch_path("%s/generation_config.json", base_name(folder));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_file(file, cases[i][0], strlen(cases[i][0]));
        assert_end_tokens(folder, cases[i][1]);
        assert_ok(utter_convert(folder, NULL, scratch_path("ends.gguf")));
        assert_end_tokens(scratch_path("ends.gguf"), cases[i][1]);
    }
    mock_hub *hub = mock_hub_start();
    mock_hub_publish(
        hub, "a/chat", folder,
        LIST("config.json", "generation_config.json", "tokenizer.json", "model.safetensors"));
    assert_end_tokens("a/chat", "295 1 0");
    mock_hub_stop(hub);

    const char *wrong = "{\"eos_token_id\": \"1\"}";
    write_file(file, wrong, strlen(wrong));
    assert_refused(folder, UTTER_EFORMAT, "generation_config.json has no valid");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layout_opens),
        cmocka_unit_test(the_makers_files_come_before_conversions),
        cmocka_unit_test(parts_may_lie_elsewhere),
        cmocka_unit_test(a_wrong_config_is_named),
        cmocka_unit_test(extreme_numbers_do_no_harm),
        cmocka_unit_test(any_tensor_missing_or_not_finite_is_named),
        cmocka_unit_test(a_model_too_large_for_memory_is_refused),
        cmocka_unit_test(shards_download_and_then_open_offline),
        cmocka_unit_test(generation_config_adds_end_tokens),
    };
    return cmocka_run_group_tests(tests, read_tensors, NULL);
}
