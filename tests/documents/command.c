/* utter text, and documents given to utter say. */
#include <jansson.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "audio/decoded.h"
#include "cli/shell.h"
#include "cli/voices.h"
#include "documents/epubs.h"

#define SAY "utter say -m \"$MEDIUM\" -t 1 --speed 4 "
#define assert_prints(words, ...) assert_string_equal(run_ok(__VA_ARGS__)->output.data, words)

TEST(text_prints_a_sentence_a_line)
{
    assert_prints("It is five dollars.\nGo.\n", "utter text 'It is $5.' Go.");
    assert_prints("one hundred and one\n", "echo 101 | utter text -l en_GB");
    assert_prints("101 km\n", "utter text -l de '101 km'");
    assert_prints("sequel two\n",
                  "echo 'sql = sequel' > l && utter text -m \"$MEDIUM\" --lexicon l 'SQL 2'");

    process *p = start("utter text");
    type_text(p->in, "First 2.\n");
    await_output(p, strlen("First two.\n"));
    succeeded(finish(without_input(p)));
}

TEST(the_extension_or_a_switch_tells_the_markup)
{
    run_ok("printf '<p>A **b**</p>' | tee a.HTM > a.txt; printf 'Top\\n===\\nb' > a.md");
    assert_prints("A star star b star star.\n", "utter text -f a.HTM");
    assert_prints("A star star b star star.\n", "utter text -f a.txt --markup html");
    assert_prints("Top.\nb.\n", "utter text -f a.md");
    assert_prints("a star star b star star\n", "utter text --markup none 'a **b**'");
}

