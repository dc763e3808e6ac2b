/* Which of Tortoise's files are downloaded, when, and from which revision. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "cli/shell.h"
#include "load/file_identity.h"
#include "support/mock_hub.h"
#include "support/speech.h"
#include "tasks/speech/reader.h"
#include "tortoise/tiny_tortoise.h"

#define REPO "Manmay/tortoise-tts"
#define STREAM LIST("max_mel_tokens=4")
#define DIFFUSED LIST(TWO_STEPS, "max_mel_tokens=4")
#define RANKED LIST(TWO_STEPS, "max_mel_tokens=4", "num_autoregressive_samples=2")

static const char *folder;
static mock_hub *hub;
static utter_model *local, *model; /* of the folder, and of the hub */

static int open_from_hub(void **state)
{
    enter_fresh_folder(state);
    hub = mock_hub_start();
    for (tortoise_part part = 0; part < PART_TOKENIZER; part++)
        mock_hub_publish(hub, REPO, folder, LIST(KEPT("%s.pth", TORTOISE_PARTS[part])));
    model = open_model("tortoise", 1, UTTER_PRECISION_F32);
    return 0;
}

static int close_all(void **state)
{
    (void)state;
    utter_model_close(model);
    mock_hub_stop(hub);
    return 0;
}

static void assert_cached(const char *parts)
{
    const process *p = run_ok("cd \"$HF_HOME\"/hub/*/snapshots/" MOCK_HUB_COMMIT
                              " && ls | LC_ALL=C sort | sed s/.pth// | xargs");
    assert_string_equal(p->output.data, KEPT("%s\n", parts));
}

static void assert_listed_as(const char *words)
{
    assert_string_equal(run_ok("utter models --downloaded | sed -n 's/.*GB *//p'")->output.data,
                        words);
}

static const char *recording(uint64_t seed)
{
    return save_clip(KEPT("%d.wav", (int)seed), random_rows(seed, 9000, 1, 0.5f), CLIP_RATE);
}

/* With no paths, in a random voice. */
static rows sound_of(const utter_model *m, const char *const *paths, const char *const *settings)
{
    utter_voice *voice = NULL;
    if (paths) assert_ok(utter_voice_open(m, paths, NULL, &voice));
    const spoken s =
        speak_whole(m, "Hi.", SPEAKING(.seed = 1, .settings = settings, .cloned = voice));
    utter_voice_free(voice);
    return s.samples;
}

static void assert_as_local(const char *const *paths, const char *const *settings)
{
    assert_true(rows_equal(sound_of(local, paths, settings), sound_of(model, paths, settings)));
}

static utter_status try_reading(utter_stream *stream)
{
    clip sound = { 0 };
    const utter_status status = read_stream(stream, 4096, &sound);
    free(sound.samples);
    utter_stream_free(stream);
    return status;
}

static utter_status try_speaking(utter_speak_options options)
{
    utter_stream *stream;
    TRY(utter_speak(model, "Hi.", &options, &stream));
    return try_reading(stream);
}

static void each_request_fetches_only_what_it_needs(void **state)
{
    (void)state;
    const char *const *me = LIST(recording(1));
    assert_as_local(me, STREAM);
    assert_cached("autoregressive hifidecoder");
    assert_listed_as("partly downloaded\n");
    assert_as_local(NULL, STREAM);
    assert_cached("autoregressive hifidecoder rlg_auto");
    assert_as_local(me, DIFFUSED);
    assert_cached("autoregressive diffusion_decoder hifidecoder rlg_auto vocoder");
    assert_as_local(me, RANKED);
    assert_cached("autoregressive clvp2 diffusion_decoder hifidecoder rlg_auto vocoder");
    assert_listed_as("partly downloaded\n");
    assert_as_local(NULL, DIFFUSED);
    assert_listed_as("downloaded\n");
}

