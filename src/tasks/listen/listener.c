/* utter_listener: a file, or samples as they arrive ─ resampler ─ a model ─▶ segments and marks. */
#include <stdlib.h>
#include <string.h>

#include "audio/dsp/resample.h"
#include "audio/files/reader.h"
#include "base/work.h"
#include "family/listening.h"
#include "load/model.h"
#include "tasks/common/languages.h"

#define SPACES " \t\r\n"

struct utter_listener {
    const utter_model *model;
    utter_listen_options options;
    listening_state *state;
    atomic_bool cancel;
    first_failure failure;

    flow *sound;
    input_file *file;     /* NULL if the caller writes the sound */
    first_failure damage; /* of the file, which is told after the words before it */
    uint64_t expected;    /* samples of the file; 0 if unknown */
    buffer written;       /* floats */
    size_t written_read;  /* bytes of those that the model has taken */
    bool has_ended;

    transcript transcript;
    size_t segments_read;   /* of the transcript's */
    heard_segment *segment; /* the latest that was read; may be NULL */
    size_t skipped;         /* bytes of white space at the start of its text */
    uint64_t text_offset;   /* of that text, in the whole transcript */
    size_t marks_read;
    utter_mark mark;
    buffer mark_text;
    utter_listener_facts facts;
};

typedef struct {
    flow flow;
    utter_listener *listener;
} listener_flow;

static utter_status append_link(utter_listener *l, flow link)
{
    listener_flow *f = flow_append(&l->sound, sizeof *f, link);
    if (!f) return fail_memory();
    f->listener = l;
    return UTTER_OK;
}

/* ---- Sound that the caller writes ------------------------------------------------------------ */

static utter_status read_written(flow *f, void *rows, size_t wanted, size_t *count)
{
    utter_listener *l = ((listener_flow *)f)->listener;
    const size_t waiting = (l->written.size - l->written_read) / sizeof(float);
    *count = 0;
    if (waiting < wanted && !l->has_ended) return UTTER_NEED_AUDIO;
    *count = MIN(waiting, wanted);
    if (*count) memcpy(rows, l->written.data + l->written_read, *count * sizeof(float));
    l->written_read += *count * sizeof(float);
    return UTTER_OK;
}

static utter_status open_written(utter_listener *l)
{
    const uint32_t rate = l->model->listening->sample_rate;
    TRY(append_link(l, (flow){ 1, .read = read_written }));
    return flow_resample(&l->sound, l->options.sample_rate ? l->options.sample_rate : rate, rate,
                         1);
}

utter_status utter_listener_write(utter_listener *l, const float *samples, size_t count)
{
    if (!l || (!samples && count)) return fail_null("utter_listener_write");
    TRY(kept_failure(&l->failure));
    if (l->has_ended)
        return fail(UTTER_EINVAL, "the sound has ended or is a file; open another listener");
    for (size_t i = 0; i < count; i++)
        if (!isfinite(samples[i]))
            return fail(UTTER_EFORMAT, "a sample is NaN or infinite; give samples from -1 to 1");
    if (l->written_read > l->written.size / 2) {
        buffer_drop_first(&l->written, l->written_read);
        l->written_read = 0;
    }
    return count ? buffer_append(&l->written, samples, count * sizeof *samples) : UTTER_OK;
}

utter_status utter_listener_end(utter_listener *l)
{
    if (!l) return fail_null("utter_listener_end");
    l->has_ended = true;
    return kept_failure(&l->failure);
}

/* ---- A file ---------------------------------------------------------------------------------- */

/* The model reads a window ahead, so damage looks to it like the end of the sound. */
static utter_status read_until_damage(flow *f, void *rows, size_t wanted, size_t *count)
{
    enum { BLOCK = 1024 }; /* The block in which the damage lies is lost. */
    first_failure *damage = &((listener_flow *)f)->listener->damage;
    *count = 0;
    for (size_t got = BLOCK; got == BLOCK && *count < wanted && damage->status == UTTER_OK;) {
        const utter_status status =
            f->input->read(f->input, (float *)rows + *count, MIN(BLOCK, wanted - *count), &got);
        if (status != UTTER_EFORMAT) TRY(status);
        if (keep_failure(damage, status) == UTTER_OK) *count += got;
    }
    return UTTER_OK;
}

static utter_status open_file(utter_listener *l, const char *path)
{
    l->has_ended = true;
    TRY(input_file_open(path, &l->cancel, &l->file));
    TRY(flow_from_audio(&l->sound, l->file, l->model->listening->sample_rate, 1, &l->expected));
    return append_link(l, (flow){ 1, .read = read_until_damage });
}

/* ---- Opening --------------------------------------------------------------------------------- */

static utter_status make_request(utter_listener *l, listening_request *r)
{
    const utter_listen_options *o = &l->options;
    const listening_model *m = l->model->listening;
    if (o->flags & ~(uint64_t)(UTTER_LISTEN_TRANSLATE | UTTER_LISTEN_WORDS)) return fail_flag();
    *r = (listening_request){ .language = m->languages[1] ? LANGUAGE_UNKNOWN : 0,
                              .prompt = o->prompt,
                              .translates = o->flags & UTTER_LISTEN_TRANSLATE,
                              .times_words = o->flags & UTTER_LISTEN_WORDS,
                              .seed = o->seed,
                              .cancel = &l->cancel };
    if (r->translates && !m->translates)
        return fail(UTTER_EUNSUPPORTED, "this model knows only English, so it cannot translate; "
                                        "choose one such as " UTTER_DEFAULT_LISTENING_MODEL);
    if (o->language) TRY(language_find(m->languages, o->language, &r->language));
    return model_read_settings(l->model, o->settings, &r->settings);
}

