/* The formats that go through FFmpeg. Its command makes the files to read, and judges those
 * written. */
#include <arpa/inet.h>
#include <errno.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "audio/decoded.h"
#include "audio/inputs.h"
#include "cli/shell.h"
#include "documents/reading.h"

#include "audio/files/reader.h"
#include "audio/files/writer.h"

enum { RATE = 48000, SECONDS = 2, COUNT = RATE * SECONDS };
#define FFMPEG "ffmpeg -nostdin -v error -y "
#define TONE "-f lavfi -i 'aevalsrc=0.5*sin(2*PI*440*t):s=48000:d=2' "
#define OPTIONS(...) (&(utter_writer_options){ .size = sizeof(utter_writer_options), __VA_ARGS__ })

static float tone[COUNT];

static utter_status read_audio(const char *path, buffer *samples)
{
    input_file *file;
    flow *chain = NULL;
    assert_ok(input_file_open(path, NULL, &file));
    utter_status status = flow_from_audio(&chain, file, RATE, 1, &(uint64_t){ 0 });
    if (status == UTTER_OK) status = drain_flow(chain, 1000, samples);
    flow_free(chain);
    input_file_free(file);
    return status;
}

/* The tone is there, in its length and level. ADTS keeps the encoder's delay and padding. */
static void assert_tone(const float *samples, size_t count)
{
    require(count + 500 >= COUNT && count <= COUNT + 3 * 1024);
    double re = 0, im = 0;
    for (int i = 0; i < RATE; i++) {
        re += samples[RATE / 2 + i] * cos(2 * M_PI * 440 * i / RATE);
        im += samples[RATE / 2 + i] * sin(2 * M_PI * 440 * i / RATE);
    }
    require(fabs(2 * hypot(re, im) / RATE - 0.5) < 0.03); /* LAME scales by 0.95. */
}

static void assert_reads_as_tone(const char *path)
{
    buffer samples = { 0 };
    assert_ok(read_audio(path, &samples));
    assert_tone((const float *)samples.data, samples.size / sizeof(float));
    buffer_free(&samples);
}

TEST(what_phones_and_browsers_record_is_read_whatever_its_name)
{
    static const char *const forms[] = {
        "-ar 44100 -f ipod",
        "-c:a alac -f ipod",
        "-movflags frag_keyframe+empty_moov -f mp4", /* Safari's */
        "-f lavfi -i color=s=32x32:d=2 -c:v mpeg4 -f mp4",
        "-c:a libopus -live 1 -f webm", /* Chrome's, with no sizes or length */
        "-write_id3v2 1 -f adts",
        "-af pan=stereo\\|c0=c0\\|c1=c0 -f adts",
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        run_ok(FFMPEG TONE "%s ./-i:a.wav", forms[i]);
        assert_reads_as_tone("-i:a.wav");
    }
    buffer bytes = read_file("-i:a.wav");
    assert_reads_as_tone(fifo_of(bytes.data, bytes.size));
    buffer_free(&bytes);
}

