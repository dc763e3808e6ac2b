/* ICU finds sentence breaks by the rules of Unicode's annex 29. It is shown only the text around
 * one stop, and only once what follows can no longer change its answer. */
#include "text/sentences/breaks.h"

#include "text/punctuation.h"

#include <string.h>
#include <strings.h>
#include <unicode/ustring.h>

/* ---- Abbreviations: words whose full stop need not end a sentence ---------------------------- */

typedef enum {
    ABBREVIATION_NONE,
    ABBREVIATION_LEADING,   /* "Mr.": never ends a sentence */
    ABBREVIATION_AMBIGUOUS, /* "St.", "A.": ends one only before a word such as "Then" */
    ABBREVIATION_NUMBERING, /* "No.": ends one unless a number follows */
} abbreviation;

enum { LONGEST_LISTED_WORD = 9 };

/* Each word has a space on both sides. */
static const char leading[] =
    " Mr Mrs Ms Mx Messrs Mme Mlle Prof Rev Fr Hon Pres Gov Sen Rep Gen Col Maj Capt Lt Sgt Cpl"
    " Adm Cmdr Supt Insp Drs Sens Reps Lieut Brig Pvt Det Atty Mt Vs Approx esp incl excl MR MRS"
    " PROF e.g E.g i.e I.e cf Cf viz vs v ";
static const char ambiguous[] = " Dr DR St ST Ft Jr Sr Co Corp Inc Ltd Bros Dept Univ Ph.D"
                                " a.m p.m Ave Blvd Rd Assn Govt Esq ";
static const char numbering[] =
    " No no Nos Fig fig Figs Vol vol Ch ch Sec Art Eq Op p pp c ca approx Jan Feb Mar Apr Jun Jul"
    " Aug Sep Sept Oct Nov Dec nos NO Chap chap eq para Apt Ste Rm Ext ext Tel tel Est est ver Ref"
    " b d figs vols sect Sect Tues Thur Thurs ";
static const char openers[] =
    " A After All Also An And As At Before But For From He Her Here His How However I If In It Its"
    " Later Meanwhile My No Not Now On Our She So Some That The Their Then There These They This"
    " Those To We What When Where Which While Who Why With Yes Yet You Your ";

static bool is_listed(code_points word, const char *list)
{
    char spaced[LONGEST_LISTED_WORD + 3] = " ";
    if (word.length > LONGEST_LISTED_WORD) return false;
    for (size_t i = 0; i < word.length; i++) {
        if (word.at[i] > '~') return false;
        spaced[i + 1] = (char)word.at[i];
    }
    spaced[word.length + 1] = ' ';
    return strstr(list, spaced) != NULL;
}

/* With its inner full stops and apostrophes. Of a long word, enough to see that it is long. */
static code_points last_word(code_points text)
{
    size_t start = text.length;
    while (start > 0 && text.length - start <= LONGEST_LISTED_WORD) {
        const UChar32 c = text.at[start - 1];
        const bool inner = unicode_among(c, U".'&/") && start > 1 && u_isalnum(text.at[start - 2]);
        if (!inner && !u_isalnum(c) && c != U'°') break;
        start--;
    }
    return (code_points){ text.at + start, text.length - start };
}

/* "A" or "U.S.A". */
static bool is_initials(code_points word)
{
    for (size_t i = 0; i < word.length; i++)
        if (i % 2 ? word.at[i] != '.' : !u_isupper(word.at[i])) return false;
    return word.length % 2 == 1;
}

/* What the last word is, of a text that stops just before a full stop. Initials are known in every
 * language, and the rest only in English. */
static abbreviation abbreviation_ending(code_points text, bool english)
{
    const code_points word = last_word(text);
    if (english) {
        if (is_listed(word, " I ")) return ABBREVIATION_NONE;
        if (is_listed(word, leading)) return ABBREVIATION_LEADING;
        if (is_listed(word, ambiguous)) return ABBREVIATION_AMBIGUOUS;
        if (is_listed(word, numbering)) return ABBREVIATION_NUMBERING;
    }
    if (!is_initials(word)) return ABBREVIATION_NONE;
    return english ? ABBREVIATION_AMBIGUOUS : ABBREVIATION_LEADING;
}

/* Whether this English word, with its capital, starts sentences and is no name. */
static bool abbreviation_yields_to(code_points word)
{
    return is_listed(word, openers);
}

/* ---- Breaks ---------------------------------------------------------------------------------- */

enum { CONTEXT = 4 }; /* code points before a stop: ICU looks back for one letter, past accents */

