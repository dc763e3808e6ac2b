/* bytes -> utf8_decoder -> formula_filter -> markdown_filter -+-> cutter -> normaliser -> pieces
 *                script -> formula_filter --------------------+
 *
 * Text is taken from the decoder or the script only until a piece is finished. */
#include "text/sentences/sentences.h"

#include <stdlib.h>
#include <string.h>

#include "text/normalise/normaliser.h"
#include "text/script.h"
#include "text/sentences/dialogue.h"
#include "text/sentences/formula_filter.h"
#include "text/sentences/markdown_filter.h"
#include "text/utf8_decoder.h"

enum {
    LONGEST_PIECE = 1 << 28, /* ICU counts in 32 bits */
    SLICE_BYTES = 4096,
};

typedef struct {
    text_piece piece;
    int voice;
} record;

typedef struct {
    size_t position;
    float seconds;
} silence;

typedef struct {
    size_t position;
    prosody prosody;
    text_gap gap;
} prosody_change;

typedef struct {
    size_t offset; /* among the written bytes */
    bool only_if_final;
} flush;

struct splitter {
    reading_style style;
    utf8_decoder input;
    formula_filter formulas;
    markdown_filter markdown;
    const script *script;
    script_cursor cursor;
    cutter cutter;
    bool ended, drained;
    buffer flushes;     /* in order, of which ... */
    size_t flushes_met; /* ... so many have been reached */
    size_t flushed;     /* the position in the spoken text of the last that was unconditional */

    normaliser normaliser;
    sentence sentence;
    buffer points;   /* UChar32: the spoken form, while it is being cut */
    size_t position; /* of the next sentence in the spoken text */
    int voice;       /* of that sentence */
    int first_voice;
    quote_state quote;
    buffer pauses, prosody_changes;
    const prosody *next_prosody; /* NULL unless the next sentence has a new one */

    buffer finished; /* for each piece, a record and then its string */
    size_t taken;    /* bytes of that already handed out */
    size_t reach;
};

static utter_status finish_piece(splitter *s, span range, size_t next, text_gap gap)
{
    const record r = { { .gap = gap, .reach = s->position + next }, s->voice };
    /* With the room reserved, a piece is never left half written. */
    TRY(buffer_reserve(&s->finished, sizeof r + range.end - range.start + 1));
    TRY(buffer_append(&s->finished, &r, sizeof r));
    TRY(buffer_append(&s->finished, s->sentence.spoken.data + range.start,
                      range.end - range.start));
    return buffer_append(&s->finished, "", 1);
}

/* A spoken form can be many times as long as the written one, and so may need cutting again. */
static utter_status finish_pieces(splitter *s, code_points text, text_gap gap)
{
    const char *spoken = s->sentence.spoken.data;
    size_t start = 0;
    while (text.length > s->cutter.max_length) {
        bool at_clause;
        const size_t length = break_overlong(text, s->cutter.max_length, true, &at_clause);
        const size_t space = text.at[length] == ' ';
        size_t end = start;
        for (size_t i = 0; i < length; i++)
            end += utf8_length(spoken[end]);
        TRY(finish_piece(s, (span){ start, end }, end + space, gap));
        gap = at_clause ? GAP_CLAUSE : GAP_WORD;
        start = end + space;
        text = (code_points){ text.at + length + space, text.length - length - space };
    }
    const size_t size = s->sentence.spoken.size;
    return finish_piece(s, (span){ start, size }, size + 1, gap);
}

static utter_status change_prosody(splitter *s, text_gap *gap)
{
    const prosody_change change = { s->position, *s->next_prosody, *gap };
    s->next_prosody = NULL;
    *gap = GAP_SECTION;
    return buffer_append(&s->prosody_changes, &change, sizeof change);
}

/* Takes a sentence, or as much of one as has one voice. */
static utter_status take_run(splitter *s, code_points text, const origin *origins, text_gap gap)
{
    TRY(sentence_set(&s->sentence, text, origins));
    TRY(s->style.spells_out ? normalise(&s->normaliser, &s->sentence)
                            : sentence_keep(&s->sentence));
    buffer_set_size(&s->points, 0);
    for (const char *p = buffer_text(&s->sentence.spoken); *p;)
        TRY(buffer_append(&s->points, &(UChar32){ unicode_next(&p) }, sizeof(UChar32)));
    const code_points spoken = { (UChar32 *)s->points.data, s->points.size / sizeof(UChar32) };
    if (!has_sound(spoken)) {
        s->cutter.gap = gap;
        return UTTER_OK;
    }
    if (s->style.marks) TRY(sentence_mark(&s->sentence, s->position, s->style.marks));
    if (s->next_prosody) TRY(change_prosody(s, &gap));
    TRY(finish_pieces(s, spoken, s->position ? gap : GAP_START));
    s->position += s->sentence.spoken.size + 1;
    return UTTER_OK;
}

