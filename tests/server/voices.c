/* Cloning over HTTP, and the voices folder. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "audio/decoded.h"
#include "dia/tiny_dia.h"
#include "server/client.h"

#define WORDS ("text=" TRANSCRIPT)
#define SPEAK "{'input':'Hi.','seed':3,'max_tokens':60,'response_format':'wav','voice':'%s'}"
#define CLIP "audio_sample=@clip.wav"

static void a_cloned_voice_is_the_commands_and_outlasts_the_server(void **state)
{
    (void)state;
    save_audio("clip.wav", dac_audio(), 44100);
    run_ok(
        "utter say Hi. -m \"$DIA\" --part \"$CODEC\" --seed 3 --set max_tokens=60 --voice clip.wav "
        "--voice-text '" TRANSCRIPT "' -o - > want.wav");
    const buffer want = read_file("want.wav");
    keep_until_exit(want.data);
    serve("-m \"$MEDIUM\" " SERVE_DIA);
    json_t *made = json_of(upload(CLIP, "name=Zoë 2", WORDS, "consent=yes"));
    assert_string_equal(text_at(made, "id"), "Zoë 2");
    require(access("voices/dia/Zoë 2.voice", R_OK) == 0);
    stop_server();

    serve("-m \"$MEDIUM\" " SERVE_DIA);
    assert_same_bytes(body_of(post(SPEECH, SPEAK, "Zoë 2")), want);
    json_of(upload("name=copy", "file=@voices/dia/Zoë 2.voice", "text="));
    assert_same_bytes(body_of(post(SPEECH, SPEAK, "copy")), want);
    json_of(upload("name=copy", CLIP, CLIP, WORDS, "replace=true"));
    require(bytes_in_file("voices/dia/copy.voice") > bytes_in_file("voices/dia/Zoë 2.voice"));

    require(value_at(json_of(call("DELETE", VOICES "/copy", "")), "deleted") == json_true());
    assert_refused(call("DELETE", VOICES "/copy", ""), 404, NULL, "no cloned voice");
    assert_refused(post(SPEECH, SPEAK, "copy"), 400, "voice", "no voice");
    json_t *listed = value_at(json_of(call("GET", VOICES "?model=dia", "")), "data");
    assert_int_equal(json_array_size(listed), 2);
    assert_string_equal(text_at(listed, "1.type"), "audio_sample");
}

static void voices_put_in_the_folder_are_found(void **state)
{
    (void)state;
    run_ok("mkdir -p voices/dia && cd voices/dia && cp '" TESTS_DIR
           "/data/dia/hello.v1.voice' . && "
           "cp hello.v1.voice ../outside.voice && echo GGUF > broken.voice && touch notes.txt");
    serve(SERVE_DIA);
    json_t *events = events_of(post(SPEECH, "{'input':'Hi.','voice':'hello.v1','max_tokens':30,"
                                            "'stream_format':'sse','seed':1}"));
    require(strstr(text_at(events, "-1.warnings.0"), "length limit"));
    assert_int_equal(json_array_size(value_at(json_of(call("GET", VOICES, "")), "data")), 3);

    const reply broken = post(SPEECH, SPEAK, "broken");
    assert_refused(broken, 400, "voice", "the saved voice");
    require(!strstr(broken.body.data, "voices/"));
    assert_refused(post(SPEECH, SPEAK, "../outside"), 400, "voice", "no voice");
    assert_refused(call("DELETE", VOICES "/..%2Foutside", ""), 404, NULL, "no cloned voice");
    require(access("voices/outside.voice", F_OK) == 0);
}

static void bad_uploads_leave_nothing(void **state)
{
    (void)state;
    save_audio("clip.wav", dac_audio(), 44100);
    serve(SERVE_DIA "-m \"$MEDIUM\" --limit voices=1 --limit upload_bytes=100000");
    for (const char *const *name =
             LIST("", "../a", "a/b", ".a", "a ", "a\nb", "\xFF", "<b>", repeated("a", 101));
         *name; name++)
        assert_refused(upload(KEPT("name=%s", *name), CLIP, WORDS), 400, "name", "letters");
    assert_refused(upload("name=default", CLIP, WORDS), 400, "name", "own voice");
    assert_refused(upload("name=a", "name=b", CLIP), 400, "name", "twice");
    assert_refused(upload("name=a", WORDS), 400, "audio_sample", "no recording");
    assert_refused(upload("name=a", CLIP), 400, "text", "");
    assert_refused(upload("name=a", CLIP, WORDS, "model=medium"), 400, "model", "ask for dia");
    assert_refused(upload("name=a", "file=not a sound", WORDS), 400, "audio_sample",
                   "the recording");
    assert_refused(upload(KEPT("file=%s", repeated("x", 100000))), 413, NULL, "upload_bytes");
    assert_refused(post(VOICES, "{'name':'a'}"), 400, NULL, "multipart");
    buffer cut = form_of(LIST("name=a", WORDS, CLIP));
    cut.size -= 100;
    assert_refused(send_form(cut), 400, NULL, "not a whole");
    require(count_entries(".") == 1);

    json_of(upload("name=a", CLIP, WORDS));
    assert_refused(upload("name=a", CLIP, WORDS), 400, "name", "replace=true");
    assert_refused(upload("name=b", CLIP, WORDS), 400, NULL, "delete one");
    require(count_entries("voices/dia") == 1);
}

static void uploads_are_limited(void **state)
{
    (void)state;
    save_audio("clip.wav", dac_audio(), 44100);
    write_file("voices", "", 0);
    serve(SERVE_DIA "--limit uploads=1");
    const int slow = dial("POST " VOICES " HTTP/1.1\r\nHost: localhost\r\n" FORM_TYPE
                          "Expect: 100-continue\r\nContent-Length: 1000\r\n\r\n");
    await_reply(slow);
    assert_refused(upload("name=a", CLIP, WORDS), 503, NULL, "under way");
    close(slow);
    await_metric("utter_requests_total{route=\"" VOICES "\",status=\"499\"}", 1);
    assert_refused(upload("name=a", CLIP, WORDS), 500, NULL, "could not be saved");
    assert_contains(&stop_server()->errors, "voices/dia/a.voice");

    serve(SERVE_DIA "--limit uploads=0");
    assert_refused(upload("name=a", CLIP, WORDS), 403, NULL, "cannot be changed");
    assert_refused(call("DELETE", VOICES "/a", ""), 403, NULL, "cannot be changed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        server_test(a_cloned_voice_is_the_commands_and_outlasts_the_server),
        server_test(voices_put_in_the_folder_are_found),
        server_test(bad_uploads_leave_nothing),
        server_test(uploads_are_limited),
    };
    export_models();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
