/* utter_book: chapters, the choice among them, and their text. */
#include <stdlib.h>
#include <string.h>

#include "documents/book.h"

utter_status utter_book_open(const char *path, utter_book **out)
{
    if (out) *out = NULL;
    if (!path || !out) return fail_null("utter_book_open");
    utter_book *b = calloc(1, sizeof *b);
    if (!b) return fail_memory();
    const utter_status status = epub_read_book(b, path);
    if (status == UTTER_OK)
        *out = b;
    else
        utter_book_close(b);
    return status;
}

void utter_book_close(utter_book *book)
{
    if (!book) return;
    for (size_t i = 0; i < chapter_count(book); i++) {
        free(chapter_at(book, i)->title);
        free(chapter_at(book, i)->member);
    }
    zip_reader_close(&book->archive);
    buffer_free(&book->title);
    buffer_free(&book->author);
    buffer_free(&book->identifier);
    buffer_free(&book->language);
    buffer_free(&book->publisher);
    buffer_free(&book->date);
    buffer_free(&book->description);
    buffer_free(&book->cover);
    buffer_free(&book->chapters);
    free(book);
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

utter_status utter_book_select(utter_book *book, const char *chapters)
{
    if (!book || !chapters) return fail_null("utter_book_select");
    const size_t count = chapter_count(book);
    const char *p = chapters;
    do {
        const span range = next_range(&p, count);
        if (range.start < 1 || range.start > range.end || range.end > count)
            return fail(UTTER_EINVAL,
                        "\"%.64s\" is not a choice of this book's %zu chapters; give numbers and "
                        "ranges, such as 1,3-5",
                        chapters, count);
    } while (*p);
    for (size_t i = 0; i < count; i++)
        chapter_at(book, i)->facts.is_selected = 0;
    for (p = chapters; *p;)
        for (span range = next_range(&p, count); range.start <= range.end; range.start++)
            chapter_at(book, range.start - 1)->facts.is_selected = 1;
    return UTTER_OK;
}

utter_status utter_book_text(utter_book *book, size_t index, const char **html, size_t *bytes)
{
    if (!book || !html || !bytes) return fail_null("utter_book_text");
    if (index >= chapter_count(book))
        return fail(UTTER_EINVAL, "there is no chapter at index %zu; the book has %zu", index,
                    chapter_count(book));
    const chapter *c = chapter_at(book, index);
    if (!book->loaded || strcmp(book->loaded, c->member) != 0) {
        book->loaded = NULL;
        TRY(zip_reader_load_text(&book->archive, c->member));
        book->loaded = c->member;
    }
    if (c->part.end > book->archive.member.size)
        return fail_book(&book->archive, "%s", "it changed while it was open");
    *html = book->archive.member.data + c->part.start;
    *bytes = c->part.end - c->part.start;
    return UTTER_OK;
}
