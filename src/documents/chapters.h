/* Cuts a book's HTML into chapters, a file at a time. */
#ifndef UTTER_DOCUMENTS_CHAPTERS_H
#define UTTER_DOCUMENTS_CHAPTERS_H

#include <jansson.h>

#include "documents/outline.h"

/* One file of an EPUB, or the whole of another kind of book. Starts zeroed. */
typedef struct {
    const char *name; /* in the EPUB, or "" */
    buffer html;
    outline outline;
    json_t *rules;        /* as in css.h */
    buffer contents;      /* spans of the HTML that are tables of contents */
    bool may_be_contents; /* The EPUB calls this file its table of contents. */
} book_page;

void book_page_free(book_page *page);

/* Zeroed, but for the first four fields. */
typedef struct {
    utter_book *book;
    const json_t *notes; /* as in notes.h */
    bool joins_files;    /* Text before a file's first entry goes on with the last chapter. */
    bool has_one_root;   /* The outline of a file may be that of the whole book. */

    outline_entry entry; /* of the last chapter, or of one that has no text yet */
    bool is_waiting;     /* That chapter has none. */
    bool is_cover;       /* It is a picture before the first chapter. */
    int heading_level;   /* of the heading that the last chapter starts with; 0 if it has none */
    int outer_level;     /* of the entry that the file's later ones may lie within, or 0 */
} chapter_builder;

utter_status chapters_add_page(chapter_builder *b, book_page *page);

/* Fails if the book has no text. */
utter_status chapters_finish(chapter_builder *b);

/* Both steps for a book of one page. With no outline, its headings are used. */
utter_status chapters_of_document(utter_book *book, book_page *page);

/* Where the content of <body> starts, or 0. */
size_t body_start(byte_string html);

#endif
