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

static void a_plain_reply_tells_of_faulty_speech(void **state)
{
    (void)state;
    serve("-m \"$MEDIUM\" " SERVE_DIA);
    const reply cut =
        post(SPEECH, "{'input':'Hé \\'ho\\'.','model':'dia','max_tokens':50,'seed':1}");
    body_of(cut);
    assert_string_equal(header(cut, "Trailer"), "X-Utter-Warnings");
    const char *value = header((reply){ .head = cut.trailers }, "X-Utter-Warnings");
    require(keep_until_exit(json_loads(value, 0, NULL)));
    require(strstr(value, "length limit") && strstr(value, "H\\u00E9"));
    assert_string_equal(post(SPEECH, "{'input':'Hi.'}").trailers, "\r\n\r\n");
}

static void a_deleted_or_replaced_voice_can_be_put_back(void **state)
{
    (void)state;
    save_audio("clip.wav", dac_audio(), 44100);
    serve(SERVE_DIA);
    for (int take = 0; take < 3; take++) {
        json_of(upload("name=me", CLIP, KEPT("text=[S1] Take %d.", take), "replace=true"));
        require(link("voices/dia/me.voice", KEPT("take%d", take)) == 0);
    }
    json_of(call("DELETE", VOICES "/me", ""));
    assert_int_equal(json_array_size(value_at(json_of(call("GET", VOICES, "")), "data")), 1);
    stop_server();
    run_ok("[ \"$(cat take0 take1 take2 | cksum)\" = "
           "\"$(export LC_ALL=C; ls voices/dia/deleted/me.*.voice | xargs cat | cksum)\" ]");

    /* If the old file cannot be kept, it stays. */
    run_ok("cp take0 voices/dia/me.voice && rm -r voices/dia/deleted && touch voices/dia/deleted");
    serve(SERVE_DIA);
    assert_refused(call("DELETE", VOICES "/me", ""), 500, NULL, "could not be kept");
    assert_refused(upload("name=me", CLIP, WORDS, "replace=true"), 500, NULL, "could not be kept");
    stop_server();
    run_ok("cmp take0 voices/dia/me.voice");
}

static void a_name_is_one_voice_however_its_accents_are_spelled(void **state)
{
    (void)state;
    save_audio("clip.wav", dac_audio(), 44100);
    run_ok("mkdir -p voices/dia && cp '" TESTS_DIR "/data/dia/hello.v1.voice' "
           "voices/dia/Rene\u0301.voice");
    serve(SERVE_DIA "--alias Cafe\u0301=Zo\u00EB");
    assert_string_equal(text_at(json_of(upload("name=Zoe\u0308", CLIP, WORDS)), "id"), "Zo\u00EB");
    const buffer sound = body_of(post(SPEECH, SPEAK, "Zo\u00EB"));
    assert_same_bytes(body_of(post(SPEECH, SPEAK, "Zoe\u0308")), sound);
    assert_same_bytes(body_of(post(SPEECH, SPEAK, "Caf\u00E9")), sound);
    for (const char *const *name = LIST("Zo\u00EB", "Zoe\u0308", "Ren\u00E9"); *name; name++)
        assert_refused(upload(KEPT("name=%s", *name), CLIP, WORDS), 400, "name", "replace=true");
    json_of(call("DELETE", VOICES "/Ren%C3%A9", ""));
    json_of(call("DELETE", VOICES "/Zoe%CC%88", ""));
    assert_int_equal(count_entries("voices/dia"), 1);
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
        server_test(a_plain_reply_tells_of_faulty_speech),
        server_test(a_deleted_or_replaced_voice_can_be_put_back),
        server_test(a_name_is_one_voice_however_its_accents_are_spelled),
        server_test(bad_uploads_leave_nothing),
        server_test(uploads_are_limited),
    };
    export_models();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
