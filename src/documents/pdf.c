/* Reads a PDF with Poppler's programs: pdfinfo for its metadata, pdftoppm for a cover, and
 * pdftohtml for its text, since only that one tells fonts' sizes and the bookmarks. It writes an
 * element to a line, but not always well-formed XML:
 *
 *     <text top="242" left="135" width="359" height="15" font="0">Words, <i>some</i> more</text> */
#include "documents/pdf.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/process.h"
#include "documents/entities.h"
#include "documents/formats.h"

enum { MOST_SILENT_MS = 60000, BLOCK_BYTES = 16384, ENDING_BYTES = 4096 };
enum { MOST_PAGES = 20000, MOST_LINES = 1000000, MOST_TEXT_BYTES = 32 << 20, MOST_FONTS = 1 << 20 };
enum { MOST_XML_BYTES = 512 << 20, MOST_RUNS_OF_A_LINE = 4096, FARTHEST = 1 << 20 };
enum { FEWEST_BYTES_OF_A_PAGE = 20 }; /* on average; a scan may have a stamp or a title as text */

#define POPPLER(name) (&(installed_program){ name, "poppler-utils", "poppler" })

typedef struct {
    int size;
    bool is_monospaced;
} font;

/* Some text in one font. */
typedef struct {
    int top, bottom, left, right;
    font font;
    span text;
    bool is_bold;
} run;

typedef struct {
    const char *name;
    pdf_text pdf;
    buffer fonts;
    buffer runs, run_text; /* of the line that is being gathered */
    size_t main_run;       /* the longest of those */
    int outline_depth;
} pdf_reader;

/* ---- Lines ----------------------------------------------------------------------------------- */

static bool is_small(const run *r, const run *main)
{
    return 20 * r->font.size <= 17 * main->font.size;
}

static bool is_raised(const run *r, const run *main)
{
    return is_small(r, main) && r->top + r->bottom < main->top + main->bottom - main->font.size / 5;
}

static utter_status append_run(buffer *text, const char *words, const run *r, const run *before,
                               const run *main)
{
    const int gap = before ? r->left - before->right : 0;
    byte_string own = { words + r->text.start, r->text.end - r->text.start };
    const bool is_spaced = !before || text->data[text->size - 1] == ' ';
    if (gap > 3 * main->font.size)
        TRY(buffer_append(text, "\t", 1));
    else if (!is_spaced && (*own.data == ' ' || 7 * gap > main->font.size))
        TRY(buffer_append(text, " ", 1));
    for (; *own.data == ' '; own.size--)
        own.data++;
    const bool may_be_raised = before && is_small(r, main) && r->bottom <= main->bottom &&
                               *own.data >= '0' && *own.data <= '9';
    if (!is_raised(r, main) && !may_be_raised) return buffer_append(text, own.data, own.size);
    if (!is_raised(r, main)) TRY(buffer_append(text, &(char){ MAYBE_RAISED }, 1));
    const bool has_space = own.data[own.size - 1] == ' ';
    return buffer_printf(text, "%c%.*s%c%s", RAISED_START, (int)own.size - has_space, own.data,
                         RAISED_END, has_space ? " " : "");
}

static utter_status end_line(pdf_reader *r)
{
    const run *runs = (const run *)r->runs.data;
    const size_t count = r->runs.size / sizeof *runs;
    if (!count) return UTTER_OK;
    const run *main = runs + r->main_run;
    buffer *text = &r->pdf.text;
    pdf_line line = { r->pdf.pages,          main->top,
                      main->bottom,          runs->left,
                      runs[count - 1].right, main->font.size,
                      .is_monospaced = true, .is_bold = true,
                      .text = text->size };
    for (size_t i = 0; i < count; i++) {
        TRY(append_run(text, r->run_text.data, runs + i, i ? runs + i - 1 : NULL, main));
        line.is_monospaced &= runs[i].font.is_monospaced;
        line.is_bold &= runs[i].is_bold;
    }
    buffer_set_size(text, text->size - (text->data[text->size - 1] == ' '));
    TRY(buffer_append(text, "", 1));
    buffer_set_size(&r->runs, 0);
    buffer_set_size(&r->run_text, 0);
    r->main_run = 0;
    if (text->size <= MOST_TEXT_BYTES && r->pdf.lines.size < MOST_LINES * sizeof line)
        return buffer_append(&r->pdf.lines, &line, sizeof line);
    return fail(UTTER_ELIMIT, "%s has more than %d lines or %d MiB of text; split it into volumes",
                r->name, MOST_LINES, MOST_TEXT_BYTES >> 20);
}

