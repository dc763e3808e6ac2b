/* Markdown, HTML and SSML as words, and what must hold for any text. */
#include <stdlib.h>
#include <string.h>

#include "documents/markup.h"
#include "documents/reading.h"
#include "text/sentences/sentences.h"

#define assert_cases(cases, kind)                                                                  \
    for (size_t i = 0; i < COUNT_OF(cases); i++)                                                   \
    assert_string_equal(words_of((cases)[i][0], SPEAKING(.markup = (kind))), (cases)[i][1])

TEST(ordinary_text_is_read_as_a_person_would)
{
    static const char *const cases[][2] = {
        { "In 1906 Edward VII paid $340.",
          "In nineteen oh six Edward the seventh paid three hundred forty dollars." },
        { "The 6:00 ferry costs $3.05; the 9:07 costs $1.",
          "The six o'clock ferry costs three dollars and five cents; the nine oh seven costs one "
          "dollar." },
        { "Due 2031-04-09, or 11/23/2031 at the latest.",
          "Due April ninth, twenty thirty-one, or November twenty-third, twenty thirty-one at the "
          "latest." },
        { "Prof. A. Heron walked 2.5 km to Elm St. Then it rained.",
          "Professor A Heron walked two point five kilometers to Elm Street. | Then it rained." },
        { "Part Two\n\nThe tide was\nalready out.", "Part Two | The tide was already out." },
        { "“The key? I couldn’t.”", "\"The key? | I couldn't.\"" },
        { "Soup is ready 🍲👩🏽‍🍳 come down.", "Soup is ready come down." },
        { "?! …", "" },
        { "Go.\n\n* * *\n\nStop.", "Go. | Stop." },
        { "It cost\r\n$5\r\nmillion in\r\n1990. So.",
          "It cost five million dollars in nineteen ninety. | So." },
    };
    assert_cases(cases, UTTER_MARKUP_AUTO);
    assert_cases(cases, UTTER_MARKUP_NONE);
}

TEST(markdown_is_the_same_whole_and_as_it_arrives)
{
    static const char *const cases[][2] = {
        { "## Plan\n- Water the **ferns**\n- See [the map](map.html)",
          "Plan. | Water the ferns. | See the map." },
        { "\uFEFF# Title #\r\n\r\nA *b* _c_ ~~d~~ `e` ![f](g.png \"h\")!",
          "Title. | A b c d e f!" },
        { "Steps:\n\n1. Mix\n2. Bake it\n   well", "Steps: | one: Mix. | two: Bake it well." },
        { "- [x] done\n  * inner?", "done. | inner?" },
        { "> Said\n> twice.", "Said twice." },
        { "| Fruit | Cost |\n|---|--:|\n| Fig | $2 |", "Fruit, Cost. | Fig, two dollars." },
        { "Use `<b>` or `&amp;`, <i>not</i> `<think>`.",
          "Use <b> or ampersand amp;, not <think>." },
        { "Run:\n```sh\nmake all\nmake test\n```\nDone.", "Run: | Done." },
        { "2 * 3 is six\\!", "two times three is six!" },
        { "[S1] Hi! (laughs) [S2] **No.**", "[S1] Hi! | (laughs) [S2] No." },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(words_of(cases[i][0], SPEAKING(.markup = UTTER_MARKUP_MARKDOWN)),
                            cases[i][1]);
        assert_string_equal(words_of(cases[i][0], SPEAKING(.markup = UTTER_MARKUP_AUTO)),
                            cases[i][1]);
    }
    assert_string_equal(words_of("A **b** [c](d).", SPEAKING(.markup = UTTER_MARKUP_NONE)),
                        "A star star b star star [c](d).");
}

