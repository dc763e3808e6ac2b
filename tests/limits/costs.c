/* Text whose cost in libxml2, md4c or Jansson would grow faster than its length, or be many times
 * that length. Each kind is read at its limit, and refused just above. */
#include <libxml/xmlmemory.h>
#include <stdlib.h>

#include "arrays/arrays.h"
#include "documents/epubs.h"
#include "limits/checks.h"
#include "weights/json.h"

enum { MIB = 1 << 20 };

static utter_markup markup; /* of the attempts that serve several */

static const char *joined(const char *start, const char *unit, int count, const char *end)
{
    return text_of_size(start, unit, end, strlen(start) + strlen(unit) * count + strlen(end));
}

/* The number of each goes between `before` and `after`. */
static const char *numbered(const char *before, const char *after, int count)
{
    buffer text = { 0 };
    for (int i = 0; i < count; i++)
        assert_ok(buffer_printf(&text, "%s%x%s", before, i, after));
    return keep_until_exit(text.data);
}

/* ---- HTML and XML ---------------------------------------------------------------------------- */

static utter_status attributes(int count)
{
    return take_document(markup, KEPT("<speak%s>a</speak>", numbered(" a", "=''", count)));
}

static utter_status name_spaces(int count)
{
    return take_document(UTTER_MARKUP_SSML,
                         KEPT("<speak%s><s%s>a</s></speak>", numbered(" xmlns:a", "='b'", 200),
                              numbered(" xmlns:b", "='b'", count - 200)));
}

static utter_status attributes_in_markdown(int count)
{
    return take_document(UTTER_MARKUP_MARKDOWN, KEPT("<div%s>a", numbered(" a", "", count)));
}

static size_t allocations;

static void *counted_malloc(size_t size)
{
    allocations++;
    return malloc(size);
}

/* libxml2 allocates once for each value or error, so the count shows how far it has read. */
static void assert_stops_early(const char *text, utter_status status, const char *words)
{
    allocations = 0;
    assert_fails(take_document(markup, text), status, words);
    assert_in_range(allocations, 1, 10000);
}

TEST(a_tag_with_many_attributes)
{
    for (markup = UTTER_MARKUP_HTML; markup <= UTTER_MARKUP_SSML; markup++) {
        assert_limit(attributes, 256, UTTER_ELIMIT, "256 attributes");
        assert_stops_early(KEPT("<speak%s>a</speak>", numbered(" a", "='&amp;'", 30000)),
                           UTTER_ELIMIT, "256 attributes");
    }
    assert_limit(attributes_in_markdown, 256, UTTER_ELIMIT, "256 attributes");
    assert_limit(name_spaces, 256, UTTER_ELIMIT, "name spaces");
}

static utter_status declaring(const char *declarations)
{
    return take_document(UTTER_MARKUP_SSML,
                         KEPT("<!DOCTYPE speak [%s]><speak><s>a</s></speak>", declarations));
}

TEST(declarations_and_errors)
{
    markup = UTTER_MARKUP_SSML;
    assert_ok(declaring(KEPT("<!ATTLIST s a (%sz) #IMPLIED>", numbered("a", "|", 2000))));
    assert_fails(declaring(KEPT("<!ATTLIST s a (%sz) #IMPLIED>", numbered("a", "|", 6000))),
                 UTTER_ELIMIT, "16 KiB");
    assert_fails(declaring("<!ATTLIST s a CDATA 'b'>"), UTTER_ELIMIT, "default");
    assert_fails(declaring("<!ENTITY % e '<!--a-->'>%e;"), UTTER_EFORMAT, "not found");
    assert_stops_early(joined("<speak><!--", "--", 20000, "--></speak>"), UTTER_EFORMAT, "hyphen");
}

static utter_status tags(int count)
{
    return take_document(markup, joined("<html><body>a", "<i a=''/>", count / 2 - 1,
                                        count % 2 ? "<i/></body></html>" : "</body></html>"));
}

/* Each line is a run of text, a full stop and a break. */
static utter_status cues(int count)
{
    return take_document(UTTER_MARKUP_HTML, joined("<pre>", "a\n", count / 3, ""));
}

TEST(nothing_but_tags)
{
    markup = UTTER_MARKUP_HTML;
    assert_limit(tags, 500000, UTTER_ELIMIT, "500000 tags");
    assert_limit(cues, 2000000, UTTER_ELIMIT, "2000000 runs");
    assert_fails(
        take_document(UTTER_MARKUP_SSML, joined("<!DOCTYPE speak [<!ENTITY e 'a'>]><speak>", "&e;",
                                                500000, "</speak>")),
        UTTER_ELIMIT, "500000 tags");

    markup = UTTER_MARKUP_SSML;
    allocations = 0;
    assert_ok(take_document(markup, joined("<speak>", "a<?b?><![CDATA[]]>", 1000, "</speak>")));
    assert_in_range(allocations, 1, 1100); /* a passing buffer for each CDATA, and no node */
}

/* ---- Markdown -------------------------------------------------------------------------------- */

static utter_status markdown(const char *text)
{
    return take_document(UTTER_MARKUP_MARKDOWN, text);
}

static utter_status marks(int count)
{
    return markdown(joined("a", "*", count, "a"));
}

static utter_status bullet_column(int column)
{
    return markdown(joined(column % 2 ? " " : "", "- ", column / 2 + 1, "a"));
}

static utter_status uses_of_a_reference(int count)
{
    const char *defined = KEPT("[a]: %s '%s'\n\n", repeated("b", 1000), repeated("c", 24));
    return markdown(joined(defined, "[a] ![a] ", count / 2, count % 2 ? "[a]" : ""));
}

