/* container.xml names the package, whose spine lists the files in reading order, and whose table of
 * contents cuts them into chapters. */
#include <string.h>

#include "documents/css.h"
#include "documents/formats.h"
#include "documents/notes.h"
#include "documents/toc.h"

enum { DESCRIPTION_BYTES = 1000, MOST_SHEETS_OF_A_FILE = 16, BYTES_OF_A_RULE = 16 };

typedef struct {
    utter_book *book;
    zip_reader *zip;
    buffer name; /* of the package's member */
    xmlDoc *document;
    json_t *items; /* id -> the index of an xmlNode in `nodes` */
    buffer nodes;
    json_t *encrypted, *contents; /* sets of members; the latter are called tables of contents */
    json_t *notes;                /* as in notes.h */
    json_t *sheets;               /* a list of style sheets' members -> their rules, or null */
    toc toc;
    chapter_builder chapters;
    buffer target, text;
    size_t bytes; /* of the text and the style sheets */
} package;

/* ---- The package ----------------------------------------------------------------------------- */

static const xmlNode *next_in_package(const package *p, const xmlNode *after, const char *name)
{
    const xmlNode *root = (const xmlNode *)p->document;
    return next_element(root, after ? after : root, name);
}

static utter_status set(json_t *object, const char *key, json_t *value)
{
    return json_object_set_new_nocheck(object, key, value) ? fail_memory() : UTTER_OK;
}

/* For each such element of a member, sets p->target to where its link leads, and uses it. */
static utter_status for_each(package *p, const char *member, const char *element, const char *link,
                             utter_status (*use)(package *p))
{
    xmlDoc *document;
    TRY(zip_reader_load_tree(p->zip, member, false, &document));
    const xmlNode *root = (const xmlNode *)document;
    utter_status status = UTTER_OK;
    for (const xmlNode *n = root; status == UTTER_OK && (n = next_element(root, n, element));) {
        if (!attribute(n, link)) continue;
        status = follow_link("", attribute(n, link), &p->target);
        if (status == UTTER_OK) status = use(p);
    }
    xmlFreeDoc(document);
    return status;
}

static utter_status use_first_package(package *p)
{
    return p->name.size ? UTTER_OK : buffer_printf(&p->name, "%s", p->target.data);
}

static utter_status note_encrypted(package *p)
{
    return set(p->encrypted, p->target.data, json_true());
}

static utter_status note_contents(package *p, const char *link)
{
    TRY(follow_link(p->name.data, link, &p->target));
    const bool is_whole = p->target.size == strlen(p->target.data) + 1;
    return is_whole ? set(p->contents, p->target.data, json_true()) : UTTER_OK;
}

static utter_status refuse_encrypted(const package *p)
{
    if (!json_object_get(p->encrypted, p->target.data)) return UTTER_OK;
    return fail(UTTER_EUNSUPPORTED,
                "%s is encrypted (DRM), so its text cannot be read; use a copy without DRM",
                p->book->path);
}

static utter_status warn_if_mended(const package *p, const char *member)
{
    if (!p->zip->was_mended) return UTTER_OK;
    return book_warn(p->book, "%.100s has a bare \"&\", which is read as text", member);
}

/* A book is still read without its table, a chapter to a file. */
static utter_status read_toc(package *p, const xmlNode *item)
{
    TRY(note_contents(p, attribute(item, "href")));
    TRY(refuse_encrypted(p));
    const char *member = p->target.data;
    xmlDoc *document;
    utter_status status = zip_reader_load_tree(
        p->zip, member, has_word(attribute(item, "properties"), "nav"), &document);
    if (status == UTTER_EFORMAT)
        return book_warn(
            p->book,
            "its table of contents, %.100s, is missing or damaged, so each file is a chapter",
            member);
    if (status == UTTER_OK) status = warn_if_mended(p, member);
    if (status == UTTER_OK) status = toc_read(&p->toc, p->zip, member, (const xmlNode *)document);
    xmlFreeDoc(document);
    return status;
}

static utter_status read_manifest(package *p)
{
    const xmlNode *table = NULL;
    for (const xmlNode *n = NULL; (n = next_in_package(p, n, "item"));) {
        if (!attribute(n, "id") || !attribute(n, "href")) continue;
        TRY(set(p->items, attribute(n, "id"),
                json_integer((json_int_t)(p->nodes.size / sizeof(xmlNode *)))));
        TRY(buffer_append(&p->nodes, &n, sizeof(xmlNode *)));
        const bool is_ncx = has_word(attribute(n, "media-type"), "application/x-dtbncx+xml");
        if (has_word(attribute(n, "properties"), "nav") || (is_ncx && !table)) table = n;
    }
    for (const xmlNode *n = NULL; (n = next_in_package(p, n, "reference"));)
        if (has_word(attribute(n, "type"), "toc") && attribute(n, "href"))
            TRY(note_contents(p, attribute(n, "href")));
    return table ? read_toc(p, table) : UTTER_OK;
}

/* ---- The spine ------------------------------------------------------------------------------- */