static utter_status take_dialogue(splitter *s, code_points text, const origin *origins,
                                  text_gap gap)
{
    if (gap >= GAP_PARAGRAPH) s->quote = (quote_state){ 0 };
    for (size_t start = 0, end; start < text.length; start = end) {
        bool is_speech;
        end = dialogue_next_run(&s->quote, text, origins, start, &is_speech);
        start += text.at[start] == ' ';
        const code_points run = { text.at + start,
                                  end - start - (end > start && text.at[end - 1] == ' ') };
        if (!has_sound(run) && !(run.length && origins[start].annotation)) continue;
        if (is_speech) s->voice = s->style.dialogue_voice;
        TRY(take_run(s, run, origins + start, gap));
        s->voice = s->first_voice;
        gap = GAP_CLAUSE;
    }
    return UTTER_OK;
}

/* A voice that SSML has named says its own quotes. */
static utter_status take_sentence(void *user, code_points text, const origin *origins, text_gap gap)
{
    splitter *s = user;
    const bool is_shared = s->style.has_dialogue_voice && s->voice == s->first_voice;
    return (is_shared ? take_dialogue : take_run)(s, text, origins, gap);
}

static utter_status write_unchanged(splitter *s, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += SLICE_BYTES) {
        const utter_status status =
            utf8_decoder_write(&s->input, bytes + done, MIN(size - done, SLICE_BYTES));
        origin from = { 0 };
        for (UChar32 c; (c = utf8_decoder_next(&s->input, &from.source));)
            TRY(cutter_add(&s->cutter, c, from));
        TRY(status);
    }
    return UTTER_OK;
}

static utter_status take_pause(void *user, int milliseconds)
{
    splitter *s = user;
    return buffer_append(&s->pauses, &(silence){ s->position, (float)milliseconds / 1000 },
                         sizeof(silence));
}

static utter_status take_filtered(void *user, UChar32 c, origin from)
{
    splitter *s = user;
    return s->style.drops_markdown && !s->script
               ? markdown_filter_add(&s->markdown, c, from, &s->cutter)
               : cutter_add(&s->cutter, c, from);
}

static utter_status add_character(splitter *s, UChar32 c, origin from)
{
    return s->style.spells_out ? formula_filter_add(&s->formulas, c, from)
                               : take_filtered(s, c, from);
}

static utter_status follow_cue(splitter *s, const cue *now, UChar32 c, origin from)
{
    if (now->kind != CUE_TEXT) TRY(formula_filter_flush(&s->formulas));
    switch (now->kind) {
    case CUE_TEXT: return add_character(s, c, from);
    case CUE_MARK: return cutter_punctuate(&s->cutter, (char)now->value);
    case CUE_BREAK: return cutter_break(&s->cutter, now->value);
    case CUE_PAUSE: return cutter_pause(&s->cutter, now->value);
    case CUE_PROSODY:
        TRY(cutter_break(&s->cutter, GAP_CLAUSE));
        s->next_prosody = (const prosody *)s->script->prosodies.data + now->value;
        break;
    case CUE_VOICE: TRY(cutter_break(&s->cutter, GAP_CLAUSE)); s->voice = now->value;
    }
    return UTTER_OK;
}

static utter_status follow_flush(splitter *s, bool only_if_final)
{
    if (only_if_final) {
        const bool is_held = s->formulas.text.size || markdown_filter_holds_text(&s->markdown);
        return is_held ? UTTER_OK : cutter_flush_if_final(&s->cutter, s->markdown.waiting.size);
    }
    const size_t before = s->position;
    TRY(formula_filter_flush(&s->formulas));
    TRY(markdown_filter_flush(&s->markdown, &s->cutter));
    TRY(cutter_flush(&s->cutter));
    /* The line ends that emptied the filter make no paragraph. */
    if (s->position > before) s->cutter.gap = MIN(s->cutter.gap, GAP_SENTENCE);
    s->flushed = s->position;
    return UTTER_OK;
}

/* Follows the flushes that were asked for up to this offset. */
static utter_status meet_flushes(splitter *s, size_t offset)
{
    const flush *list = (const flush *)s->flushes.data;
    for (; s->flushes_met < s->flushes.size / sizeof *list; s->flushes_met++) {
        if (list[s->flushes_met].offset > offset) return UTTER_OK;
        TRY(follow_flush(s, list[s->flushes_met].only_if_final));
    }
    buffer_set_size(&s->flushes, 0);
    s->flushes_met = 0;
    return UTTER_OK;
}

/* Takes one character or cue, if there is one. */
static utter_status read_one(splitter *s, bool *has_more)
{
    origin from = { 0 };
    UChar32 c = 0;
    if (s->script) {
        const cue *now = script_next(s->script, &s->cursor, &c, &from);
        return (*has_more = now != NULL) ? follow_cue(s, now, c, from) : UTTER_OK;
    }
    c = utf8_decoder_next(&s->input, &from.source);
    if (s->flushes.size) TRY(meet_flushes(s, c ? from.source.start : SIZE_MAX));
    return (*has_more = c != 0) ? add_character(s, c, from) : UTTER_OK;
}

