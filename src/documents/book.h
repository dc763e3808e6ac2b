/* A book's metadata, cover and chapters. */
#ifndef UTTER_DOCUMENTS_BOOK_H
#define UTTER_DOCUMENTS_BOOK_H

#include "documents/zip_reader.h"

typedef struct {
    utter_chapter facts;
    char *title, *member;
    span part;
} chapter;

struct utter_book {
    zip_reader archive;
    /* Metadata: one line of UTF-8 each, and empty if the book lacks it. The language is a tag such
     * as "en-GB", and the date starts with the year. */
    buffer title, author, identifier, language, publisher, date, description;
    buffer cover;           /* the bytes of an image file, or none */
    const char *cover_type; /* "image/jpeg" or "image/png"; NULL if there is no cover */
    buffer chapters;
    const char *loaded; /* the member that the archive holds */
};

static inline size_t chapter_count(const utter_book *b)
{
    return b->chapters.size / sizeof(chapter);
}

static inline chapter *chapter_at(const utter_book *b, size_t index)
{
    return (chapter *)b->chapters.data + index;
}

/* Fills a zeroed book, which is to be closed in any case. */
utter_status epub_read_book(utter_book *b, const char *path);

#endif
