#include "text/phonemes/english.h"

#include <string.h>
#include <strings.h>

#include "text/phonemes/homographs.h"

/* ---- Sounds ---------------------------------------------------------------------------------- */

/* A sound is written once for both accents, with these letters for what differs or has a tie. Where
 * that will not do, it is "American|British". The first match counts. */
static const struct {
    const char *letters, *american, *british;
} NOTATION[] = {
    { "A", "e^ɪ", "e^ɪ" },  { "I", "a^ɪ", "a^ɪ" }, { "W", "a^ʊ", "a^ʊ" }, { "Y", "ɔ^ɪ", "ɔ^ɪ" },
    { "O", "o^ʊ", "ə^ʊ" },  { "ʤ", "d^ʒ", "d^ʒ" }, { "ʧ", "t^ʃ", "t^ʃ" }, { "ᵊl", "ə^l", "ə^l" },
    { "oːR", "oːɹ", "ɔː" }, { "R", "ɹ", "" },      { "J", "", "j" },      { "ɒ", "ɑː", "ɒ" },
    { "ɚ", "ɚ", "ə" },      { "ᵻ", "ᵻ", "ɪ" },
};

/* A noise's spelling has no letter twice running, and matches any number of each: "Shhh". */
static const struct {
    const char *spelling;
    size_t shortest; /* "M" and "Br" are no noises. */
    const char *sound;
} NOISES[] = {
    { "m", 2, "mm" },     { "hm", 2, "hˈəm" },  { "mhm", 3, "əmhˈəm" }, { "hmph", 4, "hˈʌmf" },
    { "sh", 2, "ʃː" },    { "s", 3, "sː" },     { "z", 3, "zː" },       { "br", 3, "bˈɜː" },
    { "gr", 3, "ɡɹˈɜː" }, { "pft", 3, "pft" },  { "pf", 3, "pf" },      { "pst", 4, "pst" },
    { "aw", 3, "ˈɔː" },   { "ew", 3, "ˈiːuː" }, { "no", 4, "nˈO" },     { "so", 4, "sˈO" },
    { "th", 2, "θ" },     { "tch", 3, "ʧ" },    { "ngh", 3, "ˈʌŋ" },
};

/* Before an apostrophe, as in "th' old" and "t' mill"; or between two, as in "rock 'n' roll". */
static const char *const CLIPPED[][2] = {
    { "th", "ðə" }, { "t", "tə" }, { "n", "ən" }, { "wi", "wɪ" }, { "ol", "ˈOl" },
    { "o", "ə" },   { "d", "də" }, { "y", "jə" }, { "m", "mə" },
};

/* The sounds are numbered: the noises, the clipped words, and two for each homograph. */
enum { FIRST_CLIPPED = COUNT_OF(NOISES), FIRST_HOMOGRAPH = FIRST_CLIPPED + COUNT_OF(CLIPPED) };

static const char *sound_at(size_t number)
{
    if (number < FIRST_CLIPPED) return NOISES[number].sound;
    if (number < FIRST_HOMOGRAPH) return CLIPPED[number - FIRST_CLIPPED][1];
    number -= FIRST_HOMOGRAPH;
    return number / 2 < HOMOGRAPH_COUNT ? HOMOGRAPHS[number / 2].sounds[number % 2] : "";
}

static bool starts_with_vowel(const char *ipa)
{
    UChar32 c = unicode_next(&ipa);
    if (unicode_among(c, U"ˈˌ")) c = unicode_next(&ipa);
    return unicode_among(c, U"AIWYOaeiouæɐɑɒɔəɚɛɜɪʊʌᵻ");
}

bool is_english_voice(const char *voice)
{
    return strcspn(voice, "-") == 2 && strncasecmp(voice, "en", 2) == 0;
}

static utter_status append_symbols(const espeak_reader *r, byte_string ipa, buffer *out)
{
    for (size_t i = 0; i < ipa.size; i++)
        if (ipa.data[i] != '^' || r->flags & ESPEAK_TIED) TRY(buffer_append(out, ipa.data + i, 1));
    return UTTER_OK;
}

