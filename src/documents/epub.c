/* container.xml names the package, whose spine lists the files in reading order. Each file that has
 * words is a chapter, or several if the table of contents points into it. */
#include <stdlib.h>
#include <string.h>

#include "documents/book.h"
#include "documents/toc.h"

enum { MOST_CHAPTERS = 5000, MOST_BOOK_BYTES = 128 << 20, OPENING_BYTES = 30 };
enum { DESCRIPTION_BYTES = 1000 };

/* What is only needed while a book is being opened. */
typedef struct {
    utter_book *book;
    buffer name; /* of the package's member */
    xmlDoc *document;
    json_t *items; /* id -> the index of an xmlNode in `nodes` */
    buffer nodes;
    json_t *unread; /* member -> true if it is encrypted, or false if it is a table of contents */
    json_t *titles; /* as in toc.h */
    buffer target, title;
    size_t bytes;
} package;

/* ---- Chapters -------------------------------------------------------------------------------- */

/* Its first heading, or else its first words. */
static utter_status find_title(byte_string text, buffer *title)
{
    xmlDoc *document;
    TRY(parse_html(text, "the HTML", &document));
    const xmlNode *root = (const xmlNode *)document;
    utter_status status = append_words(next_element(root, root, "h1 h2 h3 h4"), TITLE_BYTES, title);
    if (status == UTTER_OK && !title->size)
        status = append_words(next_element(root, root, "body"), OPENING_BYTES, title);
    xmlFreeDoc(document);
    return status;
}

static utter_status add_chapter(package *p, const char *member, span part, const char *title)
{
    utter_book *b = p->book;
    const byte_string text = { b->archive.member.data + part.start, part.end - part.start };
    script words = { 0 };
    const utter_status status = html_read(text, 0, &words);
    script_free(&words);
    if (status != UTTER_OK)
        return fail(status, "%.100s in %s: %s", member, b->archive.path, utter_last_error());
    if (!words.has_sound) return UTTER_OK;
    if (chapter_count(b) == MOST_CHAPTERS)
        return fail(UTTER_ELIMIT, "%s has more than %d chapters; split it into volumes",
                    b->archive.path, MOST_CHAPTERS);

    buffer_set_size(&p->title, 0);
    TRY(title && *title ? buffer_printf(&p->title, "%s", title) : find_title(text, &p->title));
    TRY(buffer_append(&b->chapters, &(chapter){ .part = part }, sizeof(chapter)));
    chapter *c = chapter_at(b, chapter_count(b) - 1);
    c->title = strdup(buffer_text(&p->title));
    c->member = strdup(member);
    c->facts = (utter_chapter){ c->title, (uint32_t)chapter_count(b), .is_selected = 1 };
    return c->title && c->member ? UTTER_OK : fail_memory();
}

/* The start of the tag that holds text[at], or of the opening tags just before that one. */
static size_t element_start(const char *text, size_t from, size_t at)
{
    for (size_t start = at;;) {
        while (at > from && text[at] != '<')
            at--;
        if (text[at] != '<' || text[at + 1] == '/') return start;
        start = at;
        while (at > from && (uint8_t)text[at - 1] <= ' ')
            at--;
        if (at == from || text[--at] != '>') return start;
    }
}

/* The title of the id or name whose "=" is at text[at], if the contents have one. */
static const char *title_at(const char *text, size_t at, const json_t *places)
{
    const bool is_id =
        at > 2 && memcmp(text + at - 2, "id", 2) == 0 && (uint8_t)text[at - 3] <= ' ';
    const bool is_name = at > 4 && memcmp(text + at - 5, " name", 5) == 0;
    if ((!is_id && !is_name) || (text[at + 1] != '"' && text[at + 1] != '\'')) return NULL;
    const size_t size = strcspn(text + at + 2, "\"'");
    return size ? json_string_value(json_object_getn(places, text + at + 2, size)) : NULL;
}

static utter_status weigh_member(package *p, const char *member)
{
    const zip_reader *a = &p->book->archive;
    if ((p->bytes += zip_reader_size(a, member)) <= MOST_BOOK_BYTES) return UTTER_OK;
    return fail(UTTER_ELIMIT, "%s expands to more than %d MiB of text; split it into volumes",
                a->path, MOST_BOOK_BYTES >> 20);
}

static utter_status add_member(package *p, const char *member)
{
    zip_reader *a = &p->book->archive;
    TRY(zip_reader_load_text(a, member));

    const json_t *places = json_object_get(p->titles, member);
    const char *text = a->member.data, *title = json_string_value(json_object_get(places, ""));
    size_t start = 0, mark = 0;
    for (size_t at = 0; at < a->member.size; at++) {
        const char *next = text[at] == '=' ? title_at(text, at, places) : NULL;
        if (!next) continue;
        const size_t end = element_start(text, mark, at);
        mark = at;
        if (end == at) continue; /* One tag has both an id and a name. */
        TRY(add_chapter(p, member, (span){ start, end }, title));
        start = end, title = next;
    }
    return add_chapter(p, member, (span){ start, a->member.size }, title);
}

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
    TRY(zip_reader_load_tree(&p->book->archive, member, false, &document));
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
    return set(p->unread, p->target.data, json_true());
}

