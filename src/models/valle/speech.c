/* A request: a piece becomes phonemes, each phrase of those codes, and all its codes sound. */
#include "models/valle/model.h"

#include <string.h>

#include "family/alphabet.h"
#include "models/valle/sampling.h"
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
      DEFAULT(VALLE_WEAKEST_GUIDANCE, "nar-len: the least guidance for those") },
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
    LONGEST_PHRASE = 180, /* code points of IPA that fit in 12 s, the longest in its training */
    SHORTEST_VOICE = VALLE_FRAME_RATE,
    MOST_HEARD_SYMBOLS = 1000, /* They fit UTTER_TRANSCRIPT_BYTES. */
};

struct speech_state {
    const valle *model;
    const speech_request *request;
    valle_task task;
    bool demasks;
    buffer prompt; /* codes */
    uint64_t runs; /* of the network so far */

    buffer ipa;         /* of the piece that is being cut */
    short_text words;   /* its first, for warnings */
    const char *rest;   /* of its IPA: what no phrase has taken */
    valle_frames noisy; /* likewise of a recording that is being denoised */
    bool has_denoised;

    buffer codes; /* of the piece that is being rendered */
    codec_request dequantising, decoding;
};

typedef struct {
    speech_phrase phrase;
    valle_run run; /* zeroed if the piece has no phonemes */
    buffer symbols;
    short_text words;
    bool capped; /* It reached the length limit. */
} valle_phrase;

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

/* With input_prompt_length, the frames are cut or repeated to that. */
static utter_status set_prompt(speech_state *s, valle_frames voice)
{
    const double seconds = setting_or(&s->request->settings, VALLE_INPUT_PROMPT_LENGTH, 0);
    const int frames = seconds > 0 ? MAX(1, (int)(VALLE_FRAME_RATE * seconds)) : voice.count;
    for (int t = 0; voice.count && t < frames; t++)
        TRY(buffer_append(&s->prompt, voice.codes + t % voice.count * VALLE_LEVELS,
                          VALLE_FRAME_BYTES));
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
    valle_frames phrase = valle_frames_of(&s->prompt);
    if (!phrase.count || setting_is_given(&s->request->settings, VALLE_INPUT_PROMPT_LENGTH))
        return UTTER_OK;
    TRY(cut_at_pause(s, &phrase));
    buffer_drop_first(&s->prompt, (const char *)phrase.codes - s->prompt.data);
    buffer_set_size(&s->prompt, (size_t)phrase.count * VALLE_FRAME_BYTES);
    return UTTER_OK;
}

/* With no prompt each phrase would have a voice of its own. So the first sound one is kept. */
static utter_status keep_voice(speech_state *s, valle_frames made)
{
    if (s->prompt.size || made.count < SHORTEST_VOICE) return UTTER_OK;
    return set_prompt(s, made);
}

/* ---- Cutting --------------------------------------------------------------------------------- */

static bool has_symbol(const speech_model *model, UChar32 symbol)
{
    (void)model;
    return valle_has_symbol(symbol);
}

utter_status valle_phonemise(const speech_model *model, const speech_request *r, const char *text,
                             buffer *ipa)
{
    TRY(alphabet_respell(r, model, has_symbol, valle_espeak_voice(r->language), text, ipa));
    if (r->phonemes) return UTTER_OK;
    buffer respelled = *ipa;
    *ipa = (buffer){ 0 };
    const utter_status status = valle_phonemes(r->language, buffer_text(&respelled), ipa);
    buffer_free(&respelled);
    return status;
}

static utter_status say(speech_state *s, text_piece *piece)
{
    const speech_request *r = s->request;
    if (r->denoises) {
        piece->text = s->has_denoised ? NULL : "";
        s->has_denoised = true;
        s->noisy = valle_frames_of(&s->prompt);
        return UTTER_OK;
    }
    TRY(splitter_next(r->text, piece));
    if (!piece->text) return UTTER_OK;
    s->words = quotation(piece->text);
    TRY(valle_phonemise(&s->model->shared, r, piece->text, &s->ipa));
    s->rest = buffer_text(&s->ipa);
    return UTTER_OK;
}