TEST(other_encodings_are_read_when_named)
{
    static const char *const cases[][2] = {
        { "utf-16", "\\377\\376\\351\\0\\031\\040s\\0" },
        { "UTF-16BE", "\\0\\351\\040\\031\\0s" },
        { "windows-1252", "\\351\\222s" },
        { "latin1", "\\351\\222s" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_prints("é's\n", "printf '%s' | utter text --encoding %s", cases[i][1], cases[i][0]);

    const char *text = KEPT("a%s", repeated("\x93\xFA", 3000)); /* A block ends inside one. */
    write_file("long", text, strlen(text));
    assert_prints(KEPT("a%s", repeated("日", 3000)),
                  "utter text -f long --encoding shift_jis | tr -d '\\n'");
    assert_one_line(run("printf 'a\\n\\223' | utter text --encoding shift_jis"), 1,
                    "line 2 of the standard input is not valid shift_jis");
}

TEST(a_byte_order_mark_tells_the_encoding_and_other_bytes_stop_all_sound)
{
    assert_prints("é\n", "printf '\\377\\376\\351\\0' | utter text");
    assert_prints("é.\n", "printf '<meta charset=latin1><p>\\351' > a.html; utter text -f a.html");
    const char *text = KEPT("%scaf\xE9.", repeated("Go on.\n", 10000));
    write_file("late", text, strlen(text));
    const process *p = run(SAY "-f late");
    assert_one_line(p, 1, "line 10001 of the text is not valid UTF-8");
    assert_int_equal(p->output.size, 0);
}

TEST(a_text_is_a_book_where_chapters_matter)
{
    const char *body = repeated("The tide went out over the sand, and the boats lay down. ", 100);
    const char *text =
        KEPT("Title: A\n\n*** START OF THE PROJECT GUTENBERG EBOOK A ***\n\nChapter 1\n\n%s", body);
    write_file("pg.txt", text, strlen(text));
    assert_prints("1\tProject Gutenberg's header\tleft out: imprint\n2\tChapter 1\n",
                  "utter text -f pg.txt --chapters list | cut -f 1,2,4");
    assert_prints("Chapter one.\n", "utter text -f pg.txt | sed -n 1p");
    /* 1,200 short words at twice the pace */
    assert_prints(
        "0:02\n",
        "utter say -f pg.txt --chapters list --speed 2.2 | sed -n 2p | cut -f 3 | cut -c 1-4");

    run_ok("printf '# Ebb\\nUp.\\n# Flood\\n\"In.\"' > a.md; " SAY "-f a.md -o out");
    run_ok("test -s 'out/002 Flood.mp3'");
    assert_prints("Ebb.\nUp.\n", "cat a.md | utter text --chapters 1");
    assert_one_line(run(SAY "-f a.md -o out --dialogue-voice 1"), 1, "no second voice");
}

TEST(a_book_in_another_language_gets_one_warning)
{
    write_edition("a.epub", "<dc:language>fr</dc:language>", LIST("<p>Un", "<p>Deux"));
    write_zip("b.epub",
              book_members(LIST("", ""), LIST("OPS/0.html", "<html lang='fr'><p>Un", "OPS/1.html",
                                              "<html lang='fr'><p>Deux")),
              NULL);
    for (const char *const *rest =
             LIST("a.epub -o a", "a.epub > a.wav", "b.epub -o b", "b.epub > b.wav");
         *rest; rest++)
        assert_prints("1\n", "{ " SAY "-f %s; } 2>&1 | grep -c fr_FR-siwis-medium", *rest);
}

TEST(mistakes_are_found_before_the_model_is_needed)
{
    static const struct {
        const char *command, *words;
        int status;
    } mistakes[] = {
        { "text ''", "empty", 1 },
        { "text -f latin", "line 1 of the text is not valid UTF-8", 1 },
        { "say -f latin --encoding runes", "not an encoding", 2 },
        { "say a --lexicon latin", "line 1 of latin", 1 },
        { "say a --subtitles a.txt -o a.wav", ".srt, .vtt or .json", 2 },
        { "say a --chapters 1", "only a book", 2 },
        { "say -f a.epub -o out --chapters 2", "1 chapters", 2 },
        { "say -f a.epub -o out --subtitles a.srt", "--subtitles srt", 2 },
        { "say -f a.epub -o out --format m4a", "book.m4b", 2 },
        { "say -f a.epub -o out --raw", "leave out", 2 },
        { "say -f cut.epub -o out", "cut short", 1 },
    };
    write_book("a.epub", LIST("a"));
    run_ok("printf 'caf\\351 ' > latin; head -c 300 a.epub > cut.epub");
    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        assert_one_line(run("utter %s", mistakes[i].command), mistakes[i].status,
                        mistakes[i].words);
    assert_int_equal(count_entries("."), 3);
}

static double number_at(const json_t *list, size_t index, const char *key)
{
    return json_number_value(json_object_get(json_array_get(list, index), key));
}

TEST(a_book_may_go_to_one_file_with_subtitles)
{
    write_book("book", LIST("<h1>Ebb</h1>", "<h1>No</h1>", "<p>Pay &#36;3</p>"));
    assert_prints("1\tEbb\n2\tNo\n3\tPay $3\n", "utter say -f book --chapters list | cut -f 1,2");
    assert_prints("No.\nPay three dollars.\n", "utter text -f book --chapters 2-");
    run_ok(SAY "-f book --chapters 1,3 -o a.wav --subtitles a.json");

    const decoded sound = decode_file("a.wav");
    json_t *root = json_load_file("a.json", 0, NULL);
    const json_t *sentences = json_object_get(root, "sentences");
    const json_t *words = json_object_get(json_array_get(sentences, 1), "words");
    assert_int_equal(json_array_size(sentences), 2);
    assert_string_equal(json_string_value(json_object_get(json_array_get(words, 1), "text")), "$3");
    require(number_at(sentences, 1, "start") > number_at(sentences, 0, "end") + 0.99);
    require(number_at(words, 1, "start") > number_at(sentences, 1, "start"));
    require(fabs(number_at(sentences, 1, "end") - (double)sound.count / sound.rate) < 0.002);
    json_decref(root);
    free(sound.samples);
}

TEST(killed_at_any_time_the_same_command_ends_with_the_same_files)
{
    write_book("a.epub", LIST("<p>One. Up.</p>", "<p>Two</p>", "<p>Three. On.</p>", "<p>Four</p>"));
    const process *done = run_ok(SAY "-f a.epub -o want --subtitles srt --json");
    assert_contains(&done->errors, "\"chapters_made\":4,\"chapters_kept\":0");
    assert_int_equal(count_entries("want"), 10);
    for (useconds_t wait = 5000;; wait += wait / 4) {
        process *p = without_input(start("exec " SAY "-f a.epub -o out --subtitles srt"));
        usleep(wait);
        kill(p->pid, SIGKILL);
        if (finish(p)->signal == 0) break;
    }
    run_ok("diff -r want out");
}

TEST(a_terminal_is_shown_a_bar_with_the_time_left)
{
    write_book("a.epub", LIST(KEPT("<h1>Ebb</h1>%s", repeated("Keep rowing. ", 20000))));
    const int terminal = open_terminal();
    buffer screen = { 0 };
    process *p = start("exec " SAY "-f a.epub -o out 2> %s", ptsname(terminal));
    await_screen(terminal, &screen, " left  1: Ebb");
    kill(p->pid, SIGINT);
    assert_int_equal(finish(p)->signal, SIGINT);
    assert_contains(&screen, "\r[     ");
    buffer_free(&screen);
    close(terminal);
}

int main(void)
{
    export_voices();
    const struct CMUnitTest tests[] = {
        shell_test(text_prints_a_sentence_a_line),
        shell_test(the_extension_or_a_switch_tells_the_markup),
        shell_test(other_encodings_are_read_when_named),
        shell_test(a_byte_order_mark_tells_the_encoding_and_other_bytes_stop_all_sound),
        shell_test(a_text_is_a_book_where_chapters_matter),
        shell_test(a_book_in_another_language_gets_one_warning),
        shell_test(mistakes_are_found_before_the_model_is_needed),
        shell_test(a_book_may_go_to_one_file_with_subtitles),
        shell_test(killed_at_any_time_the_same_command_ends_with_the_same_files),
        shell_test(a_terminal_is_shown_a_bar_with_the_time_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
