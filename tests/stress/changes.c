/* Every family's files change under an open model, which then gives its old answers or an error. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "stress/speakers.h"
#include "support/file_changes.h"
#include "support/tiny_checkpoint.h"

static void check_outcome(const char *what, file_change change, const char *folder,
                          utter_status status, bool is_same)
{
    const char *message = utter_last_error();
    const bool explains = status == UTTER_EIO && change >= FIRST_WRITE && strstr(message, folder) &&
                          strstr(message, "open the model again");
    if (status == UTTER_OK ? !is_same : !explains)
        fail_test("%s after change %d: %s", what, change, status ? message : "another answer");
}

/* ---- Speech ---------------------------------------------------------------------------------- */

/* The same speaker, with copies of all its files in one new folder. */
static speaker copy_speaker(speaker s, const char **folder)
{
    const char *copy = copy_to_change(s.path);
    const char *const beside[] = { KEPT("%s.json", s.path),
                                   keep_until_exit(path_beside(s.path, "voices")) };
    for (size_t i = 0; i < COUNT_OF(beside); i++)
        if (access(beside[i], F_OK) == 0) copy_beside(beside[i], copy);
    *folder = keep_until_exit(path_beside(copy, ""));
    for (int i = 0; s.parts[i]; i++) {
        const char *path = strchr(s.parts[i], '=') + 1, *own = KEPT("%s%d/", *folder, i);
        require(mkdir(own, 0700) == 0);
        s.parts[i] = KEPT("%.*s%s", (int)(path - s.parts[i]), s.parts[i], copy_beside(path, own));
    }
    s.path = copy;
    return s;
}

static sound_digest first_sound(const speaker *s)
{
    utter_model *model;
    sound_digest sound;
    assert_ok(try_open_speaker(s, &model));
    assert_ok(try_saying(s, model, "Ah.", SPEAKING(), &sound));
    utter_model_close(model);
    return sound;
}

/* Only Kokoro has spoken before, since it reads a voice at its first use. So whatever the others
 * load late is yet to be read. */
static void check_speaker(speaker original)
{
    const sound_digest want = first_sound(&original);
    for (file_change change = 0; change < FILE_CHANGES; change++) {
        const char *folder;
        const speaker s = copy_speaker(original, &folder);
        utter_model *model;
        sound_digest got;
        assert_ok(try_open_speaker(&s, &model));
        if (strcmp(s.name, "kokoro") == 0) assert_ok(try_saying(&s, model, "A", SPEAKING(), &got));
        change_files(folder, change);
        const utter_status status = try_saying(&s, model, "Ah.", SPEAKING(), &got);
        check_outcome(s.name, change, folder, status, digests_equal(want, got));
        utter_model_close(model);
    }
}

static speaker converted(speaker s)
{
    const char *path = scratch_path("%s.gguf", s.name);
    const utter_model_options options = { sizeof options, .parts = s.parts };
    assert_ok(utter_convert(s.path, &options, path));
    s.path = path;
    s.parts[0] = NULL;
    return s;
}

TEST(speech_is_the_old_models_or_an_error)
{
    for (speaker_id id = 0; id < SPEAKERS; id++)
        if (id != VALLE_DEMASKING) check_speaker(speaker_at(id));
    check_speaker(converted(speaker_at(DIA)));
    check_speaker(converted(speaker_at(TORTOISE_DIFFUSING)));
}

TEST(the_packed_cache_may_change_in_any_way)
{
    static const speaker_id large[] = { DIA, VALLE, TORTOISE };
    for (size_t i = 0; i < COUNT_OF(large); i++) {
        const speaker s = speaker_at(large[i]);
        const sound_digest want = first_sound(&s);
        for (file_change change = FIRST_WRITE; change < FILE_CHANGES; change++) {
            const char *cache = scratch_path("cache-%zu-%d", i, change);
            setenv("UTTER_CACHE", cache, 1);
            utter_model *model;
            sound_digest got;
            assert_ok(try_open_speaker(&s, &model)); /* This start writes the cache. */
            utter_model_close(model);
            assert_ok(try_open_speaker(&s, &model));
            change_files(cache, change);
            assert_ok(try_saying(&s, model, "Ah.", SPEAKING(), &got));
            require(digests_equal(want, got));
            utter_model_close(model);
        }
    }
}

/* ---- Text ------------------------------------------------------------------------------------ */

static utter_status hash_completion(const utter_model *model, uint64_t *hash)
{
    const utter_complete_options options = { sizeof options, .seed = 1,
                                             .settings = LIST("max_tokens=8") };
    utter_completion *completion;
    assert_ok(utter_completion_open(model, &options, &completion));
    utter_status status = utter_completion_write(completion, "The ferry left", 14);
    *hash = HASH_START;
    for (size_t size = 1; size && status == UTTER_OK;) {
        const char *text;
        status = utter_completion_read(completion, &text, &size);
        if (status == UTTER_OK) hash_bytes(hash, text, size);
    }
    utter_completion_free(completion);
    return status;
}

TEST(text_is_the_old_models_or_an_error)
{
    const char *original = tiny_checkpoint("neox", "parallel");
    const char *gguf = converted((speaker){ "neox", .path = original }).path;
    for (const char *const *path = LIST(original, gguf); *path; path++) {
        for (file_change change = 0; change < FILE_CHANGES; change++) {
            const char *copy = copy_to_change(*path);
            utter_model *model;
            uint64_t want, got;
            assert_ok(utter_model_open(copy, NULL, &model));
            assert_ok(hash_completion(model, &want));
            change_files(copy, change);
            const utter_status status = hash_completion(model, &got);
            check_outcome(*path, change, copy, status, want == got);
            utter_model_close(model);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(speech_is_the_old_models_or_an_error),
        cmocka_unit_test(the_packed_cache_may_change_in_any_way),
        cmocka_unit_test(text_is_the_old_models_or_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
