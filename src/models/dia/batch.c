#include "models/dia/batch.h"

#include <stdlib.h>

enum { USUAL_BATCH = 4, PREFILL_ROWS = 192 };

/* Dia sometimes runs on in silence. No piece needs more time than this pace gives it. */
enum { SLOWEST_BYTES_PER_SECOND = 5, SPARE_SECONDS = 3 };

static dia_piece *piece_at(dia_batch *b, uint64_t number)
{
    return &b->queue[number % DIA_QUEUE];
}

static bool is_over(const dia_piece *p)
{
    return p->started && dia_take_is_over(&p->take);
}

static void free_caches(dia_batch *b, dia_piece *p)
{
    backend *device = b->model->network.decoder.backend;
    device->cache_free(device, p->context);
    p->context = NULL;
    for (sequence *s = p->sequences; s < p->sequences + GUIDANCE_ROWS; s++) {
        device->cache_free(device, s->cache);
        s->cache = NULL;
    }
}

static utter_status check_max_tokens(const dia_batch *b)
{
    const dia_config *c = dia_config_of(b->model);
    const int fewest = dia_fewest_rows(c, b->prompt.frames);
    if (setting_or(&b->request->settings, DIA_MAX_TOKENS, fewest) >= fewest) return UTTER_OK;
    return fail(UTTER_EINVAL,
                "max_tokens leaves no room for speech, since it counts the voice's %d frames and "
                "%d more; give at least %d",
                b->prompt.frames, c->longest_delay + 1, fewest);
}

utter_status dia_batch_init(dia_batch *b, const dia *m, const speech_request *request)
{
    const dia_config *c = dia_config_of(m);
    const setting_values *set = &request->settings;
    const float scale = (float)set->at[DIA_CFG_SCALE];
    const sampler_settings sampling = {
        .temperature = (float)set->at[DIA_TEMPERATURE],
        .top_k = (size_t)set->at[DIA_TOP_K],
        .top_p = (float)set->at[DIA_TOP_P],
        .repeat_penalty = (float)set->at[DIA_REPETITION_PENALTY],
    };
    b->model = m;
    b->request = request;
    b->size = (int)setting_or(set, DIA_BATCH_SIZE, request->patient ? USUAL_BATCH : 1);
    b->rows = scale != 0 ? GUIDANCE_ROWS : 1;
    if (request->cloned) TRY(dia_prompt_from_voice(&b->prompt, m, request->cloned, request->raw));
    TRY(check_max_tokens(b));
    TRY(dia_guide_init(&b->guide, c, scale, sampling));
    TRY(dia_pass_init(&b->pass, &m->network, request->cancel));
    b->logits = malloc(sizeof(float) * b->size * b->rows * c->channels * c->vocabulary);
    if (!b->logits) return fail_memory();
    b->unguided_prompt = (sequence){ .context = m->network.blank, .context_rows = 1 };
    return transformer_cache(&m->network.decoder, &b->unguided_prompt.cache);
}

void dia_batch_pop(dia_batch *b)
{
    dia_piece *p = piece_at(b, b->first++);
    free_caches(b, p);
    buffer_free(&p->tokens);
    free(p->take.frames);
    *p = (dia_piece){ 0 };
}

void dia_batch_free(dia_batch *b)
{
    for (int i = 0; i < DIA_QUEUE; i++)
        dia_batch_pop(b);
    backend *device = b->model->network.decoder.backend;
    device->cache_free(device, b->unguided_prompt.cache);
    dia_prompt_free(&b->prompt);
    dia_script_free(&b->script);
    free(b->logits);
    dia_guide_free(&b->guide);
    dia_pass_free(&b->pass);
}

/* ---- Taking in text -------------------------------------------------------------------------- */

static utter_status take_raw_text(dia_batch *b, dia_piece *p)
{
    text_piece all;
    TRY(splitter_next(b->request->text, &all));
    if (all.text) TRY(dia_tokens(all.text, &p->tokens));
    const size_t count = b->prompt.tokens.size + p->tokens.size;
    const int most = dia_config_of(b->model)->text_length;
    if (count <= (size_t)most) return UTTER_OK;
    return fail(UTTER_ELIMIT,
                "raw text is spoken in one piece, of at most %d bytes with the voice's text, and "
                "this has %zu; shorten it, or let utter split it",
                most, count);
}

static utter_status take_text(dia_batch *b, dia_piece *p)
{
    if (b->request->raw) return take_raw_text(b, p);
    const speaker_set wanted = dia_prompt_wanted(&b->prompt, b->model);
    TRY(dia_script_next(&b->script, b->request->text,
                        dia_prompt_longest_piece(&b->prompt, b->model), wanted, &p->tokens,
                        &p->gap));
    p->reach = dia_script_reach(&b->script);
    const speaker_set speakers = dia_speakers_saying(&p->tokens, 1);
    p->auditions = wanted & speakers;
    p->drifting = speakers & b->met & ~b->drifted & ~dia_speakers_saying(&b->prompt.tokens, 1);
    b->met |= speakers;
    b->drifted |= p->drifting;
    return UTTER_OK;
}

static bool has_room(dia_batch *b)
{
    if (b->end == b->first) return true;
    const dia_piece *last = piece_at(b, b->end - 1);
    return b->end - b->first < (uint64_t)2 * b->size - 1 && (!last->auditions || is_over(last));
}