TEST(a_markdown_document_has_more)
{
    static const char *const cases[][2] = {
        { "---\ntitle: x\n---\nTop\n===\nSee [it][a].\n\n[a]: http://example.com",
          "Top. | See it." },
        { "Tom &amp; <b>Ann</b>&#33;<!-- no -->", "Tom and Ann!" },
        { "<div>\n<p>In a block</p>\n</div>\n\nAfter", "In a block. | After." },
    };
    assert_cases(cases, UTTER_MARKUP_MARKDOWN);
}

TEST(html_gives_what_a_reader_sees)
{
    static const char *const cases[][2] = {
        { "<h1>Top</h1><p>One\ntwo<p>Three", "Top. | One two. | Three." },
        { "<head><title>no</title><style>p{}</style></head><nav>no</nav><script>a<b</script>Yes",
          "Yes" },
        { "<p>un<i>believ</i>able &mdash; caf&eacute; don&#146;t</p>",
          "unbelievable — café don't." },
        { "<ol start=3><li>a<li>b</ol><ul><li>c</ul>", "three: a. | four: b. | c." },
        { "<table><tr><th>A<th>B<tr><td>1<td>2</table>", "A, B. | one, two." },
        { "<p>Note<sup><a href='#n'>1</a></sup> this<span class='pagenum'>7</span></p>",
          "Note this." },
        { "<p>5 km<sup>2</sup>, the 1<sup>st</sup></p>", "five square kilometers, the first." },
        { "<p><img alt='O'>nce <img alt='a red boat'>sank<br>here</p>",
          "Once a red boat sank, here." },
        { "<pre>a\rb\r\nc\nd</pre>", "a. | b. | c. | d." },
        { "<p hidden>no</p><p>1 &lt; 2</p>", "one less than two." },
        { "<meta charset='iso-8859-1'><p>é</p>", "é." },
    };
    assert_cases(cases, UTTER_MARKUP_HTML);
    assert_string_equal(words_of("\n<!DOCTYPE html><p>a</p>", SPEAKING(.markup = 0)), "a.");
    assert_fails(failure_of(repeated("<div>", 300), SPEAKING(.markup = UTTER_MARKUP_HTML)),
                 UTTER_ELIMIT, "256 deep");
}

TEST(html_leaves_out_what_is_not_for_the_ear)
{
    static const char *const cases[][2] = {
        { "<p>a <span style='color:red; DISPLAY : none'>no</span>b</p>", "a b." },
        { "<style>/* } */ .x, p#y {display:none} i.z{display:none}</style>"
          "<p class='w x'>no</p><p id=y>no</p><p class=z>a <i class=z>no</i></p>",
          "a." },
        { "<style>@media print { .x {display:none} } .y {display:none} .on .y {display:block} "
          ".u .z {display:none}</style><p class=x>a<p class=y>b<p class=z>c",
          "a. | b. | c." },
        { "<body style='display:none'><p>a", "a." },
        { "<p><epub:switch><epub:case required-namespace='cml'>no</epub:case>"
          "<epub:case required-namespace='http://www.w3.org/1999/xhtml'>a</epub:case>"
          "<epub:default>no</epub:default></epub:switch>",
          "a." },
        { "<p><epub:switch><epub:case required-namespace='cml'>no</epub:case>"
          "<epub:default>b</epub:default></epub:switch>",
          "b." },
        { "<p><![if !supportLists]><span>o<span>&nbsp;</span></span><![endif]>Tea"
          "<p><![if !supportLists]>b) <![endif]>Jam<!--[if mso]>no<![endif]--> too",
          "Tea. | b) Jam too." },
        { "<p><img alt='[Warning]'> <b>Warning:</b> hot <img alt='Acme logo'>tea",
          "Warning: hot tea." },
        { "<p>Home <img alt='home icon'>", "Home." },
        { "<p><span aria-hidden='true'>O</span>nce <i aria-hidden='true'>no</i>", "Once." },
        { "<p><span aria-hidden='true'>O</span><span class='sr'>O</span>nce", "Once." },
    };
    assert_cases(cases, UTTER_MARKUP_HTML);
}

