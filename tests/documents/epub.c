/* Opening EPUB files: chapters, titles and damage. */
#include <string.h>

#include "documents/book.h"
#include "documents/epubs.h"

#define PATH scratch_path("a.epub")

static const char *contents_of(const char *const *members, const char *chosen)
{
    return chapters_of(write_zip(PATH, members, NULL), chosen, 0);
}

static utter_status try_path(const char *path)
{
    utter_book *book;
    const utter_status status = utter_book_open(path, &book);
    utter_book_close(book);
    return status;
}

static utter_status try_with(const char *const *changes)
{
    return try_path(write_zip(PATH, book_members(LIST("<p>a</p>"), changes), NULL));
}

TEST(chapters_follow_the_spine)
{
    const char *const *members =
        book_members(LIST("<img alt='Cover' src='a.png'/>", "<h2>Ebb</h2><p>Out</p>",
                          "<p>No heading</p>", "<h1>Flood</h1>"),
                     NULL);
    assert_string_equal(contents_of(members, NULL),
                        "Ebb: Ebb. | Out. / No heading: No heading. / Flood: Flood. / ");
    assert_string_equal(contents_of(members, "3,1"), "Ebb: Ebb. | Out. / Flood: Flood. / ");
    assert_string_equal(contents_of(members, "2-"), "No heading: No heading. / Flood: Flood. / ");

    utter_book *book;
    assert_ok(utter_book_open(PATH, &book));
    assert_string_equal(utter_book_title(book), "Tides");
    assert_string_equal(utter_book_author(book), "Zoë Marsh");
    for (const char *const *wrong = LIST("", "0", "4", "2-1", "1,", "a", "1-9", "-1"); *wrong;
         wrong++)
        assert_fails(utter_book_select(book, *wrong), UTTER_EINVAL, "3 chapters");
    utter_book_close(book);
}

TEST(version_3_has_a_page_of_contents)
{
    const char *package = package_with(
        "<manifest><item id='n' href='nav/toc.html' properties='nav'/><item id='a' href='0.html'/>"
        "<item id='b' href='the%20end.html'/><item id='c' href='1.html'/></manifest>"
        "<spine><itemref idref='n'/><itemref idref='a'/><itemref idref='c' linear='no'/>"
        "<itemref idref='b'/></spine>");
    const char *page =
        "<nav epub:type='landmarks'><ol><li><a href='../0.html'>No</a></li></ol></nav>"
        "<nav epub:type='toc'><ol><li><a href='../0.html'>First</a>"
        "<ol><li><a href='../0.html#s'>Section</a></li></ol></li>"
        "<li><a href='../the%20end.html'>Last &amp; least</a></li></ol></nav>";
    assert_string_equal(contents_of(book_members(LIST("<p>a</p><p id='s'>b</p>", "<p>note</p>"),
                                                 LIST("OPS/book.opf", package, "OPS/nav/toc.html",
                                                      page, "OPS/the end.html", "\uFEFF<p>c</p>")),
                                    NULL),
                        "First: a. | b. / Last & least: c. / ");
}

TEST(version_2_has_an_ncx_which_may_divide_a_file)
{
    const char *package = package_with(
        "<manifest><item id='n' href='toc.ncx' media-type='application/x-dtbncx+xml'/>"
        "<item id='a' href='0.html'/></manifest><spine toc='n'><itemref idref='a'/></spine>");
    const char *ncx = "<ncx><navMap><navPoint><navLabel><text>I</text></navLabel>"
                      "<content src='0.html#one'/></navPoint><navPoint><navLabel><text>II</text>"
                      "</navLabel><content src='0.html#two'/></navPoint></navMap></ncx>";
    const char *body = "<h2 id='one'>Ebb</h2><p>a</p><h2><a id='two'/>Flood</h2><p>é</p>";
    assert_string_equal(
        contents_of(book_members(LIST(body), LIST("OPS/book.opf", package, "OPS/toc.ncx", ncx)),
                    NULL),
        "I: Ebb. | a. / II: Flood. | é. / ");
}

static const char *listed(const char *items, const char *const *bodies, const char *more)
{
    return contents_of(listed_members(items, bodies, more), NULL);
}