static bool goes_on_with_line(const pdf_reader *r, const run *next)
{
    const size_t count = r->runs.size / sizeof *next;
    if (!count || count == MOST_RUNS_OF_A_LINE) return false;
    const run *main = (const run *)r->runs.data + r->main_run,
              *last = (const run *)r->runs.data + count - 1;
    const int overlap = MIN(main->bottom, next->bottom) - MAX(main->top, next->top);
    const int height = MIN(main->bottom - main->top, next->bottom - next->top);
    return 5 * overlap >= 2 * height && next->left >= last->right - main->font.size;
}

/* ---- Poppler's XML --------------------------------------------------------------------------- */

static int number_after(const char *tag, const char *key)
{
    const char *p = strstr(tag, key);
    const long number = p ? strtol(p + strlen(key), NULL, 10) : 0;
    return (int)MAX(-FARTHEST, MIN(number, FARTHEST));
}

/* Appends the text of an element as valid UTF-8, with single spaces and no tags. */
static utter_status append_content(buffer *out, const char *p)
{
    for (const size_t start = out->size; *p;) {
        if (*p == '<') {
            p += strcspn(p, ">");
            p += *p != '\0';
            continue;
        }
        const entity known = entity_at(p);
        const uint8_t *bytes = (const uint8_t *)(known.size ? known.text : p);
        int32_t size = 0;
        UChar32 c;
        U8_NEXT(bytes, size, -1, c);
        p += known.size ? known.size : (size_t)size;
        if (c > 0 && u_isUWhiteSpace(c)) c = ' ';
        if (c >= ' ' && (c != ' ' || out->size == start || out->data[out->size - 1] != ' '))
            TRY(unicode_append(out, c));
    }
    return UTTER_OK;
}

static utter_status add_run(pdf_reader *r, const char *tag, const char *content, buffer *words)
{
    buffer_set_size(words, 0);
    TRY(append_content(words, content));
    const size_t id = (size_t)number_after(tag, " font=\"");
    if (!words->size || id >= r->fonts.size / sizeof(font)) return UTTER_OK;
    if (strcmp(words->data, " ") == 0) { /* It only parts two words. */
        run *last = r->runs.size ? (run *)(r->runs.data + r->runs.size) - 1 : NULL;
        if (!last || r->run_text.data[r->run_text.size - 1] == ' ') return UTTER_OK;
        last->text.end++;
        return buffer_append(&r->run_text, " ", 1);
    }
    run next = { .top = number_after(tag, " top=\""),
                 .left = number_after(tag, " left=\""),
                 .font = ((const font *)r->fonts.data)[id],
                 .is_bold = strstr(content, "<b>") != NULL };
    next.bottom = next.top + number_after(tag, " height=\"");
    next.right = next.left + number_after(tag, " width=\"");
    if (!goes_on_with_line(r, &next)) TRY(end_line(r));
    next.text = (span){ r->run_text.size, r->run_text.size + words->size };
    TRY(buffer_append(&r->run_text, words->data, words->size));
    TRY(buffer_append(&r->runs, &next, sizeof next));
    const span longest = ((const run *)r->runs.data)[r->main_run].text;
    if (words->size > longest.end - longest.start) r->main_run = r->runs.size / sizeof next - 1;
    return UTTER_OK;
}

/* Fonts are numbered in the order in which they come. */
static utter_status add_font(pdf_reader *r, const char *tag)
{
    const font f = { MAX(1, number_after(tag, " size=\"")),
                     strstr(tag, "Mono") || strstr(tag, "Courier") || strstr(tag, "CMTT") ||
                         strstr(tag, "Consolas") };
    return r->fonts.size < MOST_FONTS * sizeof f ? buffer_append(&r->fonts, &f, sizeof f)
                                                 : UTTER_OK;
}

static utter_status add_bookmark(pdf_reader *r, const char *tag, const char *content, buffer *title)
{
    buffer_set_size(title, 0);
    TRY(append_content(title, content));
    const int page = number_after(tag, " page=\"");
    if (page < 1 || !title->size) return UTTER_OK;
    buffer_set_size(title, title->size - (title->data[title->size - 1] == ' '));
    return outline_add(&r->pdf.bookmarks, (size_t)page, r->outline_depth,
                       title->data + (*title->data == ' '));
}

/* Poppler may print a remark before the element. */
static utter_status read_element(pdf_reader *r, char *line, buffer *scratch)
{
    char *tag = strchr(line, '<'), *end = tag ? strchr(tag, '>') : NULL;
    if (!end) return UTTER_OK;
    *end = '\0';
    if (strncmp(tag, "<text ", 6) == 0) return add_run(r, tag, end + 1, scratch);
    if (strncmp(tag, "<fontspec ", 10) == 0) return add_font(r, tag);
    if (strncmp(tag, "<item", 5) == 0) return add_bookmark(r, tag, end + 1, scratch);
    r->outline_depth += (strcmp(tag, "<outline") == 0) - (strcmp(tag, "</outline") == 0);
    r->pdf.pages += strncmp(tag, "<page ", 6) == 0;
    return strcmp(tag, "</page") == 0 ? end_line(r) : UTTER_OK;
}

