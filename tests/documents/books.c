/* utter_recording: a book's chapters in a folder, stopped, resumed and brought up to date. */
#include <jansson.h>
#include <math.h>
#include <sndfile.h>
#include <stdio.h>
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
#define TITLE(text) "<title>" text "</title>"
#define BY(text) "<creator>" text "</creator>"
#define ID(text) "<identifier>" text "</identifier>"
#define STORED .rate = 8000, .speed = 1, .subtitles = UTTER_SUBTITLES_SRT
#define WAV .format = UTTER_FORMAT_WAV
#define AUDIO(...) ((utter_writer_options){ .size = sizeof(utter_writer_options), __VA_ARGS__ })

static utter_model *voice;
static const char *last_warning; /* of the latest recording */

typedef struct {
    const char *const *bodies; /* by default the three above */
    const char *chapters, *setting;
    utter_format format;
    uint32_t subtitles, rate;
    int steps;            /* 0 is all */
    const char *metadata; /* of the package, in place of the usual title and author */
    float speed;          /* by default 2 */
    const utter_model *model;
    const char *contents; /* the items for listed_members(), or NULL */
} order;

static const char *write_ordered_book(order o)
{
    const char *const *usual = LIST(EBB, SLACK, FLOOD), *const *bodies =
                                                            o.bodies ? o.bodies : usual;
    if (!o.contents) return write_edition("a.epub", o.metadata, bodies);
    return write_zip("a.epub", listed_members(o.contents, bodies, ""), NULL);
}