static utter_status append_sound(const espeak_reader *r, const char *sound, buffer *out)
{
    const bool is_american = strncasecmp(r->voice, "en-us", strlen("en-us")) == 0;
    if (!is_american && strchr(sound, '|')) sound = strchr(sound, '|') + 1;
    while (*sound && *sound != '|') {
        size_t size = utf8_length(*sound), i = 0;
        while (i < COUNT_OF(NOTATION) &&
               strncmp(sound, NOTATION[i].letters, strlen(NOTATION[i].letters)) != 0)
            i++;
        const char *ipa = NULL;
        if (i < COUNT_OF(NOTATION)) {
            ipa = is_american ? NOTATION[i].american : NOTATION[i].british;
            size = strlen(NOTATION[i].letters);
        } else if (strncmp(sound, "æ", size) == 0 && !is_american && !strcasestr(r->voice, "-rp")) {
            ipa = "a";
        }
        TRY(append_symbols(r, (byte_string){ ipa ? ipa : sound, ipa ? strlen(ipa) : size }, out));
        sound += size;
    }
    return UTTER_OK;
}

/* ---- Stand-ins ------------------------------------------------------------------------------- */

/* A stand-in is "eshzk", after a "v" if its sound starts with a consonant, and then a syllable for
 * each digit of the number. Every English voice says these consonants as they are written. */
#define STAND_IN_IPA "ʃzk"
static const char DIGITS[] = "pbfvmnlk";
enum { BASE = sizeof DIGITS - 1, STAND_IN_DIGITS = 3 };

static utter_status append_stand_in(size_t number, buffer *out)
{
    TRY(buffer_printf(out, "%seshzk", starts_with_vowel(sound_at(number)) ? "" : "v"));
    for (int i = 0; i < STAND_IN_DIGITS; i++, number /= BASE)
        TRY(buffer_printf(out, "o%c", DIGITS[number % BASE]));
    return UTTER_OK;
}

/* Reads the number after STAND_IN_IPA, and moves past it. False if there is none. */
static bool take_number(const char **ipa, size_t *number)
{
    *number = 0;
    for (size_t place = 1, i = 0; i < STAND_IN_DIGITS; i++, place *= BASE) {
        *ipa += strcspn(*ipa, " pbfvmnlk");
        if (**ipa == ' ' || !**ipa) return false;
        *number += place * (size_t)(strchr(DIGITS, *(*ipa)++) - DIGITS);
    }
    return true;
}

/* Takes the stand-in's first vowel, its stress and its "v" off the end of `out`. */
static void drop_opening(buffer *out, bool has_consonant)
{
    const char *p = out->data + out->size;
    if (p > out->data) unicode_previous(&p);
    for (const char *q = p; q > out->data && unicode_among(unicode_previous(&q), U"ˈˌ");)
        p = q;
    p -= has_consonant && p > out->data && p[-1] == 'v';
    buffer_set_size(out, (size_t)(p - out->data));
}

utter_status english_restore(const espeak_reader *r, const char *ipa, buffer *out)
{
    buffer_set_size(out, 0);
    for (const char *found; is_english_voice(r->voice) && (found = strstr(ipa, STAND_IN_IPA));) {
        const char *end = found + strlen(STAND_IN_IPA);
        size_t number;
        const bool is_stand_in = take_number(&end, &number);
        TRY(buffer_append(out, ipa, (size_t)((is_stand_in ? found : end) - ipa)));
        ipa = end;
        if (!is_stand_in) continue;
        drop_opening(out, !starts_with_vowel(sound_at(number)));
        TRY(append_sound(r, sound_at(number), out));
        const bool has_silent_r =
            string_ends_with(sound_at(number), "^ə") && string_ends_with(buffer_text(out), "ə");
        if (has_silent_r && *ipa == ' ' && starts_with_vowel(ipa + 1)) /* as in "tear it" */
            TRY(buffer_printf(out, "ɹ"));
    }
    return buffer_append(out, ipa, strlen(ipa));
}

/* ---- Respelling ------------------------------------------------------------------------------ */

typedef struct {
    const char *text;
    const word *words;
    size_t count;
} passage_words;

/* A word at an index that may be past either end. */
static const word *word_at(const passage_words *p, size_t i)
{
    static const word none = { .lower = "." };
    return i < p->count ? &p->words[i] : &none;
}

