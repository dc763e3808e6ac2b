#include "models/whisper/decoding.h"

#include <zlib.h>

#include "base/random.h"

/* ---- Which token may come next --------------------------------------------------------------- */

static void ban_range(float *logits, int first, int end)
{
    for (int i = first; i < end; i++)
        logits[i] = -INFINITY;
}

static void ban_list(float *logits, const token_list *list)
{
    for (int i = 0; i < list->count; i++)
        logits[list->ids[i]] = -INFINITY;
}

/* A segment is a time, some text and a later time. The next may start when it ends. */
static void ban_misplaced_times(const whisper_config *c, const int32_t *ids, int count,
                                float *logits)
{
    const int32_t first = c->tokens.first_time;
    if (count == 0) {
        ban_range(logits, 0, first);
        ban_range(logits, first + c->latest_first_time + 1, c->vocabulary);
        return;
    }
    const bool follows_time = ids[count - 1] >= first;
    const bool segment_has_ended = follows_time && count > 1 && ids[count - 2] < first;
    if (segment_has_ended) ban_range(logits, 0, c->tokens.end);
    if (follows_time && !segment_has_ended) ban_range(logits, first, c->vocabulary);

    int latest = count - 1;
    while (latest > 0 && ids[latest] < first)
        latest--;
    ban_range(logits, first, ids[latest] + !segment_has_ended);
}

void whisper_ban_tokens(const whisper_config *c, const int32_t *ids, int count, float *logits)
{
    const special_tokens *t = &c->tokens;
    ban_list(logits, &c->suppressed);
    if (count == 0) ban_list(logits, &c->suppressed_first);
    ban_range(logits, t->start, t->start + 1);
    ban_range(logits, t->translate, t->first_time);
    ban_misplaced_times(c, ids, count, logits);

    /* The chance of a time is spread over many tokens, so they compete with the text together. */
    const double any_time = log_sum_exp(logits + t->first_time, c->vocabulary - t->first_time);
    if (any_time > -INFINITY && any_time > logits[likeliest_id(logits, t->first_time)])
        ban_range(logits, 0, t->first_time);
}

/* ---- One attempt ----------------------------------------------------------------------------- */

static int token_count(const window_decoder *d)
{
    return (int)(d->tokens.size / sizeof(int32_t));
}

static utter_status fail_logits(void)
{
    return fail(UTTER_EFORMAT, "the model gave NaN or infinity; its weights may be damaged, so "
                               "download them again");
}

static utter_status choose_token(window_decoder *d, float *logits, int32_t *id)
{
    const whisper_config *c = &d->model->config;
    whisper_ban_tokens(c, (const int32_t *)d->tokens.data, token_count(d), logits);
    const float total = (float)log_sum_exp(logits, c->vocabulary);
    if (!isfinite(total)) return fail_logits();
    if (d->sampler)
        TRY(sampler_choose(d->sampler, logits, (const int32_t *)d->tokens.data, token_count(d),
                           d->key, id));
    else
        *id = likeliest_id(logits, c->vocabulary);
    d->log_probability += logits[*id] - total;
    return UTTER_OK;
}

/* Half of the positions are for a window's tokens, and half for the text before them. */
static utter_status advance(generation *g, const float *states, float *logits)
{
    (void)states;
    window_decoder *d = (window_decoder *)g;
    const whisper_config *c = &d->model->config;
    int32_t id;
    TRY(choose_token(d, logits, &id));
    if (id == c->tokens.end) return UTTER_OK;
    TRY(buffer_append(&d->tokens, &id, sizeof id));
    if (token_count(d) == c->text_positions / 2 || g->branches->position == c->text_positions)
        return UTTER_OK;
    return whisper_add_tokens(d->model, g->branches, &id, 1);
}

utter_status whisper_append_text(const whisper *m, const int32_t *ids, size_t count, buffer *text)
{
    for (size_t i = 0, size; i < count; i++) {
        const char *bytes = bpe_token_bytes(m->tokenizer, ids[i], &size);
        if (ids[i] < m->config.tokens.end) TRY(buffer_append(text, bytes, size));
    }
    return UTTER_OK;
}

/* A text that repeats itself compresses well. */
static utter_status measure_compression(window_decoder *d)
{
    buffer *text = &d->scratch;
    buffer_set_size(text, 0);
    TRY(whisper_append_text(d->model, (const int32_t *)d->tokens.data, token_count(d), text));
    uLongf packed = compressBound(text->size);
    TRY(buffer_reserve(text, packed));
    const size_t space = text->size && text->data[0] == ' ', size = text->size - space;
    const Bytef *start = (const Bytef *)text->data + space;
    if (compress((Bytef *)text->data + text->size, &packed, start, size) != Z_OK)
        return fail_memory();
    d->compression_ratio = (double)size / (double)packed;
    return UTTER_OK;
}

int whisper_task_tokens(const window_decoder *d, int32_t ids[MOST_TASK_TOKENS])
{
    const special_tokens *t = &d->model->config.tokens;
    ids[0] = t->start;
    ids[1] = t->start + 1 + d->language;
    ids[2] = d->request->translates ? t->translate : t->transcribe;
    return d->model->config.is_multilingual ? 3 : 1;
}