/* Sets p->target to each file of text in turn. `is_linear` is false for one outside the reading
 * order, as a file of notes may be. */
static utter_status read_spine(package *p, utter_status (*use)(package *p, bool is_linear))
{
    size_t count = 0;
    for (const xmlNode *n = NULL; (n = next_in_package(p, n, "itemref"));) {
        const char *id = attribute(n, "idref");
        const json_t *index = id ? json_object_get(p->items, id) : NULL;
        if (++count > MOST_CHAPTERS)
            return fail(UTTER_ELIMIT, "%s has more than %d files of text; split it into volumes",
                        p->book->path, MOST_CHAPTERS);
        if (!index) {
            TRY(book_warn(p->book, "its spine names \"%.64s\", which its manifest lacks",
                          id ? id : ""));
            continue;
        }
        const xmlNode *item = ((const xmlNode **)p->nodes.data)[json_integer_value(index)];
        const char *type = attribute(item, "media-type");
        const bool is_linear = !has_word(attribute(n, "linear"), "no");
        if (type && strncmp(type, "image/", 6) == 0) continue;
        TRY(follow_link(p->name.data, attribute(item, "href"), &p->target));
        if (is_linear) TRY(refuse_encrypted(p));
        TRY(use(p, is_linear));
    }
    return UTTER_OK;
}

static utter_status weigh(package *p, bool is_linear)
{
    (void)is_linear;
    return book_check_size(p->book, p->bytes += zip_reader_size(p->zip, p->target.data));
}

/* A fault in a file of the reading order is reported when that file is read. */
static utter_status collect_notes(package *p, bool is_linear)
{
    (void)is_linear;
    const buffer *text = &p->zip->member;
    utter_status status = zip_reader_load_text(p->zip, p->target.data);
    if (status == UTTER_OK)
        status =
            notes_collect(p->notes, p->target.data, (byte_string){ buffer_text(text), text->size });
    return status == UTTER_ENOMEM ? status : UTTER_OK;
}

/* Most files of a book have the same sheets, whose names `p->text` lists, a line each. */
static utter_status load_sheets(package *p, json_t **rules)
{
    *rules = json_object_get(p->sheets, buffer_text(&p->text));
    if (*rules) return UTTER_OK;
    utter_status status = UTTER_OK;
    for (char *name = p->text.data, *end; status == UTTER_OK && name && (end = strchr(name, '\n'));
         name = end + 1) {
        *end = '\0';
        status = book_check_size(p->book, p->bytes += zip_reader_size(p->zip, name));
        if (status == UTTER_OK && zip_reader_load(p->zip, name) == UTTER_OK)
            status = css_add_sheet(rules, p->zip->member.data);
        *end = '\n';
    }
    if (!*rules) *rules = json_null();
    TRY(set(p->sheets, buffer_text(&p->text), *rules));
    return status;
}

static utter_status read_styles(package *p, const xmlNode *head, book_page *page)
{
    buffer_set_size(&p->text, 0);
    const xmlNode *e = head;
    for (int i = 0; i < MOST_SHEETS_OF_A_FILE && (e = next_element(head, e, "link")); i++) {
        const char *relation = attribute(e, "rel"), *media = attribute(e, "media");
        if (!relation || strcmp(relation, "stylesheet") != 0 || !attribute(e, "href") ||
            (media && !has_word("all screen", media)))
            continue;
        TRY(follow_link(page->name, attribute(e, "href"), &p->target));
        TRY(buffer_printf(&p->text, "%s\n", p->target.data));
    }
    json_t *shared;
    TRY(load_sheets(p, &shared));
    if (json_is_object(shared) && next_element(head, head, "style")) {
        TRY(book_check_size(p->book, p->bytes += BYTES_OF_A_RULE * json_object_size(shared)));
        if (!(page->rules = json_copy(shared))) return fail_memory();
    } else if (json_is_object(shared)) {
        page->rules = json_incref(shared);
    }
    return css_add_style_elements(&page->rules, head);
}

static utter_status read_page(package *p, book_page *page)
{
    TRY(zip_reader_load_text(p->zip, page->name));
    page->html = p->zip->member;
    p->zip->member = (buffer){ 0 };
    page->may_be_contents = json_object_get(p->contents, page->name);
    const byte_string html = { buffer_text(&page->html), page->html.size };
    xmlDoc *head;
    TRY(parse_html((byte_string){ html.data, body_start(html) }, page->name, &head));
    const utter_status status = read_styles(p, (const xmlNode *)head, page);
    xmlFreeDoc(head);
    TRY(status);
    TRY(toc_find_entries(&p->toc, page->name, html, &page->outline));
    return chapters_add_page(&p->chapters, page);
}

static utter_status add_page(package *p, bool is_linear)
{
    const bool is_lost_table =
        json_object_get(p->contents, p->target.data) && !zip_reader_has(p->zip, p->target.data);
    if (!is_linear || is_lost_table) return UTTER_OK;
    buffer name = p->target;
    p->target = (buffer){ 0 };
    book_page page = { .name = name.data };
    const utter_status status = read_page(p, &page);
    book_page_free(&page);
    buffer_free(&name);
    return status;
}

