#include "tasks/speech/request.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/random.h"
#include "family/voice_names.h"

static utter_status choose_voice(speech_request *request, const speech_model *m, const char *voice)
{
    const bool is_mix = m->language_of_mix && strpbrk(voice, ",:./+(");
    if (!is_mix) TRY(speech_find_voice(m, voice, &request->voice));
    if (is_mix) request->voice = VOICE_MIXED, request->voice_mix = voice;
    if (m->language_of_mix)
        request->language = m->language_of_mix(is_mix ? voice : m->voices[request->voice]);
    return UTTER_OK;
}

/* Bokmål has two tags. */
static bool speaks(const char *locale, const char *tag)
{
    const bool is_bokmal =
        is_same_language(locale, "nb", false) || is_same_language(locale, "no", false);
    return is_same_language(locale, tag, false) ||
           (is_bokmal &&
            (is_same_language(tag, "nb", false) || is_same_language(tag, "no", false)));
}

/* Names the model's own voice or language for the tag if it has one, or else a Piper voice. */
static void suggest_voice(const speech_model *m, const char *tag, char *out, size_t size)
{
    static const char *const piper_voices[] = {
        "ca_ES-upc_ona",       "cs_CZ-jirka",       "da_DK-talesyntese", "de_DE-thorsten",
        "en_US-ljspeech",      "es_ES-davefx",      "fa_IR-amir",        "fi_FI-harri",
        "fr_FR-siwis",         "hi_IN-pratham",     "hu_HU-anna",        "it_IT-paola",
        "nl_NL-pim",           "no_NO-talesyntese", "pl_PL-gosia",       "pt_BR-faber",
        "ro_RO-mihai",         "ru_RU-irina",       "sv_SE-nst",         "tr_TR-dfki",
        "uk_UA-ukrainian_tts", "vi_VN-vais1000",    "zh_CN-huayan",      "ar_JO-kareem",
    };
    snprintf(out, size, "a voice for that language from `utter models`");
    for (size_t i = 0; i < COUNT_OF(piper_voices); i++)
        if (speaks(piper_voices[i], tag))
            snprintf(out, size, "the model %s-medium", piper_voices[i]);
    for (int i = 0; m->languages && !m->language_of_mix && m->languages[i]; i++)
        if (speaks(m->languages[i], tag)) snprintf(out, size, "the language %s", m->languages[i]);
    for (int i = m->voice_count; m->language_of_mix && i-- > 0;)
        if (speaks(m->languages[m->language_of_mix(m->voices[i])], tag))
            snprintf(out, size, "the voice %s", m->voices[i]);
}

utter_status request_check_language(const speech_request *request, const speech_model *m,
                                    const char *tag)
{
    const char *locale = m->languages ? m->languages[request->language] : m->locale;
    const bool is_known =
        strcspn(tag, "-_") == 2 && isalpha((uint8_t)tag[0]) && isalpha((uint8_t)tag[1]);
    if (!is_known || strcspn(locale, "-_") != 2 || speaks(locale, tag)) return UTTER_OK;
    char remedy[128];
    suggest_voice(m, tag, remedy, sizeof remedy);
    return fail(UTTER_EUNSUPPORTED,
                "the text says that its language is %c%c, but the voice speaks %s; try %s",
                tolower(tag[0]), tolower(tag[1]), locale, remedy);
}

static utter_status check_cloned(const utter_model *model, const utter_speak_options *o)
{
    TRY(model_require(model, UTTER_CAN_CLONE));
    if (o->voice) return fail(UTTER_EINVAL, "there is a named voice and a cloned one; give one");
    if (o->cloned->family == model->family) return UTTER_OK;
    return fail(UTTER_EINVAL, "the voice is for %s models; make one with this model",
                o->cloned->family->name);
}

utter_status request_from_options(speech_request *request, const utter_model *model,
                                  const utter_speak_options *o)
{
    const uint64_t known = UTTER_SPEAK_RAW | UTTER_SPEAK_PHONEMES | UTTER_SPEAK_SEEDED |
                           UTTER_SPEAK_PATIENT | UTTER_SPEAK_MARKS | UTTER_SPEAK_VOICE_FILES |
                           UTTER_SPEAK_NOTES | UTTER_SPEAK_CODE | UTTER_SPEAK_EARLY_MARKS;
    if (o->flags & ~known) return fail_flag();
    if (o->cloned) TRY(check_cloned(model, o));
    if (o->speed != 0 && !(o->speed >= 0.25f && o->speed <= 4))
        return fail(UTTER_EINVAL, "the speed %g is out of range; give one from 0.25 to 4",
                    o->speed);

    const speech_model *m = model->speech;
    const float speed = o->speed != 0 ? o->speed : 1;
    *request = (speech_request){
        .voice = m->default_voice,
        .speed = speed,
        .pace = m->fastest_pace > 0 ? MAX(m->slowest_pace, MIN(speed, m->fastest_pace)) : 1,
        .seed = o->seed || o->flags & UTTER_SPEAK_SEEDED ? o->seed : random_seed(),
        .raw = o->flags & UTTER_SPEAK_RAW,
        .phonemes = o->flags & UTTER_SPEAK_PHONEMES,
        .patient = o->flags & UTTER_SPEAK_PATIENT,
        .takes_voice_files = o->flags & UTTER_SPEAK_VOICE_FILES,
        .cloned = o->cloned,
        .progress = o->progress,
        .user = o->user,
    };
    if (o->voice) TRY(choose_voice(request, m, o->voice));
    const char *const only[] = { utter_model_language_at(model, 0), NULL };
    if (o->language)
        TRY(language_find(m->languages ? m->languages : only, o->language, &request->language));
    return model_read_settings(model, o->settings, &request->settings);
}

float request_sentence_silence(const speech_request *request)
{
    const float seconds = (float)request->settings.at[SETTING_SENTENCE_SILENCE];
    const bool is_given = setting_is_given(&request->settings, SETTING_SENTENCE_SILENCE);
    return is_given ? seconds : seconds / request->speed;
}

utter_status request_require_recording(const speech_request *request)
{
    return request->cloned ? UTTER_OK
                           : fail(UTTER_EINVAL, "there is no recording; give one as `cloned`");
}
