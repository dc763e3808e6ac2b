#include "models/dia/prompt.h"

#include <string.h>

enum { FEWEST_FREE_TOKENS = 32, SLOW_BYTES_PER_SECOND = 12 };

/* About three seconds of a speaker make a voice. Pieces that try for one cannot run in a batch, so
 * few may fail. */
enum { BYTES_FOR_A_VOICE = 40, MOST_REFUSALS = 2 };

void dia_prompt_free(dia_prompt *p)
{
    buffer_free(&p->tokens);
    buffer_free(&p->codes);
}

/* 25 of the 35.5 seconds. */
int dia_most_prompt_frames(const dia *m)
{
    const dia_config *c = dia_config_of(m);
    return (c->positions - dia_fewest_rows(c, 0)) * 12 / 17;
}

/* A closing tag would stand before the next piece's first. */
static void drop_closing_tags(buffer *tokens)
{
    while (tokens->size && strchr(" \1\2", tokens->data[tokens->size - 1]))
        buffer_set_size(tokens, tokens->size - 1);
}

utter_status dia_prompt_from_voice(dia_prompt *p, const dia *m, const utter_voice *voice, bool raw)
{
    const dia_config *c = dia_config_of(m);
    TRY(codec_part_check(&m->dac, voice, dia_most_prompt_frames(m)));
    if (voice->text.size) TRY((raw ? dia_tokens : dia_prose_tokens)(voice->text.data, &p->tokens));
    if (!raw) drop_closing_tags(&p->tokens);
    if (!dia_speakers(&p->tokens))
        return fail(UTTER_EINVAL, "Dia needs the words that are spoken in the recording; give them "
                                  "as the voice's text (--voice-text)");
    const int most = c->text_length - PIECE_EXTRAS - FEWEST_FREE_TOKENS;
    if (p->tokens.size > (size_t)MAX(0, most))
        return fail(UTTER_ELIMIT,
                    "the voice's text has %zu bytes, and Dia takes %d; use a shorter recording",
                    p->tokens.size, most);
    p->cloned_speakers = dia_speakers_saying(&p->tokens, 1);
    p->frames = p->cloned_frames = (int)(voice->codes.size / sizeof(int32_t) / c->channels);
    return buffer_append(&p->codes, voice->codes.data, voice->codes.size);
}

size_t dia_prompt_longest_piece(const dia_prompt *p, const dia *m)
{
    const dia_config *c = dia_config_of(m);
    const double seconds = (c->positions - dia_fewest_rows(c, p->frames)) / dia_frame_rate(m);
    const int by_time =
        MAX(FEWEST_FREE_TOKENS, (int)MIN(LONGEST_PIECE, seconds * SLOW_BYTES_PER_SECOND));
    return MAX(1, MIN(by_time, c->text_length - PIECE_EXTRAS - (int)p->tokens.size));
}

static bool has_room(const dia_prompt *p, const dia *m, size_t tokens, double frames)
{
    return p->tokens.size + tokens < (size_t)dia_config_of(m)->text_length * 2 / 3 &&
           p->frames + frames <= dia_most_prompt_frames(m);
}

speaker_set dia_prompt_wanted(const dia_prompt *p, const dia *m)
{
    const double frames = dia_frame_rate(m) * SHORTEST_PIECE / BYTES_PER_SECOND;
    if (p->refusals == MOST_REFUSALS || (p->frames && !has_room(p, m, SHORTEST_PIECE, frames)))
        return 0;
    return ALL_SPEAKERS & ~p->cloned_speakers & ~dia_speakers_saying(&p->tokens, BYTES_FOR_A_VOICE);
}

/* The maker warns against a tag that repeats the one before. */
utter_status dia_prompt_join(const dia_prompt *p, const buffer *piece, buffer *all)
{
    const char *own = piece->data;
    if (p->tokens.size == 0) return buffer_printf(all, "%s", own);
    if (*own == dia_last_tag(&p->tokens)) own += 1 + (own[1] == ' ');
    return buffer_printf(all, "%s %s", p->tokens.data, own);
}

utter_status dia_prompt_extend(dia_prompt *p, const dia *m, const buffer *tokens,
                               const dia_generation *run)
{
    const size_t channels = dia_config_of(m)->channels, frames = run->end - run->prompt;
    if (run->capped || frames == 0 || !has_room(p, m, tokens->size, (double)frames)) {
        p->refusals++;
        return UTTER_OK;
    }
    buffer joined = { 0 };
    const utter_status status = dia_prompt_join(p, tokens, &joined);
    buffer_free(&p->tokens);
    p->tokens = joined;
    TRY(status);
    drop_closing_tags(&p->tokens);
    p->frames = run->end;
    return buffer_append(&p->codes, run->frames + run->prompt * channels,
                         frames * channels * sizeof *run->frames);
}
