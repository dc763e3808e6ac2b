#include "models/dia/script.h"

#include <stdlib.h>
#include <string.h>

static bool is_tag(char token)
{
    return token == 1 || token == 2;
}

utter_status dia_tokens(const char *text, buffer *tokens)
{
    while (*text) {
        const bool tagged = strncmp(text, "[S1]", 4) == 0 || strncmp(text, "[S2]", 4) == 0;
        TRY(buffer_append(tokens, &(char){ (char)(tagged ? text[2] - '0' : *text) }, 1));
        text += tagged ? 4 : 1;
    }
    return UTTER_OK;
}

static speaker_set speakers_of(const char *tokens, size_t count, char speaker)
{
    speaker_set heard = 0;
    for (size_t i = 0; i < count; i++) {
        if (is_tag(tokens[i]))
            speaker = tokens[i];
        else if (tokens[i] != ' ')
            heard |= speaker;
    }
    return heard;
}

speaker_set dia_speakers(const buffer *tokens)
{
    return speakers_of(tokens->data, tokens->size, 1);
}

speaker_set dia_speakers_saying(const buffer *tokens, size_t least)
{
    size_t said[3] = { 0 }, speaker = 1;
    bool in_cue = false;
    for (size_t i = 0; i < tokens->size; i++) {
        const char token = tokens->data[i];
        if (is_tag(token)) speaker = (uint8_t)token;
        in_cue = token == '(' || (in_cue && !is_tag(token));
        said[speaker] += !in_cue && !is_tag(token) && token != ' ';
        in_cue &= token != ')';
    }
    return (said[1] >= least) | (said[2] >= least) << 1;
}

char dia_last_tag(const buffer *tokens)
{
    for (size_t i = tokens->size; i-- > 0;)
        if (is_tag(tokens->data[i])) return tokens->data[i];
    return 1;
}

void dia_script_free(dia_script *s)
{
    buffer_free(&s->tokens);
    buffer_free(&s->gaps);
}

/* ---- Gathering ------------------------------------------------------------------------------- */

/* Before a token that is not a sentence's first. */
static text_gap gap_before(const char *token)
{
    if (is_tag(*token)) return GAP_SENTENCE;
    if (token[-1] != ' ') return GAP_START;
    return strchr(",;:", token[-2]) ? GAP_CLAUSE : GAP_WORD;
}

static utter_status add_sentence(dia_script *s, text_piece sentence)
{
    if (s->tokens.size) {
        TRY(buffer_append(&s->tokens, " ", 1));
        TRY(buffer_append(&s->gaps, &(char){ GAP_START }, 1));
    }
    s->reach = sentence.reach;
    const size_t first = s->tokens.size;
    TRY(dia_tokens(sentence.text, &s->tokens));
    for (size_t i = first; i < s->tokens.size; i++) {
        const text_gap gap = i == first ? sentence.gap : gap_before(s->tokens.data + i);
        TRY(buffer_append(&s->gaps, &(char){ (char)gap }, 1));
    }
    return UTTER_OK;
}

/* The tokens before the next rule, such as "* * *", whose pause no piece may swallow. */
static size_t section_length(const dia_script *s)
{
    if (s->gaps.size == 0) return 0;
    const char *next = memchr(s->gaps.data + 1, GAP_SECTION, s->gaps.size - 1);
    return next ? (size_t)(next - s->gaps.data) : s->gaps.size;
}

/* Until there are more than `enough` tokens, or no more can come in this section. */
static utter_status gather(dia_script *s, splitter *text, size_t enough, bool *gathered)
{
    while (s->tokens.size <= enough && section_length(s) == s->tokens.size) {
        text_piece sentence;
        TRY(splitter_next(text, &sentence));
        if (!sentence.text) {
            *gathered = s->tokens.size && !splitter_may_wait(text, dia_script_reach(s));
            return UTTER_OK;
        }
        TRY(add_sentence(s, sentence));
    }
    *gathered = true;
    return UTTER_OK;
}

/* ---- Cutting --------------------------------------------------------------------------------- */

