/* PDF files, which are written here and read through Poppler. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "documents/book.h"
#include "documents/reading.h"

#define PATH scratch_path("a.pdf")

/* A line at a height, in points from the foot of a page of 400 by 500. */
static const char *line(int y, int size, const char *text)
{
    return KEPT("BT /F %d Tf 40 %d Td (%s) Tj ET\n", size, y, text);
}

/* The lines of a paragraph, 12 points apart. */
static const char *lines(int y, const char *const *texts)
{
    const char *all = "";
    for (; *texts; texts++, y -= 12)
        all = KEPT("%s%s", all, line(y, 10, *texts));
    return all;
}

typedef struct {
    const char *const *pages;     /* the content of each */
    const char *const *bookmarks; /* "PAGE TITLE", or NULL */
    const char *trailer;          /* more of its keys, or NULL */
} pdf_plan;

static const char *write_pdf(pdf_plan plan)
{
    enum { FIRST_PAGE = 5, MOST_OBJECTS = 64 };
    const char *objects[MOST_OBJECTS] = { 0 }, *kids = "";
    int count = FIRST_PAGE, pages = 0;
    for (; plan.pages[pages]; pages++, count += 2) {
        kids = KEPT("%s %d 0 R", kids, count);
        objects[count] =
            KEPT("<</Type/Page/Parent 2 0 R/MediaBox[0 0 400 500]/Contents %d 0 R/Resources"
                 "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"
                 "/B<</Type/Font/Subtype/Type1/BaseFont/Helvetica-Bold>>>>>>>>",
                 count + 1);
        objects[count + 1] = KEPT("<</Length %zu>>stream\n%s\nendstream", strlen(plan.pages[pages]),
                                  plan.pages[pages]);
    }
    const int first_mark = count;
    for (const char *const *mark = plan.bookmarks; mark && *mark; mark++, count++)
        objects[count] =
            KEPT("<</Title(%s)/Parent 3 0 R/Dest[%d 0 R/Fit]%s>>", *mark + 2,
                 FIRST_PAGE + 2 * (**mark - '1'), mark[1] ? KEPT("/Next %d 0 R", count + 1) : "");
    objects[1] = "<</Type/Catalog/Pages 2 0 R/Outlines 3 0 R>>";
    objects[2] = KEPT("<</Type/Pages/Count %d/Kids[%s]>>", pages, kids);
    objects[3] =
        plan.bookmarks ? KEPT("<</First %d 0 R/Last %d 0 R>>", first_mark, count - 1) : "<<>>";
    objects[4] = "<</Title(Tides)/Author(Zo\\353 Marsh)>>";

    buffer file = { 0 };
    const char *table = "0000000000 65535 f \n";
    assert_ok(buffer_printf(&file, "%%PDF-1.4\n"));
    for (int i = 1; i < count; i++) {
        table = KEPT("%s%010zu 00000 n \n", table, file.size);
        assert_ok(buffer_printf(&file, "%d 0 obj\n%s\nendobj\n", i, objects[i]));
    }
    assert_ok(buffer_printf(
        &file,
        "xref\n0 %d\n%strailer\n<</Size %d/Root 1 0 R/Info 4 0 R%s>>\nstartxref\n%zu\n%%%%EOF\n",
        count, table, count, plan.trailer ? plan.trailer : "", file.size));
    write_file(PATH, file.data, file.size);
    buffer_free(&file);
    return PATH;
}

static utter_status try_path(const char *path)
{
    utter_book *book;
    const utter_status status = utter_book_open(path, &book);
    utter_book_close(book);
    return status;
}

/* Two chapters, with a head that names the section, a foot, and a number on each page. */
static const char *const *sample_pages(void)
{
    const char *bodies[] = {
        KEPT("%s%s", line(440, 18, "Ebb"),
             lines(410, LIST("The well-known harbour lay quite still, and its har-",
                             "bour master kept watch over all of the boats, well-", "known to him.",
                             "Then the water went out over the sand and it ran"))),
        KEPT(
            "%sBT /F 10 Tf 40 428 Td (far) Tj /F 6 Tf 4 Ts (1) Tj /F 10 Tf 0 Ts ( away.) Tj ET\n%s",
            line(440, 10, "on past the last of the rocks, until it was very, very"),
            line(70, 8, "1 A mile.")),
        KEPT(
            "%s%s%s",
            lines(440, LIST("It stayed there for as long as it liked, and then for", "six hours.")),
            line(380, 18, "Flood"), line(350, 10, "It came back.")),
        lines(440, LIST("Nobody on the quay was in the least surprised by", "that.")),
    };
    static const char *pages[COUNT_OF(bodies) + 1];
    const char *heads[] = { "Tides", "Sand", "Rocks", "Quay" };
    for (int i = 0; i < (int)COUNT_OF(bodies); i++)
        pages[i] = KEPT("%s%s%s", line(480, 9, KEPT("%s %d", heads[i], 17 + i)), bodies[i],
                        line(30, 9, "Sea Press"));
    return pages;
}

