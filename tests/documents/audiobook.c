/* A book in one file, and covers. ffprobe and mutagen judge the files. */
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>

#include "audio/decoded.h"
#include "cli/shell.h"
#include "cli/voices.h"
#include "documents/epubs.h"
#include "support/speech.h"
#include "support/tiny_voice.h"

#define SAY "utter say -m \"$MEDIUM\" -t 1 --speed 4 -f a.epub "
#define FFMPEG "ffmpeg -nostdin -v error -y "
#define AWKWARD "-i \"a\" = b; #c \\"
#define CHAPTERS "<h1>Ebb</h1>Out.", "<h1>" AWKWARD "</h1>", "<h1>Été</h1>In."

static utter_model *voice;

/* With the file cover.png as its cover. */
static void write_covered_book(void)
{
    const char *package = package_with(
        "<manifest><item id='c0' href='0.html'/><item id='c1' href='1.html'/>"
        "<item id='c2' href='2.html'/><item id='i' href='c.png' properties='cover-image'/>"
        "</manifest><spine><itemref idref='c0'/><itemref idref='c1'/><itemref "
        "idref='c2'/></spine>");
    write_zip("a.epub", book_members(LIST(CHAPTERS), LIST("OPS/book.opf", package)), NULL);
    zip_t *zip = zip_open("a.epub", 0, NULL);
    require(zip &&
            zip_file_add(zip, "OPS/c.png", zip_source_file(zip, "cover.png", 0, -1), 0) >= 0);
    require(zip_close(zip) == 0);
}

static void paint_cover(const char *colour)
{
    run_ok(FFMPEG "-f lavfi -i color=%s:s=64x96 -frames:v 1 cover.png", colour);
    write_covered_book();
}

static void assert_has_cover(const char *path)
{
    run_ok(FFMPEG "-i '%s' -map 0:v -c copy -f image2pipe - | cmp - cover.png", path);
}

/* Each mark ends a pause, and sound follows it within 50 ms. */
static void assert_marks_meet_the_sound(const char *path)
{
    run_ok(FFMPEG "-i %s -map 0:a heard.wav", path);
    const decoded sound = decode_file("heard.wav");
    char *times = run_ok("ffprobe -v error -show_entries chapter=start_time -of csv=p=0 %s", path)
                      ->output.data;
    for (int chapter = 0; chapter < 3; chapter++) {
        const double mark = strtod(times, &times);
        require((mark > 1) == (chapter > 0));
        size_t first = (size_t)(fmax(mark - 0.5, 0) * sound.rate);
        while (first < sound.count && fabsf(sound.samples[first]) < 0.01f)
            first++;
        require(fabs((double)first / sound.rate - mark) < 0.05);
    }
    assert_string_equal(times, "\n");
    free(sound.samples);
}

TEST(one_file_has_its_chapters_cover_and_tags)
{
    paint_cover("red");
    for (const char *const *name = LIST("a.m4b", "a.mp3", "a.opus"); *name; name++) {
        run_ok(SAY "-o %s", *name);
        assert_marks_meet_the_sound(*name);
        assert_has_cover(*name);
        assert_string_equal(
            run_ok("ffprobe -v error -show_entries chapter_tags=title -of default=nw=1:nk=1 %s",
                   *name)
                ->output.data,
            "Ebb\n" AWKWARD "\nÉté\n");
        const process *p = run_ok("PYTHONUTF8=1 mutagen-inspect %s", *name);
        for (const char *const *text =
                 LIST("=Tides\n", "=Zoë Marsh\n", "=Audiobook\n", "Ebb\n", (AWKWARD "\n"), "Été\n");
             *text; text++)
            assert_contains(&p->output, *text);
    }
    run_ok("! ls -d *.parts");
}

TEST(a_damaged_cover_or_a_missing_ffmpeg_is_told_before_any_speech)
{
    run_ok("printf '\\211PNG\\r\\n\\032\\nrot' > cover.png");
    write_covered_book();
    assert_one_line(run("u=$(command -v utter); PATH=/none $u say -f a.epub -o a.m4b"), 1,
                    "apt install ffmpeg");
    assert_int_equal(count_entries("."), 2);
    assert_contains(&run_ok(SAY "-o a.m4b")->errors, "warning: the cover is left out");
    assert_marks_meet_the_sound("a.m4b");
}

/* Stops after so many steps; 0 is all. */
static utter_recording_facts record(const char *path, const char *subtitles, int steps)
{
    const utter_recording_options options = { sizeof options, .speech = &SPEAKING(.speed = 4),
                                              .flags = UTTER_RECORD_ONE_FILE,
                                              .subtitles_file = subtitles };
    utter_book *book;
    utter_recording *recording;
    const utter_recording_facts *facts;
    assert_ok(utter_book_open("a.epub", &book));
    assert_ok(utter_recording_open(voice, book, path, &options, &recording));
    assert_fails(utter_check_recording(book, path, &options), UTTER_EIO, "another utter");
    do
        assert_ok(utter_recording_step(recording, &facts));
    while (!facts->is_complete && --steps);
    const utter_recording_facts last = *facts;
    utter_recording_free(recording);
    utter_book_close(book);
    return last;
}

TEST(stopped_after_any_step_one_file_ends_with_the_same_bytes)
{
    write_book("a.epub", LIST("<p>Up</p>", "<p>In</p>"));
    record("want.opus", "want.srt", 0);
    for (int steps = 1;; steps++) {
        const utter_recording_facts first = record("a.opus", "a.srt", steps);
        if (first.is_complete) break;
        assert_int_not_equal(access("a.opus", F_OK), 0);
        assert_int_equal(record("a.opus", "a.srt", 0).kept, first.made);
        run_ok("cmp want.opus a.opus && cmp want.srt a.srt && rm a.opus a.srt");
        assert_int_equal(count_entries("."), 3);
    }
}

