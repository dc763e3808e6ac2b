/* ICU finds sentence breaks by the rules of Unicode's annex 29. It is shown only the text around
 * one stop, and only once what follows can no longer change its answer. */
#include "text/sentences/breaks.h"

#include "text/punctuation.h"

#include <string.h>
#include <unicode/ustring.h>

/* ---- Abbreviations: words whose full stop need not end a sentence ---------------------------- */

typedef enum {
    ABBREVIATION_NONE,
    ABBREVIATION_LEADING,   /* "Mr.": never ends a sentence */
    ABBREVIATION_AMBIGUOUS, /* "St.", "A.": ends one only before a word such as "Then" */
    ABBREVIATION_NUMBERING, /* "No.": ends one unless a number follows */
    ABBREVIATION_TIME,      /* "p.m.": ends one before a capital, unless the time opened it */
} abbreviation;

enum { LONGEST_LISTED_WORD = 11 };

/* Each word has a space on both sides. */
static const char leading[] =
    " Mr Mrs Ms Mx Messrs Mme Mlle Prof Rev Fr Hon Pres Gov Sen Rep Gen Col Maj Capt Lt Sgt Cpl"
    " Adm Cmdr Supt Insp Drs Sens Reps Lieut Brig Pvt Det Atty Mt Vs Approx esp incl excl MR MRS"
    " PROF e.g E.g i.e I.e cf Cf viz vs v ";
static const char ambiguous[] = " Dr DR St ST Ft Jr Sr Co Corp Inc Ltd Bros Dept Univ Ph.D"
                                " Ave Blvd Rd Assn Govt Esq Tpke Pkwy ";
static const char numbering[] =
    " No no Nos Fig fig Figs Vol vol Ch ch Sec Art Eq Op p pp c ca approx Jan Feb Mar Apr Jun Jul"
    " Aug Sep Sept Oct Nov Dec nos NO Chap chap eq para Apt Ste Rm Ext ext Tel tel Est est ver Ref"
    " b d figs vols sect Sect Mon Tue Tues Wed Thu Thur Thurs Fri Sat Sun Rte Rt Hwy Pt Sc sc ft"
    " lb lbs oz hr JAN FEB MAR"
    " APR JUN JUL AUG SEP SEPT OCT NOV DEC Exod Lev Num Deut Ps Prov Eccl Isa Jer Ezek Matt Rom Cor"
    " Gal Eph Thess Heb Chron jan feb apr aug sep sept oct nov dec ";
static const char before_numeral[] =
    " Vol vol Ch ch Chap chap Pt Fig Art Sec War Chapter Part Book Act Scene Volume Phase Stage ";
static const char times[] = " a.m p.m A.M P.M ";
static const char before_time[] = " At By Around About From After Before Until Since Between On ";
static const char after_time[] =
    " Monday Tuesday Wednesday Thursday Friday Saturday Sunday Eastern Central Mountain Pacific"
    " January February March April May June July August September October November December ";
static const char speech_verbs[] =
    " said says asked asks answered replied cried shouted whispered exclaimed muttered called"
    " demanded yelled screamed murmured gasped snapped added repeated inquired enquired continued"
    " echoed ejaculated observed remarked retorted returned roared groaned sighed laughed hissed"
    " growled stammered pleaded begged insisted protested wondered thought interrupted responded"
    " queried barked sobbed shrieked breathed ventured urged suggested ";
/* Of other languages. ICU's own lists also hold words that end many sentences, such as German "war"
 * and "Uhr". */
static const char foreign[] =
    /* German */
    " Dr Prof Hr Hrn Fr Frl Nr St Str Abb Abs Bd Kap Tel Dipl Mio Mrd bzw ca vgl ggf evtl inkl sog"
    " geb gem bspw zzgl d h u v z"
    /* Spanish and Portuguese */
    " Sr Sra Srta Sres Dra Dña Ud Uds Vd Av Avda Lic pág págs núm aprox ej p Profa Exmo Eng"
    /* Italian and French */
    " Dott dott ssa prof Sig sig Avv avv Ing ing Arch On pag Mme Mlle MM Me Pr Ste av bd cf env"
    /* Dutch, Polish and Russian */
    " dhr mevr dr mr drs ir bijv blz np tzw ul mgr inż tzn ks г гг ул им т тов проф см стр рис св ";
