/* Opens a book: tells what kind of file it is, mostly by its first bytes, and calls that reader. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "documents/css.h"
#include "documents/encoding.h"
#include "documents/entities.h"
#include "documents/formats.h"
#include "documents/matter.h"

enum { HEAD_BYTES = 64 << 10 };

typedef enum { FILE_TEXT, FILE_ZIP, FILE_PDF, FILE_RTF, FILE_OLE, FILE_KINDLE } file_kind;

static bool has_at(const buffer *head, size_t offset, const char *bytes)
{
    return head->size >= offset + strlen(bytes) &&
           memcmp(head->data + offset, bytes, strlen(bytes)) == 0;
}

/* The name counts for a file whose start is damaged. */
static file_kind kind_of(const input_file *file, const buffer *head)
{
    if (has_at(head, 0, "PK\3\4")) return FILE_ZIP;
    if (has_at(head, 0, "%PDF-")) return FILE_PDF;
    if (has_at(head, 0, "{\\rtf")) return FILE_RTF;
    if (has_at(head, 0, "\xD0\xCF\x11\xE0")) return FILE_OLE;
    if (has_at(head, 60, "BOOKMOBI")) return FILE_KINDLE;
    if (string_ends_with(file->name, ".epub") || string_ends_with(file->name, ".docx"))
        return FILE_ZIP;
    return string_ends_with(file->name, ".pdf") ? FILE_PDF : FILE_TEXT;
}

static utter_status load(const input_file *file, size_t most, buffer *out)
{
    const size_t size = input_file_part(file, 0, most);
    buffer_set_size(out, 0);
    TRY(buffer_reserve(out, size));
    TRY(input_file_read(file, 0, out->data, size));
    buffer_set_size(out, size);
    return UTTER_OK;
}

int utter_is_book(const char *path)
{
    struct stat info;
    input_file *file;
    if (!path || stat(path, &info) != 0 || !S_ISREG(info.st_mode)) return 0;
    if (input_file_open(path, NULL, &file) != UTTER_OK) return 0;
    buffer head = { 0 };
    bool is_book = load(file, HEAD_BYTES, &head) == UTTER_OK && kind_of(file, &head) != FILE_TEXT;
    if (!is_book && head.size && starts_wide_text(*head.data))
        decode_text(&head, NULL, path); /* It may fail at the cut, and keeps what came before. */
    if (!is_book && head.size) plain_text_tidy(&head);
    is_book = is_book || has_gutenberg_header((byte_string){ buffer_text(&head), head.size });
    buffer_free(&head);
    input_file_free(file);
    return is_book;
}

/* ---- Text ------------------------------------------------------------------------------------ */

static utter_markup markup_of(const char *name, const char *text)
{
    const char *start = text + strspn(text, " \t\r\n"), *heading = strstr(text, "\n#");
    const bool has_times =
        memmem(start, strnlen(start, 64), "0 --> 0", 7) || strncmp(start, "WEBVTT", 6) == 0;
    if (string_ends_with(name, ".md") || string_ends_with(name, ".markdown"))
        return UTTER_MARKUP_MARKDOWN;
    if (string_ends_with(name, ".srt") || string_ends_with(name, ".vtt") || has_times)
        return UTTER_MARKUP_SUBTITLES;
    if (string_ends_with(name, ".ssml") ||
        (*start == '<' && strstr(start, "<speak") && !strcasestr(start, "<html")))
        return UTTER_MARKUP_SSML;
    if (string_ends_with(name, "html") || string_ends_with(name, ".htm") ||
        (*start == '<' && strcasestr(start, "<html")) ||
        strncasecmp(start, "<!doctype html", 14) == 0)
        return UTTER_MARKUP_HTML;
    const bool has_heading =
        strncmp(start, "# ", 2) == 0 || (heading && heading[1 + strspn(heading + 1, "#")] == ' ');
    return has_heading ? UTTER_MARKUP_MARKDOWN : UTTER_MARKUP_AUTO;
}