static void rewind_to(branch *b, int position)
{
    b->sequence.past = b->position = position;
}

/* Writes the window's tokens at d->temperature, and leaves the branch where it was. */
static utter_status attempt(window_decoder *d)
{
    generation *g = &d->generation;
    const sampler_settings settings = { (float)d->temperature, .top_p = 1, .repeat_penalty = 1 };
    sampler_free(d->sampler);
    d->sampler = NULL;
    if (settings.temperature > 0)
        TRY(sampler_create(d->model->config.vocabulary, &settings, &d->sampler));
    buffer_set_size(&d->tokens, 0);
    d->log_probability = 0;

    int32_t task[MOST_TASK_TOKENS];
    const int position = g->branches->position, count = whisper_task_tokens(d, task);
    TRY(whisper_add_tokens(d->model, g->branches, task, count));
    generation_add(g);
    while (!g->is_over)
        TRY(generation_wait(g));
    generation_stop(g);
    rewind_to(g->branches, position);
    d->log_probability /= token_count(d) + 1;
    return measure_compression(d);
}

/* ---- A window -------------------------------------------------------------------------------- */

/* The logits that follow the start token tell the language, or that there is no speech. */
static utter_status peek_after_start(window_decoder *d, const float **logits)
{
    branch *b = d->generation.branches;
    const int position = b->position;
    TRY(whisper_add_tokens(d->model, b, &d->model->config.tokens.start, 1));
    TRY(branch_reserve(b, &d->model->decoder, b->position));
    TRY(decoder_run(&d->generator.pass, &b, 1, 1, 0));
    rewind_to(b, position);
    *logits = (const float *)d->generator.pass.logits.data;
    return UTTER_OK;
}

static utter_status read_previous_text(window_decoder *d, const buffer *previous)
{
    const whisper *m = d->model;
    branch *b = d->generation.branches;
    const size_t all = previous->size / sizeof(int32_t);
    const int count = (int)MIN(all, (size_t)m->config.text_positions / 2 - 1);
    TRY(whisper_add_tokens(m, b, &m->config.tokens.previous, 1));
    TRY(whisper_add_tokens(m, b, (const int32_t *)previous->data + all - count, count));
    return decoder_prefill(&d->generator.pass, b, d->generator.prefill_chunk, 0);
}

/* Sets the language and the probability of no speech. */
static utter_status read_prompt(window_decoder *d, const buffer *previous, int language)
{
    const whisper_config *c = &d->model->config;
    const float *logits = NULL;
    d->language = language;
    if (language == LANGUAGE_UNKNOWN) {
        TRY(peek_after_start(d, &logits));
        d->language = likeliest_id(logits + c->tokens.start + 1, c->language_count);
    }
    if (previous->size) TRY(read_previous_text(d, previous));
    if (previous->size || !logits) TRY(peek_after_start(d, &logits));
    d->no_speech_probability =
        expf(logits[c->tokens.no_speech] - (float)log_sum_exp(logits, c->vocabulary));
    return isnan(d->no_speech_probability) ? fail_logits() : UTTER_OK;
}

/* A text that repeats itself or is unlikely is written again at a higher temperature, up to 1. */
utter_status whisper_decode(window_decoder *d, const float *audio, const buffer *previous,
                            int language, uint64_t window)
{
    const whisper *m = d->model;
    const double *settings = d->request->settings.at, step = settings[WHISPER_TEMPERATURE_STEP];
    branch *b = d->generation.branches;
    branch_free(b, &m->decoder);
    TRY(branch_set_context(b, &m->decoder, audio, m->config.audio_positions, d->request->cancel));
    TRY(read_prompt(d, previous, language));

    for (int tries = 0;; tries++) {
        d->temperature = settings[WHISPER_TEMPERATURE] + tries * step;
        d->key = random_key(d->request->seed, window, tries);
        TRY(attempt(d));
        const bool is_unlikely = d->log_probability < settings[WHISPER_LEAST_LOGPROB];
        const bool repeats = d->compression_ratio > settings[WHISPER_MOST_COMPRESSION];
        d->is_speech = !is_unlikely || d->no_speech_probability <= settings[WHISPER_MOST_NO_SPEECH];
        const bool is_last = step < 0.01 || d->temperature + step > 1 + 1e-6;
        if (!d->is_speech || !(is_unlikely || repeats) || is_last) return UTTER_OK;
    }
}

void window_decoder_init(window_decoder *d, const whisper *m, const listening_request *request)
{
    *d = (window_decoder){ .generation = { &d->generator, .advance = advance, .branch_count = 1,
                                           .output_width = 1, .keeps_caches = true },
                           .generator = generator_of(m->scheduler, request->cancel, 1),
                           .model = m,
                           .request = request };
}

void window_decoder_free(window_decoder *d)
{
    generation_free(&d->generation);
    generator_free(&d->generator);
    sampler_free(d->sampler);
    buffer_free(&d->scratch);
    buffer_free(&d->tokens);
}
