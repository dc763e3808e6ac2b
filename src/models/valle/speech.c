/* A request: its pieces become phonemes, then all their codes, and then sound as it is read. */
#include "models/valle/model.h"

#include <stdlib.h>
#include <string.h>

#include "family/alphabet.h"
#include "models/valle/prompt.h"
#include "models/valle/script.h"
#include "models/valle/tasks.h"
#include "text/phonemes/punctuated.h"

/* The defaults are those of the maker's web page. */
/* clang-format off */
const utter_setting VALLE_SETTINGS[] = {
    SPEECH_SETTINGS,
    { "modality", CHOICE(2, "ar+nar|nar-len"),
      DEFAULT_WORD("ar+nar", "nar-len takes about ten times the work") },
    { "ar_temperature", NUMBER(0, 5),
      DEFAULT(1, "for the first level; 0 takes the likeliest code") },
    { "nar_temperature", NUMBER(0, 5), DEFAULT(0, "for the other levels") },
    { "cfg_strength", NUMBER(0, 100), DEFAULT(1, "how strongly the text and voice guide") },
    { "cfg_rescale", NUMBER(0, 1), DEFAULT(0.75, "how far guided logits return to their spread") },
    { "top_k", WHOLE(0, 1 << 16), DEFAULT(0, "choose among this many codes; 0 is all") },
    { "top_p", NUMBER(0, 1), DEFAULT(1, "choose among the likeliest codes of this mass") },
    { "min_p", NUMBER(0, 1), DEFAULT(0, "drop codes below this share of the likeliest") },
    { "top_no", WHOLE(0, 1), DEFAULT(0, "1 keeps the codes within a deviation of the likeliest") },
    { "max_duration", WHOLE(1, VALLE_MOST_FRAMES),
      DEFAULT(900, "most frames in a piece, at 75 a second") },
    { "input_prompt_length", NUMBER(0, VALLE_LONGEST_SECONDS),
      VARYING("up to 6", "seconds to which the voice is cut or repeated; 0 is all") },
    { "repetition_penalty", NUMBER(0.01, 100),
      DEFAULT(1, "ar+nar: divides a code's logit for each use") },
    { "repetition_penalty_decay", NUMBER(-2, 2),
      DEFAULT(0, "ar+nar: and by its distance to this power") },
    { "length_penalty", NUMBER(-2, 2),
      DEFAULT(0, "ar+nar: divides the stop's logit by the length to this power") },
    { "max_steps", WHOLE(1, 500), DEFAULT(50, "nar-len: steps of demasking") },
    { "minimum_cfg_strength", NUMBER(0, 100),
      DEFAULT(2.5, "nar-len: the least guidance for those") },
    { "duration_padding", NUMBER(0.5, 2),
      DEFAULT(1.05, "nar-len: factor on the predicted length") },
    { "sampling_scores_masked_only", WHOLE(0, 1),
      DEFAULT(0, "nar-len: 1 leaves settled frames alone") },
    { "sampling_scores_remask", WHOLE(0, 1),
      DEFAULT(0, "nar-len: 1 masks a few more in each step") },
    { "task", CHOICE(2, "ns|sr"),
      DEFAULT_WORD("ns", "denoising: ns removes the noise, and sr the speech") },
    { 0 },
};
/* clang-format on */

enum {
    FRAME_BYTES = VALLE_LEVELS * sizeof(int32_t),
    LONGEST_PART = 180, /* code points of IPA in 12 s, the longest that it was trained on */
    SHORTEST_VOICE = VALLE_FRAME_RATE,
    MOST_HEARD_SYMBOLS = 1000, /* They fit UTTER_TRANSCRIPT_BYTES. */
};

struct speech_state {
    const valle *model;
    const speech_request *request;
    valle_job job;
    bool demasks;
    buffer prompt;                    /* codes */
    buffer text, ipa, symbols, codes; /* of the piece */
    codec_request dequantising, decoding;
    flow *sound;
    bool has_denoised;
};

/* ---- Settings -------------------------------------------------------------------------------- */

