/* Dia's layouts, converted files, damage, and the hub. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "audio/decoded.h"
#include "backends/cpu/cpu.h"
#include "dia/logits.h"
#include "load/model.h"
#include "support/ggml_writer.h"
#include "support/mock_hub.h"
#include "support/tiny_checkpoint.h"

#define SAMPLE TESTS_DIR "/data/dia/small.v1.gguf"

static utter_model *open_at(const char *path, const char *part, utter_precision precision)
{
    utter_model *model;
    assert_ok(try_open_dia(path, part, 2, precision, &model));
    return model;
}

static utter_status status_of(const char *path, const char *part)
{
    utter_model *model;
    const utter_status status = try_open_dia(path, part, 1, UTTER_PRECISION_F32, &model);
    utter_model_close(model);
    return status;
}

static rows logits_at(const char *path, const char *part, utter_precision precision)
{
    utter_model *model = open_at(path, part, precision);
    const rows logits = fed_logits(model, script_text(0), 80);
    utter_model_close(model);
    return logits;
}

/* ---- Layouts --------------------------------------------------------------------------------- */

static checkpoint_tensor transposed(checkpoint_tensor t, size_t inputs, int64_t first,
                                    int64_t count)
{
    const size_t outputs = checkpoint_values(&t) / inputs;
    float *values = kept_rows(count, (int)inputs);
    for (size_t i = 0; i < count * inputs; i++)
        values[i] = t.values[i % inputs * outputs + first + i / inputs];
    return (checkpoint_tensor){ t.name, WEIGHT_F32, 2, { count, (int64_t)inputs }, values };
}

/* A matrix of Nari Labs' as [outputs][inputs], cut into parts with these names. */
static tensor_set in_parts(checkpoint_tensor t, const char *old_name, const char *const *names)
{
    const size_t count = checkpoint_values(&t);
    const size_t inputs = strstr(t.name, "o_proj") ? count / t.shape[2] : (size_t)t.shape[0];
    int64_t parts = 0;
    while (names[parts])
        parts++;
    const int64_t each = (int64_t)(count / inputs) / parts;
    tensor_set all = { 0 };
    for (int64_t i = 0; i < parts; i++)
        all = tensors_joined(all, tensors_renamed(one_tensor(transposed(t, inputs, i * each, each)),
                                                  old_name, names[i]));
    return all;
}

static tensor_set as_tts_cpp(tensor_set nari)
{
    static const char *const heads[] = { "heads.0", "heads.1", "heads.2", "heads.3", "heads.4",
                                         "heads.5", "heads.6", "heads.7", "heads.8", NULL };
    tensor_set all = { 0 };
    for (const checkpoint_tensor *t = nari.items; t < nari.items + nari.count; t++) {
        tensor_set some = t->rank == 1 || strstr(t->name, "embedding") ? one_tensor(*t)
                          : strstr(t->name, "logits_dense") ? in_parts(*t, "logits_dense", heads)
                          : strstr(t->name, "wi_fused")
                              ? in_parts(*t, "wi_fused", LIST("gate", "up"))
                              : in_parts(*t, "", LIST(""));
        some = tensors_renamed(some, "self_attention.", strstr(t->name, "encoder") ? "" : "self_");
        all = tensors_joined(all, some);
    }
    all = tensors_renamed(tensors_renamed(all, "cross_attention.", "cross_"), "mlp.", "");
    return tensors_renamed(tensors_renamed(all, ".weight", ""), "", "dia.");
}

static const char *save_as_tts_cpp(void)
{
    static const ggml_key keys[] = {
        { "general.architecture", .text = "dia" },   { "dia.attn_head_size", .number = 16 },
        { "dia.encoder.layers", .number = 2 },       { "dia.encoder.attn_heads", .number = 3 },
        { "dia.decoder.layers", .number = 2 },       { "dia.decoder.hidden_size", .number = 64 },
        { "dia.decoder.attn_heads", .number = 4 },   { "dia.decoder.query_heads", .number = 2 },
        { "dia.decoder.output_heads", .number = 9 }, { "dia.max_delay", .number = 15 },
    };
    const tensor_set all = as_tts_cpp(dia_tensors("april"));
    const char *path = scratch_path("Dia_Q8.gguf");
    ggml_save(path, keys, COUNT_OF(keys), all.items, all.count, true);
    return path;
}