static bool is_joined_by(const passage_words *p, size_t i, char sign)
{
    return *word_at(p, i + 1)->lower == sign &&
           p->words[i + 1].place.start == p->words[i].place.end;
}

static bool spells_noise(const char *lower, const char *spelling)
{
    for (; *spelling && *lower == *spelling; spelling++)
        while (*lower == *spelling)
            lower++;
    return !*lower && !*spelling;
}

/* In capitals, or after a number, a short one is an abbreviation such as "MM" or "mm". */
static size_t find_noise(const passage_words *p, size_t at)
{
    const word *w = &p->words[at];
    const size_t size = strlen(w->lower);
    for (size_t i = 0; i < COUNT_OF(NOISES); i++) {
        if (size < NOISES[i].shortest || !spells_noise(w->lower, NOISES[i].spelling)) continue;
        const bool is_cry = !word_at(p, at + 1)->is_word && !word_at(p, at - 1)->is_word;
        const bool is_doubtful = size == 2 || (w->letter_case == CASE_UPPER && size == 3);
        const bool is_ordinal = *NOISES[i].spelling == 't' && w->letter_case == CASE_LOWER;
        if (!is_doubtful || is_ordinal || (is_cry && (size > 2 || w->letter_case != CASE_UPPER)))
            return i;
    }
    return SIZE_MAX;
}

static size_t find_clipped(const passage_words *p, size_t at)
{
    for (size_t i = 0; i < COUNT_OF(CLIPPED) && is_joined_by(p, at, '\''); i++) {
        const word *before = word_at(p, at - 1);
        const bool is_quoted = *before->lower == '\'' && *CLIPPED[i][0] != 'n' &&
                               before->place.end == p->words[at].place.start;
        if (!is_quoted && word_at(p, at + 2)->is_word && !strcmp(p->words[at].lower, CLIPPED[i][0]))
            return FIRST_CLIPPED + i;
    }
    return SIZE_MAX;
}

static size_t find_sound(const passage_words *p, size_t at)
{
    const homograph *h = homograph_find(&p->words[at]);
    if (h)
        return FIRST_HOMOGRAPH + 2 * (size_t)(h - HOMOGRAPHS) +
               (size_t)homograph_choose(h, p->words, p->count, at);
    const size_t clipped = find_clipped(p, at);
    return clipped != SIZE_MAX ? clipped : find_noise(p, at);
}

/* The word that "W-w-wait" is trying to say, if words[at] is one of its false starts. "T-shirt" has
 * other letters, and in "D-Day" and "B-ball" the letter's name is meant. */
static const word *stammered_word(const passage_words *p, size_t at)
{
    enum { MOST_STARTS = 8 };
    const word *w = &p->words[at];
    const size_t size = strlen(w->lower);
    if (size > 3 || strspn(w->lower, "bcdfghjklmnpqrstvwyz") != size) return NULL;
    for (size_t i = at; i < at + 2 * MOST_STARTS && is_joined_by(p, i, '-'); i += 2) {
        const word *next = word_at(p, i + 2);
        if (*next->lower != *w->lower) break;
        if (!strpbrk(next->lower + 1, "aeiouy")) continue;
        const bool is_name = w->letter_case == CASE_CAPITALISED && i == at && size == 1 &&
                             word_is(next, " day ball bone cell clamp section ");
        return is_name || strncmp(next->lower, w->lower, size) != 0 ? NULL : next;
    }
    return NULL;
}

static utter_status append_false_start(const word *start, const word *whole, buffer *out)
{
    const char *letters = start->lower;
    if (strcmp(letters, "c") == 0 && strchr("eiy", whole->lower[1])) letters = "s";
    if (strcmp(letters, "c") == 0 && whole->lower[1] == 'h') letters = "ch";
    if (strcmp(letters, "k") == 0 && whole->lower[1] == 'n') letters = "n";
    if (strcmp(letters, "q") == 0) letters = "k";
    return buffer_printf(out, "%suh", letters);
}

/* espeak-ng spells "US" and "IT". Among other capitals they are words, unless they stand where a
 * pronoun cannot: "THE US", "US TROOPS LEAVE", "IT DEPARTMENT". */
