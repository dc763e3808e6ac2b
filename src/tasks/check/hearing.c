#include "tasks/check/hearing.h"

#include <string.h>

#include "tasks/listen/compare.h"
#include "tasks/speech/request.h"

/* whisper-base misspells too much of most other languages. */
#define FOREIGN_LISTENER "whisper-small"

/* Shares of a passage's letters. Sound speech has next to no errors in English, and unrelated words
 * have over 0.6. */
#define MOST_ENGLISH_ERRORS 0.15
#define MOST_FOREIGN_ERRORS 0.35

/* Whisper's own probability that a sound has no speech. */
#define MOST_DOUBT 0.3

/* In noise, Whisper often invents a phrase and repeats it. Such text compresses better than this.
 */
#define MOST_COMPRESSION 2.4

/* ---- Aids ------------------------------------------------------------------------------------ */

utter_status aid_status(utter_checker *c, aid_kind kind, utter_status status)
{
    static const char *const roles[] = { "listener", "speaker", "codec" };
    if (status == UTTER_OK || status == UTTER_ECANCELLED) return status;
    c->aid_failed = true;
    return fail(status, "the check needs %s as its %s, but %s", c->aids[kind].name, roles[kind],
                utter_last_error());
}

utter_status aid_open(utter_checker *c, aid_kind kind, const char *usual)
{
    static const uint32_t abilities[] = { UTTER_CAN_LISTEN, UTTER_CAN_SPEAK, UTTER_CAN_DECODE };
    const char *const chosen[] = { c->options.listener, c->options.speaker, c->options.codec };
    const char *name = chosen[kind] ? chosen[kind] : usual;
    aid *a = &c->aids[kind];
    if (a->model && strcmp(a->name, name) == 0) return UTTER_OK;

    const utter_plan plan = { sizeof plan, .ability = abilities[kind] };
    const utter_model_options options = { .size = sizeof options,
                                          .threads = c->model_options.threads,
                                          .device = "cpu",
                                          .progress = c->model_options.progress,
                                          .user = c->model_options.user,
                                          .plan = &plan };
    utter_model_close(a->model);
    a->name = name;
    return aid_status(c, kind, utter_model_open(name, &options, &a->model));
}

/* ---- Speaking -------------------------------------------------------------------------------- */

static utter_status read_stream(utter_stream *stream, buffer *samples)
{
    float block[4096];
    for (size_t count = 1; count;) {
        TRY(utter_stream_read(stream, block, COUNT_OF(block), &count));
        TRY(buffer_append(samples, block, count * sizeof *block));
    }
    return UTTER_OK;
}

utter_status speak_whole_text(utter_checker *c, const utter_model *model, const char *text,
                              utter_speak_options options, sound *out)
{
    options.size = sizeof options;
    options.flags |= UTTER_SPEAK_SEEDED | UTTER_SPEAK_PATIENT;
    options.progress = c->options.progress;
    options.user = c->options.user;
    out->rate = utter_model_sample_rate(model);
    utter_stream *stream;
    TRY(utter_speak(model, text, &options, &stream));
    const utter_status status = read_stream(stream, &out->samples);
    utter_stream_free(stream);
    c->finding.audio_seconds += (double)sound_length(out) / out->rate;
    return status;
}

utter_status speaker_open(utter_checker *c, const passage **p)
{
    TRY(aid_open(c, AID_SPEAKER, UTTER_DEFAULT_MODEL));
    *p = passage_for(utter_model_language_at(c->aids[AID_SPEAKER].model, 0));
    return UTTER_OK;
}

utter_status speaker_say(utter_checker *c, const char *text, sound *out)
{
    const utter_speak_options usual = { 0 };
    return aid_status(c, AID_SPEAKER,
                      speak_whole_text(c, c->aids[AID_SPEAKER].model, text, usual, out));
}

/* ---- Listening ------------------------------------------------------------------------------- */

static bool is_english(const passage *p)
{
    return p == passage_for("en");
}

utter_status listener_open(utter_checker *c, const passage *p)
{
    const bool needs_spelling = p->language && !is_english(p);
    TRY(aid_open(c, AID_LISTENER,
                 needs_spelling ? FOREIGN_LISTENER : UTTER_DEFAULT_LISTENING_MODEL));
    const char *const *languages = c->aids[AID_LISTENER].model->listening->languages;
    if (!p->language) return UTTER_OK;
    return aid_status(c, AID_LISTENER, language_find(languages, p->language, &(int){ 0 }));
}

typedef struct {
    buffer text;
    double doubt; /* the least probability of no speech; 1 if there are no words */
} hearing;

static utter_status read_transcript(utter_listener *listener, const sound *s, hearing *out)
{
    TRY(utter_listener_write(listener, (const float *)s->samples.data, sound_length(s)));
    TRY(utter_listener_end(listener));
    for (const utter_segment *segment;;) {
        TRY(utter_listener_read(listener, &segment));
        if (!segment) return UTTER_OK;
        TRY(buffer_append(&out->text, segment->text, strlen(segment->text)));
        if (segment->compression_ratio <= MOST_COMPRESSION)
            out->doubt = MIN(out->doubt, segment->no_speech_probability);
    }
}

/* One greedy try: more would only cost time on noise, and hide a weak recogniser. */
static utter_status transcribe(const utter_model *recogniser, const sound *s, const char *language,
                               hearing *out)
{
    const utter_listen_options options = {
        .size = sizeof options,
        .sample_rate = s->rate,
        .language = language,
        .settings = (const char *const[]){ "temperature_increment_on_fallback=0", NULL },
    };
    if (sound_length(s) == 0) return UTTER_OK;
    utter_listener *listener;
    TRY(utter_listener_open(recogniser, NULL, &options, &listener));
    const utter_status status = read_transcript(listener, s, out);
    utter_listener_free(listener);
    return status;
}

static utter_status judge_words(utter_checker *c, const passage *p, const hearing *heard)
{
    const char *words = buffer_text(&heard->text);
    comparison found;
    TRY(compare_texts(p->text, words, p->language, &found));
    judge(c, found.errors / (double)found.letters,
          is_english(p) ? MOST_ENGLISH_ERRORS : MOST_FOREIGN_ERRORS);
    words += strspn(words, " ");
    TRY(*words ? buffer_printf(&c->draft, "heard \"%s\"", quotation(words).text)
               : buffer_printf(&c->draft, "heard no words"));
    return buffer_printf(&c->draft, ": %.0f%% of letters wrong, and %.0f%% may be",
                         100 * c->finding.value, 100 * c->finding.limit);
}

static utter_status judge_sound_only(utter_checker *c, const hearing *heard)
{
    judge(c, heard->doubt, MOST_DOUBT);
    return buffer_printf(&c->draft,
                         "heard %s; the words are not checked, since Whisper cannot spell this "
                         "language",
                         is_passed(c) ? "speech" : "no speech");
}

utter_status judge_by_ear(utter_checker *c, const utter_model *recogniser, const sound *s,
                          const passage *p)
{
    const bool is_aid = recogniser != c->model; /* The model must find the language itself. */
    hearing heard = { .doubt = 1 };
    utter_status status = transcribe(recogniser, s, is_aid ? p->language : NULL, &heard);
    if (is_aid) status = aid_status(c, AID_LISTENER, status);
    if (status == UTTER_OK)
        status = buffer_printf(&c->draft, "%s ", is_aid ? c->aids[AID_LISTENER].name : "the model");
    if (status == UTTER_OK)
        status = p->language ? judge_words(c, p, &heard) : judge_sound_only(c, &heard);
    buffer_free(&heard.text);
    return status;
}
