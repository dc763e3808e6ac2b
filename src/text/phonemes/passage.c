#include "text/phonemes/passage.h"

#include "text/marks.h"

#include <unicode/uscript.h>

/* espeak-ng holds 725 bytes or 1,000 phonemes of a clause, and 160 bytes or 200 phonemes of a word.
 * It gathers "a.b.c." in 80 bytes, and misjudges the length of a word with a dot or an apostrophe.
 * A cost stands for both bytes and phonemes. */
enum { PASSAGE_COST = 700, WORD_COST = 140, NAME_COST = 8, MOST_DOTS = 16 };

/* Digits and symbols are read as words, and a Hangul syllable becomes three letters. */
static int cost_of(UChar32 c)
{
    if (unicode_is(c, U_GC_N_MASK) || mark_is_spoken(c)) return NAME_COST;
    const bool syllable = u_getIntPropertyValue(c, UCHAR_SCRIPT) == USCRIPT_HANGUL;
    return U8_LENGTH(c) * (syllable ? 3 : 1);
}

/* A place at which the passage could end. */
typedef struct {
    const char *text;
    size_t size;
} ending;

static bool starts_word(UChar32 previous, UChar32 c)
{
    return c > ' ' && (previous <= ' ' || (mark_of(previous) && mark_needs_no_space(previous)));
}

/* Between two words, given the characters on both sides of the space. */
static bool starts_clause(UChar32 before, UChar32 c)
{
    return mark_of(before) && !mark_of(c) && !(before == '.' && u_islower(c));
}

utter_status passage_next(const char **text, const char *end, buffer *passage)
{
    ending clause = { 0 }, word = { 0 };
    int cost = 0, word_cost = 0, dots = 0;
    UChar32 previous = ' ', visible = ' ';
    buffer_set_size(passage, 0);
    while (*text < end && cost < PASSAGE_COST && word_cost < WORD_COST && dots < MOST_DOTS) {
        const ending here = { *text, passage->size };
        const UChar32 c = unicode_next(text);
        if (starts_word(previous, c)) {
            word = here;
            if (starts_clause(visible, c)) clause = here;
        }
        TRY(unicode_append(passage, c));
        cost += cost_of(c);
        word_cost = c <= ' ' || word.text == here.text ? cost_of(c) : word_cost + cost_of(c);
        if (c == '.' || c == '\'') word_cost = MAX(word_cost, WORD_COST / 2);
        dots += c == '.';
        previous = c;
        if (c > ' ') visible = c;
    }
    const ending best = clause.size ? clause : word;
    if (*text < end && best.size) {
        *text = best.text;
        buffer_set_size(passage, best.size);
    }
    /* At the very end of a text, espeak-ng can keep a mark for the next one. */
    return buffer_append(passage, " ", 1);
}
