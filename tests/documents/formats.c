/* Plain text, Markdown, HTML, subtitles and DOCX as books, and the files that are refused. */
#include <stdlib.h>
#include <string.h>

#include "documents/epubs.h"

static const char *book_of(const char *name, const char *text)
{
    return chapters_of(write_text(name, text), NULL, 0);
}

/* The title and the author. */
static const char *metadata_of(const char *name)
{
    utter_book *book;
    assert_ok(utter_book_open(scratch_path("%s", name), &book));
    const char *both = KEPT("%s by %s", utter_book_title(book), utter_book_author(book));
    utter_book_close(book);
    return both;
}

static utter_status try_path(const char *path, const utter_book_options *options)
{
    utter_book *book;
    const utter_status status = utter_book_open_with(path, options, &book);
    utter_book_close(book);
    return status;
}

/* ---- Text ------------------------------------------------------------------------------------ */

static const char GUTENBERG[] =
    "The Project Gutenberg eBook of Tides\n\nTitle: Tides\n\nAuthor: Zoë Marsh\n\n"
    "*** START\u00A0OF THE PROJECT GUTENBERG EBOOK TIDES ***\n\nProduced by nobody\n\n\n\n"
    "TIDES\n\n\n\nCONTENTS\n\nCHAPTER I. Ebb\n\nCHAPTER II. Flood\n\n"
    "CHAPTER I.\n\nEbb\n\nThe _tide_ was[1] well-\nknown <and> far\nout.\n\n[Footnote 1: Very.]\n\n"
    "[Illustration]\n\nChapter two was hard.\n\n* * *\n\nIII\n\n"
    "CHAPTER II.\nFlood\n\nIt \033[1mcame\033[0m.\n\n*** END OF THE PROJECT GUTENBERG EBOOK TIDES "
    "***\n\n"
    "Chapter 9\n\nTerms.\n";

static const char *with_line_ends(const char *text, const char *ending)
{
    buffer out = { 0 };
    for (; *text; text++)
        assert_ok(*text == '\n' ? buffer_printf(&out, "%s", ending) : buffer_append(&out, text, 1));
    return keep_until_exit(out.data);
}

TEST(a_gutenberg_text_has_its_chapters_and_not_its_boilerplate)
{
    const char *first =
        chapters_of(write_text("a.txt", "The tide was well-known <and> far out."), NULL, 0);
    for (const char *const *ending = LIST("\n", "\r\n", "\r", " \n"); *ending; ending++) {
        assert_string_equal(
            book_of("a.txt", with_line_ends(GUTENBERG, *ending)),
            KEPT("(Project Gutenberg's header: imprint) TIDES: %s / (Contents: contents) "
                 "CHAPTER I. Ebb: %s | Ebb. | %.*s | Chapter two was hard. | %s / "
                 "CHAPTER II. Flood: %s / (Project Gutenberg's licence: licence) ",
                 words_of("TIDES.", SPEAKING(.markup = 0)),
                 words_of("CHAPTER I.", SPEAKING(.markup = 0)),
                 (int)strlen(strstr(first, ": ")) - 5, strstr(first, ": ") + 2,
                 words_of("III.", SPEAKING(.markup = 0)),
                 words_of("CHAPTER II. Flood. It came.", SPEAKING(.markup = 0))));
        assert_string_equal(metadata_of("a.txt"), "Tides by Zoë Marsh");
    }
    assert_non_null(
        strstr(chapters_of(scratch_path("a.txt"), NULL, UTTER_SPEAK_NOTES), "out. | Very. |"));
    assert_int_equal(utter_is_book(scratch_path("a.txt")), 1);
    assert_int_equal(utter_is_book(write_text("b.txt", "Chapter 1\n\nProject Gutenberg is good.")),
                     0);
}