#define ENTRY(link, title) "<li><a href='" link "'>" title "</a>"

TEST(chapters_follow_the_contents_and_not_the_files)
{
    assert_string_equal(
        listed(ENTRY("0.html", "Ebb") ENTRY("2.html#f", "Flood") ENTRY("3.html", "Slack"),
               LIST("<h1>E</h1><p>a", "<h2>More</h2><p>b", "<p>c</p><h1 id='f'>F</h1>",
                    "<img src='s.png'/>", "<p>d", "<h1>Unlisted</h1>"),
               ""),
        "Ebb: E. | a. | More. | b. | c. / Flood: F. / Slack: d. / Unlisted: Unlisted. / ");

    static const char nested[] = ENTRY("0.html", "%s") "<ol>" ENTRY("0.html#a", "%s")
        ENTRY("0.html#b", "%s") "</ol>" ENTRY("1.html", "End");
    const char *const *bodies = LIST("<h1>P</h1><p id='a'>a</p><p id='b'>b</p>", "c");
    assert_string_equal(listed(KEPT(nested, "Part One", "Ebb", "Flood"), bodies, ""),
                        "Part One: P. / Ebb: a. / Flood: b. / End: c / ");
    assert_string_equal(listed(KEPT(nested, "Sea", "Chapter 1", "Chapter 2"), bodies, ""),
                        "Sea: P. / Chapter 1: a. / Chapter 2: b. / End: c / ");
    assert_string_equal(listed(KEPT(nested, "Chapter 1", "Ebb", "Flood"), bodies, ""),
                        "Chapter 1: P. | a. | b. / End: c / ");
}

TEST(front_and_back_matter_is_listed_but_left_out)
{
    const char *const *bodies = LIST(
        "<section epub:type='imprint'><h1>Us</h1><p>no</p></section>", "<p>For Ann",
        "<p><a href='4.html'>One</a> <a href='4.html#b'>Two</a> <a href='5.html'>Three</a>",
        "<p>© Sea Press", "<p>The law of it is a long story.",
        "<p>Last</p><p>*** END OF THE PROJECT GUTENBERG EBOOK TIDES ***</p><h2 id='l'>no</h2>");
    const char *entries = ENTRY("0.html", "Us") ENTRY("3.html", "Copyright")
        ENTRY("4.html", "Copyright") ENTRY("5.html", "End") ENTRY("5.html#l", "Terms");
    assert_string_equal(
        listed(entries, bodies, ""),
        "(Us: imprint) For Ann: For Ann. / (One Two Three: contents) (Copyright: imprint) "
        "Copyright: The law of it is a long story. / End: Last. / "
        "(Project Gutenberg's licence: licence) ");
    assert_string_equal(
        chapters_of(PATH, "1,3-5", 0),
        "Us: Us. | no. / (One Two Three: contents) (Copyright: imprint) "
        "Copyright: The law of it is a long story. / (Project Gutenberg's licence: licence) ");
    assert_null(strchr(chapters_of(PATH, "all", 0), '('));
}

TEST(no_text_vanishes_in_silence)
{
    static const char guide[] = "<reference type='toc' href='0.html'/>";
    const char *entries = ENTRY("1.html", "Ebb") ENTRY("2.html", "Flood");
    assert_string_equal(
        listed(entries, LIST("<h1>Contents</h1><a href='1.html'>Ebb</a>", "a", ""), guide),
        "Ebb: a / !\"Flood\" is in the contents, but has no text to read");
    assert_string_equal(
        listed(entries, LIST("<a href='1.html'>Ebb</a><p>I wrote this at sea.", "a", "b"), guide),
        "Ebb I wrote this at sea.: Ebb. | I wrote this at sea. / Ebb: a / Flood: b / ");
}

