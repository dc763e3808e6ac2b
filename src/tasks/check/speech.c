/* The checks of a voice, of cloning and of a recogniser. */
#include <stdio.h>

#include "tasks/check/hearing.h"
#include "tasks/speech/request.h"

/* A sound model that samples its speech still spoils a take now and then. */
enum { SAMPLED_TAKES = 3 };

#define CLIP_TEXT "I have been reading all morning, and now I would like to rest in the garden."

static utter_status judge_take(utter_checker *c, const passage *p, utter_speak_options options,
                               const char *manner)
{
    sound s = { 0 };
    utter_status status = speak_whole_text(c, c->model, spoken_form(p), options, &s);
    buffer_set_size(&c->draft, 0);
    if (status == UTTER_OK) status = buffer_printf(&c->draft, "%s", manner);
    if (status == UTTER_OK && options.seed > 1)
        status = buffer_printf(&c->draft, ", take %d", (int)options.seed);
    if (status == UTTER_OK) status = buffer_printf(&c->draft, ", ");
    if (status == UTTER_OK) status = judge_by_ear(c, c->aids[AID_LISTENER].model, &s, p);
    buffer_free(&s.samples);
    return status;
}

/* `manner` starts the finding's text. The families that clone are those that sample. */
static utter_status judge_takes(utter_checker *c, const passage *p, utter_speak_options options,
                                const char *manner)
{
    const uint64_t takes = c->model->family->speech->clone ? SAMPLED_TAKES : 1;
    TRY(listener_open(c, p));
    for (options.seed = 1; options.seed <= takes && !is_passed(c); options.seed++)
        TRY(judge_take(c, p, options, manner));
    return UTTER_OK;
}

utter_status check_speech(utter_checker *c)
{
    const utter_speak_options options = { .voice = c->options.voice,
                                          .language = c->options.language,
                                          .flags = UTTER_SPEAK_VOICE_FILES };
    speech_request request;
    TRY(request_from_options(&request, c->model, &options));
    const char *locale = utter_model_language_at(c->model, (size_t)request.language);
    char manner[48];
    snprintf(manner, sizeof manner, "in %s", locale ? locale : "English");
    return judge_takes(c, passage_for(locale), options, manner);
}

utter_status check_cloning(utter_checker *c)
{
    sound clip = { 0 };
    utter_voice *voice = NULL;
    utter_status status = aid_open(c, AID_SPEAKER, UTTER_DEFAULT_MODEL);
    if (status == UTTER_OK) status = speaker_say(c, CLIP_TEXT, &clip);
    if (status == UTTER_OK)
        status = utter_voice_from_samples(c->model, (const float *)clip.samples.data,
                                          sound_length(&clip), clip.rate, CLIP_TEXT, &voice);
    char manner[128];
    snprintf(manner, sizeof manner, "in the voice of %s", base_name(c->aids[AID_SPEAKER].name));
    if (status == UTTER_OK)
        status =
            judge_takes(c, passage_for("en"), (utter_speak_options){ .cloned = voice }, manner);
    utter_voice_free(voice);
    buffer_free(&clip.samples);
    return status;
}

utter_status check_listening(utter_checker *c)
{
    const passage *p;
    TRY(speaker_open(c, &p));
    TRY(buffer_printf(&c->draft, "from %s, ", c->aids[AID_SPEAKER].name));
    sound s = { 0 };
    utter_status status = speaker_say(c, spoken_form(p), &s);
    if (status == UTTER_OK) status = judge_by_ear(c, c->model, &s, p);
    buffer_free(&s.samples);
    return status;
}