/* The two must be read alike, whatever the rules make of the signs. */
static void assert_read_as(const char *text, utter_markup markup, const char *plain)
{
    assert_string_equal(words_of(text, SPEAKING(.markup = markup)),
                        words_of(plain, SPEAKING(.markup = UTTER_MARKUP_NONE)));
}

TEST(entities_of_html5_and_cdata_give_their_characters)
{
    for (int markup = UTTER_MARKUP_MARKDOWN; markup <= UTTER_MARKUP_HTML; markup++)
        assert_read_as("a &half; &check; &Acy; &fjlig; &LT; &amp;Acy; &nosuch;.", markup,
                       "a ½ ✓ А fj < &Acy; &nosuch;.");
    assert_read_as("un<![CDATA[bent <b> &amp; so]]> on.", UTTER_MARKUP_HTML,
                   "unbent <b> &amp; so on.");
}

TEST(notes_are_left_out_or_follow_their_paragraph)
{
    static const char *const cases[][3] = {
        { "<p>We <aside epub:type='footnote'><p>All six</p></aside>left. Go.</p><p>On</p>",
          "We left. | Go. | On.", "We left. | Go. | All six. | On." },
        { "<p>Up<a role='doc-noteref' href='#n'>1</a> we<sup><a href='#n'>1</a></sup> go<p>On</p>"
          "<section class='footnotes'><ol><li id='n'>Far <a role='doc-backlink'>back</a></ol>",
          "Up we go. | On.", "Up we go. | Far. | On." },
        { "<p>In 1990<sup>3</sup> it rained,<sup>4,5</sup> a lot<sup>*</sup>",
          "In nineteen ninety it rained, a lot.", "In nineteen ninety it rained, a lot." },
        { "<h2>Notes</h2><aside epub:type='endnote'>Alone</aside>", "Notes. | Alone.",
          "Notes. | Alone." },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        for (int on = 0; on < 2; on++)
            assert_string_equal(words_of(cases[i][0], SPEAKING(.markup = UTTER_MARKUP_HTML,
                                                               .flags = on * UTTER_SPEAK_NOTES)),
                                cases[i][1 + on]);
    assert_read_as("10<sup>3</sup>, <i>x</i><sup>2</sup> and <sup>14</sup>C.", UTTER_MARKUP_HTML,
                   "10^3, x^2 and 14C.");
}

TEST(verse_gets_no_full_stops_and_a_publisher_may_give_sounds)
{
    static const char *const cases[][2] = {
        { "<div><div>The tide is low</div>\n<div>and slow;<span class='lnum'>5</span></div>"
          "<div>We wait.</div><div>We go</div></div><p>On",
          "The tide is low, and slow; We wait. | We go | On." },
        { "<div>Title</div><p>Text", "Title. | Text." },
        { "<p ssml:alphabet='ipa'>a <b ssml:ph='ˈlɛd'>lead</b> pipe", "a [[ˈlɛd]] pipe." },
        { "<p ssml:alphabet='x-sampa'>a <b ssml:ph='led'>tin</b> pipe", "a tin pipe." },
    };
    assert_cases(cases, UTTER_MARKUP_HTML);
}

TEST(subtitles_give_their_words)
{
    static const char *const cases[][2] = {
        { "\uFEFF1\r\n00:00:01,000 --> 00:00:02,000\r\n<i>The tide</i>\r\nis\r\n\r\n"
          "2\r\n00:00:02,000 --> 00:00:03,000 X1:0\r\n{\\an8}out\r\n3\r\n"
          "00:00:03,000 --> 00:00:04,000\r\n- Is it\r\n- Yes, since\r\n1990\r\n",
          "The tide is out. | Is it. | Yes, since nineteen ninety." },
        { "WEBVTT - no\nKind: no\n\nNOTE no\nno\n\nSTYLE\n::cue {}\n\nname\n"
          "00:01.000 --> 00:02.000 line:0\n<v Ann>Salt <00:01.500>&amp; sand\n\n"
          "00:02.000 --> 00:03.000\nSalt &amp; sand\nand shells\n\n00:09.000 --> 00:10.000\nand "
          "shells",
          "Salt and sand and shells and shells." },
    };
    assert_cases(cases, UTTER_MARKUP_SUBTITLES);
    assert_cases(cases, UTTER_MARKUP_AUTO);
    assert_read_as("WebVTT is a format", UTTER_MARKUP_AUTO, "WebVTT is a format");
    assert_read_as("1\n10:30:15 sharp", UTTER_MARKUP_AUTO, "1\n10:30:15 sharp");
    assert_fails(failure_of("Hello", SPEAKING(.markup = UTTER_MARKUP_SUBTITLES)), UTTER_EFORMAT,
                 "no line of times");
}

#define BYTES(literal) ((byte_string){ literal, sizeof(literal) - 1 })

TEST(a_declared_encoding_is_read)
{
    const byte_string texts[] = {
        BYTES("\xFF\xFE\xE9\0\x19\x20s\0.\0"),
        BYTES("\xFE\xFF\0\xE9\x20\x19\0s\0."),
        BYTES("\xFF\xFE<\0h\0t\0m\0l\0>\0\xE9\0'\0s\0"
              ".\0"),
        BYTES("<html><meta charset=windows-1252><p>\xE9\x92s"),
        BYTES("<html><meta http-equiv='Content-Type' content='text/html; charset=iso-8859-1'>"
              "<p>\xE9\x92s"),
        BYTES("<?xml version='1.0' encoding='macintosh'?><speak>\x8E\xD5s.</speak>"),
    };
    for (size_t i = 0; i < 2 * COUNT_OF(texts); i++) {
        buffer words = { 0 };
        assert_ok(try_reading(texts[i / 2], SPEAKING(.markup = 0), i % 2 ? 1 : SIZE_MAX, &words));
        assert_string_equal(words.data, "é's.");
        buffer_free(&words);
    }
    assert_fails(failure_of("<html><meta charset=runes>\xE9", SPEAKING(.markup = 0)),
                 UTTER_EUNSUPPORTED, "\"runes\"");
    assert_fails(failure_of("<html><meta charset=shift_jis>\n\x93", SPEAKING(.markup = 0)),
                 UTTER_EFORMAT, "line 2 of the text is not valid shift_jis");

    utter_lexicon *lexicon;
    write_file(scratch_path("wide"), "\xFF\xFE\xE9\0=\0b\0", 8);
    assert_ok(utter_lexicon_open(scratch_path("wide"), &lexicon));
    assert_string_equal(words_of("é", SPEAKING(.lexicon = lexicon)), "b");
    utter_lexicon_free(lexicon);
}

TEST(ssml_may_start_with_a_doctype_or_a_comment)
{
    static const char *const cases[][2] = {
        { "<!DOCTYPE speak PUBLIC 'a' 'b.dtd'><speak><sub alias='a'>b</sub></speak>", "a" },
        { "<!-- <html> -->\n<speak><sub alias='a'>b</sub></speak>", "a" },
        { "<?xml version='1.0'?><!-- c --><speak\n><sub alias='a'>b</sub></speak>", "a" },
        { "<?xml version='1.0'?><p>a</p>", "a." },
    };
    assert_cases(cases, UTTER_MARKUP_AUTO);
}

TEST(ssml_says_how)
{
    static const char *const cases[][2] = {
        { "<sub alias='World Wide Web'>WWW</sub> pages", "World Wide Web pages" },
        { "a <phoneme alphabet='ipa' ph='təmˈɑːtəʊ'>tomato</phoneme>.", "a [[təmˈɑːtəʊ]]." },
        { "<say-as interpret-as='characters'>bc1</say-as>", "B C one" },
        { "<say-as interpret-as='cardinal'>1984</say-as>",
          "one thousand nine hundred eighty-four" },
        { "<say-as interpret-as='ordinal'>3</say-as>", "third" },
        { "<say-as interpret-as='digits'>42</say-as>", "four two" },
        { "<say-as interpret-as='fraction'>2/9</say-as>", "two ninths" },
        { "<say-as interpret-as='telephone'>555-01</say-as>", "five five five, zero one" },
        { "<say-as interpret-as='date' format='dmy'>1/2/2003</say-as>",
          "February first, two thousand three" },
        { "<say-as interpret-as='currency'>$2</say-as>", "two dollars" },
        { "<p><s>One</s><s>Two</s></p>a<break/>b", "One. | Two. | a | b" },
        { "<prosody rate='slow'>As <emphasis>is</emphasis></prosody>", "As is" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(words_of(KEPT("<speak>%s</speak>", cases[i][0]), SPEAKING(.markup = 0)),
                            cases[i][1]);
}

TEST(faulty_ssml_is_refused_with_its_cause)
{
    static const char *const faults[][2] = {
        { "<speak>\nTom & Ann</speak>", "line 2 of the SSML" },
        { "<speak><sub>a</sub></speak>", "no alias" },
        { "<speak><break time='61s'/></speak>", "up to 60s" },
        { "<speak><break time='3'/></speak>", "250ms" },
        { "<speak><phoneme alphabet='x-sampa' ph='a'/></speak>", "ipa" },
        { "<speak><prosody rate='brisk'>a</prosody></speak>", "80%" },
        { "<p>a</p>", "not within <speak>" },
        { "<!DOCTYPE speak [<!ENTITY a 'b'>]><speak>&a;</speak>", "not expanded" },
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        assert_fails(failure_of(faults[i][0], SPEAKING(.markup = UTTER_MARKUP_SSML)), UTTER_EFORMAT,
                     faults[i][1]);
}

TEST(empty_damaged_and_oversized_text_is_refused_in_every_markup)
{
    for (int markup = UTTER_MARKUP_AUTO; markup <= UTTER_MARKUP_SUBTITLES; markup++) {
        assert_fails(failure_of("", SPEAKING(.markup = markup)), UTTER_EEMPTY, "empty");
        assert_fails(failure_of("   \n", SPEAKING(.markup = markup)), UTTER_EEMPTY, "empty");
        assert_fails(failure_of("a\ncaf\xE9 b", SPEAKING(.markup = markup)), UTTER_EFORMAT,
                     "line 2 of the text is not valid UTF-8");
    }
    assert_fails(failure_of(repeated(repeated("a", 4096), MOST_DOCUMENT_BYTES / 4096 + 1),
                            SPEAKING(.markup = UTTER_MARKUP_HTML)),
                 UTTER_ELIMIT, "16 MiB");
}

/* ---- Properties ------------------------------------------------------------------------------ */

typedef struct {
    char text[6];
} tracer_word;

/* Such as "qbacq", which no rule changes and no other scrap holds. */
static tracer_word tracer(int n)
{
    return (tracer_word){ { 'q', (char)('a' + n / 10), 'a', (char)('a' + n % 10), 'q' } };
}

static const char *random_text(uint64_t *seed, const char *const *scraps, size_t count, int words)
{
    buffer text = { 0 };
    for (int i = 0; i < words; i++) {
        for (int n = test_random_between(seed, 0, 2); n > 0; n--)
            assert_ok(buffer_printf(&text, "%s", scraps[test_random(seed) % count]));
        assert_ok(buffer_printf(&text, " %s ", tracer(i).text));
    }
    return keep_until_exit(text.data);
}

/* Cuts as short as `longest`, and checks the pieces and the marks of their sentences and words. */
static void check_splitting(const char *text, utter_markup markup, size_t longest, int words)
{
    splitter *s;
    timeline marks = { 0 };
    script document = { 0 };
    const byte_string whole = { text, strlen(text) };
    assert_ok(splitter_new(SPLIT_PROSE, "en_US", longest, &s));
    splitter_set_style(s, (reading_style){ true, markup == UTTER_MARKUP_AUTO, .marks = &marks });
    if (markup == UTTER_MARKUP_HTML) assert_ok(html_read(whole, 0, &document));
    if (markup == UTTER_MARKUP_MARKDOWN) assert_ok(markdown_read(whole, &document));
    if (markup >= UTTER_MARKUP_MARKDOWN) {
        splitter_read_script(s, &document);
    } else {
        assert_ok(splitter_write(s, whole.data, whole.size));
        assert_ok(splitter_end(s));
    }

    int said = 0, marked = 0;
    uint64_t time = 0, offset = 0;
    for (text_piece piece; assert_ok(splitter_next(s, &piece)), piece.text; time += 1000) {
        size_t length = 0;
        for (const char *p = piece.text; *p; p += utf8_length(*p))
            length++;
        require(length <= longest);
        for (const char *p = piece.text; (p = strstr(p, tracer(said).text)); p++)
            said++;
        assert_ok(
            timeline_add_sound(&marks, NULL, (byte_string){ piece.text, strlen(piece.text) }, 1));
        assert_ok(timeline_end_piece(&marks, piece.reach, time, time + 1000));
        for (const utter_mark *m; (m = timeline_next(&marks));) {
            if (m->kind != UTTER_MARK_WORD) continue;
            require(m->offset >= offset && m->offset + m->bytes <= whole.size);
            offset = m->offset;
            for (; strstr(m->text, tracer(marked).text); marked++)
                if (!memmem(text + m->offset, m->bytes, tracer(marked).text, 5))
                    fail_test("the mark of %s is astray in: %s", tracer(marked).text, text);
        }
    }
    if (said != words || marked != words)
        fail_test("%s or %s is lost in markup %d: %s", tracer(said).text, tracer(marked).text,
                  markup, text);
    splitter_free(s);
    timeline_free(&marks);
    script_free(&document);
}

TEST(no_word_is_lost_or_moved_and_marks_point_at_their_words)
{
    static const char *const scraps[] = {
        ".",    ". The",     "?\"",        ",",     "\n",    "\r\n\r\n", "--",        "—",
        "Mr.",  "St.",       "A.",         "1984",  "$3.50", "1/2",      " km",       "9:07",
        "VII",  "7654321.5", "%",          "é",     "ﬁ",     "🍲",        "中。",      "“",
        "(",    ")",         "**",         "_",     "`",     "\n- ",     "\n# ",      "\n1. ",
        "\n> ", "|",         "[a](b)",     "&amp;", "&",     "<b>",      "</b>",      "<br>",
        "<p>",  "<li>",      "<!-- a -->", "< ",    "\\",    "a.com",    "\n* * *\n",
    };
    for (uint64_t round = 0; round < 400; round++) {
        uint64_t seed = round;
        const int words = test_random_between(&seed, 1, 60);
        const char *text = random_text(&seed, scraps, COUNT_OF(scraps), words);
        const utter_markup markup = round % 4;
        check_splitting(text, markup, (size_t)test_random_between(&seed, 12, 120), words);
        if (round % 16 < 2) words_of(text, SPEAKING(.markup = markup));
    }
}

/* UTTER_FUZZ_ROUNDS makes it longer. */
TEST(a_garbled_document_gives_one_result_however_it_arrives)
{
    static const char *const samples[] = {
        "# T #\n1. **a** [b](c) `d`\n> | é | 2 |\n|-|-|\n```\nx\n```\n[[a]] ![e](f) &#33;",
        "Dr. A. B. paid $1,200.50 on 1/2/2003, 9:07 p.m.--At 5 km/h. Henry VIII a@b.io v1.2 ½ -3%",
        "---\na: b\n---\n<div>\n<p>a</p>\n\n- b\n  2. c &amp; <br>\n\n[d]: e\n***\n|a|\n|-|\n|[d]|",
        ("<html><ol start='2'><li>a&eacute;<sup>2</sup><img alt='b'><![if "
         "a]><style>.a{display:none}</style><i class=a "
         "role=doc-footnote>&half;</i><script>c</script><pre>d\n<!--"),
        ("<speak><say-as interpret-as='fraction'>1 2/3</say-as><sub alias='1 a'>b. C</sub>"
         "<break time='1s'/><phoneme ph='a'/><![CDATA[<]]></speak>"),
        "WEBVTT\n\n00:01.000 --> 00:02.000\n- <v a>b &amp; {\\c}\n\n2\n0:0:2,5 --> 0:0:3,0\nd",
    };
    const char *rounds = getenv("UTTER_FUZZ_ROUNDS");
    for (uint64_t round = 0; round < (rounds ? strtoull(rounds, NULL, 10) : 300); round++) {
        uint64_t seed = round;
        const utter_speak_options options = SPEAKING(.markup = round % COUNT_OF(samples));
        buffer text = { 0 }, whole = { 0 }, parts = { 0 };
        assert_ok(buffer_printf(&text, "%s", samples[options.markup]));
        garble(&seed, text.data, (int)text.size);
        const byte_string bytes = { text.data, text.size };
        const utter_status status = try_reading(bytes, options, SIZE_MAX, &whole);
        require(status == UTTER_OK || status == UTTER_EFORMAT);
        if (try_reading(bytes, options, 1 + round % 3, &parts) != status ||
            (status == UTTER_OK && strcmp(buffer_text(&whole), buffer_text(&parts)) != 0))
            fail_test("this is read differently in parts: %s", text.data);
        buffer_free(&text);
        buffer_free(&whole);
        buffer_free(&parts);
    }
}

TEST(a_long_sentence_is_split_at_clauses_or_words)
{
    const char *words =
        words_of(repeated("and the grey boat drifted on ", 40), SPEAKING(.seed = 0));
    int repeats = 0, pieces = 1;
    for (const char *p = words; *p; p++) {
        repeats += strncmp(p, "drifted", 7) == 0;
        pieces += *p == '|';
    }
    assert_int_equal(repeats, 40);
    assert_int_equal(pieces, 3);
    assert_non_null(
        strstr(words_of(repeated("it cost $777,777, and then ", 9), SPEAKING(.seed = 0)),
               "dollars, | and"));
    assert_int_equal(strlen(words_of(repeated("a", 900), SPEAKING(.seed = 0))), 900 + 2 * 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_text_is_read_as_a_person_would),
        cmocka_unit_test(markdown_is_the_same_whole_and_as_it_arrives),
        cmocka_unit_test(a_markdown_document_has_more),
        cmocka_unit_test(html_gives_what_a_reader_sees),
        cmocka_unit_test(html_leaves_out_what_is_not_for_the_ear),
        cmocka_unit_test(entities_of_html5_and_cdata_give_their_characters),
        cmocka_unit_test(notes_are_left_out_or_follow_their_paragraph),
        cmocka_unit_test(verse_gets_no_full_stops_and_a_publisher_may_give_sounds),
        cmocka_unit_test(subtitles_give_their_words),
        cmocka_unit_test(a_declared_encoding_is_read),
        cmocka_unit_test(ssml_may_start_with_a_doctype_or_a_comment),
        cmocka_unit_test(ssml_says_how),
        cmocka_unit_test(faulty_ssml_is_refused_with_its_cause),
        cmocka_unit_test(empty_damaged_and_oversized_text_is_refused_in_every_markup),
        cmocka_unit_test(no_word_is_lost_or_moved_and_marks_point_at_their_words),
        cmocka_unit_test(a_garbled_document_gives_one_result_however_it_arrives),
        cmocka_unit_test(a_long_sentence_is_split_at_clauses_or_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
