#include "document.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "output.h"
#include "terminal.h"

static uint32_t markup_of_name(const char *path)
{
    static const struct {
        const char *extension;
        utter_markup markup;
    } kinds[] = {
        { ".md", UTTER_MARKUP_MARKDOWN }, { ".markdown", UTTER_MARKUP_MARKDOWN },
        { ".html", UTTER_MARKUP_HTML },   { ".htm", UTTER_MARKUP_HTML },
        { ".xhtml", UTTER_MARKUP_HTML },  { ".ssml", UTTER_MARKUP_SSML },
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (has_extension(path, kinds[i].extension)) return kinds[i].markup;
    return UTTER_MARKUP_AUTO;
}

/* No text starts as a zip file does. */
static bool is_book(const input *in)
{
    char start[4];
    return in->fd > STDIN_FILENO &&
           (has_extension(in->name, ".epub") ||
            (pread(in->fd, start, 4, 0) == 4 && memcmp(start, "PK\3\4", 4) == 0));
}

bool chapters_are_asked_for(const request *r)
{
    return r->chapters && strcasecmp(r->chapters, "list") == 0;
}

static int open_book(document *d, const request *r)
{
    if (r->markup || r->encoding || r->raw || r->phonemes)
        return misuse("an EPUB tells how it is written; leave out --markup, --encoding, --raw and "
                      "--phonemes");
    d->markup = UTTER_MARKUP_HTML;
    TRY(check(utter_book_open(r->text_file, &d->book)));
    if (!r->chapters || chapters_are_asked_for(r)) return DONE;
    return check(utter_book_select(d->book, r->chapters));
}

/* The library would say so too, but only after a download. */
static int refuse_blank_words(char *const *words)
{
    for (char *const *word = words; *word; word++)
        if ((*word)[strspn(*word, " \t\r\n")]) return DONE;
    return words[0] ? failure("the text is empty; give some words to speak") : DONE;
}

/* Likewise. A file in /proc has no size, so this tries to read. */
static int refuse_empty_file(const input *in)
{
    if (in->fd <= STDIN_FILENO || pread(in->fd, &(char){ 0 }, 1, 0) != 0) return DONE;
    return failure("%s is empty; give some words to speak", in->name);
}

/* Likewise. */
static int refuse_markup_of_raw_text(const document *d, const request *r)
{
    if (!r->raw && !r->phonemes) return DONE;
    utter_speak_options options = { sizeof options, .flags = r->speak_options.flags };
    document_describe(d, &options);
    utter_reader *reader;
    TRY(check(utter_reader_open(NULL, &options, &reader)));
    utter_reader_free(reader);
    return DONE;
}

int document_open(document *d, const request *r)
{
    TRY(input_open(&d->input, r));
    TRY(refuse_blank_words(r->words));
    if (r->lexicon) TRY(check(utter_lexicon_open(r->lexicon, &d->lexicon)));
    if (is_book(&d->input)) return open_book(d, r);
    if (r->chapters) return misuse("only an EPUB has chapters; give one with -f");
    const bool goes_by_name = r->text_file && !r->markup && !r->raw && !r->phonemes;
    d->markup = goes_by_name ? markup_of_name(r->text_file) : r->markup;
    TRY(refuse_empty_file(&d->input));
    return refuse_markup_of_raw_text(d, r);
}

void document_close(document *d)
{
    input_close(&d->input);
    utter_book_close(d->book);
    utter_lexicon_free(d->lexicon);
}

void document_describe(const document *d, utter_speak_options *options)
{
    options->markup = d->markup;
    options->lexicon = d->lexicon;
}

bool document_next_part(document *d)
{
    if (!d->book) return d->part++ == 0;
    d->is_read = false;
    for (const utter_chapter *c; (c = utter_book_chapter_at(d->book, d->part++));)
        if (c->is_selected) return true;
    return false;
}

int document_read(document *d, const char **text, size_t *size)
{
    if (!d->book) return input_read(&d->input, text, size);
    *size = 0;
    if (d->is_read) return DONE;
    d->is_read = true;
    return check(utter_book_text(d->book, d->part - 1, text, size));
}

int document_list_chapters(const document *d)
{
    const utter_chapter *c;
    for (size_t i = 0; (c = utter_book_chapter_at(d->book, i)); i++) {
        char number[16];
        TRY(output_text(number, (size_t)snprintf(number, sizeof number, "%u\t", c->number)));
        TRY(output_line(c->title));
    }
    return DONE;
}