static utter_status take_meta(const xmlNode *top, const char *names, buffer *field)
{
    for (const xmlNode *e = top; (e = next_element(top, e, "meta"));) {
        const char *name = attribute(e, "name"), *content = attribute(e, "content");
        if (name && content && has_word(names, name))
            TRY(book_set_field(field, (byte_string){ content, strlen(content) }));
    }
    return UTTER_OK;
}

static utter_status read_head(utter_book *book, const xmlNode *top, book_page *page)
{
    const xmlNode *html = next_element(top, top, "html");
    const char *language = attribute(html, attribute(html, "xml:lang") ? "xml:lang" : "lang");
    if (language) TRY(book_set_field(&book->language, (byte_string){ language, strlen(language) }));
    TRY(take_meta(top, "dc.title DC.title", &book->title));
    TRY(take_meta(top, "author dc.creator DC.creator", &book->author));
    if (!book->title.size &&
        !has_gutenberg_header((byte_string){ page->html.data, page->html.size }))
        TRY(append_words(next_element(top, top, "title"), TITLE_BYTES, &book->title));
    return css_add_style_elements(&page->rules, top);
}

static utter_status take_html(utter_book *book, byte_string text, book_page *page)
{
    TRY(buffer_append(&page->html, text.data, text.size));
    const size_t head_size = body_start(text);
    xmlDoc *document;
    TRY(parse_html((byte_string){ text.data, head_size ? head_size : text.size }, book->path,
                   &document));
    const utter_status status = read_head(book, (const xmlNode *)document, page);
    xmlFreeDoc(document);
    return status;
}

static utter_status subtitles_to_html(byte_string text, buffer *html)
{
    script words = { 0 };
    utter_status status = captions_read(text, &words);
    const cue *cues = (const cue *)words.cues.data;
    for (size_t i = 0; status == UTTER_OK && i < words.cues.size / sizeof *cues; i++) {
        const span range = cues[i].text;
        if (i == 0 || cues[i - 1].kind == CUE_BREAK) status = buffer_printf(html, "\n<p>");
        if (status == UTTER_OK)
            status = append_escaped(html, (byte_string){ buffer_text(&words.text) + range.start,
                                                         range.end - range.start });
    }
    script_free(&words);
    return status;
}

static utter_status read_text(utter_book *book, const input_file *file, const utter_book_options *o,
                              buffer *bytes, book_page *page)
{
    if (file->size > MOST_DOCUMENT_BYTES)
        return fail(
            UTTER_ELIMIT,
            "%s is larger than %d MiB, the limit for a book in one text; split it into volumes",
            file->name, MOST_DOCUMENT_BYTES >> 20);
    TRY(load(file, MOST_DOCUMENT_BYTES, bytes));
    TRY(decode_text(bytes, o->encoding, file->name));
    buffer_drop_first(bytes, byte_order_mark_size((byte_string){ bytes->data, bytes->size }));
    const utter_markup markup = o->markup ? o->markup : markup_of(file->name, buffer_text(bytes));
    if (markup <= UTTER_MARKUP_NONE && bytes->size) plain_text_tidy(bytes);
    const byte_string text = { buffer_text(bytes), bytes->size };
    switch (markup) {
    case UTTER_MARKUP_AUTO: return plain_text_to_html(text, true, page);
    case UTTER_MARKUP_NONE: return plain_text_to_html(text, false, page);
    case UTTER_MARKUP_MARKDOWN: return markdown_to_html(book, text, page);
    case UTTER_MARKUP_HTML: return take_html(book, text, page);
    case UTTER_MARKUP_SUBTITLES: return subtitles_to_html(text, &page->html);
    default:
        return fail(UTTER_EINVAL,
                    "%s cannot be a book, since SSML has no chapters; speak it as one text",
                    file->name);
    }
}

/* ---- Other files ----------------------------------------------------------------------------- */