TEST(a_bad_file_is_refused_with_its_cause)
{
    run_ok(FFMPEG TONE "a.m4a -movflags faststart b.m4a a.webm -encryption_scheme cenc-aes-ctr "
                       "-encryption_key %032d -encryption_kid %032d locked.mp4 && " FFMPEG
                       "-f lavfi -i color=s=32x32:d=1 -c:v mpeg4 mute.mp4 && "
                       "for f in a.m4a b.m4a a.webm; do head -c 9000 $f > cut-$f; done && "
                       "cp b.m4a bad.m4a && yes | head -c 3000 | "
                       "dd of=bad.m4a bs=1 seek=6000 conv=notrunc",
           1, 2);
    for (const char *const *name = LIST("cut-a.m4a", "cut-b.m4a", "cut-a.webm"); *name; name++)
        assert_fails(read_audio(*name, NULL), UTTER_EFORMAT, KEPT("%s is cut short", *name));
    assert_fails(read_audio("locked.mp4", NULL), UTTER_EFORMAT, "is encrypted");
    assert_fails(read_audio("bad.m4a", NULL), UTTER_EFORMAT, "bad.m4a is damaged");
    assert_fails(read_audio("mute.mp4", NULL), UTTER_EEMPTY, "holds no audio");
    require(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

static int listen_on_loopback(int *port)
{
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    socklen_t size = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    require(listener >= 0 && bind(listener, (struct sockaddr *)&address, size) == 0 &&
            listen(listener, 8) == 0 &&
            getsockname(listener, (struct sockaddr *)&address, &size) == 0);
    *port = ntohs(address.sin_port);
    return listener;
}

/* Each playlist also comes behind the first bytes of each format that is passed to FFmpeg. */
TEST(a_playlist_leads_to_no_other_file_or_url)
{
    static const byte_string disguises[] = { { "", 0 },
                                             { "\0\0\0\x0C"
                                               "ftypM4A ",
                                               12 },
                                             { "\x1A\x45\xDF\xA3", 4 },
                                             { "\xFF\xF1\x50\x80\x00\xFF\xFC", 7 } };
    int port;
    const int listener = listen_on_loopback(&port);
    run_ok(FFMPEG TONE "private.aac");
    const char *folder = keep_until_exit(realpath(".", NULL));
#define HLS "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n%s\n#EXT-X-ENDLIST\n"
    const char *const playlists[] = {
        KEPT(HLS, KEPT("%s/private.aac", folder)),
        KEPT(HLS, KEPT("http://127.0.0.1:%d/a.aac", port)),
        "ffconcat version 1.0\nfile private.aac\n",
    };
    write_file("a.m3u8", playlists[0], strlen(playlists[0]));
    run_ok(FFMPEG "-i a.m3u8 followed.wav"); /* Left to guess, FFmpeg does follow it. */

    for (size_t i = 0; i < COUNT_OF(playlists) * COUNT_OF(disguises); i++) {
        const byte_string start = disguises[i % COUNT_OF(disguises)];
        buffer bytes = { 0 };
        assert_ok(buffer_append(&bytes, start.data, start.size));
        assert_ok(buffer_printf(&bytes, "%s", playlists[i / COUNT_OF(disguises)]));
        write_file("a.m3u8", bytes.data, bytes.size);
        buffer_set_size(&bytes, 0);
        require(read_audio("a.m3u8", &bytes) != UTTER_OK && bytes.size == 0);
        buffer_free(&bytes);
    }
    assert_int_equal(poll(&(struct pollfd){ .fd = listener, .events = POLLIN }, 1, 0), 0);
    close(listener);
}

static utter_status write_tone(const char *path, const audio_tags *tags)
{
    utter_writer *w;
    TRY(writer_open_tagged(path, RATE, NULL, tags, &w));
    utter_status status = utter_writer_write(w, tone, COUNT);
    if (status == UTTER_OK) status = utter_writer_finish(w);
    utter_writer_free(w);
    return status;
}

static const char *probe(const char *entries, const char *path)
{
    return run_ok("ffprobe -v error -show_entries %s -of default=nw=1:nk=1 ./%s", entries, path)
        ->output.data;
}

TEST(every_format_keeps_its_sound_beside_tags_a_cover_and_chapters)
{
#define AWKWARD "-y \"a\" 'b' = c; #d\n[CHAPTER] é\\"
    run_ok(FFMPEG "-f lavfi -i 'color=s=256x256,noise=alls=99' -frames:v 1 cover.png");
    buffer cover = read_file("cover.png");
    require(cover.size > UINT16_MAX); /* It spans Ogg pages. */
    const chapter_mark chapters[] = { { AWKWARD, 0, 1500 },
                                      { KEPT("a%s", repeated("é", 62)), 1500, 2000 } };
    const audio_tags tags = { { AWKWARD }, { cover.data, cover.size }, "image/png", chapters, 2 };
    for (const char *const *name = LIST("-a.m4b", "a.aac", "a.mp3", "a.opus", "a.flac", "a.wav");
         *name; name++) {
        assert_ok(write_tone(*name, &tags));
        assert_string_equal(probe("format_tags=title:stream_tags=title", *name), AWKWARD "\n");
        assert_string_equal(probe("chapter=start_time:chapter_tags=title", *name),
                            KEPT("0.000000\n" AWKWARD "\n1.500000\n%s\n", chapters[1].title));
        run_ok(FFMPEG "-i ./%s -map 0:v -c copy -f image2pipe - -map 0:a out.wav | cmp - cover.png",
               *name);
        const decoded sound = decode_file("out.wav");
        assert_tone(sound.samples, sound.count);
        free(sound.samples);
        assert_reads_as_tone(*name);
    }
    buffer_free(&cover);
}

/* ID3, through which M4B gets them too, cuts a title at a whole character. */
TEST(hundreds_of_chapters_with_long_titles_are_all_there)
{
    chapter_mark chapters[600];
    const char *title = KEPT("a%s", repeated("é", 100));
    for (uint32_t i = 0; i < COUNT_OF(chapters); i++)
        chapters[i] = (chapter_mark){ title, 3 * i, 3 * i + 3 };
    for (const char *const *name = LIST("a.m4b", "a.mp3", "a.opus"); *name; name++) {
        assert_ok(write_tone(*name, &(audio_tags){ .chapters = chapters, COUNT_OF(chapters) }));
        const char *shown = strstr(*name, "opus") ? title : KEPT("a%s", repeated("é", 62));
        assert_string_equal(probe("chapter_tags=title", *name),
                            repeated(KEPT("%s\n", shown), COUNT_OF(chapters)));
    }
}

static int collect(void *user, const void *bytes, size_t size)
{
    return buffer_append(user, bytes, size) == UTTER_OK ? 0 : ENOMEM;
}

TEST(aac_goes_down_a_pipe_and_m4a_does_not)
{
    buffer bytes = { 0 };
    utter_writer *w;
    assert_ok(
        utter_writer_open_sink(collect, &bytes, RATE, OPTIONS(.format = UTTER_FORMAT_AAC), &w));
    assert_ok(utter_writer_write(w, tone, COUNT));
    write_file("early.aac", bytes.data, bytes.size); /* All but three frames have left. */
    assert_string_equal(probe("packet=size", "early.aac | wc -l | tr -d ' '"),
                        KEPT("%d\n", COUNT / 1024 - 3));
    assert_ok(utter_writer_finish(w));
    utter_writer_free(w);
    write_file("sent", bytes.data, bytes.size);
    buffer_free(&bytes);
    assert_ok(write_tone("a.aac", NULL));
    run_ok("cmp sent a.aac");
    assert_fails(
        utter_writer_open_sink(collect, &bytes, RATE, OPTIONS(.format = UTTER_FORMAT_M4A), &w),
        UTTER_EINVAL, "ask for aac");
}

static void use_path(const char *folder)
{
    static const char *usual;
    if (!usual) usual = KEPT("%s", getenv("PATH"));
    setenv("PATH",
           folder ? KEPT("%s/%s", (char *)keep_until_exit(realpath(".", NULL)), folder) : usual, 1);
}

TEST(a_missing_or_failing_ffmpeg_is_named_and_leaves_no_file)
{
    assert_ok(write_tone("a.m4a", NULL));
    run_ok("mkdir none broken out; printf '#!/bin/sh\\necho \"[x @ 1] No encoder\" >&2; exit 1' > "
           "broken/ffmpeg; chmod +x broken/ffmpeg");
    use_path("none");
    assert_fails(read_audio("a.m4a", NULL), UTTER_EUNSUPPORTED, "apt install ffmpeg");
    assert_fails(utter_check_file("a.m4a", "a.npy", NULL, &(uint32_t){ 0 }, &(uint32_t){ 0 }),
                 UTTER_EUNSUPPORTED, "cannot read a.m4a without the program ffmpeg");
    assert_fails(write_tone("out/a.m4b", NULL), UTTER_EUNSUPPORTED, "apt install ffmpeg");
    for (const char *const *name = LIST("a.wav", "a.flac", "a.mp3", "a.opus"); *name; name++) {
        assert_ok(write_tone(*name, NULL));
        assert_reads_as_tone(*name);
    }
    use_path("broken");
    assert_fails(write_tone("out/a.m4b", NULL), UTTER_EIO, "(No encoder)");
    assert_fails(write_tone("out/a.aac", NULL), UTTER_EIO, "(No encoder)");
    use_path(NULL);

    struct rlimit usual; /* It stands in for a full disk. */
    require(getrlimit(RLIMIT_FSIZE, &usual) == 0);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ bytes_in_file("a.m4a") - 100, usual.rlim_max });
    const utter_status status = write_tone("out/a.m4a", NULL);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_fails(status, UTTER_EIO, "larger than the system allows");
    assert_int_equal(count_entries("out"), 0);
}

int main(void)
{
    require_program("ffmpeg");
    for (int i = 0; i < COUNT; i++)
        tone[i] = (float)(0.5 * sin(2 * M_PI * 440 * i / RATE));
    const struct CMUnitTest tests[] = {
        shell_test(what_phones_and_browsers_record_is_read_whatever_its_name),
        shell_test(a_bad_file_is_refused_with_its_cause),
        shell_test(a_playlist_leads_to_no_other_file_or_url),
        shell_test(every_format_keeps_its_sound_beside_tags_a_cover_and_chapters),
        shell_test(hundreds_of_chapters_with_long_titles_are_all_there),
        shell_test(aac_goes_down_a_pipe_and_m4a_does_not),
        shell_test(a_missing_or_failing_ffmpeg_is_named_and_leaves_no_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