/* An element's text may have line ends of its own, so the next element's start ends it. */
static utter_status read_elements(pdf_reader *r, buffer *xml, size_t checked, buffer *scratch)
{
    char *start = xml->data;
    for (char *p = start + checked, *end = start + xml->size; p < end; p++) {
        if (*p == '\0') *p = ' ';
        if (*p != '\n' || p == start || p[-1] != '>') continue;
        *p = '\0';
        TRY(read_element(r, start, scratch));
        start = p + 1;
    }
    buffer_drop_first(xml, (size_t)(start - xml->data));
    return UTTER_OK;
}

/* ---- The programs ---------------------------------------------------------------------------- */

static utter_status start(process *p, const char *program, const input_file *file,
                          const char *const *arguments)
{
    return process_start(
        p, POPPLER(program),
        &(process_options){ arguments, { file->fd }, .most_silent_ms = MOST_SILENT_MS });
}

static utter_status read_block(process *p, buffer *out, size_t *count)
{
    TRY(buffer_reserve(out, BLOCK_BYTES));
    TRY(process_read(p, out->data + out->size, BLOCK_BYTES, count));
    buffer_set_size(out, out->size + *count);
    return UTTER_OK;
}

/* Keeps the first megabytes of the output. */
static utter_status run_program(process *p, const char *program, const input_file *file,
                                const char *const *arguments, buffer *out, int *exit_status)
{
    utter_status status = start(p, program, file, arguments);
    for (size_t count = 1; status == UTTER_OK && count && out->size < MOST_DOCUMENT_BYTES;)
        status = read_block(p, out, &count);
    if (status == UTTER_OK) status = process_wait(p, exit_status);
    process_stop(p);
    return status;
}

static utter_status refuse(const input_file *file, const process *p)
{
    if (strstr(p->complaint, "password"))
        return fail(UTTER_EUNSUPPORTED, "%s is encrypted with a password; use a copy without one",
                    file->name);
    if (strstr(p->complaint, "not allowed"))
        return fail(UTTER_EUNSUPPORTED,
                    "%s is encrypted, and forbids copying its text; use a copy that allows it",
                    file->name);
    return fail(UTTER_EFORMAT, "%s is damaged, or is not a PDF (%.*s); download or export it again",
                file->name, (int)MIN(strcspn(p->complaint, "\n"), 200),
                *p->complaint ? p->complaint : "Poppler stopped");
}

/* Of a line such as "Title:   Tides"; empty if there is none. */
static byte_string info_field(const char *info, const char *key)
{
    for (const char *p = info; (p = strstr(p, key)); p++) {
        if (p != info && p[-1] != '\n') continue;
        p += strlen(key) + strspn(p + strlen(key), " ");
        return (byte_string){ p, strcspn(p, "\n") };
    }
    return (byte_string){ "", 0 };
}

static utter_status read_info(utter_book *book, const input_file *file, buffer *info)
{
    process p = { 0 };
    int exit_status;
    TRY(run_program(&p, "pdfinfo", file, (const char *[]){ "-enc", "UTF-8", "/dev/fd/3", NULL },
                    info, &exit_status));
    if (exit_status) return refuse(file, &p);
    if (strtol(info_field(info->data, "Pages:").data, NULL, 10) > MOST_PAGES)
        return fail(UTTER_ELIMIT, "%s has more than %d pages; split it into volumes", file->name,
                    MOST_PAGES);

    /* Many programs give the name of their own file as the title. */
    const byte_string title = info_field(info->data, "Title:");
    const char *const junk[] = { ".doc", ".dvi", ".indd", ".pdf", "ntitled" };
    bool is_junk = false;
    for (size_t i = 0; i < COUNT_OF(junk); i++)
        is_junk |= memmem(title.data, title.size, junk[i], strlen(junk[i])) != NULL;
    if (!is_junk) TRY(book_set_field(&book->title, title));
    return book_set_field(&book->author, info_field(info->data, "Author:"));
}

static utter_status read_xml(pdf_reader *r, process *p)
{
    buffer xml = { 0 }, scratch = { 0 };
    utter_status status = UTTER_OK;
    for (size_t count = 1, total = 0; status == UTTER_OK && count; total += count) {
        status = read_block(p, &xml, &count);
        if (status == UTTER_OK) status = read_elements(r, &xml, xml.size - count, &scratch);
        if (total > MOST_XML_BYTES || xml.size > MOST_TEXT_BYTES)
            status = fail(UTTER_ELIMIT, "%s has too many pieces of text; split it into volumes",
                          r->name);
    }
    buffer_free(&xml);
    buffer_free(&scratch);
    return status;
}