static bool is_shouted_pronoun(const passage_words *p, size_t at)
{
    const word *w = &p->words[at], *before = word_at(p, at - 1), *after = word_at(p, at + 1);
    if (w->letter_case != CASE_UPPER || !word_is(w, " us it ")) return false;
    if (before->letter_case != CASE_UPPER && after->letter_case != CASE_UPPER) return false;
    if (strstr("article possessive adjective", word_class(before))) return false;
    if (word_is(after, " department support staff services manager army navy troops dollar dollars "
                       "economy government president election ai "))
        return false;
    return *w->lower == 'i' || (before->letter_case == CASE_UPPER && !word_is(before, " in "));
}

/* A numeral that the rules have left is said as its letters. "Xi" and "Vi" are names. */
static bool is_unsettled_numeral(const word *w)
{
    const size_t size = strlen(w->lower), tens = strncmp(w->lower, "xl", 2) ? 0 : 2;
    return size > 1 && w->letter_case != CASE_CAPITALISED &&
           strspn(w->lower + tens, "ivx") == size - tens;
}

/* espeak-ng names the letter in "s'pose", "m'lord" and "d'you". */
static utter_status append_elided(const word *w, const char *rest, size_t size, buffer *out)
{
    const bool joins = strchr("aeiouy", w->lower[2]) || (*w->lower == 's' && w->lower[2] == 'p');
    return buffer_printf(out, "%c%s%.*s", *w->lower, joins ? "" : "uh-", (int)size, rest);
}

static utter_status append_word(const passage_words *p, size_t at, buffer *out)
{
    const word *w = &p->words[at], *whole = stammered_word(p, at);
    const char *text = p->text + w->place.start;
    const size_t size = w->place.end - w->place.start;
    if (whole) return append_false_start(w, whole, out);
    const size_t sound = find_sound(p, at);
    if (sound != SIZE_MAX) return append_stand_in(sound, out);
    if (is_shouted_pronoun(p, at)) return buffer_printf(out, "%s", w->lower);
    if (size > 3 && w->lower[1] == '\'' && strchr("bdmpst", *w->lower) && text[2] >= 'a')
        return append_elided(w, text + 2, size - 2, out);
    if (size > LONGEST_WORD || !is_unsettled_numeral(w)) return buffer_append(out, text, size);
    for (size_t i = 0; i < size; i++)
        TRY(buffer_printf(out, "%s%c", i ? "-" : "", u_toupper(text[i])));
    return UTTER_OK;
}

static utter_status respell_words(const passage_words *p, buffer *out)
{
    size_t done = 0;
    for (size_t i = 0; i < p->count; i++) {
        const word *w = &p->words[i];
        if (!w->is_word || !*w->lower) continue;
        TRY(buffer_append(out, p->text + done, w->place.start - done));
        TRY(append_word(p, i, out));
        done = w->place.end;
    }
    return buffer_append(out, p->text + done, strlen(p->text + done));
}

utter_status english_respell(const char *voice, buffer *text)
{
    if (!is_english_voice(voice)) return UTTER_OK;
    buffer written = *text, words = { 0 };
    *text = (buffer){ 0 };
    utter_status status = words_split(buffer_text(&written), &words);
    const passage_words p = { buffer_text(&written), (const word *)words.data,
                              words.size / sizeof(word) };
    if (status == UTTER_OK) status = respell_words(&p, text);
    buffer_free(&written);
    buffer_free(&words);
    return status;
}

/* A word joiner, of all things, hides a phrase from espeak-ng's dictionary and changes nothing
 * else. Phrases that start with other words, such as "de facto", are there for their sound. */
utter_status english_keep_words_apart(byte_string text, buffer *out)
{
    static const char starts[] =
        " a at be did do does each far few for from had has have here i in it many most no not of "
        "on "
        "one out shall should such than that there this to too was we were will with won't would ";
    word last = { 0 };
    for (size_t i = 0, size = 0; i < text.size; i++) {
        const char c = text.data[i];
        TRY(buffer_append(out, &c, 1));
        if (c == ' ' && word_is(&last, starts) && i + 1 < text.size && u_isalpha(text.data[i + 1]))
            TRY(buffer_printf(out, "\u2060"));
        size = c == ' ' ? 0 : MIN(size + 1, LONGEST_WORD);
        if (size) last.lower[size - 1] = (char)u_tolower((uint8_t)c);
        last.lower[size] = '\0';
    }
    return UTTER_OK;
}