TEST(small_damage_gets_a_warning)
{
    static const char package[] =
        "<item id='n' href='n.ncx' media-type='application/x-dtbncx+xml'/>"
        "<item id='a' href='0.html'/><itemref idref='a'/>%s";
    static const char *const cases[][3] = {
        { "Salt & sand&nbsp;&amp; sea</text>", "", "Salt & sand & sea: a / !OPS/n.ncx has a bare" },
        { "Salt", "", "a: a / !its table of contents, OPS/n.ncx, is missing or damaged" },
        { "Salt</text>", "<itemref idref='x'/>", "Salt: a / !its spine names \"x\"" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *ncx = KEPT("<ncx><navMap><navPoint><navLabel><text>%s</navLabel>"
                               "<content src='0.html'/></navPoint></navMap></ncx>",
                               cases[i][0]);
        const char *found =
            contents_of(book_members(LIST("a"), LIST("OPS/n.ncx", ncx, "OPS/book.opf",
                                                     package_with(KEPT(package, cases[i][1])))),
                        NULL);
        assert_string_equal(KEPT("%.*s", (int)strlen(cases[i][2]), found), cases[i][2]);
    }
}

TEST(a_chapter_has_the_styles_notes_and_encoding_of_its_book)
{
    const char *page =
        "<?xml version='1.0' encoding='iso-8859-1'?><html><head>"
        "<link rel='stylesheet' href='a.css'/></head><body><p>\xE9</p><p id='b'>b"
        "<a epub:type='noteref' href='1.html#n'>1</a><i class='x'>no</i></p><p>c</p></body></html>";
    const char *package =
        package_with("<item id='n' href='n.html' properties='nav'/><item id='a' href='0.html'/>"
                     "<item id='b' href='1.html'/><itemref idref='a'/><itemref idref='b'/>");
    const char *const *members = book_members(
        LIST("", "<h1>Notes</h1><aside id='n' epub:type='endnote'>Far &amp; wide</aside>"),
        LIST("OPS/0.html", page, "OPS/a.css", ".x { display: none }", "OPS/book.opf", package,
             "OPS/n.html", "<nav><ol>" ENTRY("0.html", "A") ENTRY("0.html#b", "B")));
    assert_string_equal(contents_of(members, NULL), "A: é. / B: b. | c. / (Notes: notes) ");
    assert_string_equal(chapters_of(PATH, NULL, UTTER_SPEAK_NOTES),
                        "A: é. / B: b. | Far and wide. | c. / (Notes: notes) ");
}

TEST(metadata_and_a_cover_of_either_version_are_kept)
{
    static const char package[] =
        "<package xmlns:dc='dc'><metadata><dc:language>en-GB</dc:language><dc:date>1904</dc:date>"
        "<dc:publisher>Sea Press</dc:publisher><meta name='cover' content='%s'/>"
        "<dc:description>&lt;p&gt;Salt &amp;amp; sand&lt;/p&gt;</dc:description></metadata>"
        "<item id='a' href='0.html'/><item id='j' href='a.jpg'/><item id='lost' href='b.jpg'/>"
        "<item href='a.png' properties='%s'/><itemref idref='a'/></package>";
    static const char *const cases[][3] = { { "j", "", "image/jpeg" },
                                            { "a.jpg", "", "image/jpeg" },
                                            { "j", "cover-image", "image/png" },
                                            { "lost", "", "" },
                                            { "a", "", "" } };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *const *changes =
            LIST("OPS/book.opf", KEPT(package, cases[i][0], cases[i][1]), "OPS/a.jpg",
                 "\xFF\xD8\xFFxyz", "OPS/a.png", "\x89PNG\r\n");
        utter_book *book;
        assert_ok(utter_book_open(write_zip(PATH, book_members(LIST("a"), changes), NULL), &book));
        assert_string_equal(book->cover_type ? book->cover_type : "", cases[i][2]);
        assert_int_equal(book->cover.size, *cases[i][2] ? 6 : 0);
        assert_string_equal(KEPT("%s/%s/%s/%s", book->language.data, book->date.data,
                                 book->publisher.data, book->description.data),
                            "en-GB/1904/Sea Press/Salt & sand");
        utter_book_close(book);
    }
}

