/* Clean-up has made every curly quote straight; `printed` tells what it was. */
#include "text/sentences/dialogue.h"

#include "text/punctuation.h"

enum { MOST_WORDS_IN_A_TERM = 4 };

typedef struct {
    code_points text;
    const origin *origins;
} marked_text;

/* A space beyond either end, and a letter for text that a document says how to read. */
static UChar32 char_at(marked_text t, size_t i)
{
    return i >= t.text.length ? ' ' : t.origins[i].annotation ? 'a' : t.text.at[i];
}

static bool is_at_word_start(marked_text t, size_t i)
{
    const UChar32 before = char_at(t, i - 1), after = char_at(t, i + 1);
    const bool is_after_gap = before == ' ' || unicode_is(before, U_GC_PD_MASK | U_GC_PS_MASK) ||
                              (before == ':' && u_isalpha(after));
    return is_after_gap && after != ' ' && (before == ' ' || !punctuation_of(after));
}

/* The mark that would close a quote which opens here, or 0. */
static UChar32 closer_of(marked_text t, size_t i)
{
    const UChar32 c = char_at(t, i), printed = t.origins[i].printed;
    switch (c) {
    case '"': return unicode_among(printed, U"“„") || is_at_word_start(t, i) ? c : 0;
    case '\'': return printed != U'’' && is_at_word_start(t, i) ? c : 0;
    case U'«': return U'»';
    case U'»': return is_at_word_start(t, i) ? U'«' : 0;
    case U'「': return U'」';
    case U'『': return U'』';
    default: return 0;
    }
}

/* An apostrophe ends "goin'" and "the boys'" too, so a single quote after a letter closes only a
 * quote that began within the sentence's own words. Gives the text's length if nothing closes. */
static size_t find_close(marked_text t, size_t from, UChar32 closer, bool is_inline)
{
    for (size_t i = from; i < t.text.length; i++) {
        if (char_at(t, i) != closer) continue;
        const UChar32 before = char_at(t, i - 1), after = char_at(t, i + 1);
        if (closer == '"' && t.origins[i].printed != U'”' && is_at_word_start(t, i)) continue;
        if (closer != '\'') return i;
        const bool is_in_clause = u_isalnum(before) && after == ' ' && i + 1 < t.text.length;
        if (before != ' ' && !u_isalnum(after) && (is_inline || !is_in_clause)) return i;
    }
    return t.text.length;
}

/* Such as: a "miracle" of sorts. */
static bool is_quoted_term(marked_text t, size_t open, size_t close)
{
    size_t words = 1;
    for (size_t i = open + 2; i + 1 < close; i++)
        words += char_at(t, i) == ' ';
    const bool is_sentence = !u_islower(char_at(t, open + 1)) &&
                             unicode_among(punctuation_of(char_at(t, close - 1)), U".?!~");
    return words <= MOST_WORDS_IN_A_TERM && !is_sentence;
}

/* Whether a single quote that nothing closes in its sentence is an apostrophe, as in 'Tis or 'em.
 */
static bool is_elision(marked_text t, size_t i)
{
    const UChar32 first = char_at(t, i + 1), second = char_at(t, i + 2);
    const bool is_tis = first == 'T' && second == 'i' && char_at(t, i + 3) == 's';
    const bool is_twas = first == 'T' && second == 'w' && char_at(t, i + 3) == 'a';
    return !t.origins[i].printed && (u_islower(first) || u_isdigit(first) || is_tis || is_twas);
}

/* The place of the next mark that opens speech, or the text's length. */
static size_t find_speech(marked_text t, size_t i, size_t *close)
{
    for (; i < t.text.length; i++) {
        const UChar32 closer = closer_of(t, i);
        if (!closer) continue;
        const bool is_inline = char_at(t, i - 1) == ' ' && u_isalnum(char_at(t, i - 2));
        *close = find_close(t, i + 1, closer, is_inline);
        if (*close == t.text.length && closer == '\'' && is_elision(t, i)) continue;
        if (*close == t.text.length || !is_inline || !is_quoted_term(t, i, *close)) break;
        i = *close;
    }
    return i;
}

static bool is_dash(UChar32 c)
{
    return unicode_among(c, U"—―–");
}

static size_t skip_punctuation(marked_text t, size_t i)
{
    while (i < t.text.length && punctuation_of(t.text.at[i]))
        i++;
    return i;
}

/* As in "—Come —she said—, and be quick." A dash that follows a word leaves speech unbroken. */
static size_t next_dashed_run(quote_state *state, marked_text t, size_t i, bool *is_speech)
{
    *is_speech = state->closer;
    for (; i < t.text.length; i++) {
        if (!is_dash(char_at(t, i)) || (*is_speech && char_at(t, i - 1) != ' ')) continue;
        state->closer = *is_speech ? 0 : U'—';
        return skip_punctuation(t, i + 1);
    }
    return i;
}

size_t dialogue_next_run(quote_state *state, code_points text, const origin *origins, size_t start,
                         bool *is_speech)
{
    const marked_text t = { text, origins };
    const bool opens_with_dash = !state->has_begun && is_dash(char_at(t, start));
    if (opens_with_dash) *state = (quote_state){ U'—', .is_dashed = true };
    state->has_begun = true;
    if (state->is_dashed) return next_dashed_run(state, t, start + opens_with_dash, is_speech);

    size_t close = text.length;
    if (state->closer) {
        close = find_close(t, start, state->closer, false);
    } else {
        const size_t open = find_speech(t, start, &close);
        if (!(*is_speech = open == start)) return open;
        state->closer = closer_of(t, open);
    }
    *is_speech = true;
    if (close == text.length) return close;
    state->closer = 0;
    return skip_punctuation(t, close + 1);
}