/* The last run finds every part spoken, and so has all of the encoding left for the end. */
TEST(chapters_are_encoded_while_later_ones_are_spoken)
{
    const char *text = "<p>One, two, three, four, five, six, seven, eight, nine, ten, eleven.</p>";
    write_book("a.epub", LIST(text, text, text, text, text, text, "<p>In</p>"));
    const utter_recording_options options = { sizeof options, .speech = &SPEAKING(.speed = 4),
                                              .flags = UTTER_RECORD_ONE_FILE };
    utter_book *book;
    assert_ok(utter_book_open("a.epub", &book));
    for (int run = 0; run < 3; run++) { /* to the end; to the end of the speech; the rest */
        utter_recording *recording;
        const utter_recording_facts *facts;
        assert_ok(
            utter_recording_open(voice, book, run ? "a.m4b" : "want.m4b", &options, &recording));
        do
            assert_ok(utter_recording_step(recording, &facts));
        while (!facts->is_joining);
        require(facts->chapter);
        assert_true(run < 2 ? facts->chapter->number > 4 : facts->chapter->number == 1);
        while (run != 1 && !facts->is_complete)
            assert_ok(utter_recording_step(recording, &facts));
        utter_recording_free(recording);
    }
    utter_book_close(book);
    run_ok("cmp want.m4b a.m4b");
}

/* The tiny voice starts at once, so its parts are given the silence with which others start. */
TEST(a_mark_passes_over_the_silence_before_a_chapter)
{
    write_book("a.epub", LIST(CHAPTERS));
    for (int steps = 1; !record("a.opus", NULL, steps).is_joining; steps++)
        continue;
    run_ok(
        "for f in a.opus.parts/*; do head -c 20000 /dev/zero | cat - $f > late; mv late $f; done");
    assert_int_equal(record("a.opus", NULL, 0).kept, 3);
    assert_marks_meet_the_sound("a.opus");
}

TEST(parts_follow_the_book_and_only_they_are_deleted)
{
    write_book("a.epub", LIST("<p>Up</p>", "<p>In</p>", "<p>On</p>"));
    for (int steps = 1; !record("a.flac", NULL, steps).is_joining; steps++)
        continue;
    run_ok("echo mine > a.flac.parts/mine.pcm");
    write_book("a.epub", LIST("<p>In</p>", "<p>Down</p>"));
    assert_int_equal(record("a.flac", NULL, 0).made, 1);
    record("want.flac", NULL, 0);
    assert_string_equal(run_ok("cmp want.flac a.flac && ls -A a.flac.parts")->output.data,
                        "mine.pcm\n");
}

TEST(killed_at_any_time_the_same_command_ends_with_the_same_m4b)
{
    paint_cover("red");
    run_ok("mkdir out; " SAY "-o want.m4b");
    for (useconds_t wait = 5000;; wait += wait / 2) {
        process *p = without_input(start("exec " SAY "-o out/a.m4b"));
        usleep(wait);
        kill(p->pid, SIGKILL);
        if (finish(p)->signal == 0) break;
        run_ok("test ! -e out/a.m4b || cmp want.m4b out/a.m4b");
    }
    run_ok("cmp want.m4b out/a.m4b");
    assert_int_equal(count_entries("out"), 1);
}

TEST(a_book_down_a_pipe_leaves_no_parts)
{
    write_book("a.epub", LIST("<p>Up</p>", "<p>In</p>"));
    run_ok(SAY "--seed 1 -o /dev/stdout > a && " SAY "--seed 1 | cmp - a");
    assert_int_equal(count_entries("."), 2);
}

/* A chapter that gets its cover later has the same bytes as one that was made with it. */
TEST(a_folder_gets_the_cover_and_a_new_one_without_being_spoken_again)
{
    static const char *const formats[] = { "mp3", "opus", "flac", "wav" };
    write_book("a.epub", LIST(CHAPTERS));
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        run_ok(SAY "-o out --format %s", formats[i]);
    run_ok("echo mine | tee -a out/003*.mp3; cp out/003*.mp3 mine");
    for (const char *const *colour = LIST("red", "blue"); *colour; colour++) {
        paint_cover(*colour);
        for (size_t i = 0; i < COUNT_OF(formats); i++)
            assert_contains(&run_ok(SAY "-o out --format %s --json", formats[i])->errors,
                            "\"chapters_made\":0");
    }
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        assert_has_cover(KEPT("out/001 Ebb.%s", formats[i]));
        run_ok(SAY "-o want --chapters 1 --format %s && cmp want/001*.%s out/001*.%s", formats[i],
               formats[i], formats[i]);
    }
    run_ok("cmp out/003*.mp3 mine");
}

int main(void)
{
    require_program("ffmpeg");
    require_program("mutagen-inspect");
    export_voices();
    voice = open_model(tiny_voice("medium"), 1, UTTER_PRECISION_AUTO);
    const struct CMUnitTest tests[] = {
        shell_test(one_file_has_its_chapters_cover_and_tags),
        shell_test(a_damaged_cover_or_a_missing_ffmpeg_is_told_before_any_speech),
        shell_test(stopped_after_any_step_one_file_ends_with_the_same_bytes),
        shell_test(chapters_are_encoded_while_later_ones_are_spoken),
        shell_test(a_mark_passes_over_the_silence_before_a_chapter),
        shell_test(parts_follow_the_book_and_only_they_are_deleted),
        shell_test(killed_at_any_time_the_same_command_ends_with_the_same_m4b),
        shell_test(a_book_down_a_pipe_leaves_no_parts),
        shell_test(a_folder_gets_the_cover_and_a_new_one_without_being_spoken_again),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    utter_model_close(voice);
    return failures;
}