static void the_defaults_parts_work_offline(void **state)
{
    (void)state;
    assert_as_local(NULL, STREAM);
    utter_model_close(model);
    mock_hub_behave(hub, (mock_hub_behaviour){ 0 });
    model = open_model("tortoise", 1, UTTER_PRECISION_F32);
    assert_as_local(NULL, STREAM);
    assert_as_local(LIST(recording(1)), STREAM);
    assert_int_equal(mock_hub_count(hub).requests, 0);

    setenv("HF_HUB_OFFLINE", "1", 1);
    assert_fails(try_speaking(SPEAKING(.settings = DIFFUSED)), UTTER_ENETWORK, "rlg_diffuser.pth");
    assert_fails(utter_convert("tortoise", NULL, "a.gguf"), UTTER_ENETWORK, "diffusion_decoder");
    unsetenv("HF_HUB_OFFLINE");
    assert_as_local(NULL, DIFFUSED);
}

static void pull_and_convert_take_all(void **state)
{
    (void)state;
    assert_ok(utter_pull("tortoise", NULL, NULL));
    assert_listed_as("downloaded\n");
    run_ok("rm -r \"$HF_HOME/hub\" && utter convert tortoise -o a.gguf && "
           "utter convert '%s' -o b.gguf && cmp a.gguf b.gguf",
           folder);
    assert_listed_as("downloaded\n");
}

typedef struct {
    buffer finished; /* files and stages */
    utter_stream *to_cancel;
    bool stops;
} watcher;

static int watch(void *user, const char *what, uint64_t done, uint64_t total)
{
    watcher *w = user;
    if (total && done == total) assert_ok(buffer_printf(&w->finished, "%s ", what));
    const bool is_due = done > 0 && strcmp(what, "diffusion_decoder.pth") == 0;
    if (is_due) utter_stream_cancel(w->to_cancel);
    return is_due && w->stops;
}

static void downloads_come_first_and_can_be_stopped(void **state)
{
    (void)state;
    watcher w = { .stops = true };
    const utter_speak_options options = SPEAKING(.settings = RANKED, .progress = watch, .user = &w);
    assert_fails(try_speaking(options), UTTER_ECANCELLED, "diffusion_decoder.pth");
    w.stops = false;
    assert_ok(utter_speak(model, "Hi.", &options, &w.to_cancel));
    assert_fails(try_reading(w.to_cancel), UTTER_ECANCELLED, "diffusion_decoder.pth");
    w.to_cancel = NULL;
    assert_ok(try_speaking(options));
    assert_contains(&w.finished, "rlg_auto.pth rlg_diffuser.pth diffusion_decoder.pth vocoder.pth "
                                 "clvp2.pth sampling ");
    buffer_free(&w.finished);
}

static void lazy_parts_are_of_the_models_own_revision(void **state)
{
    (void)state;
    for (tortoise_part part = 0; part < PART_TOKENIZER; part++)
        mock_hub_add(hub, REPO, KEPT("%s.pth", TORTOISE_PARTS[part]), "newer", 5, true);
    mock_hub_behave(hub,
                    (mock_hub_behaviour){ .commit = "2222222222222222222222222222222222222222" });
    assert_as_local(NULL, DIFFUSED);
    assert_ok(utter_convert("tortoise", NULL, "a.gguf"));
    assert_ok(utter_pull("tortoise", NULL, NULL));
    assert_as_local(NULL, RANKED);
}

static void *speak_ranked(void *status)
{
    *(utter_status *)status = try_speaking(SPEAKING(.settings = RANKED));
    return NULL;
}