static void nari_s_checkpoints_give_the_same(void **state)
{
    (void)state;
    const char *codec_of = dac_part("april");
    const rows want = logits_at(tiny_dia("april"), codec_of, UTTER_PRECISION_F32);
    const char *folder = save_dia(dia_tensors("april"), "dia-v0_1.pth", "april");
    assert_true(rows_equal(want, logits_at(folder, codec_of, UTTER_PRECISION_F32)));

    for (const char *const *root = LIST("model.", "module.", "_orig_mod."); *root; root++) {
        folder = save_dia(tensors_renamed(dia_tensors("april"), "", *root), "tuned.pth", "april");
        assert_true(rows_equal(want, logits_at(folder, codec_of, UTTER_PRECISION_F32)));
    }

    const tensor_set narrow = dia_tensors("april");
    for (size_t i = 0; i < narrow.count; i++)
        narrow.items[i].type = WEIGHT_BF16;
    folder = save_dia(narrow, "dia-v0_1_bf16.safetensors", "april");
    assert_true(mean_divergence(want, logits_at(folder, codec_of, UTTER_PRECISION_F32), 1028) <
                0.01);
}

/* The configuration tells the release, whatever the layout. */
static void june_s_release_opens_in_nari_s_layout(void **state)
{
    (void)state;
    tensor_set nari = { 0 };
    const tensor_set hub = tensors_renamed(dia_tensors("small"), "model.", "");
    for (const checkpoint_tensor *t = hub.items; t < hub.items + hub.count; t++) {
        checkpoint_tensor first = *t, second = *t;
        if (strstr(t->name, "embeddings.embed")) {
            first.shape[0] = second.shape[0] = 48;
            second.values += 48 * t->shape[1];
            nari = tensors_joined(nari, tensors_renamed(one_tensor(second), ".embed.", ".1."));
        } else if (t->rank == 2 && !strstr(t->name, "embedding")) {
            first = transposed(*t, t->shape[0], 0, t->shape[1]);
        }
        nari = tensors_joined(nari, tensors_renamed(one_tensor(first), ".embed.", ".0."));
    }
    nari = tensors_renamed(tensors_renamed(nari, "gate_up_proj", "wi_fused"), "down_proj", "wo");
    nari = tensors_renamed(nari, "logits_dense", "decoder.logits_dense");
    const char *folder = save_dia(nari, "dia-v1.pth", "small");
    assert_true(worst_error(logits_at(folder, dac_part("small"), UTTER_PRECISION_F32), "small",
                            "with") < 1e-4);
}

static void tts_cpp_s_file_is_april_s_release(void **state)
{
    (void)state;
    const char *path = save_as_tts_cpp(), *codec_of = dac_part("april");
    const tensor_set rounded = tensors_read_from(as_tts_cpp(dia_tensors("april")), path);
    const rows got = logits_at(path, codec_of, UTTER_PRECISION_F32);
    assert_true(rows_equal(got, logits_at(save_dia(rounded, "a.safetensors", "april"), codec_of,
                                          UTTER_PRECISION_F32)));
    assert_fails(status_of(path, NULL), UTTER_ENETWORK, "descript/dac_44khz"); /* It is offline. */

    const char *exact = save_dia(as_tts_cpp(dia_tensors("april")), "a.safetensors", "april");
    assert_true(worst_error(logits_at(exact, codec_of, UTTER_PRECISION_F32), "april", "with") <
                1e-4);
}

/* ---- Converting ------------------------------------------------------------------------------ */

static const char *converted(const char *path, const char *part, utter_precision precision)
{
    const char *to = path_in(fresh_folder(), "dia.gguf");
    const utter_model_options options = { sizeof options, .precision = precision,
                                          .parts = LIST(part) };
    assert_ok(utter_convert(path, &options, to));
    return to;
}

static void a_converted_file_holds_the_codec_and_the_release(void **state)
{
    (void)state;
    for (const char *const *model = LIST("tiny", "small", "april"); *model; model++) {
        const char *path = converted(tiny_dia(*model), dac_part(*model), UTTER_PRECISION_F32);
        utter_model *m = open_at(path, NULL, UTTER_PRECISION_F32);
        assert_true(rows_equal(stored_codes(*model, 2), greedy_run(m, *model, 2).codes));
        utter_model_close(m);

        const utter_model_options as_codec = { sizeof as_codec, .from = UTTER_CODES };
        assert_ok(utter_model_open(path, &as_codec, &m));
        assert_string_equal(utter_model_family(m), "dac");
        utter_model_close(m);
    }
}