static void update_facts(utter_listener *l)
{
    const int language = l->transcript.language;
    l->facts.language =
        language == LANGUAGE_UNKNOWN ? "" : l->model->listening->languages[language];
    l->facts.samples = l->transcript.position;
}

static utter_status start(utter_listener *l, const char *path, const utter_listen_options *options)
{
    const listening_model *m = l->model->listening;
    listening_request request;
    TRY(options_read(&l->options, sizeof l->options, options, "utter_listen_options"));
    TRY(make_request(l, &request));
    TRY(l->model->family->listening->begin(m, &request, &l->state));
    l->transcript.language = request.language;
    update_facts(l);
    return path ? open_file(l, path) : open_written(l);
}

utter_status utter_listener_open(const utter_model *model, const char *path,
                                 const utter_listen_options *options, utter_listener **out)
{
    if (out) *out = NULL;
    if (!model || !out) return fail_null("utter_listener_open");
    TRY(model_require(model, UTTER_CAN_LISTEN));
    utter_listener *l = calloc(1, sizeof *l);
    if (!l) return fail_memory();
    l->model = model;
    const utter_status status = start(l, path, options);
    if (status == UTTER_OK)
        *out = l;
    else
        utter_listener_free(l);
    return status;
}

/* ---- Reading --------------------------------------------------------------------------------- */

static size_t segment_count(const utter_listener *l)
{
    return l->transcript.segments.size / sizeof(heard_segment);
}

static void drop_segments(utter_listener *l)
{
    heard_segment *segments = (heard_segment *)l->transcript.segments.data;
    for (size_t i = 0; i < segment_count(l); i++) {
        buffer_free(&segments[i].text);
        buffer_free(&segments[i].tokens);
        buffer_free(&segments[i].words);
    }
    buffer_set_size(&l->transcript.segments, 0);
    l->segments_read = 0;
}

static utter_status hear_more(utter_listener *l)
{
    const utter_listen_options *o = &l->options;
    drop_segments(l);
    TRY(work_yield());
    TRY(l->model->family->listening->hear(l->state, l->sound, &l->transcript));
    update_facts(l);
    const uint64_t done = l->facts.samples;
    const uint64_t total = l->transcript.is_over ? done : l->expected > done ? l->expected : 0;
    if (o->progress && o->progress(o->user, "listening", done, total)) l->cancel = true;
    return UTTER_OK;
}

/* Sets l->segment to the next that has words, or to NULL at the end. */
static utter_status next_segment(utter_listener *l)
{
    while (!l->cancel) {
        if (l->segments_read == segment_count(l)) {
            if (l->transcript.is_over) return kept_failure(&l->damage);
            TRY(hear_more(l));
            continue;
        }
        heard_segment *s = (heard_segment *)l->transcript.segments.data + l->segments_read++;
        const size_t spaces = strspn(buffer_text(&s->text), SPACES);
        if (spaces == s->text.size) continue;
        TRY(buffer_reserve(&l->mark_text, s->text.size)); /* So no mark can fail. */
        l->segment = s;
        l->skipped = l->text_offset ? 0 : spaces;
        l->marks_read = 0;
        s->facts.text = s->text.data + l->skipped;
        s->facts.tokens = (const int32_t *)s->tokens.data;
        s->facts.token_count = s->tokens.size / sizeof(int32_t);
        return UTTER_OK;
    }
    return fail(UTTER_ECANCELLED, "cancelled");
}

utter_status utter_listener_read(utter_listener *l, const utter_segment **segment)
{
    if (segment) *segment = NULL;
    if (!l || !segment) return fail_null("utter_listener_read");
    TRY(kept_failure(&l->failure));
    if (l->segment) l->text_offset += l->segment->text.size - l->skipped;
    l->segment = NULL;
    const utter_status status = next_segment(l);
    if (l->segment) *segment = &l->segment->facts;
    return status == UTTER_NEED_AUDIO ? status : keep_failure(&l->failure, status);
}

const utter_mark *utter_listener_mark(utter_listener *l)
{
    const heard_segment *s = l->segment;
    if (!s || l->marks_read > s->words.size / sizeof(heard_word)) return NULL;
    const size_t index = l->marks_read++, spaces = strspn(s->text.data, SPACES);
    heard_word part = { s->facts.start, s->facts.end, spaces, s->text.size - spaces };
    if (index > 0) part = ((const heard_word *)s->words.data)[index - 1];
    while (part.bytes && strchr(SPACES, s->text.data[part.offset + part.bytes - 1]))
        part.bytes--;

    memcpy(l->mark_text.data, s->text.data + part.offset, part.bytes);
    l->mark_text.data[part.bytes] = '\0';
    l->mark = (utter_mark){ .kind = index ? UTTER_MARK_WORD : UTTER_MARK_SENTENCE,
                            .start = part.start,
                            .end = part.end,
                            .offset = l->text_offset + part.offset - l->skipped,
                            .bytes = part.bytes,
                            .text = l->mark_text.data };
    return &l->mark;
}

const utter_listener_facts *utter_listener_report(const utter_listener *l)
{
    return &l->facts;
}

void utter_listener_cancel(utter_listener *l)
{
    l->cancel = true;
}

void utter_listener_free(utter_listener *l)
{
    if (!l) return;
    if (l->state) l->model->family->listening->end(l->state);
    drop_segments(l);
    buffer_free(&l->transcript.segments);
    flow_free(l->sound);
    input_file_free(l->file);
    buffer_free(&l->written);
    buffer_free(&l->mark_text);
    free(l);
}