static utter_status init_run(speech_state *s, valle_phrase *p, byte_string ipa, valle_frames prompt,
                             int task)
{
    TRY(valle_tokenize(ipa.data, ipa.size, &p->symbols));
    const valle_context context = { (const int32_t *)p->symbols.data,
                                    (int)(p->symbols.size / sizeof(int32_t)), s->request->language,
                                    prompt, task };
    return valle_run_init(&p->run, &s->task, context, s->request->seed, s->runs++);
}

/* A recording past the length limit goes in even phrases. */
static utter_status cut_recording(speech_state *s, valle_phrase *p)
{
    const int phrases = DIV_UP(s->noisy.count, s->task.rules.most_frames);
    p->phrase.is_last = phrases <= 1;
    if (phrases == 0) return UTTER_OK;
    const valle_frames own = { s->noisy.codes, DIV_UP(s->noisy.count, phrases) };
    s->noisy = (valle_frames){ own.codes + own.count * VALLE_LEVELS, s->noisy.count - own.count };
    const bool removes_speech = s->request->settings.at[VALLE_TASK] > 0;
    return init_run(s, p, (byte_string){ "", 0 }, own,
                    removes_speech ? TASK_REMOVE_SPEECH : TASK_REMOVE_NOISE);
}

/* A phrase with no prompt may become the prompt of the next. */
static utter_status cut(speech_state *s, speech_phrase *phrase)
{
    valle_phrase *p = (valle_phrase *)phrase;
    if (s->request->denoises) return cut_recording(s, p);
    byte_string ipa = { s->rest, s->request->raw ? strlen(s->rest)
                                                 : punctuated_first_part(s->rest, LONGEST_PHRASE) };
    s->rest += ipa.size;
    phrase->is_last = !*s->rest;
    phrase->looks_ahead = s->request->patient && !s->demasks && s->prompt.size;
    if (ipa.size == 0) return UTTER_OK;

    p->words = s->words;
    ipa.size -= ipa.size > 1 && s->rest[-1] == ' ';
    TRY(shorten_prompt(s));
    TRY(init_run(s, p, ipa, valle_frames_of(&s->prompt), TASK_SPEAK));
    if (!s->demasks) generation_add(&p->run.generation);
    return UTTER_OK;
}

static void free_phrase(speech_phrase *phrase)
{
    valle_run_free(&((valle_phrase *)phrase)->run);
    buffer_free(&((valle_phrase *)phrase)->symbols);
}

/* ---- Rendering ------------------------------------------------------------------------------- */

static utter_status make_first_level(speech_state *s, valle_run *run, bool *capped)
{
    const int most = s->task.rules.most_frames;
    if (s->request->denoises) return valle_demask(run, run->context.prompt.count);
    if (!s->demasks) {
        TRY(valle_await_frames(run));
        *capped = valle_frames_of(&run->codes).count == most;
        return UTTER_OK;
    }
    int64_t predicted;
    TRY(valle_predict_length(&s->task, &run->context, &predicted));
    const double padding = s->request->settings.at[VALLE_DURATION_PADDING];
    const double frames = floor((double)MAX(predicted, VALLE_FRAME_RATE) * padding);
    *capped = frames > most;
    return valle_demask(run, *capped ? most : (int)frames);
}

static utter_status restart_run(speech_state *s, valle_phrase *p)
{
    const valle_context context = p->run.context;
    const uint64_t number = p->run.number;
    valle_run_free(&p->run);
    TRY(valle_run_init(&p->run, &s->task, context, phrase_seed(s->request, &p->phrase), number));
    if (!s->demasks) generation_add(&p->run.generation);
    return UTTER_OK;
}

/* The vocoder takes a piece's phrases as one, so that no click falls between them. But a verifier
 * must hear each by itself. */