static void a_codec_that_does_not_fit_is_not_converted(void **state)
{
    (void)state;
    const utter_model_options options = { sizeof options, .parts = LIST(dac_part("small")) };
    const char *to = path_in(fresh_folder(), "dia.gguf");
    assert_fails(utter_convert(tiny_dia("tiny"), &options, to), UTTER_EFORMAT, "this Dia needs 9");
}

static void converted_files_stay_close(void **state)
{
    (void)state;
    const char *codec_of = dac_part("april"), *port = save_as_tts_cpp();
    const rows exact = logits_at(tiny_dia("april"), codec_of, UTTER_PRECISION_F32);
    for (utter_precision p = UTTER_PRECISION_AUTO; p <= UTTER_PRECISION_Q4; p++) {
        const rows got = logits_at(converted(tiny_dia("april"), codec_of, p), NULL, p);
        assert_true(mean_divergence(exact, got, 1028) < (p == UTTER_PRECISION_Q4 ? 0.2 : 0.01));
    }

    /* Only matrices that Q8_0 does not fit are rounded again, to F16. */
    const char *again = converted(port, codec_of, UTTER_PRECISION_AUTO);
    assert_true(mean_divergence(logits_at(port, codec_of, UTTER_PRECISION_F32),
                                logits_at(again, NULL, UTTER_PRECISION_F32), 1028) < 1e-5);
}

/* The sample is the small model and its codec, converted at f32. */
static void format_version_1_still_opens(void **state)
{
    (void)state;
    utter_model *model = open_at(SAMPLE, NULL, UTTER_PRECISION_F32);
    assert_true(worst_error(fed_logits(model, script_text(0), 80), "small", "with") < 1e-4);
    assert_true(rows_equal(stored_codes("small", 2), greedy_run(model, "small", 2).codes));
    utter_model_close(model);
}

/* ---- Sampling -------------------------------------------------------------------------------- */

#define JUNE "cfg_scale=3", "temperature=1.8", "top_k=50", "top_p=0.9"
#define APRIL "cfg_scale=3", "temperature=1.2", "top_k=45", "top_p=0.95"
#define SHORT "max_tokens=60"

/* Whether a request with no settings draws the same codes as one with these. */
static bool samples_with(const char *path, const char *part, const char *const *settings)
{
    utter_model *model = open_at(path, part, UTTER_PRECISION_F32);
    bool is_same = true;
    for (uint64_t seed = 1; seed <= 3; seed++) {
        utter_speak_options o = SPEAKING(.seed = seed, .settings = settings);
        const rows want = speak_whole(model, script_text(0), o).codes;
        o.settings = LIST(SHORT);
        is_same &= rows_equal(want, speak_whole(model, script_text(0), o).codes);
    }
    utter_model_close(model);
    return is_same;
}

static void each_release_samples_as_published(void **state)
{
    (void)state;
    assert_true(samples_with(tiny_dia("tiny"), dac_part("tiny"), LIST(JUNE, SHORT)));
    assert_false(samples_with(tiny_dia("tiny"), dac_part("tiny"), LIST(APRIL, SHORT)));
    assert_true(samples_with(tiny_dia("april"), dac_part("april"), LIST(APRIL, SHORT)));
    assert_true(samples_with(SAMPLE, NULL, LIST(JUNE, SHORT)));
}