/* "-hidden" gives the text that OCR lays under a scan. */
static utter_status read_text(pdf_reader *r, utter_book *book, const input_file *file)
{
    static const char *const arguments[] = { "-xml",      "-stdout",   "-i",   "-hidden",
                                             "-zoom",     "3",         "-enc", "UTF-8",
                                             "/dev/fd/3", "/dev/null", NULL };
    process p = { 0 };
    int exit_status = 0;
    utter_status status = start(&p, "pdftohtml", file, arguments);
    if (status == UTTER_OK) status = read_xml(r, &p);
    if (status == UTTER_OK) status = process_wait(&p, &exit_status);
    process_stop(&p);
    TRY(status);
    const char *fault = strstr(p.complaint, "Syntax Error");
    if (exit_status || (fault && !r->pdf.lines.size)) return refuse(file, &p);
    if (!fault) return UTTER_OK;
    return book_warn(book, "it is damaged (%.*s), so some text may be missing",
                     (int)MIN(strcspn(fault, "\n"), 200), fault);
}

/* The first page. A book is still read without it. */
static utter_status read_cover(utter_book *book, const input_file *file, buffer *image)
{
    static const char *const arguments[] = { "-jpeg", "-singlefile", "-scale-to",
                                             "800",   "/dev/fd/3",   NULL };
    process p = { 0 };
    int exit_status = 0;
    buffer_set_size(image, 0);
    if (run_program(&p, "pdftoppm", file, arguments, image, &exit_status) != UTTER_OK ||
        exit_status)
        return UTTER_OK;
    return book_set_cover(book, (byte_string){ image->data, image->size });
}

/* ---- The book -------------------------------------------------------------------------------- */

/* Poppler would read what there is of a file that is cut short, and say nothing. */
static utter_status check_ending(const input_file *file)
{
    char ending[ENDING_BYTES], start[5];
    const size_t size = input_file_part(file, 0, sizeof ending);
    TRY(input_file_peek(file, 0, start, sizeof start));
    TRY(input_file_read(file, file->size - size, ending, size));
    const bool is_cut = memcmp(start, "%PDF-", sizeof start) == 0 && ending[size - 1] &&
                        !memmem(ending, size, "%%EOF", 5);
    return is_cut ? fail(UTTER_EFORMAT,
                         "%s is a PDF that is cut short; download or export it again", file->name)
                  : UTTER_OK;
}

static utter_status check_for_scans(utter_book *book, const pdf_text *pdf)
{
    const pdf_line *lines = (const pdf_line *)pdf->lines.data;
    int with_text = 0, last = 0;
    size_t bytes = 0;
    for (size_t i = 0; i < pdf->lines.size / sizeof *lines; i++) {
        if (lines[i].role == LINE_FURNITURE) continue;
        with_text += lines[i].page != last;
        last = lines[i].page;
        bytes += strlen(pdf->text.data + lines[i].text);
    }
    if (!with_text ||
        (2 * with_text < pdf->pages && bytes / FEWEST_BYTES_OF_A_PAGE < (size_t)pdf->pages))
        return fail(UTTER_EEMPTY,
                    "%s is scanned: its pages are pictures, with no text; add the text with an OCR "
                    "program, such as ocrmypdf",
                    book->path);
    const int blank = pdf->pages - with_text;
    if (3 * blank <= pdf->pages) return UTTER_OK;
    return book_warn(book, "%d of its %d pages have no text, and may be scanned", blank,
                     pdf->pages);
}

static utter_status convert(pdf_reader *r, utter_book *book, const input_file *file,
                            book_page *page)
{
    TRY(check_ending(file));
    TRY(program_require(POPPLER("pdftohtml"), "read", file->name));
    TRY(program_require(POPPLER("pdfinfo"), "read", file->name));
    TRY(read_info(book, file, &r->run_text));
    buffer_set_size(&r->run_text, 0);
    TRY(read_text(r, book, file));
    TRY(pdf_lay_out(&r->pdf, page));
    TRY(check_for_scans(book, &r->pdf));
    return read_cover(book, file, &r->run_text);
}

utter_status pdf_to_html(utter_book *book, const input_file *file, book_page *page)
{
    pdf_reader r = { .name = file->name };
    const utter_status status = convert(&r, book, file, page);
    buffer *const owned[] = { &r.pdf.lines, &r.pdf.text, &r.pdf.bookmarks.entries,
                              &r.fonts,     &r.runs,     &r.run_text };
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        buffer_free(owned[i]);
    return status;
}