static const char SAMPLE[] =
    "%s: Ebb. | The well-known harbour lay quite still, and its harbour master kept watch over all "
    "of the boats, well-known to him. | Then the water went out over the sand and it ran on past "
    "the last of the rocks, until it was very, very far away. | %sIt stayed there for as long as "
    "it "
    "liked, and then for six hours. / %s: Flood. | It came back. | Nobody on the quay was in the "
    "least surprised by that. / ";

TEST(heads_numbers_notes_and_hyphens_are_taken_out)
{
    write_pdf((pdf_plan){ .pages = sample_pages() });
    assert_string_equal(chapters_of(PATH, NULL, 0), KEPT(SAMPLE, "Ebb", "", "Flood"));
    assert_string_equal(chapters_of(PATH, NULL, UTTER_SPEAK_NOTES),
                        KEPT(SAMPLE, "Ebb", "A mile. | ", "Flood"));
}

TEST(bookmarks_lead_to_their_headings_and_the_first_page_is_the_cover)
{
    write_pdf((pdf_plan){ sample_pages(), .bookmarks = LIST("1 1 Ebb", "3 2 Flood") });
    assert_string_equal(chapters_of(PATH, NULL, 0), KEPT(SAMPLE, "1 Ebb", "", "2 Flood"));

    /* A name is never taken for an option. */
    utter_book *book;
    require(rename(PATH, scratch_path("-v \"a\";.pdf")) == 0);
    assert_ok(utter_book_open(scratch_path("-v \"a\";.pdf"), &book));
    assert_string_equal(utter_book_title(book), "Tides");
    assert_string_equal(utter_book_author(book), "Zoë Marsh");
    assert_string_equal(book->cover_type, "image/jpeg");
    utter_book_close(book);
}

TEST(a_list_of_contents_is_left_out_and_short_chapters_keep_their_labels)
{
    const char *list = lines(440, LIST("Contents", "Chapter 1 . . . . . . 2",
                                       "Chapter 2 . . . . . . 3", "Chapter 3 . . . . . . 4"));
    const char *pages[] = { list, NULL, NULL, NULL, NULL };
    for (int i = 1; i <= 3; i++)
        pages[i] = KEPT("%s%s", line(440, 10, KEPT("Chapter %d", i)),
                        lines(400, LIST(KEPT("It was %s, as we all knew that it",
                                             LIST("low", "high", "slack")[i - 1]),
                                        LIST("was.", "is.", "had been.")[i - 1])));
    assert_string_equal(
        chapters_of(write_pdf((pdf_plan){ .pages = pages }), NULL, 0),
        "(Contents: contents) Chapter 1: Chapter one. | It was low, as we all knew that it was. / "
        "Chapter 2: Chapter two. | It was high, as we all knew that it is. / "
        "Chapter 3: Chapter three. | It was slack, as we all knew that it had been. / ");
}

static const char *bold_line(int y, const char *text)
{
    return KEPT("BT /B 10 Tf 40 %d Td (%s) Tj ET\n", y, text);
}

TEST(a_papers_chapters_are_its_bold_headings_and_not_the_labels_of_its_charts)
{
    const char *pages[4] = { 0 }, *const *titles = LIST("Ebb", "Slack", "Flood");
    for (int i = 0; i < 3; i++)
        pages[i] = KEPT("%s%s%s", bold_line(440 - 30 * i, titles[i]),
                        lines(424 - 30 * i, LIST("The water lay as still as any of us had seen",
                                                 "it lie in all our years on that coast.")),
                        i == 1 ? KEPT("%s%s%s", line(300, 16, "Mean height"), line(250, 14, "0.5"),
                                      line(200, 14, "20 21 22"))
                               : "");
    utter_book *book;
    assert_ok(utter_book_open(write_pdf((pdf_plan){ .pages = pages }), &book));
    for (size_t i = 0; i < 3; i++)
        assert_string_equal(utter_book_chapter_at(book, i)->title, titles[i]);
    assert_null(utter_book_chapter_at(book, 3));
    utter_book_close(book);
}