static void requests_at_once_share_each_download(void **state)
{
    (void)state;
    mock_hub_behave(hub, (mock_hub_behaviour){ 0 });
    pthread_t threads[3];
    utter_status statuses[COUNT_OF(threads)];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        require(pthread_create(&threads[i], NULL, speak_ranked, &statuses[i]) == 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        require(pthread_join(threads[i], NULL) == 0 && statuses[i] == UTTER_OK);
    assert_int_equal(mock_hub_count(hub).bodies, 5);
}

static void save_voice(const utter_model *m, const char *const *paths, const char *to)
{
    utter_voice *voice;
    assert_ok(utter_voice_open(m, paths, NULL, &voice));
    assert_ok(utter_voice_save(voice, to));
    utter_voice_free(voice);
}

/* The sample was saved from recording(1), before diffusion's file was downloaded. */
static void a_voice_saved_without_diffusions_file_loses_nothing(void **state)
{
    (void)state;
    save_voice(local, LIST(recording(4)), "whole.voice");
    save_voice(model, LIST(recording(1), recording(2), recording(3)), "three.voice");
    save_voice(model, LIST("whole.voice", "three.voice"), "mix.voice");
    assert_cached("autoregressive hifidecoder");

    save_voice(local, LIST(recording(1), recording(2), recording(3)), "three.voice");
    assert_close("a mix", sound_of(local, LIST("whole.voice", "three.voice"), DIFFUSED),
                 sound_of(model, LIST("mix.voice"), DIFFUSED), 80);
    run_ok("gzip -d < '" TESTS_DIR "/data/tortoise/mel.v2.voice.gz' > sample.voice");
    assert_close("version 2", sound_of(local, LIST(recording(1)), DIFFUSED),
                 sound_of(local, LIST("sample.voice"), DIFFUSED), 60);
}

static uint64_t fingerprint(void)
{
    utter_voice *voice;
    uint64_t checksum = 0, hash = 0, length;
    assert_ok(held_files_checksum(&model->held, &checksum));
    assert_ok(utter_voice_open(model, LIST(recording(1)), NULL, &voice));
    assert_ok(fingerprint_speech(model, &SPEAKING(.seed = 1, .settings = DIFFUSED, .cloned = voice),
                                 checksum, false, (byte_string){ "Hi.", 3 }, &hash, &length));
    utter_voice_free(voice);
    return hash;
}

static void a_book_resumes_after_more_is_downloaded(void **state)
{
    (void)state;
    const uint64_t before = fingerprint();
    assert_ok(utter_pull("tortoise", NULL, NULL));
    utter_model_close(model);
    model = open_model("tortoise", 1, UTTER_PRECISION_F32);
    assert_true(fingerprint() == before);
    uint64_t samples[2]; /* for a book that release 0.1.0 began */
    assert_ok(held_files_sample(&model->held, &samples[0]));
    assert_ok(held_files_sample(&local->held, &samples[1]));
    assert_true(samples[0] == samples[1]);
}

static void a_lazy_part_in_the_cache_is_no_output(void **state)
{
    (void)state;
    assert_ok(utter_pull("tortoise", NULL, NULL));
    run_ok("ln -L \"$HF_HOME\"/hub/*/snapshots/*/%s.pth late.npy", TORTOISE_PARTS[PART_DIFFUSION]);
    const utter_plan plan = { sizeof plan, .outputs = LIST("late.npy") };
    const utter_model_options options = { sizeof options, .plan = &plan };
    assert_fails(utter_model_open("tortoise", &options, &(utter_model *){ NULL }), UTTER_EINVAL,
                 "would replace the input");
}

#define hub_test(function) cmocka_unit_test_setup_teardown(function, open_from_hub, close_all)

int main(void)
{
    const struct CMUnitTest tests[] = {
        hub_test(each_request_fetches_only_what_it_needs),
        hub_test(the_defaults_parts_work_offline),
        hub_test(pull_and_convert_take_all),
        hub_test(downloads_come_first_and_can_be_stopped),
        hub_test(lazy_parts_are_of_the_models_own_revision),
        hub_test(requests_at_once_share_each_download),
        hub_test(a_voice_saved_without_diffusions_file_loses_nothing),
        hub_test(a_lazy_part_in_the_cache_is_no_output),
        hub_test(a_book_resumes_after_more_is_downloaded),
    };
    setenv("UTTER_CACHE", "off", 1);
    folder = tiny_tortoise(3);
    local = open_model(folder, 1, UTTER_PRECISION_F32);
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    utter_model_close(local);
    return failed;
}
