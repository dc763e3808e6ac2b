/* bytes -> intake -> clean -> the open sentence -> breaks -> finished pieces
 *
 * Every step takes one code point and looks only backwards, so the cuts cannot depend on how the
 * bytes arrived. Text is taken from the intake only until a piece is finished. */
#include "text/sentences.h"

#include "text/breaks.h"
#include "text/clean.h"
#include "text/intake.h"
#include "text/marks.h"

#include <stdlib.h>
#include <string.h>

#define NO_STOP SIZE_MAX

enum {
    LONGEST_PIECE = 1 << 28, /* ICU counts in 32 bits */
    SLICE_BYTES = 4096,
};

typedef enum { LINE_BLANK, LINE_MARKS, LINE_WORDS } line_kind;

/* Where the text stands with "[[" and "]]". What was cut can only be text, and must not close. */
typedef enum { BRACKETS_NONE, BRACKETS_OPEN, BRACKETS_CUT } bracket_state;

struct splitter {
    split_mode mode;
    size_t max_length;
    intake input;
    cleaner cleaner;
    breaker breaker;
    bool ended;

    buffer open;  /* UChar32: the text that is in no piece yet */
    text_gap gap; /* before it */
    size_t stop;  /* index of a mark that may yet prove to end a sentence, or NO_STOP */
    size_t line_start;
    line_kind line;
    bracket_state brackets;

    buffer finished; /* for each piece, its gap as a byte and then its string */
    size_t taken;    /* bytes of that already handed out */
    bool any_finished;
};

static code_points open_text(const splitter *s)
{
    return (code_points){ (const UChar32 *)s->open.data, s->open.size / sizeof(UChar32) };
}

/* The code point `back` places from the end, counting from 1, or 0 if there is none. */
static UChar32 last(const splitter *s, size_t back)
{
    const code_points text = open_text(s);
    return back <= text.length ? text.at[text.length - back] : 0;
}

static bool is_pronounced(UChar32 c)
{
    return unicode_is(c, U_GC_L_MASK | U_GC_N_MASK | U_GC_SC_MASK);
}

static utter_status finish_piece(splitter *s, code_points text)
{
    size_t silent = 0;
    while (silent < text.length && !is_pronounced(text.at[silent]))
        silent++;
    if (silent == text.length) return UTTER_OK;
    while (u_isUWhiteSpace(text.at[text.length - 1]))
        text.length--;

    /* With the room reserved, a piece is never left half written. */
    TRY(buffer_reserve(&s->finished, text.length * U8_MAX_LENGTH + 2));
    const char gap = (char)(s->any_finished ? s->gap : GAP_START);
    TRY(buffer_append(&s->finished, &gap, 1));
    for (size_t i = 0; i < text.length; i++)
        TRY(unicode_append(&s->finished, text.at[i]));
    s->any_finished = true;
    s->gap = GAP_START;
    return buffer_append(&s->finished, "", 1);
}

/* Makes a piece of the first `length` code points, with this gap after it. */
static utter_status cut(splitter *s, size_t length, text_gap gap)
{
    const code_points text = open_text(s);
    TRY(finish_piece(s, (code_points){ text.at, length }));
    s->gap = MAX(s->gap, gap);

    if (length < text.length && text.at[length] == ' ') length++;
    const size_t rest = (text.length - length) * sizeof(UChar32);
    if (rest) memmove(s->open.data, text.at + length, rest);
    buffer_set_size(&s->open, rest);
    s->line_start -= MIN(s->line_start, length);
    s->stop = s->stop != NO_STOP && s->stop >= length ? s->stop - length : NO_STOP;
    return UTTER_OK;
}

/* Cuts after the waiting stop, or forgets it, if the text so far decides which. */
static utter_status settle_stop(splitter *s, bool complete)
{
    if (s->stop == NO_STOP) return UTTER_OK;
    size_t at;
    TRY(break_after_stop(&s->breaker, open_text(s), s->stop, complete, &at));
    if (at == BREAK_UNKNOWN) return UTTER_OK;
    s->stop = NO_STOP;
    return at == BREAK_NONE ? UTTER_OK : cut(s, at, GAP_SENTENCE);
}

static utter_status cut_all(splitter *s, text_gap gap)
{
    TRY(settle_stop(s, true));
    s->brackets = BRACKETS_NONE;
    return cut(s, open_text(s).length, gap);
}

static bool holds_opening_brackets(const splitter *s)
{
    const code_points text = open_text(s);
    for (size_t i = 0; i + 1 < text.length; i++)
        if (text.at[i] == '[' && text.at[i + 1] == '[') return true;
    return false;
}

static utter_status cut_overlong(splitter *s)
{
    TRY(settle_stop(s, true));
    while (open_text(s).length > s->max_length) {
        bool at_clause = false;
        size_t at = s->line_start; /* A line that may prove to be a rule joins no piece. */
        if (s->line != LINE_MARKS || at == 0 || at > s->max_length)
            at = break_overlong(open_text(s), s->max_length, s->mode == SPLIT_PROSE, &at_clause);
        TRY(cut(s, at, at_clause ? GAP_CLAUSE : GAP_WORD));
        if (s->brackets == BRACKETS_OPEN && !holds_opening_brackets(s)) s->brackets = BRACKETS_CUT;
    }
    return UTTER_OK;
}

static utter_status follow_brackets(splitter *s, UChar32 c)
{
    if (last(s, 2) != c) return UTTER_OK;
    if (c == '[') {
        s->brackets = BRACKETS_OPEN;
        return settle_stop(s, true);
    }
    if (s->brackets == BRACKETS_CUT)
        return fail(UTTER_ELIMIT,
                    "phonemes between [[ and ]] are longer than %zu characters; "
                    "close and reopen the brackets between words",
                    s->max_length);
    s->brackets = BRACKETS_NONE;
    return UTTER_OK;
}

