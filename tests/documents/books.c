/* utter_recording: a book's chapters in a folder, stopped, resumed and brought up to date. */
#include <math.h>
#include <sndfile.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "audio/decoded.h"
#include "cli/shell.h"
#include "documents/epubs.h"
#include "support/speech.h"
#include "support/tiny_voice.h"

#define EBB "<h1>Ebb</h1>"
#define SLACK "<h1>Été: 2/3?</h1>"
#define SLACK_EDITED "<h1>Été: 2/3?</h1>Up."
#define FLOOD "<h1>Flood</h1><p>In.</p>"
#define WAV .format = UTTER_FORMAT_WAV
#define AUDIO(...) ((utter_writer_options){ .size = sizeof(utter_writer_options), __VA_ARGS__ })

static utter_model *voice;

typedef struct {
    const char *const *bodies; /* by default the three above */
    const char *chapters, *setting;
    utter_format format;
    uint32_t subtitles, rate;
    int steps; /* 0 is all */
} order;

static utter_status try_recording(const char *folder, order o, utter_recording_facts *last)
{
    const utter_speak_options speech = SPEAKING(.speed = 2, .settings = LIST(o.setting));
    const utter_writer_options audio = AUDIO(.format = o.format, .output_rate = o.rate);
    const utter_recording_options options = { sizeof options, o.subtitles, &speech, &audio };
    utter_book *book;
    utter_recording *recording;
    const char *const *usual = LIST(EBB, SLACK, FLOOD);
    assert_ok(utter_book_open(write_book("a.epub", o.bodies ? o.bodies : usual), &book));
    if (o.chapters) assert_ok(utter_book_select(book, o.chapters));
    utter_status status = utter_recording_open(voice, book, folder, &options, &recording);
    *last = (utter_recording_facts){ 0 };
    for (int i = 0; status == UTTER_OK && !last->is_complete && (!o.steps || i < o.steps); i++) {
        const utter_recording_facts *facts;
        status = utter_recording_step(recording, &facts);
        require(last->done <= facts->done && facts->done <= facts->total);
        *last = *facts;
    }
    utter_recording_free(recording);
    utter_book_close(book);
    return status;
}

static utter_recording_facts record(const char *folder, order o)
{
    utter_recording_facts facts;
    assert_ok(try_recording(folder, o, &facts));
    return facts;
}

#define assert_made(count, folder, ...)                                                            \
    assert_int_equal(record(folder, (order){ __VA_ARGS__ }).made, count)

static void assert_tags(const char *path, const char *title, const char *track)
{
    SF_INFO info = { 0 };
    SNDFILE *file = sf_open(path, SFM_READ, &info);
    require(file && sf_get_string(file, SF_STR_TITLE));
    assert_string_equal(sf_get_string(file, SF_STR_TITLE), title);
    assert_string_equal(sf_get_string(file, SF_STR_ARTIST), "Zoë Marsh");
    assert_string_equal(sf_get_string(file, SF_STR_ALBUM), "Tides");
    assert_string_equal(sf_get_string(file, SF_STR_TRACKNUMBER), track);
    sf_close(file);
}

TEST(every_format_is_tagged_and_a_moved_chapter_gets_its_new_number)
{
    static const char *const extensions[] = { "", "wav", "flac", "mp3", "opus" };
    for (utter_format f = UTTER_FORMAT_WAV; f <= UTTER_FORMAT_OPUS; f++) {
        const char *e = extensions[f];
        assert_made(2, e, LIST(EBB, SLACK), .format = f);
        assert_tags(KEPT("%s/002 Été 2 3.%s", e, e), "Été: 2/3?", "0002");
        const decoded before = decode_file(KEPT("%s/002 Été 2 3.%s", e, e));

        assert_made(0, e, LIST(SLACK), .format = f);
        assert_tags(KEPT("%s/001 Été 2 3.%s", e, e), "Été: 2/3?", "0001");
        const decoded after = decode_file(KEPT("%s/001 Été 2 3.%s", e, e));
        assert_true(clips_equal((clip){ before.samples, before.count },
                                (clip){ after.samples, after.count }));
        assert_int_equal(count_entries(e), 3); /* with the playlist and the record */
        free(before.samples);
        free(after.samples);
    }
}

TEST(the_playlist_has_the_chapters_that_are_there)
{
    assert_made(1, "out", .chapters = "3");
    assert_string_equal(run_ok("cat out/playlist.m3u")->output.data,
                        "#EXTM3U\n#PLAYLIST:Tides\n#EXTINF:2,Flood\n003 Flood.mp3\n");
    assert_made(2, "out", .chapters = NULL);
    assert_string_equal(run_ok("grep -v '^#' out/playlist.m3u")->output.data,
                        "001 Ebb.mp3\n002 Été 2 3.mp3\n003 Flood.mp3\n");
}

TEST(stopped_after_any_step_it_ends_with_the_same_files)
{
    order o = { LIST(EBB, "<p>In</p>"), WAV, .subtitles = UTTER_SUBTITLES_VTT };
    record("want", o);
    for (int steps = 1;; steps++) {
        const char *folder = KEPT("%d", steps);
        o.steps = steps;
        const utter_recording_facts first = record(folder, o);
        o.steps = 0;
        const utter_recording_facts second = record(folder, o);
        assert_int_equal(second.kept, first.made);
        assert_int_equal(second.done, second.total);
        run_ok("diff -r want %s", folder);
        if (first.is_complete) break;
    }
}