/* ---- Metadata -------------------------------------------------------------------------------- */

/* The identifier that the package calls unique, or else the first. */
static const xmlNode *find_identifier(const package *p)
{
    const char *wanted = attribute(next_in_package(p, NULL, "package"), "unique-identifier");
    for (const xmlNode *n = NULL; wanted && (n = next_in_package(p, n, "identifier"));)
        if (has_word(attribute(n, "id"), wanted)) return n;
    return next_in_package(p, NULL, "identifier");
}

/* A description is often HTML, escaped once more. */
static utter_status read_description(package *p)
{
    buffer_set_size(&p->text, 0);
    TRY(append_words(next_in_package(p, NULL, "description"), 4 * DESCRIPTION_BYTES, &p->text));
    xmlDoc *document;
    TRY(parse_html((byte_string){ buffer_text(&p->text), p->text.size }, "the description",
                   &document));
    const utter_status status =
        append_words((const xmlNode *)document, DESCRIPTION_BYTES, &p->book->description);
    xmlFreeDoc(document);
    return status;
}

static utter_status read_metadata(package *p)
{
    utter_book *b = p->book;
    TRY(append_words(next_in_package(p, NULL, "title"), TITLE_BYTES, &b->title));
    TRY(append_words(next_in_package(p, NULL, "creator"), TITLE_BYTES, &b->author));
    TRY(append_words(find_identifier(p), TITLE_BYTES, &b->identifier));
    TRY(append_words(next_in_package(p, NULL, "language"), TITLE_BYTES, &b->language));
    TRY(append_words(next_in_package(p, NULL, "publisher"), TITLE_BYTES, &b->publisher));
    TRY(append_words(next_in_package(p, NULL, "date"), TITLE_BYTES, &b->date));
    return read_description(p);
}

/* EPUB 3 marks the cover's item. EPUB 2 names it in a <meta>, by its id or, wrongly, its path. */
static const char *find_cover(const package *p)
{
    const char *name = "cover", *named = NULL;
    for (const xmlNode *n = NULL; (n = next_in_package(p, n, "meta"));)
        if (has_word(attribute(n, "name"), "cover") && attribute(n, "content"))
            name = attribute(n, "content");
    for (const xmlNode *n = NULL; (n = next_in_package(p, n, "item"));) {
        if (has_word(attribute(n, "properties"), "cover-image")) return attribute(n, "href");
        if (has_word(attribute(n, "id"), name) || has_word(attribute(n, "href"), name))
            named = attribute(n, "href");
    }
    return named;
}

/* A book whose cover is missing or damaged is still read. */
static utter_status read_cover(package *p)
{
    const char *link = find_cover(p);
    if (!link) return UTTER_OK;
    TRY(follow_link(p->name.data, link, &p->target));
    const utter_status status = zip_reader_load(p->zip, p->target.data);
    if (status != UTTER_OK) return status == UTTER_ENOMEM ? status : UTTER_OK;
    return book_set_cover(p->book, (byte_string){ p->zip->member.data, p->zip->member.size });
}

static utter_status read_package(package *p)
{
    static const char container[] = "META-INF/container.xml",
                      encryption[] = "META-INF/encryption.xml";
    if (!p->items || !p->encrypted || !p->contents || !p->notes || !p->sheets) return fail_memory();
    TRY(for_each(p, container, "rootfile", "full-path", use_first_package));
    if (!p->name.size) return fail_book(p->zip, "%s names no package", container);
    /* Fonts alone may be listed there, and do no harm. */
    if (zip_reader_has(p->zip, encryption))
        TRY(for_each(p, encryption, "CipherReference", "URI", note_encrypted));

    TRY(zip_reader_load_tree(p->zip, p->name.data, false, &p->document));
    TRY(warn_if_mended(p, p->name.data));
    TRY(read_metadata(p));
    TRY(read_cover(p));
    TRY(read_manifest(p));
    TRY(read_spine(p, weigh));
    TRY(read_spine(p, collect_notes));
    /* A table with one entry, such as "Start", says nothing of where chapters end. */
    p->chapters = (chapter_builder){ p->book, p->notes, .joins_files = p->toc.count > 1,
                                     .has_one_root =
                                         p->toc.roots == 1 && json_object_size(p->toc.files) == 1 };
    TRY(read_spine(p, add_page));
    return chapters_finish(&p->chapters);
}

utter_status epub_read_book(utter_book *book, zip_reader *zip)
{
    package p = { book,
                  zip,
                  .items = json_object(),
                  .encrypted = json_object(),
                  .contents = json_object(),
                  .notes = json_object(),
                  .sheets = json_object() };
    const utter_status status = read_package(&p);
    xmlFreeDoc(p.document);
    json_t *const owned[] = { p.items, p.encrypted, p.contents, p.notes, p.sheets, p.toc.files };
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        json_decref(owned[i]);
    buffer_free(&p.name);
    buffer_free(&p.nodes);
    buffer_free(&p.target);
    buffer_free(&p.text);
    return status;
}
