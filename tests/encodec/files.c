/* Every layout of the same weights, converted files, and files that are damaged or of other models.
 */
#include <string.h>

#include "support/codec_damage.h"
#include "support/tiny_checkpoint.h"

#include "base/fp16.h"
#include "codecs/encodec/encodec.h"
#include "nn/net.h"

static codec_files files_at(const char *path, utter_precision precision)
{
    return (codec_files){ &ENCODEC_FAMILY, { path }, .precision = precision };
}

static const char *hub_file(const char *model)
{
    return tiny_file("encodec", model, "model.safetensors");
}

typedef struct {
    rows latents, codes, audio;
} results;

/* The codes are of random latents, so that they show the codebooks alone. */
static results results_of(const char *path)
{
    require(is_recognised(&ENCODEC_FAMILY, path));
    test_codec c = open_codec(files_at(path, UTTER_PRECISION_F32));
    const rows latents = random_rows(22, 8, c.model->latent_width, 1);
    const results r = {
        run_codec(&c, (codec_run){ .last = STEP_ENCODE },
                  random_rows(21, 24 * c.model->hop - 7, 1, 0.9f)),
        run_codec(&c, (codec_run){ STEP_QUANTISE, STEP_QUANTISE, "bandwidth", .value = 24 },
                  latents),
        run_codec(&c, (codec_run){ STEP_DECODE, .last = STEP_DECODE }, latents),
    };
    close_codec(&c);
    return r;
}

/* INFINITY asks for equal values. */
static void assert_results(results want, const char *path, double latents_db, double audio_db)
{
    const results got = results_of(path);
    assert_close(path, want.latents, got.latents, latents_db);
    assert_close(path, want.audio, got.audio, audio_db);
    require(rows_equal(want.codes, got.codes));
}

/* ---- Layouts --------------------------------------------------------------------------------- */

/* tiny.names pairs the hub's names with those of the maker's package. */
static tensor_set with_makers_names(void)
{
    tensor_set e = tiny_tensors("encodec", "tiny");
    char *rest = keep_until_exit(read_file(TESTS_DIR "/data/encodec/tiny.names").data);
    for (char *line; (line = strsep(&rest, "\r\n"));) {
        const char *hub_name = strsep(&line, " ");
        if (line) tensor_named(e, hub_name)->name = line;
    }
    return e;
}

static tensor_set with_norms_folded(tensor_set e)
{
    for (checkpoint_tensor *v = e.items; v < e.items + e.count; v++) {
        if (!string_ends_with(v->name, "weight_v")) continue;
        const float *g =
            tensor_named(e, named("%.*sg", (int)strlen(v->name) - 1, v->name).text)->values;
        const size_t slice = checkpoint_values(v) / v->shape[0];
        float *folded = kept_rows(checkpoint_values(v), 1);
        for (size_t start = 0; start < checkpoint_values(v); start += slice) {
            double norm = 0;
            for (size_t i = start; i < start + slice; i++)
                norm = hypot(norm, v->values[i]);
            for (size_t i = start; i < start + slice; i++)
                folded[i] = (float)(g[i / slice] / norm * v->values[i]);
        }
        v->values = folded;
    }
    return tensors_renamed(tensors_without(e, ".weight_g"), "weight_v", "weight");
}

static void put_ggml_tensor(buffer *file, const checkpoint_tensor *t, bool f16)
{
    const int32_t rank = checkpoint_values(t) == 1 ? 0 : t->rank;
    const int32_t head[] = { rank, (int32_t)strlen(t->name), f16 };
    assert_ok(buffer_append(file, head, sizeof head));
    for (int i = rank - 1; i >= 0; i--)
        assert_ok(buffer_append(file, &(int32_t){ (int32_t)t->shape[i] }, 4));
    assert_ok(buffer_append(file, t->name, strlen(t->name)));
    for (size_t i = 0; i < checkpoint_values(t); i++) {
        const uint32_t bits = f16 ? fp16_from_f32(t->values[i]) : (float_bits){ t->values[i] }.bits;
        assert_ok(buffer_append(file, &bits, f16 ? 2 : 4));
    }
}