static bool ends_sound(const speech_state *s, const speech_phrase *phrase)
{
    return phrase->is_last || s->request->is_verified;
}

static utter_status render(speech_state *s, speech_phrase *phrase, flow **sound)
{
    valle_phrase *p = (valle_phrase *)phrase;
    if (p->run.task) {
        if (phrase->was_rendered) {
            buffer_set_size(&s->codes, 0);
            TRY(restart_run(s, p));
        }
        TRY(make_first_level(s, &p->run, &p->capped));
        TRY(valle_fill_levels(&p->run));
        TRY(buffer_append(&s->codes, p->run.codes.data, p->run.codes.size));
    }
    const valle_frames made = valle_frames_of(&s->codes);
    return ends_sound(s, phrase) && made.count ? flow_sound(s, made, sound) : UTTER_OK;
}

static utter_status finish(speech_state *s, speech_phrase *phrase)
{
    const valle_phrase *p = (valle_phrase *)phrase;
    if (ends_sound(s, phrase)) buffer_set_size(&s->codes, 0);
    if (!p->run.task) return UTTER_OK;
    const valle_frames made = valle_frames_of(&p->run.codes);
    const size_t made_bytes = s->model->shared.codebooks * sizeof(int32_t);
    for (int t = 0; s->request->codes && t < made.count; t++)
        TRY(buffer_append(s->request->codes, made.codes + t * VALLE_LEVELS, made_bytes));

    if (p->capped)
        return speech_warn(s->request,
                           "the speech of \"%s\" reached its length limit, at %.1f s, and may be "
                           "cut short; try another seed, or a higher max_duration",
                           p->words.text, (double)made.count / VALLE_FRAME_RATE);
    if (made.count) return keep_voice(s, made);
    return speech_warn(s->request, "VALL-E made no sound for \"%s\"; try another seed",
                       p->words.text);
}

/* ---- The request ----------------------------------------------------------------------------- */

static valle_task task_of(const valle *m, const speech_request *r)
{
    return (valle_task){ &m->network, r, rules_of(&r->settings),
                         generator_of(m->network.scheduler, r->cancel, MOST_RUNNING_PHRASES) };
}

static utter_status begin(speech_state *s, const speech_model *model, const speech_request *r)
{
    s->model = (const valle *)model;
    s->request = r;
    s->task = task_of(s->model, r);
    prepare_decoding(s);
    TRY(choose_mode(s));
    if (!r->phonemes && !r->denoises) TRY(valle_check_language(r->language));
    if (!r->cloned) return UTTER_OK;
    TRY(codec_part_check(&s->model->codec, r->cloned, VALLE_MOST_FRAMES));
    return set_prompt(s, valle_frames_of(&r->cloned->codes));
}

static void end(speech_state *s)
{
    generator_free(&s->task.generator);
    buffer_free(&s->prompt);
    buffer_free(&s->ipa);
    buffer_free(&s->codes);
}

const synthesis VALLE_SYNTHESIS = {
    sizeof(speech_state),       sizeof(valle_phrase), begin, end, say, cut, render, finish,
    .free_phrase = free_phrase,
};

utter_status valle_transcribe(const speech_model *model, const speech_request *request,
                              buffer *phonemes)
{
    const valle *m = (const valle *)model;
    TRY(codec_part_check(&m->codec, request->cloned, VALLE_MOST_FRAMES));
    valle_task task = task_of(m, request);
    buffer ids = { 0 };
    utter_status status =
        valle_hear_symbols(&task, valle_frames_of(&request->cloned->codes), request->language,
                           MIN(task.rules.most_frames, MOST_HEARD_SYMBOLS), &ids);
    for (size_t i = 0; status == UTTER_OK && i < ids.size / sizeof(int32_t); i++)
        status = valle_spell(((const int32_t *)ids.data)[i], phonemes);
    buffer_free(&ids);
    generator_free(&task.generator);
    return status;
}