static valle_rules rules_of(const setting_values *v)
{
    return (valle_rules){
        .filters = { .top_k = (int)v->at[VALLE_TOP_K],
                     .top_p = (float)v->at[VALLE_TOP_P],
                     .min_p = (float)v->at[VALLE_MIN_P],
                     .top_sigma = v->at[VALLE_TOP_NO] > 0,
                     .repetition_penalty = (float)v->at[VALLE_REPETITION_PENALTY],
                     .repetition_decay = (float)v->at[VALLE_REPETITION_PENALTY_DECAY],
                     .length_penalty = (float)v->at[VALLE_LENGTH_PENALTY] },
        .first_temperature = (float)v->at[VALLE_AR_TEMPERATURE],
        .later_temperature = (float)v->at[VALLE_NAR_TEMPERATURE],
        .strength = (float)v->at[VALLE_CFG_STRENGTH],
        .rescale = (float)v->at[VALLE_CFG_RESCALE],
        .most_frames = (int)v->at[VALLE_MAX_DURATION],
        .steps = (int)v->at[VALLE_MAX_STEPS],
        .weakest_guidance = (float)v->at[VALLE_MINIMUM_CFG_STRENGTH],
        .keeps_frames = v->at[VALLE_SCORES_MASKED_ONLY] > 0,
        .remasks = v->at[VALLE_SCORES_REMASK] > 0,
    };
}

static utter_status refuse_settings(const speech_request *r, int first, int last, const char *place)
{
    for (int i = first; i <= last; i++)
        if (setting_is_given(&r->settings, i))
            return fail(UTTER_EINVAL, "%s is only for %s; leave it out", VALLE_SETTINGS[i].name,
                        place);
    return UTTER_OK;
}

static utter_status choose_mode(speech_state *s)
{
    const speech_request *r = s->request;
    s->demasks = setting_or(&r->settings, VALLE_MODALITY, r->denoises) > 0;
    if (r->denoises && !s->demasks)
        return fail(UTTER_EINVAL, "denoising needs the modality nar-len; leave that setting out");
    if (s->demasks && !s->model->network.checkpoint.config.has_length)
        return fail(UTTER_EUNSUPPORTED,
                    "this model cannot predict a length; use the modality ar+nar");
    TRY(s->demasks
            ? refuse_settings(r, VALLE_REPETITION_PENALTY, VALLE_LENGTH_PENALTY,
                              "the modality ar+nar")
            : refuse_settings(r, VALLE_MAX_STEPS, VALLE_SCORES_REMASK, "the modality nar-len"));
    if (!r->denoises) return refuse_settings(r, VALLE_TASK, VALLE_TASK, "denoising");
    TRY(refuse_settings(r, VALLE_DURATION_PADDING, VALLE_DURATION_PADDING, "speaking"));
    return refuse_settings(r, VALLE_INPUT_PROMPT_LENGTH, VALLE_INPUT_PROMPT_LENGTH, "speaking");
}

/* ---- Sound ----------------------------------------------------------------------------------- */

/* Vocos knows 2, 4 and 8 levels. The maker has it take any other number for 8. */
static void prepare_decoding(speech_state *s)
{
    const int levels = s->model->shared.codebooks;
    s->dequantising = s->decoding = codec_part_request(&s->model->vocoder, s->request);
    s->dequantising.codebooks = levels;
    if (levels == 2 || levels == 4) s->decoding.codebooks = levels;
}

static utter_status flow_sound(const speech_state *s, valle_frames frames, flow **chain)
{
    const codec_part *v = &s->model->vocoder;
    TRY(flow_from_array(chain, frames.codes, frames.count, VALLE_LEVELS));
    TRY(flow_first_columns(chain, s->dequantising.codebooks));
    TRY(v->family->codec->append(v->codec, STEP_DEQUANTISE, &s->dequantising, chain));
    return v->family->codec->append(v->codec, STEP_DECODE, &s->decoding, chain);
}

/* ---- The voice ------------------------------------------------------------------------------- */

utter_status valle_clone(const speech_model *model, const float *samples, size_t count,
                         utter_voice *voice)
{
    return codec_part_encode(&((const valle *)model)->codec, samples, count, voice);
}

/* With input_prompt_length, the frames are cut or repeated to that. */
static utter_status set_prompt(speech_state *s, valle_frames voice)
{
    const double seconds = setting_or(&s->request->settings, VALLE_INPUT_PROMPT_LENGTH, 0);
    const int frames = seconds > 0 ? MAX(1, (int)(VALLE_FRAME_RATE * seconds)) : voice.count;
    for (int t = 0; voice.count && t < frames; t++)
        TRY(buffer_append(&s->prompt, voice.codes + t % voice.count * VALLE_LEVELS, FRAME_BYTES));
    return UTTER_OK;
}

