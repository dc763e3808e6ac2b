#include "tasks/listen/hearing.h"

#include <string.h>

#include "base/work.h"

/* Whisper often drops the first word of a sound that starts at once. */
static size_t lead_in(const hearing_request *r)
{
    return r->sample_rate / 4;
}

void hearing_free(hearing *h)
{
    buffer_free(&h->text);
    buffer_free(&h->words);
}

static size_t sample_at(const hearing_request *r, uint64_t time, size_t count)
{
    const size_t sample = time * r->sample_rate / utter_model_sample_rate(r->model);
    return MIN(MAX(sample, lead_in(r)) - lead_in(r), count);
}

/* The listener's own offsets count the spaces that it drops, so a word is sought in the text. */
static utter_status add_word(const hearing_request *r, const utter_mark *mark, size_t count,
                             hearing *out)
{
    const size_t words = out->words.size / sizeof(word_place);
    const word_place last =
        words ? ((const word_place *)out->words.data)[words - 1] : (word_place){ 0 };
    const char *found = strstr(out->text.data + last.offset + last.bytes, mark->text);
    if (!found) return UTTER_OK;
    const size_t start = MAX(last.end, sample_at(r, mark->start, count));
    const size_t end = MAX(start, sample_at(r, mark->end, count));
    const word_place word = { (size_t)(found - out->text.data), strlen(mark->text), start, end };
    return buffer_append(&out->words, &word, sizeof word);
}

static utter_status listen_to(const hearing_request *r, utter_listener *l, const float *samples,
                              size_t count, hearing *out)
{
    static const float silence[256];
    for (size_t left = lead_in(r), some; left; left -= some)
        TRY(utter_listener_write(l, silence, some = MIN(left, COUNT_OF(silence))));
    TRY(utter_listener_write(l, samples, count));
    TRY(utter_listener_end(l));
    for (const utter_segment *segment;;) {
        TRY(utter_listener_read(l, &segment));
        if (!segment) return UTTER_OK;
        TRY(buffer_printf(&out->text, "%s", segment->text));
        for (const utter_mark *mark; (mark = utter_listener_mark(l));)
            if (mark->kind == UTTER_MARK_WORD) TRY(add_word(r, mark, count, out));
    }
}

/* Stands between the listener and the thread's own watcher, and stops it when the request is
 * cancelled. */
typedef struct {
    work_watcher outer;
    const atomic_bool *cancel;
} cancel_watcher;

static int watch_cancel(void *user, int64_t bytes)
{
    const cancel_watcher *w = user;
    if (bytes == 0 && w->cancel && *w->cancel) return 1;
    return w->outer.report ? w->outer.report(w->outer.user, bytes) : 0;
}

utter_status hear_samples(const hearing_request *r, const float *samples, size_t count,
                          hearing *out)
{
    buffer_set_size(&out->text, 0);
    buffer_set_size(&out->words, 0);
    if (count == 0) return UTTER_OK;
    const utter_listen_options options = { sizeof options, r->sample_rate,
                                           r->times_words ? UTTER_LISTEN_WORDS : 0,
                                           .language = r->language };
    utter_listener *l;
    TRY(utter_listener_open(r->model, NULL, &options, &l));
    cancel_watcher watcher = { .cancel = r->cancel };
    watcher.outer = work_swap_watcher((work_watcher){ watch_cancel, &watcher });
    const utter_status status = listen_to(r, l, samples, count, out);
    work_swap_watcher(watcher.outer);
    utter_listener_free(l);
    return status;
}