/* By how many tokens a piece may miss its length, to avoid a cut here; negative for none. */
static int harm_of_cut(const dia_script *s, size_t at)
{
    static const int harm[] = { [GAP_START] = 900,   [GAP_WORD] = 300,    [GAP_CLAUSE] = 180,
                                [GAP_SENTENCE] = 50, [GAP_PARAGRAPH] = 0, [GAP_SECTION] = 0 };
    const char *token = s->tokens.data + at;
    const bool in_character = (*token & 0xC0) == 0x80;
    const bool after_tag = is_tag(token[-1]) || (at > 1 && token[-1] == ' ' && is_tag(token[-2]));
    if (*token == ' ' || in_character || after_tag) return -1;
    return is_tag(*token) ? 0 : harm[(int)s->gaps.data[at]];
}

static size_t choose_cut(const dia_script *s, int count, int longest, int aim)
{
    enum { SHORTFALL_WEIGHT = 8 };
    if (count <= longest) return count;
    const int shortest = MIN(SHORTEST_PIECE, longest / 3);
    int best = longest, least = INT32_MAX;
    for (int at = 1; at <= longest; at++) {
        const int harm = harm_of_cut(s, at), shortfall = MAX(0, shortest - MIN(at, count - at));
        const int cost = harm + abs(at - aim) + SHORTFALL_WEIGHT * shortfall;
        if (harm >= 0 && cost < least) least = cost, best = at;
    }
    return best;
}

static utter_status take_piece(dia_script *s, size_t count, buffer *piece)
{
    buffer_set_size(piece, 0);
    if (!is_tag(s->tokens.data[0])) TRY(buffer_printf(piece, "%c ", MAX(1, s->speaker)));
    TRY(buffer_append(piece, s->tokens.data, count - (s->tokens.data[count - 1] == ' ')));
    s->speaker = dia_last_tag(piece);
    buffer_drop_first(&s->tokens, count);
    buffer_drop_first(&s->gaps, count);
    return UTTER_OK;
}

utter_status dia_script_next(dia_script *s, splitter *text, size_t longest, speaker_set brief,
                             buffer *piece, text_gap *gap)
{
    *gap = GAP_START;
    do {
        buffer_set_size(piece, 0);
        bool gathered;
        TRY(gather(s, text, longest + SHORTEST_PIECE, &gathered));
        if (!gathered) return UTTER_OK;

        const size_t count = section_length(s);
        const bool is_brief =
            brief & speakers_of(s->tokens.data, MIN(count, longest), (char)MAX(1, s->speaker));
        const size_t aim = longest * (is_brief ? 2 : 4) / 5;
        *gap = MAX(*gap, (text_gap)s->gaps.data[0]);
        TRY(take_piece(s, choose_cut(s, (int)count, (int)longest, (int)aim), piece));
    } while (!dia_speakers(piece));
    return UTTER_OK;
}

size_t dia_script_reach(const dia_script *s)
{
    size_t waiting = s->tokens.size > 0; /* The byte after the last sentence. */
    for (size_t i = 0; i < s->tokens.size; i++)
        waiting += is_tag(s->tokens.data[i]) ? strlen("[S1]") : 1;
    return s->reach - MIN(waiting, s->reach);
}

static utter_status take_all(dia_script *s, splitter *sentences, const char *text, buffer *tokens)
{
    TRY(splitter_write(sentences, text, strlen(text)));
    TRY(splitter_end(sentences));
    for (;;) {
        text_piece sentence;
        TRY(splitter_next(sentences, &sentence));
        if (!sentence.text)
            return s->tokens.size ? take_piece(s, s->tokens.size, tokens) : UTTER_OK;
        TRY(add_sentence(s, sentence));
    }
}

utter_status dia_prose_tokens(const char *text, buffer *tokens)
{
    buffer_set_size(tokens, 0);
    splitter *sentences;
    TRY(splitter_new(SPLIT_PROSE, "en", SIZE_MAX, &sentences));
    splitter_set_style(sentences, (reading_style){ .spells_out = true });
    dia_script s = { 0 };
    const utter_status status = take_all(&s, sentences, text, tokens);
    dia_script_free(&s);
    splitter_free(sentences);
    return status;
}