/* A saved voice has only codes, so its pauses are sought in the sound that those make. */
static utter_status cut_at_pause(const speech_state *s, valle_frames *voice)
{
    if (voice->count <= VALLE_LONGEST_PROMPT) return UTTER_OK;
    flow *sound = NULL;
    utter_status status = flow_sound(s, *voice, &sound);
    if (status == UTTER_OK) status = valle_cut_prompt(voice, sound, s->model->vocoder.codec->hop);
    flow_free(sound);
    return status;
}

/* Unless the request gives it a length. This waits for the first read, as all long work does. */
static utter_status shorten_prompt(speech_state *s)
{
    valle_frames part = valle_frames_of(&s->prompt);
    if (!part.count || setting_is_given(&s->request->settings, VALLE_INPUT_PROMPT_LENGTH))
        return UTTER_OK;
    TRY(cut_at_pause(s, &part));
    buffer_drop_first(&s->prompt, (const char *)part.codes - s->prompt.data);
    buffer_set_size(&s->prompt, (size_t)part.count * FRAME_BYTES);
    return UTTER_OK;
}

/* With no prompt each part would have a voice of its own. So the first sound one is kept. */
static utter_status keep_voice(speech_state *s, valle_frames made)
{
    if (s->prompt.size || made.count < SHORTEST_VOICE) return UTTER_OK;
    return set_prompt(s, made);
}

/* ---- Making codes ---------------------------------------------------------------------------- */

static utter_status finish_part(speech_state *s, const valle_context *c)
{
    TRY(valle_fill_levels(&s->job, c));
    s->job.piece++;
    return buffer_append(&s->codes, s->job.codes.data, s->job.codes.size);
}

static utter_status make_first_level(speech_state *s, const valle_context *c, bool *capped)
{
    valle_job *j = &s->job;
    if (!s->demasks) {
        TRY(valle_sample_frames(j, c));
        *capped = valle_frames_of(&j->codes).count == j->rules.most_frames;
        return UTTER_OK;
    }
    int64_t predicted;
    TRY(valle_predict_length(j, c, &predicted));
    const double padding = s->request->settings.at[VALLE_DURATION_PADDING];
    const double frames = floor((double)MAX(predicted, VALLE_FRAME_RATE) * padding);
    *capped = frames > j->rules.most_frames;
    return valle_demask(j, c, *capped ? j->rules.most_frames : (int)frames);
}

static valle_context context_of(const speech_state *s, valle_frames prompt, int task)
{
    return (valle_context){ (const int32_t *)s->symbols.data,
                            (int)(s->symbols.size / sizeof(int32_t)), s->request->language, prompt,
                            task };
}

static utter_status say_part(speech_state *s, const char *ipa, size_t bytes, const char *text)
{
    TRY(shorten_prompt(s));
    TRY(valle_tokenize(ipa, bytes, &s->symbols));
    const valle_context c = context_of(s, valle_frames_of(&s->prompt), TASK_SPEAK);
    bool capped;
    TRY(make_first_level(s, &c, &capped));
    TRY(finish_part(s, &c));

    const valle_frames made = valle_frames_of(&s->job.codes);
    if (capped)
        return speech_warn(s->request,
                           "the speech of \"%s\" reached its length limit, at %.1f s, and may be "
                           "cut short; try another seed, or a higher max_duration",
                           quotation(text).text, (double)made.count / VALLE_FRAME_RATE);
    if (made.count) return keep_voice(s, made);
    return speech_warn(s->request, "VALL-E made no sound for \"%s\"; try another seed",
                       quotation(text).text);
}

static bool has_symbol(const speech_model *model, UChar32 symbol)
{
    (void)model;
    return valle_has_symbol(symbol);
}

static utter_status say_piece(speech_state *s, const char *text)
{
    const speech_request *r = s->request;
    buffer_set_size(&s->ipa, 0);
    TRY(alphabet_respell(r, &s->model->shared, has_symbol, text, &s->text));
    if (!r->phonemes) TRY(valle_phonemes(r->language, buffer_text(&s->text), &s->ipa));
    for (const char *ipa = buffer_text(r->phonemes ? &s->text : &s->ipa); *ipa;) {
        const size_t bytes = r->raw ? strlen(ipa) : punctuated_first_part(ipa, LONGEST_PART);
        TRY(say_part(s, ipa, bytes - (bytes > 1 && ipa[bytes - 1] == ' '), text));
        ipa += bytes;
    }
    return UTTER_OK;
}

