/* The three published layouts, conversion, and files that cannot be run. */
#include <string.h>
#include <sys/stat.h>

#include "cli/shell.h"
#include "models/valle/script.h"
#include "support/ggml_writer.h"
#include "support/tiny_checkpoint.h"
#include "valle/tiny_valle.h"

enum { WIDTH = 128, DEPTH = 64, STACKED_ROWS = 17702 };

#define NO_PARTS ((const char *const[]){ NULL })

/* Logits from every head, which between them read every table. */
static rows all_logits(const char *path, const char *const *parts, utter_precision precision)
{
    utter_model *model;
    assert_ok(try_open_valle(path, parts, 1, precision, &model));
    const valle_network *n = network_of(model);
    const valle_frames frames = { random_frames(1, 3).codes, 3 };
    const valle_context c = { (const int32_t[]){ 1, 255, 2 }, 3, 1, frames, TASK_REMOVE_SPEECH };
    buffer all = { 0 };
    const valle_checkpoint *m = &n->checkpoint;
    decoder_pass pass = { .model = &n->decoder };
    for (int head = 0; head < HEAD_COUNT; head++) {
        if (!n->decoder.heads[head]) continue;
        branch b = { 0 };
        const int level = head < VALLE_LEVELS ? head : 0;
        assert_ok(head == HEAD_TEXT              ? valle_lay_recording(&b, m, frames, 0)
                  : level || head == HEAD_DEMASK ? valle_lay_whole(&b, m, c, level, frames)
                                                 : valle_lay_prefix(&b, m, c, level));
        if (head == HEAD_LENGTH) assert_ok(branch_add_token(&b, &m->tables[TABLE_LENGTH], 9));
        b.sequence.unmasked = m->config.unmasks;
        assert_ok(decoder_run(&pass, (branch *[]){ &b }, 1, 1, head));
        assert_ok(buffer_append(&all, pass.logits.data, pass.logits.size));
        branch_free(&b, pass.model);
    }
    decoder_pass_free(&pass);
    utter_model_close(model);
    return (rows){ { keep_until_exit(all.data) }, all.size / sizeof(float), 1 };
}

static rows native_logits(void)
{
    static rows known;
    return known.count ? known
                       : (known = all_logits(tiny_valle("tiny"), NULL, UTTER_PRECISION_F32));
}

static void place(float *all, int row, const checkpoint_tensor *t)
{
    memcpy(all + row * WIDTH, t->values, checkpoint_values(t) * sizeof *all);
}

/* At the rows that the maker's exporter gives. A head's unused rows are far from 0. */
static tensor_set stacked(void)
{
    static const struct {
        const char *table;
        int row, head;
    } small[] = { { "text_emb.weight", 0, 9 },     { "rvq_l_emb.weight", 256, -1 },
                  { "langs_emb.weight", 264, -1 }, { "tasks_emb.weight", 270, -1 },
                  { "len_emb.weight", 279, 10 },   { "sep", 291, -1 } };
    const tensor_set native = tiny_tensors("valle", "tiny");
    float *tables = kept_rows(STACKED_ROWS, WIDTH),
          *heads = (float *)random_rows(1, STACKED_ROWS, WIDTH, 9).values;
    for (size_t i = 0; i < COUNT_OF(small); i++) {
        place(tables, small[i].row, tensor_named(native, small[i].table));
        if (small[i].head >= 0)
            place(heads, small[i].row,
                  tensor_named(native, KEPT("classifiers.proj.%d.weight", small[i].head)));
    }
    for (int k = 0; k <= 8; k++) {
        const int row = k ? 9509 + 1024 * (k - 1) : 8484;
        if (k < 8)
            place(tables, 292 + 1024 * k,
                  tensor_named(native, KEPT("proms_emb.embeddings.%d.weight", k)));
        place(tables, row, tensor_named(native, KEPT("resps_emb.embeddings.%d.weight", k)));
        place(heads, row, tensor_named(native, KEPT("classifiers.proj.%d.weight", k)));
    }
    const checkpoint_tensor in = {
        "model.embed_tokens.weight", WEIGHT_F32, 2, { STACKED_ROWS, WIDTH }, tables
    };
    const checkpoint_tensor out = {
        "lm_head.weight", WEIGHT_F32, 2, { STACKED_ROWS, WIDTH }, heads
    };
    return tensors_joined(tensors_with(native, "model."),
                          tensors_joined(one_tensor(in), one_tensor(out)));
}

