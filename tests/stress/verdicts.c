/* Every family's verdict on precision, and so its output, is the same whatever the cache holds. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "audio/decoded.h"
#include "base/hash.h"
#include "load/model.h"
#include "stress/speakers.h"
#include "support/tiny_checkpoint.h"

typedef struct {
    uint64_t output;
    const char *mixes;
    bool was_read;
} opening;

static uint64_t score(const utter_model *model)
{
    static const int32_t ids[] = { 5, 80, 31, 200, 7, 90 };
    float scores[COUNT_OF(ids) - 1];
    assert_ok(utter_score(model, ids, COUNT_OF(ids), scores));
    return checksum(HASH_START, scores, sizeof scores);
}

static const char *mixes_of(const utter_model *model)
{
    buffer text = { 0 };
    const utter_mix *mix;
    for (size_t i = 0; (mix = utter_model_mix_at(model, i)); i++) {
        if (!(mix->divergence <= 0.005 || mix->decibels >= 35))
            fail_test("%s has %g and %g dB", mix->network, mix->divergence, mix->decibels);
        assert_ok(buffer_printf(&text, "%s: %s, %a %a\n", mix->network, mix->stages,
                                mix->divergence, mix->decibels));
    }
    return keep_until_exit(text.data);
}

static opening start_with(const speaker *s, const char *cache, uint32_t threads)
{
    setenv("UTTER_CACHE", cache, 1);
    utter_model *model;
    const utter_model_options options = { sizeof options, threads, .parts = s->parts };
    assert_ok(utter_model_open(s->path, &options, &model));
    sound_digest sound = { 0 };
    if (model->speech) assert_ok(try_saying(s, model, "Ah.", SPEAKING(), &sound));
    const opening result = { model->speech ? sound.hash : score(model), mixes_of(model),
                             model->packed.was_read && !model->packed.was_damaged };
    utter_model_close(model);
    return result;
}

static void check_start(opening want, opening got, bool was_read)
{
    assert_string_equal(want.mixes, got.mixes);
    require(want.output == got.output);
    assert_int_equal(got.was_read, was_read);
}

/* `networks` are some that must have a verdict. Byte 140 of a file is in its first verdict or
 * matrix. */
static void check_model(speaker s, const char *const *networks)
{
    const char *cache = fresh_folder();
    const opening first = start_with(&s, cache, 1);
    require(!first.was_read);
    for (; *networks; networks++)
        require(strstr(first.mixes, KEPT("%s: ", *networks)));
    check_start(first, start_with(&s, cache, 2), true);

    run_ok("for f in '%s'/*.packed; do printf '\\252\\125' | dd of=$f bs=1 seek=140 conv=notrunc "
           "2>&1; done",
           cache);
    check_start(first, start_with(&s, cache, 2), false);
    check_start(first, start_with(&s, KEPT("%s/cache", write_text("no-folder", "")), 3), false);
}

TEST(speech_does_not_depend_on_the_cache)
{
    check_model(speaker_at(PIPER), LIST("voice"));
    check_model(speaker_at(KOKORO), LIST("decoder"));
    check_model(speaker_at(DIA), LIST("model", "dac"));
    check_model(speaker_at(VALLE), LIST("model", "vocos"));
    check_model(speaker_at(TORTOISE_DIFFUSING),
                LIST("gpt", "hifigan", "clvp", "diffusion", "univnet"));
}

TEST(text_does_not_depend_on_the_cache)
{
    check_model((speaker){ .path = tiny_checkpoint("neox", "parallel") }, LIST("model"));
}

TEST(the_command_shows_the_verdict)
{
    const process *p = run_ok("UTTER_CACHE=off; export UTTER_CACHE; utter models -m '%s' --json",
                              tiny_checkpoint("neox", "parallel"));
    require(strstr(p->output.data, "  model      keys ") && strstr(p->output.data, "on the probe"));
    require(strstr(p->errors.data, "\"mixes\":[{\"network\":\"model\",\"stages\":\"keys "));
    require(strstr(p->errors.data, "\"decibels\":null}]"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(speech_does_not_depend_on_the_cache),
        cmocka_unit_test(text_does_not_depend_on_the_cache),
        cmocka_unit_test(the_command_shows_the_verdict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
