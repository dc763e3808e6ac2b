/* A document's headings, or the entries of its table of contents, and which of them start chapters.
 */
#ifndef UTTER_DOCUMENTS_OUTLINE_H
#define UTTER_DOCUMENTS_OUTLINE_H

#include "documents/book.h"

typedef enum {
    TITLE_OTHER,
    TITLE_CONTENTS,
    TITLE_PART,       /* "Part One", "Book II: Exile" */
    TITLE_CHAPTER,    /* "Chapter 3", "Letter IV", "Appendix A" */
    TITLE_UNNUMBERED, /* "Preface", "Epilogue" */
    TITLE_ROMAN,      /* "IV", "IV. The Storm" */
    TITLE_ARABIC,     /* "4", "4 The Storm" */
    TITLE_SECTION,    /* "4.1 Winds" */
} title_kind;

typedef struct {
    title_kind kind;
    const char *rest; /* the words after the name and the number; may be "" */
} title_form;

/* A sentence such as "Chapter 3 was hard." is TITLE_OTHER. */
title_form title_parse(const char *title);

/* The value of the Roman numeral, in one case, that is the whole word; or 0. */
int roman_value(byte_string word);

typedef struct {
    size_t start;         /* in the HTML */
    int level;            /* from 1, the outermost */
    bool is_untitled;     /* only the place where the text goes on after something left out */
    const char *left_out; /* as in utter_chapter */
    char title[2 * TITLE_BYTES + 8];
} outline_entry;

/* Starts zeroed. The entries are in the order of their starts. */
typedef struct {
    buffer entries;
    bool is_of_headings; /* and not a publisher's own list */
} outline;

static inline size_t outline_count(const outline *o)
{
    return o->entries.size / sizeof(outline_entry);
}

static inline outline_entry *outline_at(const outline *o, size_t index)
{
    return (outline_entry *)o->entries.data + index;
}

utter_status outline_add(outline *o, size_t start, int level, const char *title);

/* Fills an empty outline from the <h1> to <h6> elements, or from paragraphs such as "Chapter 3". */
utter_status outline_find_headings(outline *o, byte_string html);

/* Keeps the entries that start chapters. `is_whole_book` lets an entry that holds nearly all of the
 * HTML count as the book's title. */
utter_status outline_choose_chapters(outline *o, byte_string html, bool is_whole_book);

/* Makes a range of the HTML one chapter that is left out, in place of the entries within it. */
utter_status outline_leave_out(outline *o, span range, const char *title, const char *why);

/* The start of the tag that holds html[at], or of the opening tags just before that one, but not
 * before `from`. */
size_t element_start(const char *html, size_t from, size_t at);

#endif
