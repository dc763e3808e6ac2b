/* A book's metadata, cover and chapters. Every kind of file becomes HTML, which is held in memory.
 */
#ifndef UTTER_DOCUMENTS_BOOK_H
#define UTTER_DOCUMENTS_BOOK_H

#include "documents/markup.h"

enum { MOST_CHAPTERS = 5000, MOST_BOOK_BYTES = 128 << 20, TITLE_BYTES = 100 };

typedef struct {
    utter_chapter facts;
    char *title;
    span html;
} book_chapter;

struct utter_book {
    char *path; /* for messages */
    /* Metadata: one line of UTF-8 each, and empty if the book lacks it. The language is a tag such
     * as "en-GB", and the date starts with the year. */
    buffer title, author, identifier, language, publisher, date, description;
    buffer cover;           /* the bytes of an image file, or none */
    const char *cover_type; /* "image/jpeg" or "image/png"; NULL if there is no cover */
    buffer chapters, html;
    /* An EPUB's chapters by its files, as the folders of earlier releases have them: never joined
     * across files, and not cut at an entry that lies within another. */
    buffer file_chapters;
    buffer warnings; /* a list of names, as in buffer.h */
};

static inline size_t chapter_count(const utter_book *b)
{
    return b->chapters.size / sizeof(book_chapter);
}

static inline book_chapter *chapter_at(const utter_book *b, size_t index)
{
    return (book_chapter *)b->chapters.data + index;
}

/* A view of the book with those chapters, which owns nothing. */
static inline utter_book book_by_files(const utter_book *b)
{
    utter_book copy = *b;
    copy.chapters = b->file_chapters;
    return copy;
}

/* Adds a line about damage that does not stop the reading. Only the first few are kept. */
utter_status book_warn(utter_book *b, const char *format, ...) PRINTF_LIKE(2, 3);

/* Takes the image as the cover if it is a JPEG or a PNG, as audio files need. */
utter_status book_set_cover(utter_book *b, byte_string image);

/* Sets a field of the metadata that is still empty, to the start of a line of any bytes. */
utter_status book_set_field(buffer *field, byte_string line);

/* Fails with UTTER_ELIMIT if so many bytes of text are too many for a book. */
utter_status book_check_size(const utter_book *b, size_t bytes);

#endif
