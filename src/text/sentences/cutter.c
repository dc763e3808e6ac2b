#include "text/sentences/cutter.h"

#include "text/punctuation.h"

#include <string.h>

#define NO_STOP SIZE_MAX

static code_points open_text(const cutter *s)
{
    return (code_points){ (const UChar32 *)s->open.data, s->open.size / sizeof(UChar32) };
}

static origin *open_origins(const cutter *s)
{
    return (origin *)s->origins.data;
}

static void keep_first(cutter *s, size_t length)
{
    buffer_set_size(&s->open, length * sizeof(UChar32));
    buffer_set_size(&s->origins, length * sizeof(origin));
}

/* An accent that joins the letter before it lengthens that letter's source. */
static utter_status append(cutter *s, UChar32 c, origin from)
{
    const size_t before = open_text(s).length;
    TRY(unicode_append_composed(&s->open, c));
    const size_t length = open_text(s).length;
    for (size_t i = before; i < length; i++)
        TRY(buffer_append(&s->origins, &from, sizeof from));
    keep_first(s, length);
    open_origins(s)[length - 1].source.end = from.source.end;
    return UTTER_OK;
}

/* The code point `back` places from the end, counting from 1, or 0 if there is none. */
static UChar32 last(const cutter *s, size_t back)
{
    const code_points text = open_text(s);
    return back <= text.length ? text.at[text.length - back] : 0;
}

static bool is_pronounced(UChar32 c)
{
    return unicode_is(c, U_GC_L_MASK | U_GC_N_MASK | U_GC_SC_MASK);
}

bool has_sound(code_points text)
{
    for (size_t i = 0; i < text.length; i++)
        if (is_pronounced(text.at[i])) return true;
    return false;
}

static utter_status finish_piece(cutter *s, code_points text)
{
    if (!has_sound(text) && !(text.length && open_origins(s)->annotation)) return UTTER_OK;
    while (u_isUWhiteSpace(text.at[text.length - 1]))
        text.length--;
    s->breaker.follows_question = break_asks_yes_or_no(text);
    const text_gap gap = s->gap;
    s->gap = GAP_START;
    return s->output.sentence(s->output.user, text, open_origins(s), gap);
}

/* Makes a piece of the first `length` code points, with this gap after it. */
static utter_status cut(cutter *s, size_t length, text_gap gap)
{
    const code_points text = open_text(s);
    TRY(finish_piece(s, (code_points){ text.at, length }));
    s->gap = MAX(s->gap, gap);

    if (length < text.length && text.at[length] == ' ') length++;
    const size_t rest = text.length - length;
    if (rest) {
        memmove(s->open.data, text.at + length, rest * sizeof(UChar32));
        memmove(s->origins.data, open_origins(s) + length, rest * sizeof(origin));
    }
    keep_first(s, rest);
    s->line_start -= MIN(s->line_start, length);
    s->hyphen -= MIN(s->hyphen, length);
    s->stop = s->stop != NO_STOP && s->stop >= length ? s->stop - length : NO_STOP;
    return UTTER_OK;
}

/* Cuts after the waiting stop, or forgets it, if the text so far decides which. */
static utter_status settle_stop(cutter *s, bool complete)
{
    if (s->stop == NO_STOP) return UTTER_OK;
    size_t at;
    TRY(break_after_stop(&s->breaker, open_text(s), s->stop, complete, &at));
    if (at == BREAK_UNKNOWN) return UTTER_OK;
    s->stop = NO_STOP;
    return at == BREAK_NONE ? UTTER_OK : cut(s, at, GAP_SENTENCE);
}

/* Once the word after a line's last hyphen has ended, drops the hyphen if the typesetter added it.
 */
static void settle_hyphen(cutter *s)
{
    const code_points text = open_text(s);
    const size_t at = s->hyphen;
    s->hyphen = 0;
    if (!at || at >= text.length || !break_hyphen_is_soft(&s->breaker, text, at)) return;
    const size_t rest = text.length - at - 1;
    memmove((UChar32 *)s->open.data + at, text.at + at + 1, rest * sizeof(UChar32));
    memmove(open_origins(s) + at, open_origins(s) + at + 1, rest * sizeof(origin));
    keep_first(s, text.length - 1);
    s->line_start -= s->line_start > at;
}

static utter_status cut_all(cutter *s, text_gap gap)
{
    settle_hyphen(s);
    TRY(settle_stop(s, true));
    s->brackets = BRACKETS_NONE;
    return cut(s, open_text(s).length, gap);
}

static bool holds_opening_brackets(const cutter *s)
{
    const code_points text = open_text(s);
    for (size_t i = 0; i + 1 < text.length; i++)
        if (text.at[i] == '[' && text.at[i + 1] == '[') return true;
    return false;
}

static utter_status cut_overlong(cutter *s)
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

static utter_status follow_brackets(cutter *s, UChar32 c)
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

static utter_status add_character(cutter *s, UChar32 c, origin from)
{
    if (!u_isalpha(c)) settle_hyphen(s);
    TRY(append(s, c, from));
    if (s->line != LINE_WORDS)
        s->line = is_pronounced(c) || from.annotation ? LINE_WORDS : LINE_MARKS;
    TRY(settle_stop(s, false));
    if (open_text(s).length > s->max_length) TRY(cut_overlong(s));
    if (s->mode != SPLIT_PROSE || from.annotation) return UTTER_OK;

    if (c == '[' || c == ']') return follow_brackets(s, c);
    if (s->brackets != BRACKETS_OPEN && s->stop == NO_STOP &&
        break_is_stop(&s->breaker, last(s, 1)))
        s->stop = open_text(s).length - 1;
    return UTTER_OK;
}