/* A recording past the length limit goes in even parts. */
static utter_status denoise(speech_state *s)
{
    const int task =
        s->request->settings.at[VALLE_TASK] > 0 ? TASK_REMOVE_SPEECH : TASK_REMOVE_NOISE;
    valle_frames left = valle_frames_of(&s->prompt);
    TRY(valle_tokenize("", 0, &s->symbols));
    for (int parts = DIV_UP(left.count, s->job.rules.most_frames); parts > 0; parts--) {
        const valle_frames part = { left.codes, DIV_UP(left.count, parts) };
        const valle_context c = context_of(s, part, task);
        TRY(valle_demask(&s->job, &c, part.count));
        TRY(finish_part(s, &c));
        left = (valle_frames){ left.codes + part.count * VALLE_LEVELS, left.count - part.count };
    }
    return UTTER_OK;
}

/* ---- The interface --------------------------------------------------------------------------- */

static utter_status prepare(speech_state *s)
{
    const speech_request *r = s->request;
    const valle_rules rules = rules_of(&r->settings);
    TRY(choose_mode(s));
    if (!r->phonemes && !r->denoises) TRY(valle_check_language(r->language));
    if (r->cloned) {
        TRY(codec_part_check(&s->model->codec, r->cloned, VALLE_MOST_FRAMES));
        TRY(set_prompt(s, valle_frames_of(&r->cloned->codes)));
    }
    prepare_decoding(s);
    return valle_job_init(&s->job, &s->model->network, r, &rules);
}

utter_status valle_begin(const speech_model *model, const speech_request *request,
                         speech_state **out)
{
    speech_state *s = *out = calloc(1, sizeof *s);
    if (!s) return fail_memory();
    s->model = (const valle *)model;
    s->request = request;
    return prepare(s);
}

void valle_end(speech_state *s)
{
    flow_free(s->sound);
    valle_job_free(&s->job);
    buffer_free(&s->prompt);
    buffer_free(&s->text);
    buffer_free(&s->ipa);
    buffer_free(&s->symbols);
    buffer_free(&s->codes);
    free(s);
}

utter_status valle_say(speech_state *s, text_piece *piece)
{
    const speech_request *r = s->request;
    if (r->denoises)
        *piece = (text_piece){ .text = s->has_denoised ? NULL : "" };
    else
        TRY(splitter_next(r->text, piece));
    if (!piece->text) return UTTER_OK;

    flow_free(s->sound);
    s->sound = NULL;
    s->has_denoised = r->denoises;
    buffer_set_size(&s->codes, 0);
    TRY(r->denoises ? denoise(s) : say_piece(s, piece->text));
    const valle_frames made = valle_frames_of(&s->codes);
    if (made.count == 0) return UTTER_OK;
    const size_t made_bytes = s->model->shared.codebooks * sizeof(int32_t);
    for (int t = 0; r->codes && t < made.count; t++)
        TRY(buffer_append(r->codes, made.codes + t * VALLE_LEVELS, made_bytes));
    return flow_sound(s, made, &s->sound);
}

utter_status valle_read(speech_state *s, float *samples, size_t wanted, size_t *count)
{
    *count = 0;
    return s->sound ? s->sound->read(s->sound, samples, wanted, count) : UTTER_OK;
}

utter_status valle_transcribe(const speech_model *model, const speech_request *request,
                              buffer *phonemes)
{
    const valle *m = (const valle *)model;
    const valle_rules rules = rules_of(&request->settings);
    TRY(codec_part_check(&m->codec, request->cloned, VALLE_MOST_FRAMES));
    valle_job work;
    buffer ids = { 0 };
    utter_status status = valle_job_init(&work, &m->network, request, &rules);
    if (status == UTTER_OK)
        status =
            valle_hear_symbols(&work, valle_frames_of(&request->cloned->codes), request->language,
                               MIN(rules.most_frames, MOST_HEARD_SYMBOLS), &ids);
    for (size_t i = 0; status == UTTER_OK && i < ids.size / sizeof(int32_t); i++)
        status = valle_spell(((const int32_t *)ids.data)[i], phonemes);
    buffer_free(&ids);
    valle_job_free(&work);
    return status;
}