static bool has_language(const char *locale, const char *language)
{
    return strcspn(locale, "_-") == 2 && strncasecmp(locale, language, 2) == 0;
}

breaker breaker_for(const char *locale)
{
    return (breaker){ .english = has_language(locale, "en"), .greek = has_language(locale, "el") };
}

void breaker_free(breaker *b)
{
    if (b->sentences) ubrk_close(b->sentences);
    buffer_free(&b->utf16);
}

/* Two stops that ICU's default rules do not know. */
static UChar32 for_icu(const breaker *b, UChar32 c)
{
    if (c == U'…') return '.';
    return b->greek && c == ';' ? '?' : c;
}

static int32_t class_of(const breaker *b, UChar32 c)
{
    return u_getIntPropertyValue(for_icu(b, c), UCHAR_SENTENCE_BREAK);
}

bool break_is_stop(const breaker *b, UChar32 c)
{
    const int32_t kind = class_of(b, c);
    return kind == U_SB_ATERM || kind == U_SB_STERM;
}

/* After a full stop, ICU looks past digits and marks for a small letter. */
static bool settles(const breaker *b, UChar32 stop, UChar32 c)
{
    return u_isalpha(c) || break_is_stop(b, c) || (u_isdigit(c) && class_of(b, stop) == U_SB_STERM);
}

static utter_status icu_break(breaker *b, code_points text, size_t stop, size_t *at)
{
    const size_t start = stop - MIN(stop, CONTEXT);
    TRY(buffer_reserve(&b->utf16, 2 * (text.length - start) * sizeof(UChar)));
    UChar *units = (UChar *)b->utf16.data;
    int32_t length = 0, stop_unit = 0;
    for (size_t i = start; i < text.length; i++) {
        const UChar32 c = for_icu(b, text.at[i]);
        if (i == stop) stop_unit = length;
        U16_APPEND_UNSAFE(units, length, c);
    }

    UErrorCode error = U_ZERO_ERROR;
    if (!b->sentences) b->sentences = ubrk_open(UBRK_SENTENCE, "", NULL, 0, &error);
    if (U_SUCCESS(error)) ubrk_setText(b->sentences, units, length, &error);
    if (U_FAILURE(error)) return unicode_fail(error);
    const int32_t next = ubrk_following(b->sentences, stop_unit);
    *at = next < length ? start + (size_t)u_countChar32(units, next) : BREAK_NONE;
    /* With no space after the stop, ICU keeps even an opening bracket in the sentence before. */
    while (next < length && unicode_is(text.at[*at - 1], U_GC_PS_MASK))
        --*at;
    return UTTER_OK;
}

static abbreviation abbreviation_at(const breaker *b, code_points text, size_t stop)
{
    const bool closed = stop + 1 < text.length && text.at[stop + 1] != ' ';
    if (text.at[stop] != '.' || closed) return ABBREVIATION_NONE;
    return abbreviation_ending((code_points){ text.at, stop }, b->english);
}

/* "Elm St. Then" breaks and "St. Louis" does not. */
static size_t break_before_opener(code_points text, size_t at, bool complete)
{
    size_t start = at;
    while (start < text.length && is_quote_or_bracket(text.at[start]))
        start++;
    size_t end = start;
    while (end < text.length && u_isalpha(text.at[end]))
        end++;
    const code_points word = { text.at + start, end - start };
    if (end == text.length && !complete && word.length <= LONGEST_LISTED_WORD) return BREAK_UNKNOWN;
    const bool initial = word.length == 1 && end < text.length && text.at[end] == '.';
    return !initial && abbreviation_yields_to(word) ? at : BREAK_NONE;
}

/* Overrules a break of ICU's. */
static size_t review(const breaker *b, code_points text, size_t stop, size_t at, bool complete)
{
    const UChar32 next = text.at[at];
    if (text.at[at - 1] != ' ' && text.at[stop] <= '~' && next <= '~')
        return BREAK_NONE; /* a?b=1 */
    if (is_quote_or_bracket(text.at[stop + 1]) && u_islower(next))
        return BREAK_NONE;                                              /* "Go!" he said */
    if (next == U'»' && at + 1 < text.length && text.at[at + 1] == ' ') /* « Oui. » dit-il */
        return at + 2 < text.length && u_islower(text.at[at + 2]) ? BREAK_NONE : at + 1;

    switch (abbreviation_at(b, text, stop)) {
    case ABBREVIATION_LEADING: return BREAK_NONE;
    case ABBREVIATION_AMBIGUOUS: return break_before_opener(text, at, complete);
    case ABBREVIATION_NUMBERING: return u_isdigit(next) ? BREAK_NONE : at;
    default: return at;
    }
}