TEST(only_what_would_sound_different_is_made_again)
{
    assert_made(3, "out", WAV);
    assert_made(0, "out", LIST(EBB, SLACK, "<h1>Flood</h1>\n<p><i>In</i>.</p>"), WAV);
    assert_made(1, "out", LIST(EBB, SLACK_EDITED, FLOOD), WAV);
    assert_made(1, "out", LIST("<p>New</p>", EBB, SLACK_EDITED, FLOOD), WAV);
    assert_made(4, "want", LIST("<p>New</p>", EBB, SLACK_EDITED, FLOOD), WAV);
    run_ok("diff -r want out");

    assert_made(1, "out", WAV);
    run_ok("truncate -s 100 out/001*; rm out/002*; touch out/mine.wav out/.utter-99999999-0.part");
    assert_made(2, "out", WAV);
    run_ok("test -e out/mine.wav -a ! -e out/.utter-99999999-0.part");
    assert_made(3, "out", WAV, .setting = "noise_scale=0.1");
}

TEST(chapters_are_equally_loud_whatever_the_voice_gives)
{
    double power[2] = { 0 };
    for (int i = 0; i < 2; i++) {
        record("out", (order){ LIST("<p>Marmalade, and more marmalade</p>"), WAV,
                               .setting = i ? "volume=0.2" : "volume=0.8" });
        const decoded sound = decode_file("out/001 Marmalade, and more marmalade.wav");
        for (size_t j = 0; j < sound.count; j++)
            power[i] += sound.samples[j] * sound.samples[j];
        free(sound.samples);
    }
    assert_true(power[0] > 1 && fabs(10 * log10(power[0] / power[1])) < 0.2);
}

/* By ITU-R BS.1770, a 997 Hz sine at full scale in one channel has -3.01 LUFS. */
TEST(a_tone_gets_the_loudness_that_is_asked_for)
{
    static float tone[48000];
    for (size_t i = 0; i < COUNT_OF(tone); i++)
        tone[i] = 0.01f * (float)sin(2 * M_PI * 997 * (double)i / 48000);
    utter_writer *writer;
    assert_ok(utter_writer_open_file("a.wav", 48000, &AUDIO(.loudness = -23.01f), &writer));
    assert_ok(utter_writer_write(writer, tone, COUNT_OF(tone)));
    assert_ok(utter_writer_finish(writer));
    utter_writer_free(writer);
    const decoded sound = decode_file("a.wav");
    assert_int_equal(sound.count, COUNT_OF(tone));
    for (size_t i = 0; i < COUNT_OF(tone); i++)
        require(fabsf(sound.samples[i] - 10 * tone[i]) < 0.001f); /* 0.1 dB of the peak */
    free(sound.samples);
}

/* The sample was stopped in its second chapter. */
TEST(a_stored_job_of_version_1_is_resumed)
{
    run_ok("cp -r '" TESTS_DIR "/data/documents/book-1' out && chmod -R u+w out");
    const utter_recording_facts facts = record("out", (order){ .rate = 8000 });
    assert_int_equal(facts.kept, 1);
    assert_int_equal(facts.made, 2);
    run_ok("cmp out/001* '" TESTS_DIR "'/data/documents/book-1/001*");
}

TEST(a_folder_that_does_not_suit_is_left_alone)
{
    static const char *const records[][2] = {
        { "{\"version\": 1, \"title\": \"Other\", \"files\": {}}", "another book, \"Other\"" },
        { "{\"version\": 2, \"title\": \"Tides\", \"files\": {}}", "from a later utter" },
        { "{\"vers", "is damaged" },
    };
    utter_recording_facts facts;
    run_ok("mkdir out");
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        write_file("out/.utter-book.json", records[i][0], strlen(records[i][0]));
        assert_fails(try_recording("out", (order){ 0 }, &facts), i ? UTTER_EFORMAT : UTTER_EINVAL,
                     records[i][1]);
        assert_int_equal(count_entries("out"), 1);
    }
    assert_fails(try_recording("a.epub", (order){ 0 }, &facts), UTTER_EINVAL, "is a file");
    assert_fails(try_recording("new", (order){ .setting = "x=1" }, &facts), UTTER_EINVAL, "\"x\"");
    assert_int_not_equal(access("new", F_OK), 0);

    utter_book *book;
    utter_recording *first;
    assert_ok(utter_book_open("a.epub", &book));
    assert_ok(utter_recording_open(voice, book, "busy", NULL, &first));
    assert_fails(try_recording("busy", (order){ 0 }, &facts), UTTER_EIO, "another utter");
    utter_recording_free(first);
    utter_book_close(book);
}

int main(void)
{
    voice = open_model(tiny_voice("medium"), 1, UTTER_PRECISION_AUTO);
    const struct CMUnitTest tests[] = {
        shell_test(every_format_is_tagged_and_a_moved_chapter_gets_its_new_number),
        shell_test(the_playlist_has_the_chapters_that_are_there),
        shell_test(stopped_after_any_step_it_ends_with_the_same_files),
        shell_test(only_what_would_sound_different_is_made_again),
        shell_test(chapters_are_equally_loud_whatever_the_voice_gives),
        shell_test(a_tone_gets_the_loudness_that_is_asked_for),
        shell_test(a_stored_job_of_version_1_is_resumed),
        shell_test(a_folder_that_does_not_suit_is_left_alone),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    utter_model_close(voice);
    return failures;
}