TEST(damage_is_named)
{
    assert_fails(try_path(scratch_path("none.epub")), UTTER_ENOTFOUND, "none.epub");
    assert_fails(try_path(write_text("text.epub", "Hello")), UTTER_EFORMAT, "not an EPUB");
    assert_fails(try_with(LIST("META-INF/container.xml", "")), UTTER_EFORMAT, "not an EPUB");
    assert_fails(try_with(LIST("OPS/0.html", "")), UTTER_EFORMAT, "lacks OPS/0.html");
    assert_fails(try_with(LIST("OPS/book.opf", "<package>")), UTTER_EFORMAT, "not well-formed");
    assert_fails(try_with(LIST("OPS/0.html", "<p>\ncaf\xE9</p>")), UTTER_EFORMAT,
                 "line 2 of OPS/0.html in");
    assert_fails(try_with(LIST("OPS/0.html", "<img src='a'/>")), UTTER_EEMPTY, "no text");
}

TEST(encrypted_text_is_named_but_encrypted_fonts_do_no_harm)
{
    static const char listing[] = "<encryption><CipherReference URI='OPS/%s'/></encryption>";
    assert_fails(try_with(LIST("META-INF/encryption.xml", KEPT(listing, "0.html"))),
                 UTTER_EUNSUPPORTED, "DRM");
    assert_ok(try_with(LIST("META-INF/encryption.xml", KEPT(listing, "font.otf"))));
    assert_fails(try_path(write_zip(PATH, book_members(LIST("a"), NULL), "secret")),
                 UTTER_EUNSUPPORTED, "password");
}

TEST(a_book_that_expands_hugely_is_refused)
{
    const char *mebibyte = repeated(repeated(" ", 1024), 1024);
    assert_fails(try_with(LIST("OPS/0.html", repeated(mebibyte, 17))), UTTER_ELIMIT, "16 MiB");

    /* The same file, stated to be of 100 bytes in both of its headers. */
    buffer zip = read_file(PATH);
    for (char *p = zip.data; (p = memmem(p, (size_t)(zip.data + zip.size - p), "\0\0\x10\x01", 4));)
        memcpy(p, (char[]){ 100, 0, 0, 0 }, 4);
    write_file(PATH, zip.data, zip.size);
    buffer_free(&zip);
    assert_fails(try_path(PATH), UTTER_EFORMAT, "past its stated size");

    const char *package =
        package_with(KEPT("<item id='a' href='0.html'/>%s", repeated("<itemref idref='a'/>", 129)));
    assert_fails(try_with(LIST("OPS/0.html", mebibyte, "OPS/book.opf", package)), UTTER_ELIMIT,
                 "128 MiB");
}

TEST(any_cut_or_changed_byte_gives_a_message_or_the_same_book)
{
    buffer zip = read_file(write_book(PATH, LIST("<h1>Ebb</h1>")));
    for (size_t at = 0; at < zip.size; at++) {
        write_file(PATH, zip.data, at);
        assert_fails(try_path(PATH), at ? UTTER_EFORMAT : UTTER_EEMPTY, "a.epub");

        utter_book *book;
        zip.data[at] ^= 0x55;
        write_file(PATH, zip.data, zip.size);
        zip.data[at] ^= 0x55;
        if (utter_book_open(PATH, &book) == UTTER_OK)
            assert_string_equal(utter_book_chapter_at(book, 0)->title, "Ebb");
        else
            assert_non_null(strstr(utter_last_error(), "a.epub"));
        utter_book_close(book);
    }
    buffer_free(&zip);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chapters_follow_the_spine),
        cmocka_unit_test(version_3_has_a_page_of_contents),
        cmocka_unit_test(version_2_has_an_ncx_which_may_divide_a_file),
        cmocka_unit_test(chapters_follow_the_contents_and_not_the_files),
        cmocka_unit_test(front_and_back_matter_is_listed_but_left_out),
        cmocka_unit_test(no_text_vanishes_in_silence),
        cmocka_unit_test(small_damage_gets_a_warning),
        cmocka_unit_test(a_chapter_has_the_styles_notes_and_encoding_of_its_book),
        cmocka_unit_test(metadata_and_a_cover_of_either_version_are_kept),
        cmocka_unit_test(damage_is_named),
        cmocka_unit_test(encrypted_text_is_named_but_encrypted_fonts_do_no_harm),
        cmocka_unit_test(a_book_that_expands_hugely_is_refused),
        cmocka_unit_test(any_cut_or_changed_byte_gives_a_message_or_the_same_book),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