static const char with_ordinal_stops[] = " de da nb no nn fi et cs sk sl hr pl hu tr is lv ";
static const char german_openers[] =
    " Der Die Das Ein Eine Er Sie Es Ich Wir Du Dann Danach Aber Und Doch Im In Am ";
/* The halves of English compounds that keep their hyphen. */
static const char compound_starts[] =
    " well self half ill non all ex long short high low full old good great first second third one"
    " two three four five six twenty thirty forty fifty sixty seventy eighty ninety far so open"
    " cross real hard ";
static const char compound_ends[] =
    " known like looking based room house time made free term eyed haired hearted minded shaped"
    " sized box door table class up off out old year day night place chair ";
static const char suffixes[] = " ment ments ful fully less ly ness ty tion tions ous ";
static const char openers[] =
    " A After All Also An And As At Before But For From He Her Here His How However I If In It Its"
    " Later Meanwhile My No Not Now On Our She So Some That The Their Then There These They This"
    " Those To We What When Where Which While Who Why With Yes Yet You Your ";

static bool is_listed(code_points word, const char *list)
{
    char spaced[U8_MAX_LENGTH * LONGEST_LISTED_WORD + 3] = " ";
    if (word.length > LONGEST_LISTED_WORD) return false;
    size_t size = 1;
    for (size_t i = 0; i < word.length; i++)
        U8_APPEND_UNSAFE(spaced, size, word.at[i]);
    spaced[size] = ' ';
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

/* The "avv" of Italian "l'avv". */
static code_points after_elision(code_points word)
{
    size_t start = word.length;
    while (start > 0 && word.at[start - 1] != '\'')
        start--;
    return (code_points){ word.at + start, word.length - start };
}

/* "A" or "U.S.A". */
static bool is_initials(code_points word)
{
    for (size_t i = 0; i < word.length; i++)
        if (i % 2 ? word.at[i] != '.' : !u_isupper(word.at[i])) return false;
    return word.length % 2 == 1;
}

/* The word and the space before the last word of a text. */
static code_points word_before(code_points text, code_points last)
{
    const size_t start = (size_t)(last.at - text.at);
    return last_word((code_points){ text.at, start && text.at[start - 1] == ' ' ? start - 1 : 0 });
}

/* "Mary I", but neither "said I" nor "World War I". */
static bool follows_name(code_points text, code_points last)
{
    const code_points word = word_before(text, last);
    return word.length > 1 && u_isupper(*word.at) && u_islower(word.at[word.length - 1]) &&
           !is_listed(word, openers) && !is_listed(word, before_numeral);
}

/* What the last word is, of a text that stops just before a full stop. */
static abbreviation abbreviation_ending(code_points text, bool english)
{
    const code_points word = last_word(text);
    if (english) {
        if (is_listed(word, " I ") && !follows_name(text, word)) return ABBREVIATION_NONE;
        if (is_listed(word, times)) return ABBREVIATION_TIME;
        if (is_listed(word, leading)) return ABBREVIATION_LEADING;
        if (is_listed(word, ambiguous)) return ABBREVIATION_AMBIGUOUS;
        const bool is_shillings = word.length && word.length <= 3 && u_isdigit(*word.at) &&
                                  word.at[word.length - 1] == 's';
        if (is_shillings || is_listed(word, numbering)) return ABBREVIATION_NUMBERING;
    }
    if (!english && is_listed(after_elision(word), foreign)) return ABBREVIATION_LEADING;
    if (!is_initials(word)) return ABBREVIATION_NONE;
    return english ? ABBREVIATION_AMBIGUOUS : ABBREVIATION_LEADING;
}

static code_points word_at(code_points text, size_t start)
{
    size_t end = start;
    while (end < text.length && u_isalpha(text.at[end]))
        end++;
    return (code_points){ text.at + start, end - start };
}

bool break_hyphen_is_soft(const breaker *b, code_points text, size_t at)
{
    const code_points head = last_word((code_points){ text.at, at }), tail = word_at(text, at + 1);
    if (head.length < 2 || tail.length < 2 || !u_islower(*tail.at) || !u_islower(text.at[at - 1]))
        return false;
    if (!b->english) return !is_listed(tail, " und oder ");
    if (is_listed(tail, suffixes)) return true;
    const bool ends_in_silent_e = head.length > 3 && text.at[at - 1] == 'e';
    return !ends_in_silent_e && !(head.at > text.at && head.at[-1] == '-') &&
           !is_listed(head, compound_starts) && !is_listed(tail, compound_ends) &&
           !is_listed(tail, " in of and to the ");
}

/* ---- Breaks ---------------------------------------------------------------------------------- */

enum { CONTEXT = 4 }; /* code points before a stop: ICU looks back for one letter, past accents */

breaker breaker_for(const char *locale)
{
    breaker b = { 0 };
    for (size_t i = 0; i < 2 && strcspn(locale, "_-") == 2; i++)
        b.language[i] = (char)u_tolower((uint8_t)locale[i]);
    b.english = strcmp(b.language, "en") == 0;
    b.greek = strcmp(b.language, "el") == 0;
    return b;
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

/* Whether more letters may yet make the word one of a list's. */
static bool is_unfinished(code_points text, code_points word, bool complete)
{
    return !complete && word.at + word.length == text.at + text.length &&
           word.length <= LONGEST_LISTED_WORD;
}

static code_points next_word(code_points text, size_t at)
{
    while (at < text.length && is_quote_or_bracket(text.at[at]))
        at++;
    return word_at(text, at);
}

/* "Elm St. Then" breaks and "St. Louis" does not. */
static size_t break_before_opener(code_points text, size_t at, const char *list, bool complete)
{
    const code_points word = next_word(text, at);
    if (is_unfinished(text, word, complete)) return BREAK_UNKNOWN;
    const bool initial =
        word.length == 1 && word.at + 1 < text.at + text.length && word.at[1] == '.';
    return !initial && is_listed(word, list) ? at : BREAK_NONE;
}

/* "She left at 6 p.m. Mr. Ode stayed" breaks, and "At 6 p.m. Mr. Ode left" does not. */
static size_t break_after_time(code_points text, size_t at, bool complete)
{
    enum { LONGEST_OPENING = 24 };
    const code_points word = next_word(text, at);
    if (is_unfinished(text, word, complete)) return BREAK_UNKNOWN;
    if (at <= LONGEST_OPENING && is_listed(next_word(text, 0), before_time)) return BREAK_NONE;
    const bool is_zone = word.length > 1 && u_isupper(word.at[1]);
    return word.length && !is_zone && !is_listed(word, after_time) ? at : BREAK_NONE;
}

/* "Vol. 2" and "Vol. II" go on. */
static size_t break_after_numbering(code_points text, size_t stop, size_t at, bool complete)
{
    const size_t first = at + (text.at[at] == '(' && at + 1 < text.length); /* "2 lb. (900 g)" */
    if (u_isdigit(text.at[first])) return BREAK_NONE;
    const code_points word = word_at(text, at);
    if (!is_listed(last_word((code_points){ text.at, stop }), before_numeral)) return at;
    for (size_t i = 0; i < word.length; i++)
        if (!unicode_among(word.at[i], U"IVXL")) return at;
    return is_unfinished(text, word, complete) ? BREAK_UNKNOWN : word.length ? BREAK_NONE : at;
}

/* Speech that ends in "!" or "?" goes on into a tag such as "I answered" or "Mr. Ode asked". */
static size_t break_before_speaker(code_points text, size_t at, bool complete)
{
    enum { LONGEST_NAME = 3 }; /* in words */
    for (size_t start = at, names = 0; names <= LONGEST_NAME; names++) {
        const code_points word = word_at(text, start);
        size_t end = start + word.length;
        if (is_unfinished(text, word, complete)) return BREAK_UNKNOWN;
        if (names && is_listed(word, speech_verbs)) return BREAK_NONE;
        if (!word.length || word.length > LONGEST_LISTED_WORD || !u_isupper(*word.at) ||
            (is_listed(word, openers) && !is_listed(word, " I ")))
            return at;
        if (end < text.length && text.at[end] == '.' && is_listed(word, " Mr Mrs Ms Dr St ")) end++;
        if (end == text.length) return complete ? at : BREAK_UNKNOWN;
        if (text.at[end] != ' ') return at;
        start = end + 1;
    }
    return at;
}

/* "Am 3. Oktober", in the languages that write an ordinal so. */
static bool ends_in_ordinal(const breaker *b, code_points text, size_t stop)
{
    const code_points word = last_word((code_points){ text.at, stop });
    return text.at[stop] == '.' && *b->language && strstr(with_ordinal_stops, b->language) &&
           word.length && word.length <= 2 && u_isdigit(*word.at) && u_isdigit(text.at[stop - 1]);
}

static size_t review_exclamation(code_points text, size_t stop, size_t at, bool complete)
{
    if (unicode_among(text.at[stop + 1], U"\"'")) return break_before_speaker(text, at, complete);
    const bool is_mentioned = stop && text.at[stop - 1] == ' '; /* "the ? operator" */
    if (text.at[stop] != '!') return is_mentioned && u_islower(text.at[at]) ? BREAK_NONE : at;
    if (u_islower(text.at[at])) return BREAK_NONE; /* "Oh! yes" */
    return is_listed(last_word((code_points){ text.at, stop }), " Yahoo Jeopardy ")
               ? break_before_opener(text, at, openers, complete)
               : at;
}

/* Overrules a break of ICU's. */
static size_t review(const breaker *b, code_points text, size_t stop, size_t at, bool complete)
{
    const UChar32 next = text.at[at];
    if (text.at[at - 1] != ' ' && unicode_is(next, U_GC_NO_MASK)) { /* a note's raised number */
        while (at < text.length && unicode_is(text.at[at], U_GC_NO_MASK))
            at++;
        return at + 1 < text.length && text.at[at] == ' ' && u_isupper(text.at[at + 1])
                   ? at + 1
                   : BREAK_NONE;
    }
    if (text.at[at - 1] != ' ' && text.at[stop] <= '~' && next <= '~')
        return BREAK_NONE; /* a?b=1 */
    if (is_quote_or_bracket(text.at[stop + 1]) && u_islower(next))
        return BREAK_NONE;                                              /* "Go!" he said */
    if (next == U'»' && at + 1 < text.length && text.at[at + 1] == ' ') /* « Oui. » dit-il */
        return at + 2 < text.length && u_islower(text.at[at + 2]) ? BREAK_NONE : at + 1;

    if (b->english && !b->cuts_exclamations && unicode_among(text.at[stop], U"!?"))
        return next == '=' ? BREAK_NONE : review_exclamation(text, stop, at, complete);
    if (ends_in_ordinal(b, text, stop))
        return break_before_opener(text, at, german_openers, complete);
    switch (abbreviation_at(b, text, stop)) {
    case ABBREVIATION_LEADING: return BREAK_NONE;
    case ABBREVIATION_AMBIGUOUS: return break_before_opener(text, at, openers, complete);
    case ABBREVIATION_NUMBERING: return break_after_numbering(text, stop, at, complete);
    case ABBREVIATION_TIME: return break_after_time(text, at, complete);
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

bool break_asks_yes_or_no(code_points sentence)
{
    return sentence.at[sentence.length - 1] == '?' &&
           !is_listed(next_word(sentence, 0), " Which What Who Whose Where When Why How ");
}

/* After a question, "No. 4 of us" starts with the answer, and not with "number". */
static bool is_answer_before_number(const breaker *b, code_points text, size_t stop)
{
    return b->follows_question && stop == 2 && is_listed(word_at(text, 0), " No ") &&
           text.length > stop + 2 && text.at[stop + 1] == ' ' && u_isdigit(text.at[stop + 2]);
}

utter_status break_after_stop(breaker *b, code_points text, size_t stop, bool complete, size_t *at)
{
    const UChar32 *last = text.at + text.length - 1;
    *at = BREAK_UNKNOWN;
    /* After a letter the answer is open only until its word ends. */
    if (!complete && !settles(b, text.at[stop], *last) && !u_isalpha(last[-1])) return UTTER_OK;
    if ((*at = break_after_dash(b, text, stop)) != BREAK_NONE) return UTTER_OK;
    TRY(icu_break(b, text, stop, at));
    if (is_answer_before_number(b, text, stop) ||
        (*at == BREAK_NONE && breaks_before_number(b, text, stop)))
        *at = stop + 2;
    else if (*at != BREAK_NONE)
        *at = review(b, text, stop, *at, complete);
    return UTTER_OK;
}

bool break_ends_line(const breaker *b, code_points text, size_t stop)
{
    for (size_t i = stop + 1; i < text.length; i++)
        if (text.at[i] != ' ' && !is_quote_or_bracket(text.at[i])) return false;
    const abbreviation kind = abbreviation_at(b, text, stop);
    return kind == ABBREVIATION_NONE || kind == ABBREVIATION_NUMBERING;
}

/* Only the small letter after them tells ICU that these words go on. */
static const char trailing[] = " etc al oz sq cu min max sec mi yd pt qt gal tsp tbsp dept usw ";

bool break_looks_final(const breaker *b, code_points text, size_t stop, bool word_has_ended)
{
    const code_points word = last_word((code_points){ text.at, stop });
    const bool is_bare = stop + 1 == text.length;
    for (size_t i = stop + 1; i < text.length; i++)
        if (text.at[i] != ' ' && !is_quote_or_bracket(text.at[i])) return false;
    if (text.at[stop] != '.') return is_bare || !is_quote_or_bracket(text.at[stop + 1]);
    for (size_t i = 0; i < word.length; i++)
        if (word.at[i] == '.' && !u_isdigit(word.at[i - 1])) return false; /* "a.k.a." */
    const bool may_be_decimal =
        is_bare && !word_has_ended && word.length && u_isdigit(text.at[stop - 1]);
    const bool is_letter = word.length == 1 && u_islower(*word.at);
    return !may_be_decimal && !is_letter && !is_listed(word, trailing) &&
           !ends_in_ordinal(b, text, stop) && abbreviation_at(b, text, stop) == ABBREVIATION_NONE;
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
    size_t clause = 0, word = 0, character = 0, word_in_phonemes = 0, word_in_braces = 0;
    size_t braces = 0;
    bool in_phonemes = has_pair(text, 0, '[');
    for (size_t i = 1; i <= limit; i++) {
        if (i >= 2 && has_pair(text, i - 2, ']')) in_phonemes = false;
        if (in_phonemes) {
            if (text.at[i] == ' ') word_in_phonemes = i;
            continue;
        }
        braces += text.at[i - 1] == '{';
        braces -= braces && text.at[i - 1] == '}';
        if (by_clause && !braces && ends_clause(text, i)) clause = i;
        if (text.at[i] == ' ') *(braces ? &word_in_braces : &word) = i;
        if (!unicode_is(text.at[i], U_GC_M_MASK | U_GC_CF_MASK)) character = i;
        in_phonemes = has_pair(text, i, '[');
    }
    *at_clause = clause != 0;
    if (clause || word || word_in_braces) return clause ? clause : word ? word : word_in_braces;
    return character ? character : word_in_phonemes ? word_in_phonemes : limit;
}