/* Reads on until a piece is finished or the input runs out. */
static utter_status read_on(splitter *s)
{
    for (bool has_more = true; s->finished.size == 0 && has_more;)
        TRY(read_one(s, &has_more));
    if (s->finished.size || !s->ended || s->drained) return UTTER_OK;
    s->drained = true;
    TRY(formula_filter_flush(&s->formulas));
    if (s->style.drops_markdown) TRY(markdown_filter_end(&s->markdown, &s->cutter));
    return cutter_break(&s->cutter, GAP_SENTENCE);
}

utter_status splitter_new(split_mode mode, const char *locale, size_t max_length, splitter **out)
{
    *out = NULL;
    if (max_length == 0) return fail(UTTER_EINVAL, "a piece has no room; allow it a character");
    splitter *s = *out = calloc(1, sizeof *s);
    if (!s) return fail_memory();
    s->cutter = cutter_for(mode, locale, MIN(max_length, LONGEST_PIECE),
                           (cutter_output){ take_sentence, take_pause, s });
    s->formulas = (formula_filter){ take_filtered, .user = s };
    s->normaliser.dialect = dialect_for(locale);
    return UTTER_OK;
}

void splitter_free(splitter *s)
{
    if (!s) return;
    utf8_decoder_free(&s->input);
    cutter_free(&s->cutter);
    sentence_free(&s->sentence);
    formula_filter_free(&s->formulas);
    markdown_filter_free(&s->markdown);
    buffer_free(&s->normaliser.words);
    buffer_free(&s->flushes);
    buffer_free(&s->points);
    buffer_free(&s->pauses);
    buffer_free(&s->prosody_changes);
    buffer_free(&s->finished);
    free(s);
}

void splitter_set_style(splitter *s, reading_style style)
{
    s->style = style;
    s->normaliser.lexicon = style.lexicon;
    s->normaliser.takes_phonemes = style.takes_phonemes;
    s->normaliser.marks_letter_a = style.marks_letter_a;
    s->markdown.reads_code = style.reads_code;
    if (style.voice) s->voice = s->first_voice = *style.voice;
}

void splitter_cut_as_version_1(splitter *s)
{
    s->cutter.breaker.cuts_exclamations = true;
}

utter_status splitter_write(splitter *s, const char *bytes, size_t size)
{
    if (s->ended) return fail(UTTER_EINVAL, "the text has ended; start a new stream for more");
    if (s->cutter.mode == SPLIT_NONE) return write_unchanged(s, bytes, size);
    return utf8_decoder_write(&s->input, bytes, size);
}

utter_status splitter_flush(splitter *s, bool only_if_final)
{
    if (s->ended || s->cutter.mode == SPLIT_NONE) return UTTER_OK;
    const flush here = { s->input.forgotten + s->input.text.size, only_if_final };
    return buffer_append(&s->flushes, &here, sizeof here);
}

utter_status splitter_end(splitter *s)
{
    s->ended = true;
    return utf8_decoder_end(&s->input);
}

void splitter_read_script(splitter *s, const script *text)
{
    s->script = text;
    s->ended = true;
}

bool splitter_has_ended(const splitter *s)
{
    return s->ended;
}

bool splitter_may_wait(const splitter *s, size_t reach)
{
    return !s->ended && reach >= s->flushed;
}

bool splitter_lost_its_end(const splitter *s)
{
    return markdown_filter_is_skipping(&s->markdown);
}

utter_status splitter_next(splitter *s, text_piece *piece)
{
    *piece = (text_piece){ 0 };
    if (s->taken == s->finished.size) {
        buffer_set_size(&s->finished, 0);
        s->taken = 0;
        TRY(read_on(s));
        if (s->finished.size == 0) return UTTER_OK;
    }
    record r;
    memcpy(&r, s->finished.data + s->taken, sizeof r);
    *piece = r.piece;
    piece->text = s->finished.data + s->taken + sizeof r;
    s->taken += sizeof r + strlen(piece->text) + 1;
    if (s->style.voice) *s->style.voice = r.voice;
    s->reach = piece->reach;
    return UTTER_OK;
}

size_t splitter_reach(const splitter *s)
{
    return s->reach;
}

float splitter_take_pause(splitter *s, size_t reach)
{
    const silence *pauses = (const silence *)s->pauses.data;
    size_t count = 0;
    float seconds = 0;
    while (count < s->pauses.size / sizeof *pauses && pauses[count].position < reach)
        seconds += pauses[count++].seconds;
    buffer_drop_first(&s->pauses, count * sizeof *pauses);
    return count ? seconds : -1;
}

void splitter_take_prosody(splitter *s, size_t reach, prosody *p, text_gap *gap)
{
    const prosody_change *changes = (const prosody_change *)s->prosody_changes.data;
    size_t count = 0;
    for (; count < s->prosody_changes.size / sizeof *changes && changes[count].position < reach;
         count++) {
        *p = changes[count].prosody;
        *gap = changes[count].gap;
    }
    buffer_drop_first(&s->prosody_changes, count * sizeof *changes);
}