static utter_status read_zip_members(utter_book *book, zip_reader *zip, book_page *page)
{
    if (zip_reader_has(zip, "META-INF/container.xml")) return epub_read_book(book, zip);
    if (zip_reader_has(zip, "[Content_Types].xml")) return docx_to_html(book, zip, page);
    if (zip_reader_has(zip, "content.xml"))
        return fail(UTTER_EUNSUPPORTED,
                    "%s is an OpenDocument file, which utter cannot read; save it as DOCX or EPUB",
                    book->path);
    return fail(UTTER_EFORMAT,
                "%s is not an EPUB or a DOCX, but some other zip file; export it as one of those",
                book->path);
}

static utter_status read_zip(utter_book *book, const input_file *file, book_page *page)
{
    zip_reader zip = { 0 };
    utter_status status = zip_reader_open(&zip, file);
    if (status == UTTER_OK) status = read_zip_members(book, &zip, page);
    zip_reader_close(&zip);
    return status;
}

/* Word keeps a DOCX that has a password in its old container, whose names are in UTF-16. */
static utter_status refuse_ole(const input_file *file, buffer *bytes)
{
    static const char name[] = "E\0n\0c\0r\0y\0p\0t\0e\0d\0P\0a\0c\0k\0a\0g\0e";
    TRY(load(file, MOST_DOCUMENT_BYTES, bytes));
    if (memmem(bytes->data, bytes->size, name, sizeof name))
        return fail(UTTER_EUNSUPPORTED, "%s is encrypted with a password; use a copy without one",
                    file->name);
    return fail(UTTER_EUNSUPPORTED,
                "%s is in Word's old DOC format, or another of Office 97, which utter cannot read; "
                "save it as DOCX",
                file->name);
}

static utter_status read_file(utter_book *book, const input_file *file, const utter_book_options *o,
                              buffer *bytes, book_page *page)
{
    if (o->markup > UTTER_MARKUP_SUBTITLES)
        return fail(UTTER_EINVAL, "utter %s does not know that markup; see utter.h", UTTER_VERSION);
    if (!(book->path = strdup(file->name))) return fail_memory();
    TRY(load(file, HEAD_BYTES, bytes));
    const file_kind kind = kind_of(file, bytes);
    if ((kind == FILE_ZIP || kind == FILE_PDF) && (o->markup || o->encoding))
        return fail(UTTER_EINVAL,
                    "%s tells how it is written; leave out the markup and the encoding",
                    file->name);
    switch (kind) {
    case FILE_TEXT: TRY(read_text(book, file, o, bytes, page)); break;
    case FILE_ZIP: TRY(read_zip(book, file, page)); break;
    case FILE_PDF: TRY(pdf_to_html(book, file, page)); break;
    case FILE_OLE: return refuse_ole(file, bytes);
    case FILE_RTF:
        return fail(UTTER_EUNSUPPORTED,
                    "%s is RTF, which utter cannot read; save it as DOCX or plain text",
                    file->name);
    case FILE_KINDLE:
        return fail(UTTER_EUNSUPPORTED,
                    "%s is a Kindle book, which utter cannot read; use its EPUB", file->name);
    }
    buffer_free(bytes);
    return chapter_count(book) ? UTTER_OK : chapters_of_document(book, page);
}

utter_status utter_book_open_with(const char *path, const utter_book_options *options,
                                  utter_book **out)
{
    if (out) *out = NULL;
    if (!path || !out) return fail_null("utter_book_open");
    utter_book_options o;
    input_file *file;
    TRY(options_read(&o, sizeof o, options, "utter_book_options"));
    TRY(input_file_open(path, NULL, &file));
    utter_book *book = calloc(1, sizeof *book);
    buffer bytes = { 0 };
    book_page page = { 0 };
    const utter_status status = book ? read_file(book, file, &o, &bytes, &page) : fail_memory();
    book_page_free(&page);
    buffer_free(&bytes);
    input_file_free(file);
    if (status == UTTER_OK)
        *out = book;
    else
        utter_book_close(book);
    return status;
}

utter_status utter_book_open(const char *path, utter_book **out)
{
    return utter_book_open_with(path, NULL, out);
}