TEST(a_chapter_starts_at_its_label_and_loses_its_changing_heads)
{
    const char *pages[7] = { 0 }, *const *names = LIST("EBB", "SLACK", "FLOOD");
    for (int i = 0; i < 6; i++) {
        const int number = 1 + i / 2;
        const char *top = i % 2 ? line(480, 10, KEPT("CHAPTER %d. %s", number, names[i / 2]))
                                : line(440, 14, KEPT("Chapter %d", number));
        pages[i] = KEPT(
            "%s%s", top,
            line(350 - 20 * i, 10, KEPT("The water rose for %sdays.", repeated("long ", 1 + i))));
    }
    const char *found = chapters_of(write_pdf((pdf_plan){ .pages = pages }), NULL, 0);
    assert_non_null(strstr(found, "days. / Chapter 3: Chapter three. | The water"));
    assert_null(strstr(found, "CHAPTER"));

    /* Sphinx sets a label on two lines. */
    pages[0] = KEPT("%s%s", line(440, 14, "EBB"), line(300, 10, "The water went out to sea."));
    pages[1] = KEPT("%s%s%s%s", line(460, 12, "CHAPTER"), line(420, 14, "TWO"),
                    line(380, 14, "FLOOD"), line(340, 10, "It came back up the sand."));
    pages[2] = NULL;
    found =
        chapters_of(write_pdf((pdf_plan){ pages, .bookmarks = LIST("1 Ebb", "2 Flood") }), NULL, 0);
    assert_non_null(strstr(found, "sea. / Flood: CHAPTER"));
}

TEST(a_scanned_damaged_or_encrypted_file_is_refused_by_name)
{
    static const char picture[] = "400 0 0 500 0 0 cm BI /W 1/H 1/BPC 8/CS/G ID x EI";
    assert_fails(try_path(write_pdf((pdf_plan){ .pages = LIST(picture, picture) })), UTTER_EEMPTY,
                 "is scanned");
    assert_fails(
        try_path(write_pdf((pdf_plan){ .pages = LIST(line(400, 10, "Scan"), picture, picture) })),
        UTTER_EEMPTY, "is scanned");
    const char *text =
        line(400, 10, "One page has some words, and the other page is only a picture.");
    assert_non_null(
        strstr(chapters_of(write_pdf((pdf_plan){ .pages = LIST(text, picture) }), NULL, 0),
               "!1 of its 2 pages have no text"));
    assert_non_null(strstr(
        chapters_of(write_pdf((pdf_plan){ .pages = LIST(KEPT("%s) nonsense", text)) }), NULL, 0),
        "!it is damaged"));

    const char *key = repeated("k", 32);
    const char *locked =
        KEPT("/ID[(a)(a)]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O(%s)/U(%s)>>", key, key);
    assert_fails(try_path(write_pdf((pdf_plan){ LIST(text), .trailer = locked })),
                 UTTER_EUNSUPPORTED, "password");

    buffer whole = read_file(write_pdf((pdf_plan){ .pages = LIST(text) }));
    write_file(PATH, whole.data, whole.size - 100);
    buffer_free(&whole);
    assert_fails(try_path(PATH), UTTER_EFORMAT, "cut short");
    assert_fails(try_path(write_text("a.pdf", "%PDF-1.4\nHello\n%%EOF\n")), UTTER_EFORMAT,
                 "is damaged");
    assert_fails(try_path(write_text("a.pdf", "<html>Not found</html>")), UTTER_EFORMAT,
                 "not a PDF");
}

TEST(a_missing_poppler_is_named)
{
    const char *usual = KEPT("%s", getenv("PATH"));
    write_pdf((pdf_plan){ .pages = LIST("") });
    setenv("PATH", "/nowhere", 1);
    const utter_status status = try_path(PATH);
    setenv("PATH", usual, 1);
    assert_fails(status, UTTER_EUNSUPPORTED, "poppler");
}

int main(void)
{
    require_program("pdftohtml");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(heads_numbers_notes_and_hyphens_are_taken_out),
        cmocka_unit_test(bookmarks_lead_to_their_headings_and_the_first_page_is_the_cover),
        cmocka_unit_test(a_list_of_contents_is_left_out_and_short_chapters_keep_their_labels),
        cmocka_unit_test(a_chapter_starts_at_its_label_and_loses_its_changing_heads),
        cmocka_unit_test(a_papers_chapters_are_its_bold_headings_and_not_the_labels_of_its_charts),
        cmocka_unit_test(a_scanned_damaged_or_encrypted_file_is_refused_by_name),
        cmocka_unit_test(a_missing_poppler_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