static void generation_config_gives_the_defaults(void **state)
{
    (void)state;
    const struct {
        const char *json, *const *settings;
    } cases[] = {
        { "\xEF\xBB\xBF{\"_from_model_config\": true, \"top_k\": null}", LIST(JUNE, SHORT) },
        { "{\"guidance_scale\": 1, \"top_k\": 3}", LIST(JUNE, "cfg_scale=0", "top_k=3", SHORT) },
        { "{\"do_sample\": false}", LIST(JUNE, "temperature=0", SHORT) },
        { "{\"guidance_scale\": 4.5, \"temperature\": 1.1, \"top_k\": 9, \"top_p\": 0.7}",
          LIST("cfg_scale=4.5", "temperature=1.1", "top_k=9", "top_p=0.7", SHORT) },
    };
    const char *folder = save_dia(dia_tensors("small"), "model.safetensors", "small");
    const char *file = path_in(folder, "generation_config.json"), *codec_of = dac_part("small");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_file(file, cases[i].json, strlen(cases[i].json));
        assert_true(samples_with(folder, codec_of, cases[i].settings));
        const char *once = converted(folder, codec_of, UTTER_PRECISION_F32);
        assert_true(
            samples_with(converted(once, NULL, UTTER_PRECISION_F32), NULL, cases[i].settings));
    }
    const char *const *last = cases[COUNT_OF(cases) - 1].settings;
    assert_true(samples_with(SAMPLE, KEPT("generation_config=%s", file), last));

    mock_hub *hub = mock_hub_start();
    mock_hub_publish(hub, "a/tuned", folder,
                     LIST("config.json", "generation_config.json", "model.safetensors"));
    assert_true(samples_with("a/tuned", codec_of, last));
    mock_hub_unplug(hub);
    assert_true(samples_with("a/tuned", codec_of, last));
    mock_hub_stop(hub);

    for (const char *const *wrong =
             LIST("\"top_p\": 2", "\"top_k\": 1.5", "\"temperature\": \"1\"");
         *wrong; wrong++) {
        run_ok("echo '{%s}' > '%s'", *wrong, file);
        assert_fails(status_of(folder, codec_of), UTTER_EFORMAT, "generation_config.json has a");
    }
}

/* ---- Damage ---------------------------------------------------------------------------------- */

static void any_missing_or_short_tensor_is_named(void **state)
{
    (void)state;
    setenv("UTTER_CACHE", "off", 1);
    for (const char *const *model = LIST("small", "april"); *model; model++) {
        const tensor_set all = dia_tensors(*model);
        const bool is_april = **model == 'a';
        for (size_t i = 0; i < all.count; i++) {
            const checkpoint_tensor *t = &all.items[i];
            if (is_april && !strstr(t->name, "decoder.layers.0") && !strstr(t->name, "logits"))
                continue;
            assert_fails(status_of(save_dia(tensors_but(all, i), "model.safetensors", *model),
                                   dac_part(*model)),
                         UTTER_EFORMAT, t->name);
            const tensor_set cut = tensors_cut(all, t->name, t->rank - 1, 1);
            assert_fails(status_of(save_dia(cut, "model.safetensors", *model), dac_part(*model)),
                         UTTER_EFORMAT, t->name);
        }
    }
    unsetenv("UTTER_CACHE");
}

static void a_wrong_setting_is_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "s/\"head_dim\": 8/\"head_dim\": 7/", "head_dim" },
        { "s/\"hidden_size\": 32/\"hidden_size\": 0/", "hidden_size" },
        { "s/\"hidden_size\": 32/\"hidden_size\": \"wide\"/", "hidden_size" },
        { "s/\"num_channels\": 2/\"num_channels\": 3/", "delay_pattern" },
        { "s/^    0,$/    1,/", "delay_pattern" },
        { "s/^    3$/    4000000000/", "delay_pattern" },
        { "s/\"pad_token_id\": 35/\"pad_token_id\": 48/", "pad_token_id" },
        { "s/\"num_key_value_heads\": 2/\"num_key_value_heads\": 3/", "num_key_value_heads" },
        { "s/\"max_position_embeddings\": 384/\"max_position_embeddings\": 5/", "max_position" },
        { "s/silu/gelu/", "hidden_act" },
        { "s/\"default\"/\"yarn\"/", "rope_type" },
        { "s/decoder_config/other/", "which release" },
    };
    const char *folder = save_dia(dia_tensors("small"), "model.safetensors", "small");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        run_ok("sed '%s' '%s/config.json' > '%s/config.json'", cases[i][0], tiny_dia("small"),
               folder);
        assert_fails(status_of(folder, dac_part("small")), UTTER_EFORMAT, cases[i][1]);
    }
    run_ok("rm '%s/config.json'", folder);
    assert_fails(status_of(folder, dac_part("small")), UTTER_ENOTFOUND, "config.json");
}