static utter_status add_space(cutter *s, origin from)
{
    if (last(s, 1) == 0 || last(s, 1) == ' ') return UTTER_OK;
    if (s->hyphen && s->hyphen + 1 == open_text(s).length) return UTTER_OK; /* an indent */
    settle_hyphen(s);
    TRY(append(s, ' ', from));
    return settle_stop(s, false);
}

static utter_status end_line_of_words(cutter *s, origin from)
{
    if (s->mode == SPLIT_LINES ||
        (s->stop != NO_STOP && break_ends_line(&s->breaker, open_text(s), s->stop)))
        return cut_all(s, GAP_SENTENCE);
    const bool hyphenated = last(s, 1) == '-' && u_isalpha(last(s, 2));
    if (hyphenated) s->hyphen = open_text(s).length - 1;
    return hyphenated || is_unspaced_script(last(s, 1)) ? UTTER_OK : add_space(s, from);
}

static utter_status end_line_of_marks(cutter *s)
{
    keep_first(s, s->line_start);
    if (s->stop >= s->line_start) s->stop = NO_STOP;
    return cut_all(s, GAP_SECTION);
}

static utter_status end_line(cutter *s, origin from)
{
    switch (s->line) {
    case LINE_BLANK: TRY(cut_all(s, GAP_PARAGRAPH)); break;
    case LINE_MARKS: TRY(end_line_of_marks(s)); break;
    case LINE_WORDS: TRY(end_line_of_words(s, from)); break;
    }
    s->line = LINE_BLANK;
    s->line_start = open_text(s).length;
    return UTTER_OK;
}

static utter_status add_cleaned(cutter *s, UChar32 raw, origin from)
{
    /* Numbers in the columns of a table are no groups of one number's digits. */
    if (s->mode == SPLIT_PROSE && s->cleaner.previous == '\t' && u_isdigit(raw) &&
        last(s, 1) == ' ' && u_isdigit(last(s, 2)) && s->line == LINE_WORDS) {
        TRY(cutter_punctuate(s, ','));
        TRY(add_space(s, (origin){ { from.source.start, from.source.start }, .is_added = false }));
    }
    cleaned text;
    if (s->mode == SPLIT_LINES || s->brackets == BRACKETS_OPEN)
        clean_phonemes(raw, &text);
    else
        TRY(clean_prose(&s->cleaner, raw, &text));
    for (size_t i = 0; i < text.length; i++) {
        const UChar32 c = text.at[i];
        from.printed = c != raw && unicode_among(c, U"'\"") ? raw : 0;
        TRY(c == '\n'  ? end_line(s, from)
            : c == ' ' ? add_space(s, from)
                       : add_character(s, c, from));
    }
    return UTTER_OK;
}

/* For SPLIT_NONE. White space past the limit can only be the text's end, so it is not kept. */
static utter_status add_unchanged(cutter *s, UChar32 c, origin from)
{
    const size_t length = open_text(s).length;
    if (u_isUWhiteSpace(c) && (length == 0 || length == s->max_length)) return UTTER_OK;
    if (length == s->max_length)
        return fail(UTTER_ELIMIT,
                    "the text is longer than %zu characters, the most for one piece; "
                    "shorten it, or let it be split into sentences",
                    s->max_length);
    TRY(buffer_append(&s->origins, &from, sizeof from));
    return buffer_append(&s->open, &c, sizeof c);
}

cutter cutter_for(split_mode mode, const char *locale, size_t max_length, cutter_output output)
{
    return (cutter){ mode, max_length, output, .breaker = breaker_for(locale), .stop = NO_STOP };
}

void cutter_free(cutter *s)
{
    breaker_free(&s->breaker);
    buffer_free(&s->open);
    buffer_free(&s->origins);
}

utter_status cutter_add(cutter *s, UChar32 c, origin from)
{
    return s->mode == SPLIT_NONE ? add_unchanged(s, c, from) : add_cleaned(s, c, from);
}

utter_status cutter_punctuate(cutter *s, char mark)
{
    if (last(s, 1) == ' ') keep_first(s, open_text(s).length - 1);
    const size_t length = open_text(s).length;
    s->line_start = MIN(s->line_start, length);
    size_t back = 1;
    while (is_quote_or_bracket(last(s, back)))
        back++;
    if (length == 0 || punctuation_of(last(s, back)) || s->line == LINE_MARKS) return UTTER_OK;
    const size_t end = open_origins(s)[length - 1].source.end;
    s->line = LINE_WORDS; /* The mark belongs to them, even if their line has ended. */
    return add_character(s, mark, (origin){ { end, end }, .is_added = true });
}

utter_status cutter_break(cutter *s, text_gap gap)
{
    const bool is_rule = s->line == LINE_MARKS && (gap >= GAP_PARAGRAPH || s->line_start > 0);
    TRY(is_rule ? end_line_of_marks(s) : cut_all(s, gap));
    s->line = LINE_BLANK;
    return UTTER_OK;
}

utter_status cutter_flush(cutter *s)
{
    return open_text(s).length ? cut_all(s, GAP_SENTENCE) : UTTER_OK;
}

utter_status cutter_flush_if_final(cutter *s, bool word_has_ended)
{
    const bool is_final =
        s->stop != NO_STOP && break_looks_final(&s->breaker, open_text(s), s->stop, word_has_ended);
    return is_final ? cutter_flush(s) : UTTER_OK;
}

utter_status cutter_pause(cutter *s, int milliseconds)
{
    TRY(cutter_break(s, GAP_SECTION));
    return s->output.pause(s->output.user, milliseconds);
}
