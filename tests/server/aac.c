/* The formats of the server that need FFmpeg. */
#include <stdlib.h>
#include <string.h>

#include "audio/decoded.h"
#include "dia/tiny_dia.h"
#include "server/client.h"

#define FFMPEG "ffmpeg -nostdin -v error -y "
#define WORDS ("text=" TRANSCRIPT)

static void aac_is_the_commands(void **state)
{
    (void)state;
    run_ok("utter say 'One, two. Three.' -m \"$MEDIUM\" --seed 3 -o want.aac");
    const buffer want = read_file("want.aac");
    keep_until_exit(want.data);
    serve("-m \"$MEDIUM\"");
    const reply r = post(SPEECH, "{'input':'One, two. Three.','seed':3,'response_format':'aac'}");
    assert_string_equal(header(r, "Content-Type"), "audio/aac");
    assert_same_bytes(body_of(r), want);
}

static void uploads_may_be_m4a_aac_or_webm_and_no_playlist(void **state)
{
    (void)state;
    save_audio("clip.wav", dac_audio(), 44100);
    run_ok(FFMPEG
           "-i clip.wav a.m4a a.aac a.webm && " FFMPEG
           "-f lavfi -i anullsrc=r=8000:cl=mono -t 700 -c:a flac -frame_size 32768 long.mka && "
           "printf '#EXTM3U\\n#EXT-X-TARGETDURATION:9\\n#EXTINF:9,\\n%%s/a.aac\\n"
           "#EXT-X-ENDLIST\\n' \"$PWD\" > a.m3u8");
    serve(SERVE_DIA);
    for (const char *const *kind = LIST("m4a", "aac", "webm"); *kind; kind++)
        json_of(upload(KEPT("name=%s", *kind), KEPT("audio_sample=@a.%s", *kind), WORDS));
    assert_refused(upload("name=a", "audio_sample=@a.m3u8", WORDS), 400, "audio_sample",
                   "not audio in a known format");
    assert_refused(upload("name=a", "audio_sample=@long.mka", WORDS), 400, "audio_sample",
                   "is over 6");
    assert_int_equal(count_entries("voices/dia"), 3);
}

int main(void)
{
    require_program("ffmpeg");
    export_models();
    const struct CMUnitTest tests[] = {
        server_test(aac_is_the_commands),
        server_test(uploads_may_be_m4a_aac_or_webm_and_no_playlist),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
