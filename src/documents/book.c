/* utter_book: metadata, chapters, the choice among them, and their text. book_file.c opens one. */
#include "documents/book.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_WARNING_BYTES = 2048 };

utter_status book_warn(utter_book *b, const char *format, ...)
{
    if (b->warnings.size >= MOST_WARNING_BYTES) return UTTER_OK;
    char line[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    error_set("%s: %s", b->path, line); /* It keeps quoted text on one line. */
    const char *safe = utter_last_error();
    return has_name(&b->warnings, safe) ? UTTER_OK
                                        : buffer_append(&b->warnings, safe, strlen(safe) + 1);
}

utter_status book_set_cover(utter_book *b, byte_string image)
{
    if (image.size >= 3 && memcmp(image.data, "\xFF\xD8\xFF", 3) == 0) b->cover_type = "image/jpeg";
    if (image.size >= 6 && memcmp(image.data, "\x89PNG\r\n", 6) == 0) b->cover_type = "image/png";
    return b->cover_type ? buffer_append(&b->cover, image.data, image.size) : UTTER_OK;
}

utter_status book_set_field(buffer *field, byte_string line)
{
    if (field->size) return UTTER_OK;
    bool spaced = false;
    for (int32_t at = 0, size = (int32_t)MIN(line.size, 2 * TITLE_BYTES); at < size;) {
        UChar32 c;
        U8_NEXT((const uint8_t *)line.data, at, size, c);
        const bool is_space = c < 0 || u_isUWhiteSpace(c) || u_iscntrl(c);
        if (!is_space && spaced && field->size) TRY(buffer_append(field, " ", 1));
        if (!is_space) TRY(unicode_append(field, c));
        spaced = is_space;
    }
    return UTTER_OK;
}

utter_status book_check_size(const utter_book *b, size_t bytes)
{
    if (bytes <= MOST_BOOK_BYTES) return UTTER_OK;
    return fail(UTTER_ELIMIT, "%s expands to more than %d MiB of text; split it into volumes",
                b->path, MOST_BOOK_BYTES >> 20);
}

void utter_book_close(utter_book *book)
{
    if (!book) return;
    for (size_t i = 0; i < chapter_count(book); i++)
        free(chapter_at(book, i)->title);
    for (size_t i = 0; i < book->file_chapters.size / sizeof(book_chapter); i++)
        free(((book_chapter *)book->file_chapters.data)[i].title);
    buffer *const owned[] = { &book->title,       &book->author,    &book->identifier,
                              &book->language,    &book->publisher, &book->date,
                              &book->description, &book->cover,     &book->chapters,
                              &book->html,        &book->warnings,  &book->file_chapters };
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        buffer_free(owned[i]);
    free(book->path);
    free(book);
}

const char *utter_book_warning_at(const utter_book *book, size_t index)
{
    const char *line = next_name(&book->warnings, NULL);
    for (; line && index; index--)
        line = next_name(&book->warnings, line);
    return line;
}

const char *utter_book_title(const utter_book *book)
{
    return buffer_text(&book->title);
}

const char *utter_book_author(const utter_book *book)
{
    return buffer_text(&book->author);
}

const utter_chapter *utter_book_chapter_at(const utter_book *book, size_t index)
{
    return index < chapter_count(book) ? &chapter_at(book, index)->facts : NULL;
}

/* "3", "3-5" or "3-", and the comma after it. The range is empty if it is none of them. */
static span next_range(const char **list, size_t count)
{
    char *end;
    span range = { strtoul(*list, &end, 10), 0 };
    range.end = range.start;
    if (*end == '-')
        range.end = u_isdigit((uint8_t)end[1]) ? strtoul(end + 1, &end, 10) : (end++, count);
    *list = end + (*end == ',' && end[1]);
    return *list == end && *end ? (span){ 0 } : range;
}

/* A range passes over the chapters that are left out, unless it has no others. */
static void select_range(utter_book *book, span range)
{
    bool has_body = false;
    for (size_t i = range.start - 1; i < range.end; i++)
        has_body |= !chapter_at(book, i)->facts.left_out;
    for (size_t i = range.start - 1; i < range.end; i++)
        chapter_at(book, i)->facts.is_selected |= !has_body || !chapter_at(book, i)->facts.left_out;
}

utter_status utter_book_select(utter_book *book, const char *chapters)
{
    if (!book || !chapters) return fail_null("utter_book_select");
    const size_t count = chapter_count(book);
    const bool is_all = strcasecmp(chapters, "all") == 0;
    for (const char *p = chapters; !is_all && (*p || p == chapters);) {
        const span range = next_range(&p, count);
        if (range.start < 1 || range.start > range.end || range.end > count)
            return fail(UTTER_EINVAL,
                        "\"%.64s\" is not a choice of this book's %zu chapters; give numbers and "
                        "ranges, such as 1,3-5, or all",
                        chapters, count);
    }
    for (size_t i = 0; i < count; i++)
        chapter_at(book, i)->facts.is_selected = is_all;
    for (const char *p = chapters; !is_all && *p;)
        select_range(book, next_range(&p, count));
    return UTTER_OK;
}

utter_status utter_book_text(utter_book *book, size_t index, const char **html, size_t *bytes)
{
    if (!book || !html || !bytes) return fail_null("utter_book_text");
    if (index >= chapter_count(book))
        return fail(UTTER_EINVAL, "there is no chapter at index %zu; the book has %zu", index,
                    chapter_count(book));
    const span range = chapter_at(book, index)->html;
    *html = book->html.data + range.start;
    *bytes = range.end - range.start;
    return UTTER_OK;
}