static utter_status note_contents(package *p, const char *link)
{
    TRY(follow_link(p->name.data, link, &p->target));
    const bool is_whole = p->target.size == strlen(p->target.data) + 1;
    return is_whole && !json_object_get(p->unread, p->target.data)
               ? set(p->unread, p->target.data, json_false())
               : UTTER_OK;
}

static utter_status refuse_encrypted(const package *p)
{
    if (!json_is_true(json_object_get(p->unread, p->target.data))) return UTTER_OK;
    return fail(UTTER_EUNSUPPORTED,
                "%s is encrypted (DRM), so its text cannot be read; use a copy without DRM",
                p->book->archive.path);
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
    if (!table) return UTTER_OK;

    TRY(note_contents(p, attribute(table, "href")));
    TRY(refuse_encrypted(p));
    if (!zip_reader_has(&p->book->archive, p->target.data)) return UTTER_OK;
    return toc_read(&p->book->archive, p->target.data,
                    has_word(attribute(table, "properties"), "nav"), p->titles);
}

static utter_status read_spine(package *p, utter_status (*use)(package *p, const char *member))
{
    const zip_reader *a = &p->book->archive;
    size_t count = 0;
    for (const xmlNode *n = NULL; (n = next_in_package(p, n, "itemref"));) {
        const char *id = attribute(n, "idref");
        const json_t *index = id ? json_object_get(p->items, id) : NULL;
        if (!index)
            return fail_book(a, "its spine names \"%.64s\", which its manifest lacks",
                             id ? id : "");
        if (++count > MOST_CHAPTERS)
            return fail(UTTER_ELIMIT, "%s has more than %d files of text; split it into volumes",
                        a->path, MOST_CHAPTERS);
        const xmlNode *item = ((const xmlNode **)p->nodes.data)[json_integer_value(index)];
        const char *type = attribute(item, "media-type");
        if (has_word(attribute(n, "linear"), "no") || (type && strncmp(type, "image/", 6) == 0))
            continue;
        TRY(follow_link(p->name.data, attribute(item, "href"), &p->target));
        TRY(refuse_encrypted(p));
        if (!json_object_get(p->unread, p->target.data)) TRY(use(p, p->target.data));
    }
    return UTTER_OK;
}

/* The one that the package calls unique, or else the first. */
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
    buffer_set_size(&p->title, 0);
    TRY(append_words(next_in_package(p, NULL, "description"), 4 * DESCRIPTION_BYTES, &p->title));
    xmlDoc *document;
    TRY(parse_html((byte_string){ buffer_text(&p->title), p->title.size }, "the description",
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

/* Audio files take JPEG and PNG. A book whose cover is missing or damaged is still read. */
static utter_status read_cover(package *p)
{
    utter_book *b = p->book;
    const char *link = find_cover(p);
    if (!link) return UTTER_OK;
    TRY(follow_link(p->name.data, link, &p->target));
    const utter_status status = zip_reader_load(&b->archive, p->target.data);
    if (status != UTTER_OK) return status == UTTER_ENOMEM ? status : UTTER_OK;
    const buffer *image = &b->archive.member;
    b->cover_type = strncmp(image->data, "\xFF\xD8\xFF", 3) == 0  ? "image/jpeg"
                    : strncmp(image->data, "\x89PNG\r\n", 6) == 0 ? "image/png"
                                                                  : NULL;
    return b->cover_type ? buffer_append(&b->cover, image->data, image->size) : UTTER_OK;
}

static utter_status read_package(package *p)
{
    static const char container[] = "META-INF/container.xml",
                      encryption[] = "META-INF/encryption.xml";
    utter_book *b = p->book;
    if (!p->items || !p->unread || !p->titles) return fail_memory();
    if (!zip_reader_has(&b->archive, container))
        return fail(UTTER_EFORMAT, "%s is not an EPUB: it lacks %s; export it as an EPUB",
                    b->archive.path, container);
    TRY(for_each(p, container, "rootfile", "full-path", use_first_package));
    if (!p->name.size) return fail_book(&b->archive, "%s names no package", container);
    /* Fonts alone may be listed there, and do no harm. */
    if (zip_reader_has(&b->archive, encryption))
        TRY(for_each(p, encryption, "CipherReference", "URI", note_encrypted));

    TRY(zip_reader_load_tree(&b->archive, p->name.data, false, &p->document));
    TRY(read_metadata(p));
    TRY(read_cover(p));
    TRY(read_manifest(p));
    TRY(read_spine(p, weigh_member));
    TRY(read_spine(p, add_member));
    if (chapter_count(b)) return UTTER_OK;
    return fail(UTTER_EEMPTY, "%s has no text to read; it may hold only pictures", b->archive.path);
}

utter_status epub_read_book(utter_book *b, const char *path)
{
    package p = { b, .items = json_object(), .unread = json_object(), .titles = json_object() };
    utter_status status = zip_reader_open(&b->archive, path);
    if (status == UTTER_OK) status = read_package(&p);
    xmlFreeDoc(p.document);
    json_decref(p.items);
    json_decref(p.unread);
    json_decref(p.titles);
    buffer_free(&p.name);
    buffer_free(&p.nodes);
    buffer_free(&p.target);
    buffer_free(&p.title);
    return status;
}
