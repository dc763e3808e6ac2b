/* POST /v1/documents: a form with a book or a text -> its chapters, as speech takes them. */
#include <string.h>

#include "server/fields.h"
#include "server/form.h"
#include "server/handlers.h"

/* The library may expand a book to 128 MiB, beside the tree of one of its files. */
enum { READING_BYTES = 256 * MEBIBYTE, MOST_TEXT_BYTES = 16 * MEBIBYTE };

typedef struct {
    form form; /* first, so that the two pointers convert */
    utter_book *book;
} document;

static void free_document(void *work)
{
    document *d = work;
    form_free(&d->form);
    utter_book_close(d->book);
}

bool begin_document(exchange *x)
{
    if (!x->service->config->limits.uploads)
        return refuse(&x->problem, FORBIDDEN, NULL, "uploads_not_allowed",
                      "this server takes no documents; start it with the limit uploads above 0");
    document *d = exchange_new_work(x, sizeof *d, free_document);
    if (!d) return false;
    d->form = (form){ { MARKUP_FIELD.name }, "file", 1, .needed = "file" };
    return form_begin_counted(x);
}

static bool open_book(document *d, problem *p)
{
    const char *markup_name = d->form.values[0].data;
    double markup = UTTER_MARKUP_AUTO;
    if (d->form.clip_count == 0)
        return invalid(p, "file", "the document is missing or empty; send one as file");
    if (markup_name &&
        !succeeds(p, "markup", utter_setting_parse(&MARKUP_FIELD, markup_name, &markup)))
        return false;
    const utter_book_options options = { sizeof options, (uint32_t)markup, NULL };
    if (succeeds(p, "file", utter_book_open_with(d->form.paths[0], &options, &d->book)))
        return true;
    problem_hide_path(p, d->form.paths[0], "the document");
    return false;
}

/* The library names a text with no title after its file, which here is a descriptor's number. */
static const char *own_title(const document *d, const char *title)
{
    return strcmp(title, strrchr(d->form.paths[0], '/') + 1) == 0 ? "" : title;
}

static bool list_chapters(const document *d, json_t *list, problem *p)
{
    const utter_chapter *c;
    for (size_t i = 0, total = 0; (c = utter_book_chapter_at(d->book, i)); i++) {
        const char *html;
        size_t size;
        if (!succeeds(p, "file", utter_book_text(d->book, i, &html, &size))) return false;
        if ((total += size) > MOST_TEXT_BYTES)
            return invalid(p, "file",
                           "the document has over %d MiB of text; speak it with utter say",
                           MOST_TEXT_BYTES / MEBIBYTE);
        json_t *chapter =
            json_pack("{ss ss% sI ss?}", "title", own_title(d, c->title), "html", html, size,
                      "seconds", (json_int_t)c->seconds, "left_out", c->left_out);
        if (json_array_append_new(list, chapter) != 0) return no_memory(p);
    }
    return true;
}

static json_t *list_warnings(const document *d)
{
    json_t *list = json_array();
    const char *line;
    for (size_t i = 0; (line = utter_book_warning_at(d->book, i)); i++) {
        problem warning = { 0 };
        problem_set(&warning, OK, NULL, NULL, "%s", line);
        problem_hide_path(&warning, d->form.paths[0], "the document");
        json_array_append_new(list, json_string(warning.message));
    }
    return list;
}

static bool reply_with_book(exchange *x, document *d)
{
    json_t *chapters = json_array();
    const bool ok =
        open_book(d, &x->problem) && list_chapters(d, chapters, &x->problem) &&
        reply_json(x, json_pack("{ss ss sO so}", "title", own_title(d, utter_book_title(d->book)),
                                "author", utter_book_author(d->book), "chapters", chapters,
                                "warnings", list_warnings(d)));
    json_decref(chapters);
    return ok;
}

bool handle_document(exchange *x)
{
    scheduler *s = &x->service->scheduler;
    if (!form_end(x) || !scheduler_take_memory(s, READING_BYTES, &x->problem)) return false;
    const bool ok = reply_with_book(x, x->work);
    exchange_end_work(x);
    scheduler_return_memory(s, READING_BYTES);
    return ok;
}
