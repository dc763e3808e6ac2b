#include "document.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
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

/* A new name with no extension is a folder, unless the format is given for a text. */
static bool output_is_folder(const request *r)
{
    struct stat info;
    if (!r->output || strcmp(r->output, "-") == 0) return false;
    if (stat(r->output, &info) == 0) return S_ISDIR(info.st_mode);
    const char *slash = strrchr(r->output, '/'), *name = slash ? slash + 1 : r->output;
    return !*name || (!strchr(name, '.') && !r->writer_options.format);
}

/* A file of text is a book only where chapters matter, since a book waits for the file's end. */
static bool is_book(const input *in, const request *r)
{
    if (in->words) return false;
    const bool has_chapter_marks =
        r->output && (has_extension(r->output, ".m4b") || has_extension(r->output, ".m4a"));
    const bool is_prose_file = in->fd > STDIN_FILENO && !r->raw && !r->phonemes &&
                               r->markup != UTTER_MARKUP_SSML && !has_extension(in->name, ".ssml");
    if (r->chapters || (is_prose_file && (has_chapter_marks || output_is_folder(r)))) return true;
    return in->fd > STDIN_FILENO && utter_is_book(in->name);
}

bool chapters_are_asked_for(const request *r)
{
    return r->chapters && strcasecmp(r->chapters, "list") == 0;
}

static int open_book(document *d, const request *r)
{
    if (r->raw || r->phonemes)
        return misuse("a book is read in sentences; leave out --raw and --phonemes");
    const utter_book_options options = { sizeof options, r->markup, r->encoding };
    d->markup = UTTER_MARKUP_HTML;
    TRY(check(utter_book_open_with(d->input.fd == STDIN_FILENO ? STDIN_PATH : r->text_file,
                                   &options, &d->book)));
    const char *line;
    for (size_t i = 0; (line = utter_book_warning_at(d->book, i)); i++)
        note("warning: %s", line);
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

/* Reads the text through, for its faults. */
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

/* A stream would find a wrong byte only after speaking up to it. A document is read whole first. */
static int check_encoding(const document *d, const request *r)
{
    if (d->markup > UTTER_MARKUP_NONE || input_is_utf8(&d->input)) return DONE;
    input again = { 0 };
    int status = input_open(&again, r);
    const char *text;
    for (size_t size = 1; status == DONE && size;)
        status = input_read(&again, &text, &size);
    const bool is_converted = again.charset;
    input_close(&again);
    /* The library tells whether the text declares an encoding, or else which line is wrong. */
    return status != DONE || is_converted ? status : proofread(d, r);
}

int document_open(document *d, const request *r)
{
    TRY(input_open(&d->input, r));
    d->reads_notes = r->notes;
    d->reads_code = r->read_code;
    d->speed = r->speak_options.speed;
    TRY(refuse_blank_words(r->words));
    if (r->lexicon) TRY(check(utter_lexicon_open(r->lexicon, &d->lexicon)));
    if (is_book(&d->input, r)) return open_book(d, r);
    if (r->chapters) return misuse("only a book has chapters; give one with -f");
    const bool goes_by_name = r->text_file && !r->markup && !r->raw && !r->phonemes;
    d->markup = goes_by_name ? markup_of_name(r->text_file) : r->markup;
    TRY(refuse_empty_file(&d->input));
    TRY(refuse_markup_of_raw_text(d, r));
    return check_encoding(d, r);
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
    if (d->reads_code) options->flags |= UTTER_SPEAK_CODE;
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

/* ---- Warnings -------------------------------------------------------------------------------- */

bool document_check_language(document *d, const utter_model *model,
                             const utter_speak_options *options)
{
    if (!d->book || utter_book_check_language(d->book, model, options) != UTTER_EUNSUPPORTED)
        return false;
    snprintf(d->language_warning, sizeof d->language_warning, "%s", utter_last_error());
    note("warning: %s", d->language_warning);
    return true;
}

bool document_has_warned(const document *d, const char *line)
{
    return strcmp(line, d->language_warning) == 0;
}

/* ---- Proofreading ---------------------------------------------------------------------------- */

typedef struct {
    const request *request;
    const document *document;
    bool is_due;
    int status;
} proofreading;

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

typedef struct {
    char text[32];
} clock_time;

static clock_time clock_time_of(uint64_t seconds, float speed)
{
    const uint64_t time = (uint64_t)((double)seconds / (speed > 0 ? speed : 1) + 0.5);
    clock_time t;
    snprintf(t.text, sizeof t.text, "%" PRIu64 ":%02d:%02d", time / 3600, (int)(time / 60 % 60),
             (int)(time % 60));
    return t;
}

int document_list_chapters(const document *d)
{
    uint64_t total = 0;
    const utter_chapter *c;
    for (size_t i = 0; (c = utter_book_chapter_at(d->book, i)); i++) {
        char field[64];
        TRY(output_text(field, (size_t)snprintf(field, sizeof field, "%u\t", c->number)));
        TRY(output_text(c->title, strlen(c->title)));
        snprintf(field, sizeof field, "\t%s%s%s", clock_time_of(c->seconds, d->speed).text,
                 c->left_out ? "\tleft out: " : "", c->left_out ? c->left_out : "");
        TRY(output_line(field));
        total += c->left_out ? 0 : c->seconds;
    }
    hint("about %s in all", clock_time_of(total, d->speed).text);
    return DONE;
}
