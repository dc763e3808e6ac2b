/* The voice models that the other tests here do not use, beside what `utter say` makes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "audio/decoded.h"
#include "kokoro/run.h"
#include "tortoise/tiny_tortoise.h"
#include "valle/tiny_valle.h"

#include "server/client.h"

#define SPEAK "{'input':'Hi.','seed':7,'response_format':'wav','voice':'%s'%s}"

static buffer said(const char *model, const char *options)
{
    return output_of(KEPT("utter say Hi. --seed 7 --threads 1 -o - %s %s", model, options));
}

static void kokoro_takes_names_and_mixes_but_no_files(void **state)
{
    (void)state;
    const char *model = KEPT("-m '%s'", tiny_kokoro());
    run_ok("cp \"$(dirname '%s')/voices/af_bella.bin\" mine.bin", tiny_kokoro());
    const buffer file = said(model, "--voice mine.bin");
    const buffer mix = said(model, "--voice af_heart:2,bf_emma");
    serve(KEPT("%s --alias nova=af_bella", model));
    assert_same_bytes(body_of(post(SPEECH, SPEAK, "nova", "")), file);
    assert_same_bytes(body_of(post(SPEECH, SPEAK, "af_heart:2,bf_emma", "")), mix);
    for (const char *const *voice = LIST("mine.bin", "./mine.bin", "af_heart,mine.bin"); *voice;
         voice++)
        assert_refused(post(SPEECH, SPEAK, *voice, ""), 400, "voice", "mine.bin");
    /* Its namesake is sought, and is not on this machine. */
    const reply missing = post(SPEECH, SPEAK, "onyx", "");
    assert_refused(missing, 500, NULL, "its log says which");
    require(!strchr(missing.body.data, '/'));
    assert_contains(&stop_server()->errors, "am_onyx.bin is not in the cache /");
}

static double peak_memory(const process *p)
{
    FILE *file = fopen(KEPT("/proc/%d/status", p->pid), "r");
    require(file);
    double kibibytes = 0;
    for (char line[256]; fgets(line, sizeof line, file);)
        if (strncmp(line, "VmHWM:", 6) == 0) kibibytes = strtod(line + 6, NULL);
    fclose(file);
    return 1024 * kibibytes;
}

#define RAW_PIECE                                                                                  \
    "{'input':'%s','raw':true,'phonemes':true,'speed':0.7,'seed':1,'response_format':'pcm'}"

/* A piece of 70 symbols takes some 10 MiB, and its sound is more than the sockets hold. With
 * no deadlines three pieces are made at a time, and some must wait for memory. */
static void a_crowd_stays_within_the_budget(void **state)
{
    (void)state;
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || !defined(__linux__)
    print_message("Only Linux tells a process's peak memory, and sanitizers add their own.\n");
    skip();
#endif
    enum { CLIENTS = 8, ROOM_MB = 56 };
    const char *piece = repeated("a", 70);
    serve(KEPT("-m '%s'", tiny_kokoro()));
    const int loaded_mb = (int)(metric("utter_memory_budget_bytes") / (1 << 20)) - 1024;
    const buffer alone = body_of(post(SPEECH, RAW_PIECE, piece));
    stop_server();

    const process *server =
        serve(KEPT("-m '%s' --threads 3 --limit load_percent=0 --limit memory_mb=%d", tiny_kokoro(),
                   loaded_mb + ROOM_MB));
    int sockets[CLIENTS];
    for (int i = 0; i < CLIENTS; i++)
        sockets[i] = begin_post(SPEECH, RAW_PIECE, piece);
    int served = 0;
    for (int i = 0; i < CLIENTS; i++) {
        const reply r = end_call(sockets[i]);
        served += r.status == 200;
        if (r.status == 200)
            assert_same_bytes(body_of(r), alone);
        else
            assert_refused(r, 503, NULL, "memory_mb");
    }
    require(served > 0);
    assert_refused(post(SPEECH, RAW_PIECE, repeated(piece, 7)), 400, NULL, "memory_mb");
    require(peak_memory(server) <= metric("utter_memory_budget_bytes"));
}

static void assert_clones(const char *model, const char *option, const char *field)
{
    save_audio("clip.wav", dac_audio(), 22050);
    const buffer nobody = said(model, option);
    const buffer cloned = said(model, KEPT("%s --voice clip.wav", option));
    serve(model);
    assert_same_bytes(body_of(post(SPEECH, SPEAK, "alloy", field)), nobody);
    json_of(upload("name=mine", "audio_sample=@clip.wav", "text="));
    assert_same_bytes(body_of(post(SPEECH, SPEAK, "mine", field)), cloned);
    assert_refused(post(SPEECH, SPEAK, "clip.wav", field), 400, "voice", "no voice");
}

static void tortoise_clones(void **state)
{
    (void)state;
    assert_clones(KEPT("-m '%s'", tiny_tortoise(5)), "--set top_k=5", ",'top_k':5");
}

static void valle_clones(void **state)
{
    (void)state;
    assert_clones(KEPT("-m '%s' --part codec='%s' --part vocoder='%s'", tiny_valle("old"),
                       valle_encodec(), valle_vocos()),
                  "--set max_duration=5", ",'max_duration':5");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        server_test(kokoro_takes_names_and_mixes_but_no_files),
        server_test(a_crowd_stays_within_the_budget),
        server_test(tortoise_clones),
        server_test(valle_clones),
    };
    setenv("UTTER_CACHE", "off", 1);
    unsetenv("UTTER_API_KEY");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