/* As encodec.cpp's convert.py does. */
static const char *save_ggml(bool f16)
{
    /* The state of training has kept the hub's names. */
    const tensor_set e =
        with_norms_folded(tensors_without(with_makers_names(), "quantizer.layers."));
    const int32_t header[] = { 0x67676d6c, 1, 16, 4, 7, 3, 1024, 24, 24000, f16 };
    buffer file = { 0 };
    assert_ok(buffer_append(&file, header, sizeof header));
    for (const checkpoint_tensor *t = e.items; t < e.items + e.count; t++)
        put_ggml_tensor(&file, t, f16 && strstr(t->name, "weight"));
    const char *path = scratch_path("ggml-model.bin");
    write_file(path, file.data, file.size);
    buffer_free(&file);
    return path;
}

static void every_layout_gives_the_same(void **state)
{
    (void)state;
    const results want = results_of(hub_file("tiny"));
    tensor_set e = tiny_tensors("encodec", "tiny");
    e = tensors_renamed(e, "parametrizations.weight.original0", "weight_g");
    e = tensors_renamed(e, "parametrizations.weight.original1", "weight_v");
    assert_results(want, save_tensors(e, "published.safetensors"), INFINITY, INFINITY);
    assert_results(want, save_tensors(e, "pytorch_model.bin"), INFINITY, INFINITY);
    e = with_makers_names();
    assert_results(want, save_tensors(e, "encodec_24khz.th"), INFINITY, INFINITY);
    assert_results(want, save_ggml(false), 110, 110);
    assert_results(want, save_ggml(true), 55, 55);
}

/* ---- Converting ------------------------------------------------------------------------------ */

static const char *converted(const char *from, utter_precision precision)
{
    static int count;
    const char *path = scratch_path("%d.gguf", count++);
    assert_ok(convert_codec(files_at(from, precision), path));
    return path;
}

static weight_type stored_type(const char *path, const char *tensor_name)
{
    weight_file *file;
    assert_ok(weights_open(path, &file));
    const weight *w = weights_find(file, tensor_name);
    require(w);
    const weight_type type = w->type;
    weights_close(file);
    return type;
}

static void converted_files_give_the_same(void **state)
{
    (void)state;
    const char *hub = hub_file("tiny"), *usual = converted(hub, UTTER_PRECISION_AUTO);
    const results want = results_of(hub);
    assert_results(want, converted(hub, UTTER_PRECISION_F32), INFINITY, INFINITY);
    assert_results(want, usual, INFINITY, 55);
    assert_results(want, converted(hub, UTTER_PRECISION_Q16), 55, 55);
    assert_results(want, converted(hub, UTTER_PRECISION_BF16), 35, 35);
    assert_int_equal(stored_type(usual, "decoder.layers.3.conv.weight"), WEIGHT_F16);
    assert_fails(convert_codec(files_at(hub, UTTER_PRECISION_Q4), usual), UTTER_EUNSUPPORTED,
                 "4-bit");
}

static void sixteen_bit_files_convert_exactly(void **state)
{
    (void)state;
    tensor_set e = tiny_tensors("encodec", "odd");
    for (size_t i = 0; i < e.count; i++)
        e.items[i].type = WEIGHT_F16;
    const char *paths[] = { save_tensors(e, "half.safetensors"), save_ggml(true) };
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        assert_results(results_of(paths[i]), converted(paths[i], UTTER_PRECISION_AUTO), INFINITY,
                       INFINITY);
}

static void format_version_1_still_runs(void **state)
{
    (void)state;
    const results got = results_of(TESTS_DIR "/data/encodec/odd.v1.gguf");
    assert_close("latents", rows_of(reference_stage("encodec", "odd", "latents")), got.latents, 90);
    assert_close("audio", rows_of(reference_stage("encodec", "odd", "audio8")), got.audio, 55);
    require(rows_equal(results_of(hub_file("odd")).codes, got.codes));
}

/* ---- Refusals -------------------------------------------------------------------------------- */

static utter_status try_weights(tensor_set e)
{
    return open_status(files_at(save_tensors(e, "edited.safetensors"), 0));
}

static void every_tensor_is_checked(void **state)
{
    (void)state;
    tensor_set e = tiny_tensors("encodec", "odd");
    e = tensors_without(e, ".inited");
    e = tensors_without(e, ".cluster_size");
    e = tensors_without(e, ".embed_avg");
    assert_ok(try_weights(e));

    /* A model may end its codebooks anywhere. */
    assert_every_tensor_is_checked(&ENCODEC_FAMILY, e, "quantizer.layers.5.codebook.embed");
    e = tensors_without(e, "quantizer.layers.5.");
    test_codec c = open_codec(files_at(save_tensors(e, "fewer.safetensors"), 0));
    rows out;
    assert_fails(try_run_codec(&c,
                               (codec_run){ STEP_ENCODE, STEP_QUANTISE, "bandwidth", .value = 24 },
                               random_rows(1, 50, 1, 1), &out),
                 UTTER_EINVAL, "needs 6 codebooks, and this model has 5");
    close_codec(&c);
}

