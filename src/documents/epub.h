/* A book's chapters, as its EPUB gives them. */
#ifndef UTTER_DOCUMENTS_EPUB_H
#define UTTER_DOCUMENTS_EPUB_H

#include "documents/epub_archive.h"

typedef struct {
    utter_chapter facts;
    char *title, *member;
    span part;
} chapter;

struct utter_book {
    epub_archive archive;
    buffer title, author, identifier;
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