/* Older books join sentences with a dash, which ICU takes for a sign that one goes on. */
static size_t break_after_dash(const breaker *b, code_points text, size_t stop)
{
    size_t dash = stop + 1;
    while (dash < text.length && is_quote_or_bracket(text.at[dash]))
        dash++;
    size_t at = dash;
    while (at < text.length && unicode_among(text.at[at], U"-—"))
        at++;
    if (at == dash || (at == dash + 1 && text.at[dash] == '-')) return BREAK_NONE;
    size_t letter = at;
    while (letter < text.length && is_quote_or_bracket(text.at[letter]))
        letter++;
    const bool is_abbreviation =
        text.at[stop] == '.' && abbreviation_ending((code_points){ text.at, stop }, b->english);
    return letter < text.length && u_isupper(text.at[letter]) && !is_abbreviation ? at : BREAK_NONE;
}

/* ICU finds no break in "them. 12 of", lest the word be an abbreviation. A long one is not. */
static bool breaks_before_number(const breaker *b, code_points text, size_t stop)
{
    enum { LONG_WORD = 4 };
    if (!b->english || stop < LONG_WORD || stop + 2 >= text.length || text.at[stop + 1] != ' ' ||
        !u_isdigit(text.at[stop + 2]))
        return false;
    for (size_t i = stop - LONG_WORD; i < stop; i++)
        if (!u_isalnum(text.at[i])) return false;
    return abbreviation_at(b, text, stop) == ABBREVIATION_NONE;
}

utter_status break_after_stop(breaker *b, code_points text, size_t stop, bool complete, size_t *at)
{
    const UChar32 *last = text.at + text.length - 1;
    *at = BREAK_UNKNOWN;
    /* After a letter the answer is open only until its word ends. */
    if (!complete && !settles(b, text.at[stop], *last) && !u_isalpha(last[-1])) return UTTER_OK;
    if ((*at = break_after_dash(b, text, stop)) != BREAK_NONE) return UTTER_OK;
    TRY(icu_break(b, text, stop, at));
    if (*at != BREAK_NONE)
        *at = review(b, text, stop, *at, complete);
    else if (breaks_before_number(b, text, stop))
        *at = stop + 2;
    return UTTER_OK;
}

bool break_ends_line(const breaker *b, code_points text, size_t stop)
{
    for (size_t i = stop + 1; i < text.length; i++)
        if (text.at[i] != ' ' && !is_quote_or_bracket(text.at[i])) return false;
    const abbreviation kind = abbreviation_at(b, text, stop);
    return kind == ABBREVIATION_NONE || kind == ABBREVIATION_NUMBERING;
}

/* Whether a clause ends just before text.at[i]. */
static bool ends_clause(code_points text, size_t i)
{
    const UChar32 next = text.at[i];
    if (next != ' ') {
        const UChar32 c = text.at[i - 1];
        return (c == U'—' || is_unspaced_script(c)) && punctuation_of(c) && u_isalpha(next);
    }
    while (i > 1 && is_quote_or_bracket(text.at[i - 1]))
        i--;
    const char mark = punctuation_of(text.at[i - 1]);
    return mark && mark != '.' &&
           mark != PUNCTUATION_INVERTED; /* A '.' here is an abbreviation's. */
}

static bool has_pair(code_points text, size_t i, UChar32 c)
{
    return i + 1 < text.length && text.at[i] == c && text.at[i + 1] == c;
}

size_t break_overlong(code_points text, size_t limit, bool by_clause, bool *at_clause)
{
    size_t clause = 0, word = 0, character = 0, word_in_phonemes = 0;
    bool in_phonemes = has_pair(text, 0, '[');
    for (size_t i = 1; i <= limit; i++) {
        if (i >= 2 && has_pair(text, i - 2, ']')) in_phonemes = false;
        if (in_phonemes) {
            if (text.at[i] == ' ') word_in_phonemes = i;
            continue;
        }
        if (by_clause && ends_clause(text, i)) clause = i;
        if (text.at[i] == ' ') word = i;
        if (!unicode_is(text.at[i], U_GC_M_MASK | U_GC_CF_MASK)) character = i;
        in_phonemes = has_pair(text, i, '[');
    }
    *at_clause = clause != 0;
    if (clause || word) return clause ? clause : word;
    return character ? character : word_in_phonemes ? word_in_phonemes : limit;
}