#define KERNEL(layer) layer ".conv.parametrizations.weight.original1"

static void kernels_that_do_not_fit_are_refused(void **state)
{
    (void)state;
    static const struct {
        const char *tensor;
        int taps;
        const char *words;
    } cases[] = {
        { KERNEL("encoder.layers.3"), 1, "no usable strided convolution encoder.layers.3" },
        { KERNEL("encoder.layers.3"), 9, "unusual kernel" },
        { KERNEL("encoder.layers.3"), 6, "different frame rates" },
        { KERNEL("decoder.layers.3"), 4, "different frame rates" },
        { KERNEL("decoder.layers.0"), 33, "unusual kernel" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        tensor_set e = tiny_tensors("encodec", "odd");
        e = tensors_resized(e, cases[i].tensor, 2, cases[i].taps);
        assert_fails(try_weights(e), UTTER_EFORMAT, cases[i].words);
    }
}

static void other_models_are_refused_by_name(void **state)
{
    (void)state;
    tensor_set e = tiny_tensors("encodec", "tiny");
    e = tensors_resized(e, KERNEL("encoder.layers.0"), 1, 2);
    assert_fails(try_weights(e), UTTER_EUNSUPPORTED, "48 kHz model");

    e = tiny_tensors("encodec", "tiny");
    e = tensors_resized(e, KERNEL("encoder.layers.3"), 2, 8);
    e = tensors_without(e, ".shortcut.");
    assert_fails(try_weights(e), UTTER_EUNSUPPORTED, "32 kHz model");

    e = tiny_tensors("vocos", "tiny");
    assert_fails(try_weights(e), UTTER_EFORMAT, "none of EnCodec's tensors");
    require(!is_recognised(&ENCODEC_FAMILY, save_tensors(e, "other.safetensors")));
}

static void the_config_is_checked(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        utter_status status;
        const char *words;
    } cases[] = {
        { "{}", UTTER_OK, "" },
        { "\xEF\xBB\xBF{\r\n\"sampling_rate\": 24000.0, \"trim_right_ratio\": 1}\r\n", UTTER_OK,
          "" },
        { "{\"audio_channels\": 2, \"sampling_rate\": 48000}", UTTER_EUNSUPPORTED, "48 kHz model" },
        { "{\"sampling_rate\": 32000}", UTTER_EUNSUPPORTED, "32 kHz model" },
        { "{\"sampling_rate\": \"high\"}", UTTER_EUNSUPPORTED, "\"sampling_rate\"" },
        { "{\"use_causal_conv\": false}", UTTER_EUNSUPPORTED, "\"use_causal_conv\"" },
        { "{\"pad_mode\": \"constant\"}", UTTER_EUNSUPPORTED, "\"pad_mode\"" },
        { "{\"normalize\": true}", UTTER_EUNSUPPORTED, "\"normalize\"" },
        { "{\"chunk_length_s\": 1.0}", UTTER_EUNSUPPORTED, "\"chunk_length_s\"" },
        { "{\"model_type\": \"dac\", \"sampling_rate\": 44100}", UTTER_EUNSUPPORTED,
          "\"model_type\"" },
        { "[]", UTTER_EFORMAT, "not a model's settings" },
        { "{", UTTER_EFORMAT, "not UTF-8 JSON" },
    };
    codec_files files = files_at(hub_file("odd"), 0);
    files.paths[ENCODEC_PART_CONFIG] = scratch_path("config.json");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_file(files.paths[ENCODEC_PART_CONFIG], cases[i].text, strlen(cases[i].text));
        test_codec c;
        if (cases[i].status != UTTER_OK) {
            assert_fails(try_open_codec(files, &c), cases[i].status, cases[i].words);
            continue;
        }
        c = open_codec(files);
        close_codec(&c);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layout_gives_the_same),
        cmocka_unit_test(converted_files_give_the_same),
        cmocka_unit_test(sixteen_bit_files_convert_exactly),
        cmocka_unit_test(format_version_1_still_runs),
        cmocka_unit_test(every_tensor_is_checked),
        cmocka_unit_test(kernels_that_do_not_fit_are_refused),
        cmocka_unit_test(other_models_are_refused_by_name),
        cmocka_unit_test(the_config_is_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
