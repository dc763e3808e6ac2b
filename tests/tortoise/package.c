/* The texts and voices in the maker's Python package, against what its own code makes of them. */
#include <unistd.h>

#include "models/tortoise/cleaners.h"
#include "models/tortoise/script.h"
#include "models/tortoise/voices.h"
#include "tortoise/tiny_tortoise.h"

/* The count of a text's ids, and their sum by Horner's rule. */
static void assert_ids(const bpe *tokenizer, const char *file, const float want[2])
{
    buffer text = read_file(KEPT(PACKAGE_DIR "/data/%s.txt", file)), clean = { 0 }, ids = { 0 };
    assert_ok(tortoise_clean(text.data, false, &clean));
    assert_ok(tortoise_tokenize(tokenizer, (byte_string){ clean.data, clean.size }, &ids));
    uint32_t sum = 0;
    for (int i = 0; i < ids_in(&ids).count; i++)
        sum = (sum * 257 + ids_in(&ids).at[i]) % (1 << 23);
    assert_int_equal(ids_in(&ids).count, (int)want[0]);
    assert_int_equal(sum, (int)want[1]);
    buffer_free(&text);
    buffer_free(&clean);
    buffer_free(&ids);
}

static void both_tokenizers_give_the_makers_ids(void **state)
{
    (void)state;
    static const char *const files[] = { "got", "riding_hood", "seal_copypasta" };
    json_t *trees[2] = { 0 };
    assert_ok(json_file_read(PACKAGE_DIR "/data/tokenizer.json", &trees[1]));
    for (size_t t = 0; t < COUNT_OF(trees); t++) {
        bpe *tokenizer;
        assert_ok(tortoise_tokenizer(trees[t], "", &tokenizer));
        for (size_t i = 0; i < COUNT_OF(files); i++)
            assert_ids(tokenizer, files[i],
                       reference_stage("tortoise", "package", "sums").values + 2 * i);
        bpe_free(tokenizer);
    }
    json_decref(trees[1]);
}

static void its_saved_voice_is_read(void **state)
{
    (void)state;
    const tortoise full_size = { .gpt.width = 1024 };
    utter_voice voice = { 0 };
    assert_ok(tortoise_import_voice(&full_size.shared,
                                    PACKAGE_DIR "/voices/cond_latent_example/pat.pth", &voice));
    for (int i = 0; i < VOICE_LATENTS; i++) {
        const rows latent = floats_of(&voice.latents[i]);
        double sum = 0, squares = 0;
        for (size_t k = 0; k < latent.count; k++) {
            sum += latent.values[k];
            squares += latent.values[k] * latent.values[k];
        }
        const float got[] = { (float)latent.count, (float)sum, (float)sqrt(squares) };
        const float *want = case_stage("tortoise", "package", "pat", i).values;
        for (size_t k = 0; k < COUNT_OF(got); k++)
            assert_float_equal(got[k], want[k], 1e-3f);
        buffer_free(&voice.latents[i]);
    }
}

static void its_recordings_are_cloned(void **state)
{
    (void)state;
    utter_model *model = open_tortoise(tiny_tortoise(1), NULL, UTTER_PRECISION_F32);
    utter_voice *voice;
    assert_ok(utter_voice_open(model, LIST(PACKAGE_DIR "/voices/mol/1.wav"), NULL, &voice));
    for (int i = 0; i < VOICE_LATENTS; i++)
        assert_true(difference("package", "cloned", i, floats_of(&voice->latents[i])) < 1e-4);
    utter_voice_free(voice);
    assert_ok(utter_voice_open(model, LIST(PACKAGE_DIR "/voices/train_daws"), NULL, &voice));
    assert_int_equal(floats_of(&voice->latents[VOICE_OF_DIFFUSION]).count, 2 * TINY_WIDTH);
    utter_voice_free(voice);
    utter_model_close(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_tokenizers_give_the_makers_ids),
        cmocka_unit_test(its_saved_voice_is_read),
        cmocka_unit_test(its_recordings_are_cloned),
    };
    if (access(PACKAGE_DIR, F_OK) != 0)
        skip_program("the maker's texts and voices are not here; for them, run in the build "
                     "folder: pip install --no-deps --target tortoise-tts tortoise-tts==3.0.0");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
