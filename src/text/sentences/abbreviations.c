#include "text/sentences/abbreviations.h"

#include <string.h>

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

abbreviation abbreviation_ending(code_points text, bool english)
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

bool abbreviation_yields_to(code_points word)
{
    return is_listed(word, openers);
}
