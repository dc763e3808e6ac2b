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
        { ".md", UTTER_MARKUP_MARKDOWN },   { ".markdown", UTTER_MARKUP_MARKDOWN },
        { ".html", UTTER_MARKUP_HTML },     { ".htm", UTTER_MARKUP_HTML },
        { ".xhtml", UTTER_MARKUP_HTML },    { ".ssml", UTTER_MARKUP_SSML },
        { ".srt", UTTER_MARKUP_SUBTITLES }, { ".vtt", UTTER_MARKUP_SUBTITLES },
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
    d->reads_notes = r->notes;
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
    if (d->reads_notes) options->flags |= UTTER_SPEAK_NOTES;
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

static int pass_words(document *d, utter_reader *reader, int (*use)(const char *sentence))
{
    for (;;) {
        const char *text;
        size_t size;
        const utter_status status = utter_reader_read(reader, &text);
        if (status == UTTER_NEED_TEXT) {
            TRY(document_read(d, &text, &size));
            TRY(check(size ? utter_reader_write(reader, text, size) : utter_reader_end(reader)));
            continue;
        }
        TRY(check(status));
        if (!text) return DONE;
        if (use) TRY(use(text));
    }
}

int document_read_words(document *d, const utter_model *model, const utter_speak_options *options,
                        int (*use)(const char *sentence))
{
    utter_reader *reader;
    TRY(check(utter_reader_open(model, options, &reader)));
    const int status = pass_words(d, reader, use);
    utter_reader_free(reader);
    return status;
}

/* ---- Proofreading ---------------------------------------------------------------------------- */

typedef struct {
    const request *request;
    const document *document;
    bool is_due;
    int status;
} proofreading;

static int proofread(const document *d, const request *r)
{
    utter_speak_options options = { sizeof options, .flags = r->speak_options.flags };
    document_describe(d, &options);
    document again = { 0 };
    int status = input_open(&again.input, r);
    if (status == DONE) status = document_read_words(&again, NULL, &options, NULL);
    document_close(&again);
    return status;
}

static int hear_of_download(void *user, const char *file, uint64_t done, uint64_t total)
{
    proofreading *p = user;
    if (p->is_due) p->status = proofread(p->document, p->request);
    p->is_due = false;
    return p->status || progress_of_download(NULL, file, done, total);
}

int document_load_model(const document *d, const request *r, utter_model **model, measures *m)
{
    const bool can_be_read_twice = r->words[0] || (d->input.fd > STDIN_FILENO && d->input.size);
    proofreading p = { r, d, can_be_read_twice && !d->book, DONE };
    request own = *r;
    own.model_options.progress = hear_of_download;
    own.model_options.user = &p;
    const int status = load_model(&own, model, m);
    return p.status ? p.status : status;
}

/* ---- Chapters -------------------------------------------------------------------------------- */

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