static void a_wrong_codec_is_refused(void **state)
{
    (void)state;
    const char *small = tiny_dia("small");
    assert_fails(status_of(small, dac_part("tiny")), UTTER_EFORMAT, "needs 2 of 32");
    assert_fails(status_of(small, named("codec=%s", tiny_checkpoint("encodec", "tiny")).text),
                 UTTER_EFORMAT, "Dia's codec cannot be");
    assert_fails(status_of(small, named("codec=%s", small).text), UTTER_EUNSUPPORTED, "not codecs");
    assert_fails(status_of(small, "codec=/no/such/folder"), UTTER_ENOTFOUND, "for the part codec");
    assert_ok(status_of(small, "codec=" SAMPLE));
}

static void a_model_too_large_is_refused(void **state)
{
    (void)state;
    char *paths[MAX_PARTS] = { (char *)path_in(tiny_dia("tiny"), "model.safetensors"),
                               (char *)path_in(tiny_dia("tiny"), "config.json") };
    backend *b;
    assert_ok(cpu_backend_open(1, &b));
    b->memory = 300000; /* The layers have about 110,000 values. */
    for (int fits = 0; fits < 2; fits++) {
        dia_network n = { 0 };
        const model_source from = { paths, b,
                                    .precision = fits ? UTTER_PRECISION_Q16 : UTTER_PRECISION_F32 };
        assert_int_equal(dia_network_load(&n, &from), fits ? UTTER_OK : UTTER_ENOMEM);
        dia_network_free(&n);
    }
    b->close(b);
}

/* ---- The hub --------------------------------------------------------------------------------- */

static void publish(mock_hub *hub, const char *repo, const char *folder)
{
    mock_hub_publish(hub, repo, folder, LIST("config.json", "model.safetensors"));
}

static void note_name(void *names, const utter_model_entry *entry)
{
    assert_ok(buffer_printf(names, "%s;", entry->name));
}

static void assert_downloaded(const char *names)
{
    buffer listed = { 0 };
    assert_ok(utter_list_models(UTTER_LIST_DOWNLOADED, note_name, &listed));
    assert_string_equal(buffer_text(&listed), names);
    buffer_free(&listed);
}

static void short_names_bring_the_codec_and_then_need_no_network(void **state)
{
    (void)state;
    mock_hub *hub = mock_hub_start();
    publish(hub, "nari-labs/Dia-1.6B-0626", tiny_dia("tiny"));
    publish(hub, "nari-labs/Dia-1.6B", tiny_dia("april"));
    publish(hub, "descript/dac_44khz", tiny_checkpoint("dac", "tiny"));
    mock_hub_add(hub, "nari-labs/Dia-1.6B", "README.md", "Dia", 3, false);
    char *card;
    assert_ok(hub_fetch("nari-labs/Dia-1.6B", "README.md", NULL, &card));
    free(card);
    assert_downloaded("");

    assert_ok(utter_pull("dia", NULL, NULL));
    assert_downloaded("dac;dia;");
    assert_ok(utter_pull("dia-april", NULL, NULL));

    mock_hub_behave(hub, (mock_hub_behaviour){ 0 });
    assert_true(worst_error(logits_at("dia", NULL, UTTER_PRECISION_F32), "tiny", "with") < 1e-4);
    for (const char *const *model = LIST("dia-april", "nari-labs/Dia-1.6B"); *model; model++)
        assert_true(worst_error(logits_at(*model, NULL, UTTER_PRECISION_F32), "april", "with") <
                    1e-4);
    assert_downloaded("dac;dia;dia-april;");
    assert_int_equal(mock_hub_count(hub).requests, 0);
    mock_hub_stop(hub);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nari_s_checkpoints_give_the_same),
        cmocka_unit_test(june_s_release_opens_in_nari_s_layout),
        cmocka_unit_test(tts_cpp_s_file_is_april_s_release),
        cmocka_unit_test(a_converted_file_holds_the_codec_and_the_release),
        cmocka_unit_test(a_codec_that_does_not_fit_is_not_converted),
        cmocka_unit_test(converted_files_stay_close),
        cmocka_unit_test(format_version_1_still_opens),
        cmocka_unit_test(each_release_samples_as_published),
        cmocka_unit_test(generation_config_gives_the_defaults),
        cmocka_unit_test(any_missing_or_short_tensor_is_named),
        cmocka_unit_test(a_wrong_setting_is_named),
        cmocka_unit_test(a_wrong_codec_is_refused),
        cmocka_unit_test(a_model_too_large_is_refused),
        cmocka_unit_test(short_names_bring_the_codec_and_then_need_no_network),
    };
    return cmocka_run_group_tests(tests, enter_fresh_folder, NULL);
}