static utter_status add_character(splitter *s, UChar32 c)
{
    TRY(unicode_append_composed(&s->open, c));
    if (s->line != LINE_WORDS) s->line = is_pronounced(c) ? LINE_WORDS : LINE_MARKS;
    TRY(settle_stop(s, false));
    if (open_text(s).length > s->max_length) TRY(cut_overlong(s));
    if (s->mode != SPLIT_PROSE) return UTTER_OK;

    if (c == '[' || c == ']') return follow_brackets(s, c);
    if (s->brackets != BRACKETS_OPEN && break_is_stop(&s->breaker, last(s, 1)))
        s->stop = open_text(s).length - 1;
    return UTTER_OK;
}

static utter_status add_space(splitter *s)
{
    if (last(s, 1) == 0 || last(s, 1) == ' ') return UTTER_OK;
    TRY(unicode_append_composed(&s->open, ' '));
    return settle_stop(s, false);
}

static utter_status end_line_of_words(splitter *s)
{
    if (s->mode == SPLIT_LINES ||
        (s->stop != NO_STOP && break_ends_line(&s->breaker, open_text(s), s->stop)))
        return cut_all(s, GAP_SENTENCE);
    const bool hyphenated = last(s, 1) == '-' && u_isalpha(last(s, 2));
    return hyphenated || mark_needs_no_space(last(s, 1)) ? UTTER_OK : add_space(s);
}

static utter_status end_line_of_marks(splitter *s)
{
    buffer_set_size(&s->open, s->line_start * sizeof(UChar32));
    if (s->stop >= s->line_start) s->stop = NO_STOP;
    return cut_all(s, GAP_SECTION);
}

static utter_status end_line(splitter *s)
{
    switch (s->line) {
    case LINE_BLANK: TRY(cut_all(s, GAP_PARAGRAPH)); break;
    case LINE_MARKS: TRY(end_line_of_marks(s)); break;
    case LINE_WORDS: TRY(end_line_of_words(s)); break;
    }
    s->line = LINE_BLANK;
    s->line_start = open_text(s).length;
    return UTTER_OK;
}

static utter_status add_cleaned(splitter *s, UChar32 raw)
{
    cleaned text;
    if (s->mode == SPLIT_LINES || s->brackets == BRACKETS_OPEN)
        clean_phonemes(raw, &text);
    else
        TRY(clean_prose(&s->cleaner, raw, &text));
    for (size_t i = 0; i < text.length; i++) {
        const UChar32 c = text.at[i];
        TRY(c == '\n' ? end_line(s) : c == ' ' ? add_space(s) : add_character(s, c));
    }
    return UTTER_OK;
}

/* For SPLIT_NONE. White space past the limit can only be the text's end, so it is not kept. */
static utter_status add_unchanged(splitter *s, UChar32 c)
{
    const size_t length = open_text(s).length;
    if (u_isUWhiteSpace(c) && (length == 0 || length == s->max_length)) return UTTER_OK;
    if (length == s->max_length)
        return fail(UTTER_ELIMIT,
                    "the text is longer than %zu characters, the most for one piece; "
                    "shorten it, or let it be split into sentences",
                    s->max_length);
    return buffer_append(&s->open, &c, sizeof c);
}

static utter_status write_unchanged(splitter *s, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += SLICE_BYTES) {
        const utter_status status =
            intake_write(&s->input, bytes + done, MIN(size - done, SLICE_BYTES));
        for (UChar32 c; (c = intake_next(&s->input));)
            TRY(add_unchanged(s, c));
        TRY(status);
    }
    return UTTER_OK;
}

/* Reads on until a piece is finished or the input runs out. */
static utter_status read_on(splitter *s)
{
    for (UChar32 c; s->finished.size == 0 && (c = intake_next(&s->input));)
        TRY(add_cleaned(s, c));
    if (s->finished.size || !s->ended) return UTTER_OK;
    if (s->line == LINE_MARKS) TRY(end_line(s));
    return cut_all(s, GAP_SENTENCE);
}

utter_status splitter_new(split_mode mode, const char *locale, size_t max_length, splitter **out)
{
    *out = NULL;
    if (max_length == 0) return fail(UTTER_EINVAL, "a piece has no room; allow it a character");
    splitter *s = malloc(sizeof *s);
    if (!s) return fail_memory();
    *s = (splitter){ .mode = mode,
                     .max_length = MIN(max_length, LONGEST_PIECE),
                     .breaker = breaker_for(locale),
                     .stop = NO_STOP };
    *out = s;
    return UTTER_OK;
}

void splitter_free(splitter *s)
{
    if (!s) return;
    intake_free(&s->input);
    breaker_free(&s->breaker);
    buffer_free(&s->open);
    buffer_free(&s->finished);
    free(s);
}

utter_status splitter_write(splitter *s, const char *bytes, size_t size)
{
    if (s->ended) return fail(UTTER_EINVAL, "the text has ended; start a new stream for more");
    if (s->mode == SPLIT_NONE) return write_unchanged(s, bytes, size);
    return intake_write(&s->input, bytes, size);
}

utter_status splitter_end(splitter *s)
{
    s->ended = true;
    return intake_end(&s->input);
}

bool splitter_has_ended(const splitter *s)
{
    return s->ended;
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
    const char *record = s->finished.data + s->taken;
    *piece = (text_piece){ .text = record + 1, .gap = (text_gap)record[0] };
    s->taken += strlen(piece->text) + 2;
    return UTTER_OK;
}