static utter_status try_recording(const char *folder, order o, utter_recording_facts *last)
{
    const utter_speak_options speech =
        SPEAKING(.speed = o.speed > 0 ? o.speed : 2, .settings = LIST(o.setting));
    const utter_writer_options audio = AUDIO(.format = o.format, .output_rate = o.rate);
    const utter_recording_options options = { sizeof options, o.subtitles, &speech,
                                              .audio = &audio };
    utter_book *book;
    utter_recording *recording;
    assert_ok(utter_book_open(write_ordered_book(o), &book));
    if (o.chapters) assert_ok(utter_book_select(book, o.chapters));
    utter_status status =
        utter_recording_open(o.model ? o.model : voice, book, folder, &options, &recording);
    *last = (utter_recording_facts){ 0 };
    last_warning = "";
    for (int i = 0; status == UTTER_OK && !last->is_complete && (!o.steps || i < o.steps); i++) {
        const utter_recording_facts *facts;
        status = utter_recording_step(recording, &facts);
        require(last->done <= facts->done && facts->done <= facts->total);
        *last = *facts;
        if (facts->warning) last_warning = KEPT("%s", facts->warning);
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

/* It must be refused with these words, and the folder left as it was. */
#define assert_refused(words, folder, ...)                                                         \
    assert_order_refused(words, folder, (order){ __VA_ARGS__ })
static void assert_order_refused(const char *words, const char *folder, order o)
{
    run_ok("rm -rf before; cp -pR %s before", folder);
    assert_fails(try_recording(folder, o, &(utter_recording_facts){ 0 }), UTTER_EINVAL, words);
    run_ok("diff -r before %s", folder);
}

/* Changes some bytes in place, as a tagger does where there is padding. */
static void retouch(const char *path, const char *from, const char *to)
{
    buffer bytes = read_file(path);
    char *at = memmem(bytes.data, bytes.size, from, strlen(from));
    require(at);
    for (; *to; to++)
        *at++ = *to;
    write_file(path, bytes.data, bytes.size);
    buffer_free(&bytes);
}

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
    run_ok("truncate -s 0 out/001*; rm out/002*; touch out/mine.wav out/.utter-99999999-0.part");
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

/* ---- Whose folder it is ---------------------------------------------------------------------- */

#define SEA "<h1>I</h1>The sea is calm and grey", "<h1>II</h1>We row home at dusk"
#define SEA_EDITED "<h1>I</h1>The sea is calm, and grey!", "<h1>II</h1>We row home at dawn"
#define HILL "<h1>I</h1>The hill is steep and green", "<h1>II</h1>We walk up at noon"
#define MORE "<h1>III</h1>Then it rains for a week and a day, and nobody goes out of the house"

TEST(another_book_is_refused_and_an_edition_resumes)
{
    static const char *const metadata[] = { TITLE("Poems") BY("Ann"), "", ID("0"),
                                            TITLE("Unknown") BY("Unknown") ID("0") };
    for (size_t i = 0; i < COUNT_OF(metadata); i++) {
        const char *m = metadata[i], *folder = KEPT("%zu", i);
        assert_made(2, folder, LIST(SEA), WAV, .metadata = m);
        assert_refused("another book", folder, LIST(HILL), WAV, .metadata = m);
        assert_refused("another book", folder, LIST(HILL), .chapters = "1", .metadata = m);
        assert_made(2, folder, LIST(SEA_EDITED), WAV, .metadata = m);
    }
    assert_refused("\"Poems\" by Ann", "0", LIST(SEA_EDITED), .metadata = TITLE("Poems") BY("Bo"));
    assert_made(1, "0", LIST(SEA_EDITED, MORE), WAV, .metadata = TITLE("Poems") BY("Ann") ID("2"));
    assert_made(0, "0", LIST(SEA_EDITED, MORE), WAV, .metadata = TITLE("Verse") BY("Ann") ID("2"));
    assert_refused("another book", "0", LIST("<h1>I</h1>The sea is calm, and grey!"), WAV,
                   .metadata = TITLE("Verse") BY("Ann") ID("a selection"));
    run_ok("rm 0/*.wav");
    assert_made(2, "0", LIST(HILL), WAV);
    run_ok("grep -q Tides 0/playlist.m3u");
}

static const char *random_words(uint64_t seed, int count)
{
    buffer text = { 0 };
    for (int i = 0; i < count; i++)
        assert_ok(buffer_printf(&text, "w%d ", test_random_between(&seed, 0, 300)));
    return keep_until_exit(text.data);
}

TEST(a_long_book_is_known_by_a_sample_of_its_words)
{
    const char *a = random_words(1, 3000), *b = random_words(2, 3000), *c = random_words(3, 3000);
    const char *licence = random_words(4, 2000), *sequel = random_words(5, 60000);
    assert_made(1, "out", LIST(EBB, a, b, licence), .chapters = "1");
    assert_refused("another book", "out", LIST(EBB, c, sequel, licence), .chapters = "1");
    assert_made(0, "out", LIST(EBB, a, c, licence), .chapters = "1");
    assert_made(0, "out", LIST(EBB, a, c, sequel, licence), .chapters = "1");
}

TEST(a_shared_licence_does_not_make_two_books_one)
{
    const char *a = random_words(1, 500), *b = random_words(2, 500),
               *licence = random_words(3, 2000);
    static const char *const metadata[][2] = {
        { TITLE("Poems") BY("Ann") ID("1"), TITLE("Poems") BY("Ann") ID("2") }, { "", "" }
    };
    for (size_t i = 0; i < COUNT_OF(metadata); i++) {
        const char *folder = KEPT("%zu", i), *other = metadata[i][1];
        assert_made(1, folder, LIST(EBB, a, licence), .chapters = "1", .metadata = metadata[i][0]);
        assert_refused("another book", folder, LIST(EBB, b, licence), .chapters = "1",
                       .metadata = other);
        assert_made(0, folder, LIST(EBB, a, b, licence), .chapters = "1", .metadata = other);
    }
}

TEST(no_run_deletes_most_of_a_folder)
{
    static const char *const metadata[] = { TITLE("Poems") BY("Ann"),
                                            TITLE("Poems") BY("Ann") ID("isbn") };
    for (size_t i = 0; i < COUNT_OF(metadata); i++) {
        const char *m = metadata[i], *folder = KEPT("%zu", i);
        assert_made(5, folder, LIST(EBB, FLOOD, SEA, MORE), WAV, .metadata = m);
        assert_refused("choose another folder", folder, LIST(EBB, FLOOD), WAV, .metadata = m);
        assert_made(0, folder, LIST(SEA, MORE), WAV, .metadata = m);
        assert_int_equal(count_entries(folder), 5);
    }
    assert_made(2, "part", LIST(EBB, FLOOD, MORE), WAV, .chapters = "1-2");
    assert_refused("most of the sound", "part", LIST(MORE), WAV);
}

TEST(accents_may_be_composed_or_not)
{
    assert_made(1, "out", LIST(EBB), WAV, .metadata = TITLE("Été") BY("Zoë"));
    assert_made(0, "out", LIST(EBB), WAV, .metadata = TITLE("E\u0301te\u0301") BY("Zoe\u0308"));
    assert_made(0, "out", LIST(EBB), WAV, .metadata = TITLE("Été") BY("Zoë"));
}

/* ---- The user's files ------------------------------------------------------------------------ */

TEST(a_file_that_utter_did_not_write_is_never_replaced)
{
    run_ok("mkdir out; cd out; for f in playlist.m3u '003 Flood.mp3' '001 Ebb.srt' '009 Old.mp3'; "
           "do echo mine > \"$f\"; done; ln -s ../gone '001 Ebb.wav'");
    assert_fails(try_recording("out", (order){ WAV }, &(utter_recording_facts){ 0 }), UTTER_EINVAL,
                 "001 Ebb.wav is not listed");
    run_ok("rm out/*.wav");
    assert_refused("003 Flood.mp3 is not listed", "out", 0);
    assert_refused("001 Ebb.srt", "out", .chapters = "1", .subtitles = UTTER_SUBTITLES_SRT);
    assert_made(2, "out", .bodies = LIST(EBB, SLACK));
    assert_non_null(strstr(last_warning, "playlist.m3u"));
    assert_string_equal(run_ok("cat out/*.m3u out/003* out/*.srt out/009*")->output.data,
                        repeated("mine\n", 4));

    utter_book *book;
    utter_recording *recording;
    const utter_recording_facts *facts;
    assert_ok(utter_book_open("a.epub", &book));
    assert_ok(utter_recording_open(voice, book, "late", NULL, &recording));
    assert_ok(utter_recording_step(recording, &facts));
    write_file("late/001 Ebb.mp3", "mine", 4);
    while (utter_recording_step(recording, &facts) == UTTER_OK)
        require(!facts->is_complete);
    assert_int_equal(bytes_in_file("late/001 Ebb.mp3"), 4);
    utter_recording_free(recording);
    utter_book_close(book);
}

TEST(a_chapter_that_the_user_changed_is_kept_and_never_replaced)
{
    assert_made(3, "out", .subtitles = UTTER_SUBTITLES_SRT);
    retouch("out/002 Été 2 3.mp3", "Tides", "Waves");
    retouch("out/002 Été 2 3.srt", "2/3", "3/4");
    retouch("out/playlist.m3u", "Tides", "Waves");
    run_ok("echo TAG | tee -a out/003*.mp3; mkdir mine; cp out/002* out/003*.mp3 out/*.m3u mine");
#define assert_mine_are_kept()                                                                     \
    run_ok("cd mine; for f in *; do cmp \"$f\" \"../out/$f\" || exit; done")

    assert_made(0, "out", .subtitles = UTTER_SUBTITLES_SRT);
    assert_made(3, "out", .subtitles = UTTER_SUBTITLES_VTT);
    assert_refused("002 Été 2 3.mp3 has been changed", "out",
                   .bodies = LIST(EBB, SLACK_EDITED, FLOOD));
    assert_refused("has been changed", "out", .setting = "noise_scale=0.1");
    assert_made(1, "out", LIST(SLACK), .subtitles = UTTER_SUBTITLES_SRT);
    assert_mine_are_kept();
    run_ok("test ! -e 'out/001 Ebb.mp3' -a ! -e 'out/003 Flood.srt'");
    assert_made(1, "out", .chapters = NULL);
    assert_mine_are_kept();

    run_ok("rm out/*.m3u; truncate -s 100 out/001*.mp3");
    assert_made(0, "out", .chapters = NULL);
    assert_non_null(strstr(last_warning, "001 Ebb.mp3 is shorter"));
    run_ok("grep -q '^003 Flood.mp3' out/playlist.m3u");
}

TEST(part_of_a_book_in_another_format_keeps_the_playlist_whole)
{
    assert_made(3, "out", 0);
    assert_made(1, "out", .chapters = "2", .format = UTTER_FORMAT_OPUS);
    assert_string_equal(run_ok("grep -v '^#' out/playlist.m3u")->output.data,
                        "001 Ebb.mp3\n002 Été 2 3.opus\n003 Flood.mp3\n");
}

TEST(part_of_a_new_edition_keeps_the_playlist_whole)
{
    assert_made(3, "out", 0);
    assert_made(1, "out", LIST("<h1>Neap</h1>", EBB, SLACK, FLOOD), .chapters = "1");
    assert_string_equal(run_ok("grep -v '^#' out/playlist.m3u")->output.data,
                        "001 Neap.mp3\n001 Ebb.mp3\n002 Été 2 3.mp3\n003 Flood.mp3\n");
}

TEST(subtitles_follow_their_chapters_without_being_asked_for_again)
{
    assert_made(3, "out", WAV, .subtitles = UTTER_SUBTITLES_SRT);
    assert_made(3, "out", WAV, .speed = 1);
    assert_made(0, "out", LIST(FLOOD, EBB, SLACK), WAV, .speed = 1);
    assert_made(3, "want", LIST(FLOOD, EBB, SLACK), WAV, .speed = 1,
                .subtitles = UTTER_SUBTITLES_SRT);
    run_ok("diff -r want out");

    run_ok("rm out/*.wav");
    assert_made(2, "out", LIST(SEA), WAV);
    run_ok("! ls out/*.srt");
}

/* ---- Cost ------------------------------------------------------------------------------------ */

TEST(chapters_of_one_title_are_renumbered)
{
#define STARS "<h1>On</h1>A", "<h1>On</h1>Be", "<h1>On</h1>Sea", "<h1>On</h1>Dee"
    assert_made(4, "out", LIST(STARS), WAV);
    assert_made(1, "out", LIST("<h1>On</h1>Go", STARS), WAV);
    assert_made(0, "out", LIST(STARS), WAV);
}

TEST(a_model_is_known_by_all_its_bytes_and_not_by_its_place)
{
    const char *path = tiny_voice("medium");
    run_ok("cp '%s' a.onnx; cp a.onnx b.onnx; (cat '%s.json'; printf %%200000s) > a.onnx.json; "
           "cp a.onnx.json b.onnx.json",
           path, path);
    for (int i = 0; i < 3; i++) {
        if (i == 2) run_ok("echo | dd of=b.onnx.json bs=1 seek=100000 conv=notrunc");
        utter_model *model = open_model(i ? "b.onnx" : "a.onnx", 1, UTTER_PRECISION_AUTO);
        assert_made(i != 1, "out", LIST(EBB), WAV, .model = model);
        utter_model_close(model);
    }
}

TEST(a_model_is_known_by_the_files_that_it_was_opened_from)
{
    const char *path = tiny_voice("medium");
    run_ok("cp '%s' a.onnx; cp '%s.json' a.onnx.json", path, path);
    utter_model *model = open_model("a.onnx", 1, UTTER_PRECISION_AUTO);
    run_ok("rm a.onnx; mv a.onnx.json moved.json");
    assert_made(1, "out", LIST(EBB), WAV, .model = model);
    run_ok("echo other | tee a.onnx a.onnx.json");
    assert_made(0, "out", LIST(EBB), WAV, .model = model);
    assert_made(0, "out", LIST(EBB), WAV);
    utter_model_close(model);
}

static double bytes_written(void)
{
    FILE *file = fopen("/proc/self/io", "r");
    char line[64] = "";
    while (file && fgets(line, sizeof line, file) && strncmp(line, "wchar:", 6) != 0)
        continue;
    if (file) fclose(file);
    return strtod(line + 6, NULL);
}

/* The chapters are copies, which need no speaking, so the manifest is most of what is written. */
TEST(a_long_book_writes_no_more_for_each_chapter)
{
    if (bytes_written() == 0) {
        print_message("skipped: this system does not count a process's writes\n");
        skip();
    }
    double each[2];
    for (int i = 0; i < 2; i++) {
        const char *bodies[301] = { 0 }, *folder = KEPT("%d", i);
        const int count = i ? 300 : 30;
        for (int j = 0; j < count; j++)
            bodies[j] = EBB;
        assert_made(1, folder, LIST(EBB), .rate = 8000);
        const double before = bytes_written();
        assert_made(0, folder, bodies, .rate = 8000);
        each[i] = (bytes_written() - before) / count;
    }
    assert_true(each[1] < 1.1 * each[0]);
}

/* ---- Stored folders -------------------------------------------------------------------------- */

/* With one time for all, which a checkout does not keep. */
static void copy_sample(const char *name)
{
    run_ok("rm -rf out; cp -R '" TESTS_DIR "/data/documents/%s' out && chmod -R u+w out && "
           "touch -t 202601010000 out/* out/.utter*",
           name);
}

/* That of version 2 was stopped in its last chapter, and has a journal. */
TEST(stored_folders_are_resumed)
{
    for (int version = 1; version <= 2; version++) {
        copy_sample(KEPT("book-%d", version));
        assert_made(version - 1, "out", STORED);
        assert_made(0, "out", STORED);
        assert_string_equal(last_warning, "");
        run_ok("for f in '" TESTS_DIR "'/data/documents/book-%d/0*; do "
               "cmp \"$f\" \"out/${f##*/}\" || exit; done",
               version);
        assert_made(1, "out", LIST(SLACK_EDITED, FLOOD), STORED);
        assert_int_equal(count_entries("out"), 6);
    }
}

/* Earlier releases made a chapter of each file, and of the front matter too. */
TEST(a_folder_outlives_a_change_in_where_chapters_end)
{
    static const char contents[] = "<li><a href='0.html'>Ebb</a><li><a href='2.html'>Flood</a>";
    const char *const *stored = LIST(EBB, "<h2>Été: 2/3?</h2>", "<h1>Flood</h1><p>On.</p>");
    copy_sample("book-1");
    assert_made(2, "out", stored, STORED, .contents = contents);
    run_ok("ls out/*.mp3 | tr -d '\\n' | grep -x 'out/001 Ebb.mp3out/002 Flood.mp3'");

    const char *const *bodies = LIST(EBB, KEPT("<p>%s", repeated("Row on. ", 9)), FLOOD);
    assert_made(3, "joined", .bodies = bodies);
    run_ok("printf tag >> 'joined/003 Flood.mp3'");
    assert_made(2, "joined", bodies, .contents = contents);
    run_ok("test -e 'joined/003 Flood.mp3' && test -e 'joined/002 Flood.mp3' && ! ls joined/*Row*");

    bodies = LIST(EBB, "<section epub:type='imprint'><p>Us</p></section>", FLOOD);
    assert_made(3, "matter", bodies, .chapters = "all");
    assert_made(0, "matter", .bodies = bodies);
    assert_int_equal(count_entries("matter"), 5);
    assert_made(2, "body", .bodies = bodies);
    assert_made(0, "body",
                .bodies = LIST(EBB, FLOOD, bodies[1])); /* a run of the whole book, which tidies */
    assert_int_equal(count_entries("body"), 4);
}

TEST(a_folder_of_version_1_is_protected)
{
    copy_sample("book-1");
    assert_refused("another book", "out", STORED, .metadata = TITLE("Waves") BY("Zoë Marsh"));
    assert_refused("another book", "out", STORED, .metadata = TITLE("Tides") BY("Bo"));
    assert_refused("another book", "out", LIST(HILL), STORED);
    assert_refused("another book", "out", LIST(EBB "Up", SLACK_EDITED, FLOOD "On"), STORED);
    assert_refused("with those options", "out", STORED, .setting = "noise_scale=0.1");
    assert_made(0, "out", STORED);
    assert_made(3, "out", STORED, .setting = "noise_scale=0.1");

    copy_sample("book-1");
    retouch("out/002 Été 2 3.mp3", "Tides", "Waves");
    run_ok("touch -r out/001*.mp3 out/002*.mp3; echo mine.mp3 >> out/playlist.m3u");
    retouch("out/003 Flood.srt", "In", "Up");
    assert_refused("chapter 2 would", "out", LIST(EBB, SLACK_EDITED, FLOOD), STORED);
    assert_refused("chapter 3 would", "out", LIST(EBB, SLACK, FLOOD "Up."), STORED);
    assert_made(0, "out", STORED);
    run_ok("grep -q mine out/playlist.m3u");

    copy_sample("book-1-tagged"); /* A tagger has put a composer in its padding. */
    assert_made(0, "out", LIST(EBB), .rate = 8000, .speed = 1, .format = UTTER_FORMAT_OPUS);
    assert_refused("chapter 1 would", "out", .rate = 8000, .format = UTTER_FORMAT_OPUS);

    copy_sample("book-1-untitled");
    assert_refused("another book", "out", LIST("<h1>Ebb</h1>Up"), STORED, .metadata = "");
    assert_made(1, "out", LIST(EBB), .rate = 8000, .speed = 1, .metadata = "",
                .format = UTTER_FORMAT_WAV);
    assert_made(0, "out", LIST(EBB), .rate = 8000, .speed = 1, .metadata = "");
}

/* Chapters of these many sentences, each of which has a word that is `word`. */
static const char *const *rowing_book(const char *counts, const char *word)
{
    static const char *bodies[8];
    for (size_t i = 0; i <= strlen(counts); i++)
        bodies[i] =
            !counts[i] ? NULL
                       : KEPT("<h1>Day %c</h1><p>%s", (char)('A' + i),
                              repeated(KEPT("We %s on and on. ", word), (size_t)(counts[i] - '0')));
    return bodies;
}

/* The changed word stands for a normaliser that words the same text in another way. */
TEST(a_folder_of_version_1_outlives_a_change_in_how_its_text_is_read)
{
    assert_made(5, "out", rowing_book("28395", "row"), .rate = 8000, WAV);
    const char *path = "out/.utter-book.json", *name;
    json_t *manifest = json_load_file(path, 0, NULL), *files = json_object_get(manifest, "files"),
           *entry;
    json_object_del(files, "playlist.m3u");
    json_object_foreach(files, name, entry)
        json_object_del(entry, "checksum");
    json_t *old = json_pack("{s:i, s:s, s:O}", "version", 1, "title", "Tides", "files", files);
    require(json_dump_file(old, path, 0) == 0);
    json_decref(old);
    json_decref(manifest);

    assert_refused("another book", "out", rowing_book("82939", "run"), .rate = 8000, WAV);
    assert_made(5, "out", rowing_book("28395", "run"), .rate = 8000, WAV);
    assert_made(0, "out", rowing_book("28395", "run"), .rate = 8000, WAV);
}

TEST(a_copy_of_a_folder_of_version_1_is_resumed_and_all_in_doubt_is_named)
{
    copy_sample("book-1");
    run_ok("touch out/*");
    assert_made(0, "out", STORED);
    assert_refused("chapters 1-3 would be replaced, but they were edited or copied", "out", STORED,
                   .setting = "noise_scale=0.1");
    run_ok("rm out/002*");
    assert_refused("chapters 1, 3 would", "out", STORED, .setting = "noise_scale=0.1");

    copy_sample("book-1");
    run_ok("touch out/* out/.utter-book.json");
    assert_made(1, "out", LIST(EBB, SLACK_EDITED, FLOOD), STORED);
}

/* The sample, at a speed of 2, was stopped in its second chapter. */
TEST(a_folder_of_version_1_at_another_speed_is_made_again)
{
    copy_sample("book-1-fast");
    assert_made(3, "out", .rate = 8000);
}

TEST(a_folder_that_does_not_suit_is_left_alone)
{
    static const char *const records[][2] = {
        { "{\"version\": 3, \"title\": \"Tides\", \"files\": {}}", "from a later utter" },
        { "{\"vers", "is damaged" },
    };
    utter_recording_facts facts;
    run_ok("mkdir out");
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        write_file("out/.utter-book.json", records[i][0], strlen(records[i][0]));
        assert_fails(try_recording("out", (order){ 0 }, &facts), UTTER_EFORMAT, records[i][1]);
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
        shell_test(another_book_is_refused_and_an_edition_resumes),
        shell_test(a_long_book_is_known_by_a_sample_of_its_words),
        shell_test(no_run_deletes_most_of_a_folder),
        shell_test(a_shared_licence_does_not_make_two_books_one),
        shell_test(part_of_a_new_edition_keeps_the_playlist_whole),
        shell_test(subtitles_follow_their_chapters_without_being_asked_for_again),
        shell_test(accents_may_be_composed_or_not),
        shell_test(a_model_is_known_by_the_files_that_it_was_opened_from),
        shell_test(a_folder_of_version_1_outlives_a_change_in_how_its_text_is_read),
        shell_test(a_copy_of_a_folder_of_version_1_is_resumed_and_all_in_doubt_is_named),
        shell_test(a_file_that_utter_did_not_write_is_never_replaced),
        shell_test(a_chapter_that_the_user_changed_is_kept_and_never_replaced),
        shell_test(part_of_a_book_in_another_format_keeps_the_playlist_whole),
        shell_test(chapters_of_one_title_are_renumbered),
        shell_test(a_model_is_known_by_all_its_bytes_and_not_by_its_place),
        shell_test(a_long_book_writes_no_more_for_each_chapter),
        shell_test(stored_folders_are_resumed),
        shell_test(a_folder_outlives_a_change_in_where_chapters_end),
        shell_test(a_folder_of_version_1_is_protected),
        shell_test(a_folder_of_version_1_at_another_speed_is_made_again),
        shell_test(a_folder_that_does_not_suit_is_left_alone),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    utter_model_close(voice);
    return failures;
}