static utter_status fill_queue(dia_batch *b)
{
    while (has_room(b)) {
        dia_piece *p = piece_at(b, b->end);
        TRY(take_text(b, p));
        if (p->tokens.size == 0) break;
        b->tokens_taken += p->tokens.size;
        p->ends_short_script = b->tokens_taken < SHORTEST_SCRIPT && b->script.tokens.size == 0 &&
                               b->prompt.cloned_frames == 0;
        b->end++;
    }
    return UTTER_OK;
}

utter_status dia_batch_front(dia_batch *b, const dia_piece **out)
{
    TRY(fill_queue(b));
    const bool waits = b->request->patient && has_room(b) && !splitter_has_ended(b->request->text);
    *out = b->first == b->end || waits ? NULL : piece_at(b, b->first);
    return UTTER_OK;
}

/* ---- Starting a piece ------------------------------------------------------------------------ */

/* The maker's max_tokens counts a cloned voice, but cannot know of what has joined it here. */
static int most_rows(const dia_batch *b, const dia_piece *p)
{
    const dia_config *c = dia_config_of(b->model);
    const double seconds = SPARE_SECONDS + (double)p->tokens.size / SLOWEST_BYTES_PER_SECOND;
    const double paced =
        dia_fewest_rows(c, b->prompt.cloned_frames) + seconds * dia_frame_rate(b->model);
    const double asked =
        setting_or(&b->request->settings, DIA_MAX_TOKENS, b->request->raw ? c->positions : paced);
    return (int)MIN(c->positions, asked + b->prompt.frames - b->prompt.cloned_frames);
}

/* The maker advises a closing tag for a clean end. */
static utter_status join_text(const dia_batch *b, const dia_piece *p, buffer *all)
{
    const buffer *own = &p->tokens;
    if (b->request->raw)
        return buffer_printf(all, "%s%s", buffer_text(&b->prompt.tokens), own->data);
    TRY(dia_prompt_join(&b->prompt, own, all));
    const bool is_closed = (uint8_t)own->data[own->size - 1] < ' ';
    if (is_closed) return UTTER_OK;
    return buffer_printf(all, " %c", dia_last_tag(own) == 1 ? 2 : 1);
}

static utter_status encode_text(dia_batch *b, dia_piece *p)
{
    buffer all = { 0 };
    utter_status status = join_text(b, p, &all);
    if (status == UTTER_OK)
        status = dia_encode_text(&b->pass, all.data, (int)all.size, &p->context);
    p->sequences[WITH_TEXT] = (sequence){ .context = p->context, .context_rows = (int)all.size };
    buffer_free(&all);
    return status;
}

/* Up to the last known row, which the first step feeds. */
static utter_status prefill(dia_batch *b, const dia_take *t, sequence *s)
{
    while (s->past < t->row) {
        int32_t ids[PREFILL_ROWS * DIA_MAX_CHANNELS];
        s->rows = MIN(PREFILL_ROWS, t->row - s->past);
        for (int r = 0; r < s->rows; r++)
            dia_take_row(t, s->past + r, ids + r * t->config->channels);
        TRY(dia_feed(&b->pass, s, 1, ids, NULL));
    }
    return UTTER_OK;
}

static utter_status start_piece(dia_batch *b, dia_piece *p, uint64_t number)
{
    const transformer *decoder = &b->model->network.decoder;
    p->take = (dia_take){ dia_config_of(b->model), b->request->seed, number, b->prompt.frames,
                          .most_rows = most_rows(b, p) };
    TRY(dia_take_start(&p->take, (const int32_t *)b->prompt.codes.data));
    p->started = true;
    TRY(encode_text(b, p));
    TRY(transformer_cache(decoder, &p->sequences[WITH_TEXT].cache));
    TRY(prefill(b, &p->take, &p->sequences[WITH_TEXT]));
    if (b->rows == 1) return UTTER_OK;
    TRY(prefill(b, &p->take, &b->unguided_prompt));
    return transformer_fork(decoder, &b->unguided_prompt, &p->sequences[WITHOUT_TEXT]);
}

/* ---- Stepping -------------------------------------------------------------------------------- */

static utter_status feed_last_rows(dia_batch *b, dia_piece *const *running, int count)
{
    sequence sequences[DIA_MAX_BATCH * GUIDANCE_ROWS];
    int32_t ids[COUNT_OF(sequences) * DIA_MAX_CHANNELS];
    for (int i = 0; i < count * b->rows; i++) {
        const dia_take *t = &running[i / b->rows]->take;
        sequences[i] = running[i / b->rows]->sequences[i % b->rows];
        sequences[i].rows = 1;
        sequences[i].past = t->row;
        dia_take_row(t, t->row, ids + i * t->config->channels);
    }
    return dia_feed(&b->pass, sequences, count * b->rows, ids, b->logits);
}

utter_status dia_batch_step(dia_batch *b)
{
    dia_piece *running[DIA_MAX_BATCH] = { 0 };
    int count = 0;
    for (uint64_t number = b->first; number < b->end && count < b->size; number++) {
        dia_piece *p = piece_at(b, number);
        if (!p->started) TRY(start_piece(b, p, number));
        if (!is_over(p)) running[count++] = p;
    }
    TRY(feed_last_rows(b, running, count));

    const size_t row = b->model->network.checkpoint.heads.outputs;
    for (int i = 0; i < count; i++) {
        dia_piece *p = running[i];
        const float *with = b->logits + row * i * b->rows;
        TRY(dia_take_advance(&p->take, &b->guide, with, with + row * (b->rows - 1)));
        if (!is_over(p)) continue;
        free_caches(b, p);
        if (p->auditions) TRY(dia_prompt_extend(&b->prompt, b->model, &p->tokens, &p->take));
        TRY(fill_queue(b));
    }
    return UTTER_OK;
}
