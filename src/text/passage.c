#include "text/passage.h"

#include "text/marks.h"

/* In rough phonemes. espeak-ng holds 1,000 for a clause and 200 for a word, and also cuts a clause
 * at 725 bytes. */
enum { PASSAGE_COST = 700, WORD_COST = 150, NAME_COST = 8 };

/* Digits and symbols are read as words. */
static int cost_of(UChar32 c)
{
    return unicode_is(c, U_GC_N_MASK | U_GC_S_MASK) ? NAME_COST : U8_LENGTH(c);
}

/* Among the controls is U+0001, which starts a command. */
static UChar32 made_safe(UChar32 c)
{
    if (c == '\n') return c;
    return u_isUWhiteSpace(c) || unicode_is(c, U_GC_CC_MASK | U_GC_CO_MASK | U_GC_CN_MASK) ? ' '
                                                                                           : c;
}

/* A place at which the passage could end. */
typedef struct {
    const char *text;
    size_t size;
} ending;

utter_status passage_next(const char **text, const char *end, buffer *passage)
{
    ending clause = { 0 }, word = { 0 };
    int cost = 0, word_cost = 0;
    UChar32 previous = ' ', before_space = ' ';
    buffer_set_size(passage, 0);
    while (*text < end && cost < PASSAGE_COST) {
        const char *here = *text;
        const UChar32 c = made_safe(unicode_next(text));
        if (c > ' ' && (previous <= ' ' || mark_needs_no_space(previous))) {
            word = (ending){ here, passage->size };
            if (mark_of(before_space) && !mark_of(c) && !(before_space == '.' && u_islower(c)))
                clause = word;
            word_cost = 0;
        } else if (c > ' ' && word_cost + cost_of(c) > WORD_COST) {
            TRY(buffer_append(passage, " ", 1));
            word = (ending){ here, passage->size };
            word_cost = 0;
        }
        TRY(unicode_append(passage, c));
        cost += cost_of(c);
        word_cost += cost_of(c);
        previous = c;
        if (c > ' ') before_space = c;
    }
    const ending best = clause.size ? clause : word;
    if (*text < end && best.size) {
        *text = best.text;
        buffer_set_size(passage, best.size);
    }
    /* At the very end of a text, espeak-ng can keep a mark for the next one. */
    return buffer_append(passage, " ", 1);
}