static void the_hub_export_is_the_same_model(void **state)
{
    (void)state;
    require(mkdir(scratch_path("hf"), 0777) == 0);
    write_text("hf/config.json", "{\"model_type\": \"llama\", \"hidden_act\": \"gelu\"}");
    save_tensors(stacked(), "hf/model.safetensors");
    assert_true(
        rows_equal(native_logits(), all_logits(scratch_path("hf"), NULL, UTTER_PRECISION_F32)));
}

static tensor_set as_llama_cpp(tensor_set all)
{
    static const char *const names[][2] = {
        { "model.layers", "blk" },
        { "model.embed_tokens", "token_embd" },
        { "lm_head", "output" },
        { "model.norm", "output_norm" },
        { "input_layernorm", "attn_norm" },
        { "post_attention_layernorm", "ffn_norm" },
        { "self_attn.o_", "attn_output_" },
        { "self_attn.", "attn_" },
        { "mlp.", "ffn_" },
        { "_proj", "" },
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        all = tensors_renamed(all, names[i][0], names[i][1]);
    for (checkpoint_tensor *t = all.items; t < all.items + all.count; t++) {
        if (!strstr(t->name, "attn_q") && !strstr(t->name, "attn_k")) continue;
        float *paired = kept_rows(WIDTH, WIDTH);
        for (int row = 0; row < WIDTH; row++) {
            const int native = row / DEPTH * DEPTH + row % DEPTH / 2 + row % 2 * DEPTH / 2;
            memcpy(paired + row * WIDTH, t->values + native * WIDTH, WIDTH * sizeof *paired);
        }
        t->values = paired;
    }
    return all;
}

static const char *converted(const char *path, const char *const *parts, utter_precision precision)
{
    static int count;
    const char *gguf = scratch_path("%d.gguf", count++);
    const utter_model_options options = { sizeof options, .precision = precision, .parts = parts };
    assert_ok(utter_convert(path, &options, gguf));
    return gguf;
}

#define PARTS_WITH(vocoder) LIST(KEPT("codec=%s", valle_encodec()), KEPT("vocoder=%s", vocoder))

/* The rule of `auto`, over the heads of the levels after the first, which have one width. */
static double divergence_from_native(rows logits)
{
    const rows both[] = { native_logits(), logits };
    probe_output heads[2] = { { .width = VALLE_CODES }, { .width = VALLE_CODES } };
    for (int i = 0; i < 2; i++) {
        assert_ok(buffer_append(&heads[i].values, both[i].values + VALLE_CODES + 1,
                                sizeof(float[VALLE_LEVELS - 1][VALLE_CODES])));
        assert_ok(fidelity_analyse(OUTPUT_LOGITS, &heads[i]));
        keep_until_exit(heads[i].values.data);
    }
    return fidelity_error(OUTPUT_LOGITS, &heads[0], &heads[1]);
}

static void llama_cpp_s_file_runs_as_it_is_and_converts(void **state)
{
    (void)state;
    const char *path = scratch_path("llama.gguf");
    const tensor_set all = as_llama_cpp(stacked());
    const ggml_key keys[] = { { "general.architecture", .text = "llama" },
                              { "llama.attention.head_count", .number = 2 } };
    ggml_save(path, keys, COUNT_OF(keys), all.items, all.count, false);
    const rows got = all_logits(path, NULL, UTTER_PRECISION_AUTO);
    assert_close("Q8_0", native_logits(), all_logits(path, NULL, UTTER_PRECISION_F32), 30);
    require(divergence_from_native(got) < 0.01);
    const char *ours = converted(path, PARTS_WITH(valle_vocos()), UTTER_PRECISION_AUTO);
    assert_true(rows_equal(got, all_logits(ours, NO_PARTS, UTTER_PRECISION_AUTO)));

    /* It holds no codec, so that is downloaded. */
    assert_fails(try_open_valle(path, NO_PARTS, 1, 0, &(utter_model *){ NULL }), UTTER_ENETWORK,
                 "encodec_24khz");
}

static void each_precision_stays_near_f32(void **state)
{
    (void)state;
    static const double least_db[] = { [UTTER_PRECISION_BF16] = 35,
                                       [UTTER_PRECISION_Q16] = 60,
                                       [UTTER_PRECISION_Q8] = 30,
                                       [UTTER_PRECISION_Q4] = 10 };
    require(divergence_from_native(all_logits(tiny_valle("tiny"), NULL, UTTER_PRECISION_AUTO)) <
            0.01);
    for (utter_precision p = 0; p < COUNT_OF(least_db); p++) {
        if (least_db[p] == 0) continue;
        /* 8-bit activations add as much error as the weights have. */
        utter_model *model = open_valle(tiny_valle("tiny"), p);
        const bool doubled = network_of(model)->types & TYPE_BIT(TYPE_INT8);
        utter_model_close(model);
        assert_close("logits", native_logits(), all_logits(tiny_valle("tiny"), NULL, p),
                     least_db[p] - 3 * doubled);
    }
}

static rows sound_of(const char *path, const char *const *parts)
{
    utter_model *model;
    utter_voice *voice;
    assert_ok(try_open_valle(path, parts, 1, UTTER_PRECISION_F32, &model));
    assert_ok(utter_voice_from_samples(model, random_rows(1, 2000, 1, 1).values, 2000, 24000, NULL,
                                       &voice));
    const spoken got = speak_whole(model, HELLO,
                                   SPEAKING(.seed = 1, .flags = UTTER_SPEAK_PHONEMES,
                                            .cloned = voice, .settings = LIST("max_duration=8")));
    utter_voice_free(voice);
    utter_model_close(model);
    return got.samples;
}

static void a_converted_file_holds_all_three_networks(void **state)
{
    (void)state;
    const char *vocoders[] = { valle_vocos(), valle_encodec() }, *old = tiny_valle("old");
    for (size_t i = 0; i < COUNT_OF(vocoders); i++) {
        const char *const *parts = PARTS_WITH(vocoders[i]),
                          *gguf = converted(old, parts, UTTER_PRECISION_F32);
        assert_true(rows_equal(sound_of(old, parts), sound_of(gguf, NO_PARTS)));
        assert_true(rows_equal(all_logits(old, parts, UTTER_PRECISION_F32),
                               all_logits(gguf, NO_PARTS, UTTER_PRECISION_F32)));
    }
    const char *other = save_tensors(tiny_tensors("encodec", "tiny"), "other.safetensors");
    const utter_model_options options = { sizeof options, .parts = PARTS_WITH(other) };
    assert_fails(utter_convert(old, &options, scratch_path("two.gguf")), UTTER_EUNSUPPORTED,
                 "only one EnCodec");
}

/* The sample was converted from these three files, in f32. */
static void a_file_of_version_1_opens(void **state)
{
    (void)state;
    const char *model = save_sft(tensors_periodic(tiny_tensors("valle", "old")), "periodic.sft",
                                 "config", valle_settings("old"));
    const char *const *parts =
        LIST(KEPT("codec=%s", save_tensors(tensors_periodic(tiny_tensors("encodec", "tiny")),
                                           "codec.safetensors")),
             KEPT("vocoder=%s",
                  save_tensors(tensors_periodic(valle_vocos_tensors()), "vocoder.safetensors")));
    const char *sample = scratch_path("sample.gguf");
    run_ok("gzip -d < '" TESTS_DIR "/data/valle/old.v1.gguf.gz' > '%s'", sample);
    assert_true(rows_equal(sound_of(model, parts), sound_of(sample, NO_PARTS)));
}

/* As in ar+nar-tts+stt-llama-8, which was saved before there was a head for demasking. */
static void the_head_for_text_may_follow_the_levels(void **state)
{
    (void)state;
    const tensor_set early = tensors_renamed(
        tensors_without(tiny_tensors("valle", "old"), "proj.8."), "proj.9.", "proj.8.");
    const char *path = save_sft(early, "early.sft", "config", valle_settings("old"));
    assert_true(rows_equal(all_logits(tiny_valle("old"), NULL, UTTER_PRECISION_F32),
                           all_logits(path, NULL, UTTER_PRECISION_F32)));
}

static utter_status status_of(tensor_set tensors, const char *key, const char *value)
{
    utter_model *model;
    const utter_status status =
        try_open_valle(save_sft(tensors, "try.SFT", key, value), NULL, 1, 0, &model);
    utter_model_close(model);
    return status;
}

static void other_designs_are_refused_by_name(void **state)
{
    (void)state;
    const tensor_set old = tiny_tensors("valle", "old"), unknown = tensors_with(old, "sep");
    assert_fails(status_of(unknown, "format", "vall-e-v3"), UTTER_EUNSUPPORTED,
                 "vall-e-v3, a later design");
    assert_fails(status_of(unknown, "config", "{\"version\": 7}"), UTTER_EUNSUPPORTED,
                 "version 7 (the 44.1 kHz nemo");
    assert_fails(status_of(unknown, "config", "{\"version\": 4}"), UTTER_EUNSUPPORTED,
                 "version 4, which");
    assert_fails(status_of(unknown, "config", "{\"arch_type\": \"retnet\"}"), UTTER_EUNSUPPORTED,
                 "is a retnet");
    assert_fails(status_of(old, "config", "{\"capabilities\": [\"ar\"]}"), UTTER_EUNSUPPORTED,
                 "nar half");
    assert_fails(status_of(old, "config", "{}"), UTTER_EUNSUPPORTED, "split_classifiers");
    assert_fails(status_of(old, "config", "{"), UTTER_EFORMAT, "no JSON");
    assert_fails(status_of(old, "format", "pt"), UTTER_EFORMAT, "none of VALL-E's settings");
    assert_fails(status_of(tensors_renamed(old, "q_proj.weight", "q_proj.lora_A"), "format", "pt"),
                 UTTER_EUNSUPPORTED, "LoRA");
    static const char *const sizes[] = { "\"full\"", "0.01", "{\"heads\": 3}", "{\"heads\": 8}",
                                         "{\"heads\": 1e99}" };
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        assert_fails(
            status_of(
                old, "config",
                KEPT("{\"size\": %s, \"experimental\": {\"split_classifiers\": true}}", sizes[i])),
            UTTER_EFORMAT, "cannot divide a width of 8");

    const char *dac = tiny_checkpoint("dac", "small"),
               *small_vocos = tiny_file("vocos", "tiny", "model.safetensors");
    utter_model *model;
    assert_fails(try_open_valle(tiny_valle("old"), PARTS_WITH(dac), 1, 0, &model), UTTER_EFORMAT,
                 "VALL-E's vocoder cannot be dac");
    assert_fails(try_open_valle(tiny_valle("old"), PARTS_WITH(small_vocos), 1, 0, &model),
                 UTTER_EFORMAT, "needs 8 of 1024");
}

static void a_missing_or_narrow_tensor_is_named(void **state)
{
    (void)state;
    const tensor_set old = tiny_tensors("valle", "old");
    static const char *const needed[] = { "sep",
                                          "text_emb.weight",
                                          "langs_emb.weight",
                                          "proms_emb.embeddings.7.weight",
                                          "resps_emb.embeddings.0.weight",
                                          "classifiers.proj.7.weight",
                                          "model.norm.weight",
                                          "model.layers.0.mlp.gate_proj.weight" };
    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        const checkpoint_tensor *t = tensor_named(old, needed[i]);
        assert_fails(status_of(tensors_but(old, t - old.items), "config", valle_settings("old")),
                     UTTER_EFORMAT, needed[i]);
        assert_fails(
            status_of(tensors_cut(old, t->name, t->rank - 1, 1), "config", valle_settings("old")),
            UTTER_EFORMAT, needed[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_hub_export_is_the_same_model),
        cmocka_unit_test(llama_cpp_s_file_runs_as_it_is_and_converts),
        cmocka_unit_test(each_precision_stays_near_f32),
        cmocka_unit_test(a_converted_file_holds_all_three_networks),
        shell_test(a_file_of_version_1_opens),
        cmocka_unit_test(the_head_for_text_may_follow_the_levels),
        cmocka_unit_test(other_designs_are_refused_by_name),
        cmocka_unit_test(a_missing_or_narrow_tensor_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
