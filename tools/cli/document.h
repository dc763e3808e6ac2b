/* What `say` and `text` read: one text, or the chosen chapters of a book. Each is a part. */
#ifndef UTTER_CLI_DOCUMENT_H
#define UTTER_CLI_DOCUMENT_H

#include "input.h"
#include "measures.h"

/* Start from zero, and close it even after a failure. */
typedef struct {
    input input;
    utter_book *book; /* NULL for any other text */
    utter_lexicon *lexicon;
    uint32_t markup;
    bool reads_notes, reads_code;
    float speed;
    char language_warning[256];
    size_t part;  /* from 1; of a book, the chapter's number */
    bool is_read; /* that chapter's text */
} document;

int document_open(document *d, const request *r);
void document_close(document *d);

/* Sets the markup, the lexicon and the reading of notes. */
void document_describe(const document *d, utter_speak_options *options);

/* Moves to the first or the next part, if there is one. */
bool document_next_part(document *d);

/* As input_read(), within the part. */
int document_read(document *d, const char **text, size_t *size);

/* Gives each sentence of the part, as it will be spoken, to `use`. It and `model` may be NULL. */
int document_read_words(document *d, const utter_model *model, const utter_speak_options *options,
                        int (*use)(const char *sentence));

/* As load_model(). If that starts a download, the text is read through first, so that a fault in it
 * is not found only after the wait. Otherwise that would delay the first sound. */
int document_load_model(const document *d, const request *r, utter_model **model, measures *m);

/* Warns, and returns true, if a book's language is not the voice's. Each chapter may say so again,
 * and document_has_warned() tells such a repeat. */
bool document_check_language(document *d, const utter_model *model,
                             const utter_speak_options *options);
bool document_has_warned(const document *d, const char *line);

/* For "--chapters list". */
bool chapters_are_asked_for(const request *r);
int document_list_chapters(const document *d);

#endif
