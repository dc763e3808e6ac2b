/* Published models pass their check, and copies with some scrambled weights load and fail. */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check/proof.h"
#include "load/model_files.h"
#include "support/published.h"

#define CHECKING(...)                                                                              \
    (&(utter_checker_options){ .size = sizeof(utter_checker_options), __VA_ARGS__ })

/* The smallest Whisper keeps the tests short. */
#define QUICK .listener = "whisper-tiny"

static void shuffle_values(char *bytes, const weight *w)
{
    const size_t size = w->data.left / w->count;
    uint64_t seed = 1;
    for (size_t i = w->count; i > 1; i--) {
        char kept[sizeof(float)], *a = bytes + (i - 1) * size,
                                  *b = bytes + test_random(&seed) % i * size;
        memcpy(kept, a, size);
        memmove(a, b, size);
        memcpy(b, kept, size);
    }
}

/* Shuffles the tensors that are named `before` N `after`, for each N from 0. */
static void scramble(buffer *bytes, const char *path, const char *before, const char *after)
{
    weight_file *file;
    assert_ok(weights_open(path, &file));
    for (int layer = 0;; layer++) {
        char called[WEIGHT_MAX_NAME];
        snprintf(called, sizeof called, "%s%d%s", before, layer, after);
        const weight *w = weights_find(file, called);
        if (!w && layer > 0) break;
        require(w && w->data.file);
        shuffle_values(bytes->data + w->data.offset, w);
    }
    weights_close(file);
}

/* Copies a model's files to the scratch folder, and gives the main one. A NULL `before` leaves
 * the weights as they are. */
static const char *scrambled_copy(const char *model, const char *before, const char *after)
{
    model_files files;
    assert_ok(model_files_locate(&files, model, &(utter_model_options){ 0 }, LOCATE_TO_OPEN, NULL));
    for (int part = 0; part < MAX_PARTS; part++) {
        if (!files.paths[part]) continue;
        buffer bytes = read_file(files.paths[part]);
        if (part == 0 && before) scramble(&bytes, files.paths[0], before, after);
        write_file(scratch_path("%s", base_name(files.paths[part])), bytes.data, bytes.size);
        buffer_free(&bytes);
    }
    const char *main_file = scratch_path("%s", base_name(files.paths[0]));
    model_files_free(&files);
    return main_file;
}

/* Gives the scrambled copy. */
static const char *only_the_original_passes(const char *model, const utter_checker_options *options,
                                            const char *before, const char *after)
{
    assert_int_equal(failed_findings(model, options), 0);
    const char *copy = scrambled_copy(model, before, after);
    assert_int_equal(failed_findings(copy, options), 1);
    remove(scratch_path(GENERATION_CONFIG_FILE)); /* The next model may have none to replace it. */
    return copy;
}

static void piper(void **state)
{
    (void)state;
    only_the_original_passes(UTTER_DEFAULT_MODEL, CHECKING(QUICK), "dec.ups.", ".weight");
}

static const char *made_welsh(const char *voice)
{
    const char *path = scratch_path("%s.json", base_name(voice));
    json_t *config = json_load_file(path, 0, NULL);
    require(!json_object_set_new(json_object_get(config, "espeak"), "voice", json_string("cy")));
    require(!json_object_set_new(json_object_get(config, "language"), "code", json_string("cy")));
    require(!json_dump_file(config, path, 0));
    json_decref(config);
    return voice;
}

static void a_language_that_whisper_cannot_spell_must_sound_like_speech(void **state)
{
    (void)state;
    const char *voice = made_welsh(scrambled_copy(UTTER_DEFAULT_MODEL, NULL, NULL));
    assert_int_equal(failed_findings(voice, NULL), 0);
    voice = made_welsh(scrambled_copy(UTTER_DEFAULT_MODEL, "dec.ups.", ".weight"));
    assert_int_equal(failed_findings(voice, NULL), 1);
}

static void kokoro(void **state)
{
    (void)state;
    const char *folder = getenv("UTTER_TEST_VOICES");
    const char *voice = folder ? keep_until_exit(string_printf("%s/af_heart.bin", folder)) : NULL;
    char *path = NULL;
    if (!voice && hub_fetch("onnx-community/Kokoro-82M-v1.0-ONNX", "voices/af_heart.bin", NULL,
                            &path) != UTTER_OK) {
        print_message("%s; UTTER_TEST_VOICES may name the voices' folder\n", utter_last_error());
        skip();
    }
    free(path);
    const char *copy = only_the_original_passes("kokoro", CHECKING(QUICK, .voice = voice),
                                                "decoder.decoder.generator.ups.", ".weight");
    /* Whisper invents words for this noise, and Hindi has no passage to compare them with. */
    assert_int_equal(failed_findings(copy, CHECKING(QUICK, .voice = voice, .language = "hi")), 1);
}

static void pythia(void **state)
{
    (void)state;
    only_the_original_passes("pythia-70m", NULL, "gpt_neox.layers.", ".mlp.dense_4h_to_h.weight");
}

static void smollm2(void **state)
{
    (void)state;
    only_the_original_passes("smollm2-135m-instruct", NULL, "model.layers.",
                             ".self_attn.o_proj.weight");
}

static void whisper(void **state)
{
    (void)state;
    only_the_original_passes("whisper-tiny", NULL, "model.encoder.layers.", ".fc2.weight");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(piper),
        cmocka_unit_test(kokoro),
        cmocka_unit_test(pythia),
        cmocka_unit_test(smollm2),
        cmocka_unit_test(whisper),
        cmocka_unit_test(a_language_that_whisper_cannot_spell_must_sound_like_speech),
    };
    setenv("UTTER_CACHE", scratch_path("packed"), 1);
    fetch_or_skip("openai/whisper-tiny", "config.json", "check models, and scrambled copies");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