static utter_status links_after_lines(int count)
{
    return markdown(joined("", "a\n", 99999, repeated("a]", count)));
}

static utter_status table_rows(int count)
{
    const char *head = KEPT("%s\n%s\n", repeated("a|", 1000), repeated("---|", 1000));
    return markdown(joined(head, "a\n", count - 1, ""));
}

TEST(markdown_that_costs_much)
{
    assert_limit(marks, 2000000, UTTER_ELIMIT, "2000000 marks");
    assert_limit(bullet_column, 512, UTTER_ELIMIT, "512 columns");
    assert_limit(uses_of_a_reference, 32 * 1024, UTTER_ELIMIT, "32 MiB");
    assert_limit(links_after_lines, 10000, UTTER_ELIMIT, "too many lines and links");
    assert_limit(table_rows, 4000, UTTER_ELIMIT, "4000000 cells");

    /* Items and paragraphs are counted apart, but not lines that only look like items. */
    assert_ok(markdown(joined("", "- [a]\r\n", 50000, "")));
    assert_ok(markdown(joined("", "[a]\r\n\r\n", 50000, "")));
    for (const char *const *line = LIST("2. - [a]\n", "    - [a]\n", "[a]\r\n"); *line; line++)
        assert_fails(markdown(joined("a\n", *line, 50000, "")), UTTER_ELIMIT, "lines and links");
}

/* ---- Books ----------------------------------------------------------------------------------- */

static const char MANIFEST[] = "<item id='a' href='0.html'/><itemref idref='a'/>";

static utter_status open_with_contents(const char *name, const char *entries)
{
    const char *item =
        KEPT("%s<item id='t' href='%s' media-type='application/x-dtbncx+xml'/>", MANIFEST, name);
    return open_book(LIST("OPS/book.opf", package_with(item), KEPT("OPS/%s", name),
                          KEPT("<ncx><navMap>%s</navMap></ncx>", entries)));
}

static utter_status name_in_a_book(int bytes)
{
    return open_with_contents(repeated("a", bytes - strlen("OPS/")), "");
}

TEST(each_file_of_a_book)
{
    const char *tag = KEPT("<a%s/>", numbered(" a", "=''", 257));
    assert_fails(open_book(LIST("OPS/0.html", tag)), UTTER_ELIMIT, "256 attributes");
    assert_fails(open_book(LIST("OPS/book.opf", package_with(tag))), UTTER_ELIMIT, "256 attrib");
    assert_fails(open_book(LIST("META-INF/container.xml", tag)), UTTER_ELIMIT, "256 attributes");
    assert_fails(open_with_contents("toc.ncx", tag), UTTER_ELIMIT, "256 attributes");
    assert_limit(name_in_a_book, 1023, UTTER_ELIMIT, "1024 bytes");

    /* The end of a link that is too long for any name is never looked at. */
    const char *far =
        KEPT("<item id='a' href='%s0.html'/><itemref idref='a'/>", repeated("./", 3000));
    assert_fails(open_book(LIST("OPS/book.opf", package_with(far))), UTTER_EFORMAT, "it lacks");
}

/* ---- Lexicons, settings and raw text --------------------------------------------------------- */

static utter_status words_in_a_lexicon(int count)
{
    utter_lexicon *lexicon;
    TRY(utter_lexicon_open(write_text(KEPT("%d", count), numbered("", "=\n", count)), &lexicon));
    utter_lexicon_free(lexicon);
    return UTTER_OK;
}

static utter_status values_in_settings(int count)
{
    json_t *root;
    TRY(json_file_read(write_text("a.json", joined("[", "null,", count - 2, "0]")), &root));
    json_decref(root);
    return UTTER_OK;
}

static utter_status values_beside_codes(int count)
{
    const char *text = joined("{\"audio_codes\":\"1\",\"a\":[", "null,", count - 4, "0]}");
    input_file *file;
    flow *chain = NULL;
    assert_ok(input_file_open(write_text("b.json", text), NULL, &file));
    const utter_status status = flow_from_array_file(&chain, file, 0, 0, &(array_shape){ 0 });
    flow_free(chain);
    input_file_free(file);
    return status;
}

static utter_status raw_text(int count)
{
    const char *text = joined("", "a", count, "");
    utter_reader *reader;
    assert_ok(utter_reader_open(NULL, &SPEAKING(.flags = UTTER_SPEAK_RAW), &reader));
    const utter_status status = utter_reader_write(reader, text, strlen(text));
    utter_reader_free(reader);
    return status;
}

TEST(other_files)
{
    assert_fails(words_in_a_lexicon(1000001), UTTER_ELIMIT, "1000000 words");
    assert_limit(values_in_settings, MIB, UTTER_ELIMIT, "1048576 values");
    assert_limit(values_beside_codes, MIB, UTTER_ELIMIT, "1048576 values");
    assert_limit(raw_text, 1000000, UTTER_ELIMIT, "1000000 characters");
    assert_fails(json_file_read("/dev/zero", &(json_t *){ NULL }), UTTER_ELIMIT, "16 MiB");
}

int main(void)
{
    xmlMemSetup(free, counted_malloc, realloc, strdup);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tag_with_many_attributes), cmocka_unit_test(declarations_and_errors),
        cmocka_unit_test(nothing_but_tags),           cmocka_unit_test(markdown_that_costs_much),
        cmocka_unit_test(each_file_of_a_book),        cmocka_unit_test(other_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