TEST(plain_text_has_headings_of_several_kinds)
{
    static const char *const cases[][2] = {
        { "Ebb\n===\na\n\nFlood\n=====\n\nb", "Ebb: Ebb. | a. / Flood: Flood. | b. / " },
        { "1\n\na\n\n2\n\nb", "1: one. | a. / 2: two. | b. / " },
        { "Part One\n\nChapter 1\n\na\n\nEpilogue\n\nb",
          "Part One: Part One. / Chapter 1: Chapter one. | a. / Epilogue: Epilogue. | b. / " },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(book_of("a.txt", cases[i][0]), cases[i][1]);
    const char *steps = book_of("a.txt", "Just a note.\n\n1. Mix it\n\n2. Bake it");
    assert_string_equal(strstr(steps, " / "), " / "); /* one chapter */

    /* A word processor's text has a paragraph on each line. */
    const char *line = repeated("on and ", 40);
    const char *found = book_of("a.txt", KEPT("Chapter 1\n%sup\nChapter 2\n%sdown\n", line, line));
    assert_non_null(strstr(found, "up. / Chapter 2: Chapter two. | on"));
}

TEST(markdown_and_html_are_cut_at_their_headings)
{
    static const char *const cases[][3] = {
        { "a.md",
          "---\ntitle: \"Tides\"\nauthor: Al\n---\n# Ebb\na\n## Low\nb\n# Flood *&half;*\n```\n# "
          "c\n```\nand more",
          "Ebb: Ebb. | a. | Low. | b. / Flood ½: " },
        { "a.md", "# Tides\nx\n## Ebb\na\n### Low\nb\n## Flood\nc",
          "Tides: Tides. | x. / Ebb: Ebb. | a. | Low. | b. / Flood: Flood. | c. / " },
        { "notes", "# Ebb\na\n# Flood\nb", "Ebb: Ebb. | a. / Flood: Flood. | b. / " },
        { "a.html",
          "<title>Tides</title><meta name=author content=Al><style>.x{display:none}</style><body>"
          "<nav><p>no</p><h2>no</h2></nav><!-- <h2>no</h2> --><h2>Chapter 1</h2><h2>Ebb</h2><p>a"
          "<h2>Flood<a class=headerlink href=#>¶</a></h2><p>b<p class=x>no",
          "Chapter 1: Ebb: Chapter one. | Ebb. | a. / Flood: Flood. | b. / " },
        { "b.html", "<p><b>Chapter 1</b></p><p>a</p><p>Chapter 2</p><p>b</p>",
          "Chapter 1: Chapter one. | a. / Chapter 2: Chapter two. | b. / " },
        { "c.html", "<h1>Ebb</h1><p>a<div class='toctree-wrapper compound'><ul><li>no</ul></div>",
          "Ebb: Ebb. | a. / " },
        { "a.srt", "1\n00:00:01,000 --> 00:00:02,000\nUp & on.\n", "Up & on.: Up and on. / " },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *found = book_of(cases[i][0], cases[i][1]);
        assert_string_equal(book_of(cases[i][0], with_line_ends(cases[i][1], " \r")), found);
        assert_string_equal(i ? found : KEPT("%.*s", (int)strlen(cases[i][2]), found), cases[i][2]);
        if (i == 0 || i == 3) assert_string_equal(metadata_of(cases[i][0]), "Tides by Al");
    }
}

TEST(markdown_has_the_same_words_as_a_book_and_as_one_text)
{
    /* The text, its words, and its words with notes if they differ. */
    static const char *const cases[][3] = {
        { "Up[^1], on.[^b]\nOut.\n\nIn[^1].\n\n[^1]: *Far*\nup.\n[^b]: Yes.\n\n    Twice.\n\nEnd.",
          "Up, on. | Out. | In. | End.", "Up, on. | Out. | Far up. | Yes. | Twice. | In. | End." },
        { "[^a]: Early[^b].\n\n[^b]: Inner[^a].\n\nUp[^a].", "Up.", "Early. | Inner. | Up." },
        { "1. Up[^n]\n\n1. On\n\n[^n]: Note.", "one: Up. | two: On.",
          "one: Up. | two: On. | Note." },
        { "Use the <script> and <title> tags.\n\nMore.", "Use the and tags. | More." },
        { "Ask [Niamh](/nˈiːv/) or [Al](/al/).", "Ask [[nˈiːv]] or Al." },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        for (int has_notes = 0; has_notes <= 1; has_notes++) {
            const char *text = KEPT("# Ebb\n\n%s", cases[i][0]);
            const char *words = KEPT("Ebb. | %s", cases[i][1 + (has_notes && cases[i][2])]);
            const uint64_t flags = has_notes ? UTTER_SPEAK_NOTES : 0;
            assert_string_equal(
                words_of(text, SPEAKING(.markup = UTTER_MARKUP_MARKDOWN, .flags = flags)), words);
            for (const char *const *ending = LIST("\n", "\r\n", "\r"); *ending; ending++)
                assert_string_equal(
                    chapters_of(write_text("a.md", with_line_ends(text, *ending)), NULL, flags),
                    KEPT("Ebb: %s / ", words));
        }
    assert_string_equal(
        chapters_of(write_text("a.md", "# Ebb\nUp[^1].\n# Flood\nIn.\n\n[^1]: Far."), NULL,
                    UTTER_SPEAK_NOTES),
        "Ebb: Ebb. | Up. | Far. / Flood: Flood. | In. / ");
}

TEST(a_text_may_be_given_its_markup_and_encoding)
{
    utter_book *book;
    const utter_book_options options = { sizeof options, UTTER_MARKUP_HTML, "latin1" };
    const char *path = write_text("a.txt", "\n<h1>\xE9t\xE9</h1>");
    assert_fails(try_path(path, NULL), UTTER_EFORMAT, "line 2 of");
    assert_ok(utter_book_open_with(path, &options, &book));
    assert_string_equal(utter_book_chapter_at(book, 0)->title, "été");
    utter_book_close(book);
    assert_fails(try_path(write_book(scratch_path("a.epub"), LIST("a")), &options), UTTER_EINVAL,
                 "leave out");
}

/* ---- DOCX ------------------------------------------------------------------------------------ */

#define PART(root, content) "<w:" root " xmlns:w='w' xmlns:mc='mc'>" content "</w:" root ">"
#define LINK(type, target) "<Relationship Type='x/" type "' Target='" target "'/>"
#define RUN(text) "<w:r><w:t>" text "</w:t></w:r>"
#define PARAGRAPH(look, runs) "<w:p><w:pPr>" look "</w:pPr>" runs "</w:p>"
#define STYLE(id) "<w:pStyle w:val='" id "'/>"
#define ITEM(list) "<w:numPr><w:numId w:val='" list "'/></w:numPr>"

static const char *write_docx(const char *body)
{
    static const char styles[] = PART(
        "styles",
        "<w:style w:styleId='Kop1'><w:name w:val='heading 1'/><w:pPr>" ITEM(
            "1") "</w:pPr></w:style>"
                 "<w:style w:styleId='Own'><w:name w:val='Own'/><w:basedOn w:val='Kop1'/></w:style>"
                 "<w:style w:styleId='Kop2'><w:name w:val='heading 2'/></w:style>"
                 "<w:style w:styleId='Inh'><w:name w:val='toc 1'/></w:style>"
                 "<w:style w:styleId='Loop'><w:name w:val='Loop'/><w:basedOn "
                 "w:val='Loop'/></w:style>");
    static const char numbering[] = PART(
        "numbering",
        "<w:abstractNum w:abstractNumId='7'><w:lvl w:ilvl='0'><w:start w:val='1'/>"
        "<w:numFmt w:val='upperRoman'/><w:lvlText w:val='Chapter %1.'/></w:lvl></w:abstractNum>"
        "<w:abstractNum w:abstractNumId='8'><w:lvl w:ilvl='0'><w:numFmt w:val='bullet'/>"
        "<w:lvlText w:val='o'/></w:lvl></w:abstractNum>"
        "<w:num w:numId='1'><w:abstractNumId w:val='7'/></w:num>"
        "<w:num w:numId='2'><w:abstractNumId w:val='8'/></w:num>");
    return write_zip(
        scratch_path("a.docx"),
        LIST("[Content_Types].xml", "<Types/>", "_rels/.rels",
             "<R>" LINK("officeDocument", "word/main.xml")
                 LINK("core-properties", "core.xml") "</R>",
             "core.xml",
             "<coreProperties><title>Tides</title><creator>Al</creator></coreProperties>",
             "word/_rels/main.xml.rels",
             "<R>" LINK("styles", "s.xml") LINK("numbering", "n.xml")
                 LINK("footnotes", "f.xml") "</R>",
             "word/s.xml", styles, "word/n.xml", numbering, "word/f.xml",
             PART("footnotes", "<w:footnote w:id='2'>" PARAGRAPH("", RUN("Noted")) "</w:footnote>"),
             "word/main.xml", KEPT(PART("document", "<w:body>%s</w:body>"), body)),
        NULL);
}

TEST(a_docx_is_cut_at_its_heading_styles)
{
    const char *path = write_docx(
        PARAGRAPH("", RUN("Contents")) PARAGRAPH(STYLE("Inh"), RUN("Ebb 1")) PARAGRAPH(
            STYLE("Inh"), RUN("Flood 2")) PARAGRAPH(STYLE("Kop1"),
                                                    RUN("Ebb")) PARAGRAPH(STYLE("Kop2"), RUN("Low"))
            PARAGRAPH("<w:framePr w:dropCap='drop'/>", RUN("O")) PARAGRAPH(
                STYLE("Loop"), RUN("nce") "<w:r><w:footnoteReference "
                                          "w:id='2'/><w:tab/></w:r><w:ins>" RUN(
                                              "more") "</w:ins>"
                                                      "<w:del><w:r><w:delText>no</w:delText></"
                                                      "w:r></w:del><w:r><w:instrText>no</"
                                                      "w:instrText></w:r>"
                                                      "<w:r><w:rPr><w:vanish/></w:rPr><w:t>no</"
                                                      "w:t></w:r>") PARAGRAPH(STYLE("Own"),
                                                                              RUN("Flood &amp; "
                                                                                  "foam"))
                PARAGRAPH(ITEM("2"), RUN("Salt")) "<w:tbl><w:tr><w:tc>" PARAGRAPH("", RUN("Fig")) "</w:tc><w:tc>" PARAGRAPH(
                    "",
                    RUN("Jam")) "</w:tc></w:tr></w:tbl>" PARAGRAPH("",
                                                                   "<mc:Choice><w:"
                                                                   "txbxContent>" PARAGRAPH(
                                                                       "",
                                                                       RUN("Box.")) "</"
                                                                                    "w:txbxContent>"
                                                                                    "</mc:Choice>"
                                                                                    "<mc:"
                                                                                    "Fallback"
                                                                                    ">" PARAGRAPH(
                                                                                        "",
                                                                                        RUN("no")) "</mc:Fallback>"));
    assert_string_equal(
        chapters_of(path, NULL, 0),
        "(Contents: contents) Chapter 1: Ebb: Chapter one: Ebb. | Low. | Once more. / "
        "Chapter 2: Flood & foam: Chapter two: Flood and foam. | Salt. | Fig, Jam. | Box. / ");
    assert_non_null(strstr(chapters_of(path, NULL, UTTER_SPEAK_NOTES), "Once more. | Noted. / "));
    assert_string_equal(metadata_of("a.docx"), "Tides by Al");
}

TEST(a_docx_may_have_more_tags_than_one_tree_holds)
{
    const char *paragraph =
        KEPT("<w:p>%s" RUN("a") "</w:p>", repeated("<w:r w:a='' w:b='' w:c=''/>", 100));
    assert_ok(try_path(write_docx(repeated(paragraph, 1300)), NULL));
    assert_fails(try_path(write_docx(KEPT("<w:p>%s</w:p>", repeated("<w:r/>", 500000))), NULL),
                 UTTER_ELIMIT, "500000 tags");
}

/* ---- Refusals -------------------------------------------------------------------------------- */

TEST(other_and_damaged_files_are_refused_by_name)
{
    static const char encrypted[] =
        "\xD0\xCF\x11\xE0 E\0n\0c\0r\0y\0p\0t\0e\0d\0P\0a\0c\0k\0a\0g\0e";
    write_file(scratch_path("locked.docx"), encrypted, sizeof encrypted);
    const char *const cases[][2] = {
        { write_text("a.rtf", "{\\rtf1 Hello}"), "is RTF" },
        { write_text("a.doc", "\xD0\xCF\x11\xE0 Hello"), "old DOC format" },
        { scratch_path("locked.docx"), "password" },
        { write_text("a.azw", KEPT("%60sBOOKMOBI", "")), "Kindle" },
        { write_zip(scratch_path("a.odt"), LIST("content.xml", "a"), NULL), "OpenDocument" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(utter_is_book(cases[i][0]), 1);
        assert_fails(try_path(cases[i][0], NULL), UTTER_EUNSUPPORTED, cases[i][1]);
    }
    assert_fails(failure_of("{\\rtf1 Hello}", SPEAKING(.markup = 0)), UTTER_EUNSUPPORTED, "is RTF");
    assert_fails(failure_of("%PDF-1.4\n", SPEAKING(.markup = 0)), UTTER_EUNSUPPORTED, "a PDF");
    assert_fails(try_path(write_docx("<w:p>"), NULL), UTTER_EFORMAT, "a.docx is damaged");
    assert_fails(try_path(write_docx(""), NULL), UTTER_EEMPTY, "no text");
    assert_fails(try_path(write_text("b.docx", "Hello"), NULL), UTTER_EFORMAT,
                 "not an EPUB or a DOCX");
    assert_fails(try_path(write_text("many.md", repeated("# a\nb\n", 5001)), NULL), UTTER_ELIMIT,
                 "5000 chapters");
}

/* UTTER_FUZZ_ROUNDS makes it longer. */
TEST(a_garbled_book_opens_or_gets_a_message)
{
    static const char *const samples[][2] = {
        { "a.txt", GUTENBERG },
        { "a.md",
          "---\ntitle: 'a'\n---\n# Part I\n## Chapter 1\nb &half;\n## Index\n[c](#d) 1, 2\n" },
        { "a.html",
          "<style>.a,p#b{display:none}@x{.c{display:b}}</style><body><h1>I. é</h1><p>Chapter 2</p>"
          "<div>a<sup>1</sup></div><div class=a>b</div><a role=doc-noteref href=#n>1</a>"
          "<![if !supportLists]>o<![endif]><h1>Contents</h1><aside role=doc-footnote "
          "id=n>c</aside>" },
        { NULL, PARAGRAPH(STYLE("Kop1"), RUN("a"))
                    PARAGRAPH(ITEM("1") STYLE("Inh"), "<w:footnoteReference w:id='2'/>") },
    };
    const char *rounds = getenv("UTTER_FUZZ_ROUNDS");
    for (uint64_t round = 0; round < (rounds ? strtoull(rounds, NULL, 10) : 200); round++) {
        uint64_t seed = round;
        const char *const *sample = samples[round % COUNT_OF(samples)];
        char *text = keep_until_exit(strdup(sample[1]));
        garble(&seed, text, (int)strlen(text));
        const char *path = sample[0] ? write_text(sample[0], text) : write_docx(text);
        const utter_status status = try_path(path, NULL);
        if (status == UTTER_OK) require(*chapters_of(path, "all", UTTER_SPEAK_NOTES));
        require(status == UTTER_OK || status == UTTER_EFORMAT || status == UTTER_EEMPTY);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gutenberg_text_has_its_chapters_and_not_its_boilerplate),
        cmocka_unit_test(plain_text_has_headings_of_several_kinds),
        cmocka_unit_test(markdown_and_html_are_cut_at_their_headings),
        cmocka_unit_test(markdown_has_the_same_words_as_a_book_and_as_one_text),
        cmocka_unit_test(a_text_may_be_given_its_markup_and_encoding),
        cmocka_unit_test(a_docx_is_cut_at_its_heading_styles),
        cmocka_unit_test(a_docx_may_have_more_tags_than_one_tree_holds),
        cmocka_unit_test(other_and_damaged_files_are_refused_by_name),
        cmocka_unit_test(a_garbled_book_opens_or_gets_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
