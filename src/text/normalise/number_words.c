#include "text/normalise/number_words.h"

#include <string.h>
#include <unicode/ustring.h>

enum { MOST_DIGITS = 15, SPELLED_UNITS = 320, RULE_SET_UNITS = 40 };

static const byte_string NOTHING = { 0 };

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static byte_string rest_of(byte_string text, size_t from)
{
    return (byte_string){ text.data + from, text.size - from };
}

static byte_string literal(const char *text)
{
    return (byte_string){ text, strlen(text) };
}

/* Of the digits, whatever is between them; -1 if there are too many to say as one number. */
static int64_t value_of(byte_string text)
{
    int64_t value = 0;
    for (size_t i = 0, digits = 0; i < text.size; i++) {
        if (!is_digit(text.data[i])) continue;
        if (++digits > MOST_DIGITS) return -1;
        value = 10 * value + (text.data[i] - '0');
    }
    return value;
}

/* Parts the next word from those that were added since `start`. */
static utter_status space(buffer *words, size_t start)
{
    return words->size > start ? buffer_append(words, " ", 1) : UTTER_OK;
}

/* Without ICU's commas, which would be pauses, and without its hyphen in "oh-six". */
static utter_status spell(number_speller *s, const char *rule_set, int64_t value, buffer *words)
{
    UErrorCode error = U_ZERO_ERROR;
    if (!s->format)
        s->format = unum_open(UNUM_SPELLOUT, NULL, 0, s->dialect->language, NULL, &error);
    if (U_FAILURE(error)) return unicode_fail(error);
    UChar name[RULE_SET_UNITS], units[SPELLED_UNITS];
    unum_setTextAttribute(s->format, UNUM_DEFAULT_RULESET, u_uastrcpy(name, rule_set), -1, &error);
    const int32_t length = unum_formatInt64(s->format, value, units, SPELLED_UNITS, NULL, &error);
    if (U_FAILURE(error)) return unicode_fail(error);
    for (int32_t i = 0; i < length; i++) {
        const bool after_oh = i > 1 && u_strncmp(units + i - 2, u"oh-", 3) == 0;
        if (units[i] != ',') TRY(unicode_append(words, after_oh ? ' ' : units[i]));
    }
    return UTTER_OK;
}

static utter_status cardinal(number_speller *s, int64_t value, buffer *words)
{
    return spell(s, s->dialect->cardinals, value, words);
}

static utter_status say_sign(const number_speller *s, byte_string sign, buffer *words)
{
    if (*sign.data == '|') sign = literal("bar"); /* The sign itself parts a list's keys. */
    return list_word(s->dialect, "sign", sign, NOTHING, words);
}

static utter_status digits(number_speller *s, byte_string a, byte_string b, buffer *words)
{
    (void)b;
    const size_t start = words->size;
    for (size_t i = 0, said = 0; i < a.size; i++) {
        if (!is_digit(a.data[i]) && a.data[i] != '+') continue;
        if (said && !is_digit(a.data[i - 1])) TRY(buffer_append(words, ",", 1));
        TRY(space(words, start));
        said += is_digit(a.data[i]);
        TRY(is_digit(a.data[i]) ? cardinal(s, a.data[i] - '0', words)
                                : say_sign(s, literal("+"), words));
    }
    return UTTER_OK;
}

static utter_status whole(number_speller *s, byte_string a, byte_string b, buffer *words)
{
    return value_of(a) < 0 ? digits(s, a, b, words) : cardinal(s, value_of(a), words);
}

static utter_status say_point(const number_speller *s, size_t start, buffer *words)
{
    TRY(space(words, start));
    TRY(say_sign(s, literal("decimal"), words));
    return space(words, start);
}

static utter_status number(number_speller *s, byte_string a, byte_string b, buffer *words)
{
    const size_t start = words->size;
    const char *point = memchr(a.data, '.', a.size);
    const byte_string before = { a.data, point ? (size_t)(point - a.data) : a.size };
    if (before.size) TRY((before.size > 1 && *a.data == '0' ? digits : whole)(s, before, b, words));
    if (!point) return UTTER_OK;
    TRY(say_point(s, start, words));
    return digits(s, rest_of(a, before.size + 1), b, words);
}

static utter_status dotted(number_speller *s, byte_string a, byte_string b, buffer *words)
{
    const size_t start = words->size;
    for (const char *point; (point = memchr(a.data, '.', a.size));) {
        TRY(number(s, (byte_string){ a.data, (size_t)(point - a.data) }, b, words));
        TRY(say_point(s, start, words));
        a = rest_of(a, (size_t)(point - a.data) + 1);
    }
    return number(s, a, b, words);
}

static utter_status ordinal(number_speller *s, byte_string a, byte_string b, buffer *words)
{
    if (value_of(a) < 0) return digits(s, a, b, words);
    return spell(s, s->dialect->ordinals, value_of(a), words);
}

static utter_status year(number_speller *s, byte_string a, byte_string b, buffer *words)
{
    const int64_t value = value_of(a);
    if (a.size == 2 && value < 10) {
        TRY(list_word(s->dialect, "nought", (byte_string){ a.data, 1 }, NOTHING, words));
        TRY(buffer_append(words, " ", 1));
        return value ? cardinal(s, value, words)
                     : list_word(s->dialect, "nought", rest_of(a, 1), NOTHING, words);
    }
    if (value < 0 || value > 9999 || value % 1000 < 10) return whole(s, a, b, words);
    return spell(s, "%spellout-numbering-year", value, words);
}

static utter_status pairs(number_speller *s, byte_string a, byte_string b, buffer *words)
{
    if (a.size != 3 || value_of(a) % 100 == 0) return year(s, a, b, words);
    TRY(cardinal(s, *a.data - '0', words));
    TRY(buffer_append(words, " ", 1));
    return year(s, rest_of(a, 1), b, words);
}

static utter_status make_plural(buffer *words)
{
    if (string_ends_with(buffer_text(words), "x")) return buffer_printf(words, "es");
    if (!string_ends_with(buffer_text(words), "y")) return buffer_printf(words, "s");
    buffer_set_size(words, words->size - 1);
    return buffer_printf(words, "ies");
}

static utter_status plural(number_speller *s, byte_string a, byte_string b, buffer *words)
{
    TRY(pairs(s, a, b, words));
    return make_plural(words);
}

static utter_status fraction(number_speller *s, byte_string a, byte_string b, buffer *words)
{
    const size_t start = words->size;
    TRY(whole(s, a, NOTHING, words));
    TRY(space(words, start));
    const size_t before = words->size;
    TRY(list_word(s->dialect, "denominator", b, a, words));
    if (!is_digit(words->data[before])) return UTTER_OK;
    buffer_set_size(words, before); /* It is not listed. */
    TRY(ordinal(s, b, NOTHING, words));
    return value_of(a) == 1 ? UTTER_OK : make_plural(words);
}

static int64_t roman_value(byte_string numeral)
{
    static const char letters[] = "IVXLCDM";
    static const int values[] = { 1, 5, 10, 50, 100, 500, 1000 };
    int64_t sum = 0;
    for (size_t i = numeral.size, largest = 0; i-- > 0;) {
        const char *letter = strchr(letters, u_toupper((uint8_t)numeral.data[i]));
        const size_t rank = letter ? (size_t)(letter - letters) : 0;
        sum += rank < largest ? -values[rank] : values[rank];
        largest = MAX(largest, rank);
    }
    return sum;
}

static utter_status roman(number_speller *s, byte_string a, byte_string b, buffer *words)
{
    (void)b;
    return cardinal(s, roman_value(a), words);
}

static utter_status regnal(number_speller *s, byte_string a, byte_string b, buffer *words)
{
    (void)b;
    return spell(s, s->dialect->ordinals, roman_value(a), words);
}

static utter_status letters(number_speller *s, byte_string a, byte_string b, buffer *words)
{
    (void)b;
    const size_t start = words->size;
    for (const char *p = a.data; p < a.data + a.size;) {
        const char *first = p;
        const UChar32 c = unicode_next(&p);
        if (unicode_among(c, U" .-")) continue;
        TRY(space(words, start));
        TRY(is_digit(*first) ? cardinal(s, c - '0', words)
            : u_isalpha(c)   ? unicode_append(words, u_toupper(c))
                             : say_sign(s, (byte_string){ first, (size_t)(p - first) }, words));
    }
    return UTTER_OK;
}

static utter_status address_token(number_speller *s, byte_string token, buffer *words)
{
    if (is_digit(*token.data)) return (token.size > 2 ? digits : number)(s, token, NOTHING, words);
    const char *p = token.data;
    if (!u_isalpha(unicode_next(&p))) return say_sign(s, token, words);
    return list_word(s->dialect, "spelled", token, NOTHING, words);
}

static utter_status address(number_speller *s, byte_string a, byte_string b, buffer *words)
{
    (void)b;
    const size_t start = words->size;
    for (size_t at = 0, end; at < a.size; at = end) {
        end = token_end(a, at);
        while (end < a.size && is_digit(a.data[at]) && is_digit(a.data[end]))
            end++;
        TRY(space(words, start));
        TRY(address_token(s, (byte_string){ a.data + at, end - at }, words));
    }
    return UTTER_OK;
}

static utter_status copy(number_speller *s, byte_string a, byte_string b, buffer *words)
{
    (void)s, (void)b;
    return buffer_append(words, a.data, a.size);
}

number_fn *number_function(const char *name)
{
    static const struct {
        const char *name;
        number_fn *function;
    } functions[] = {
        { "number", number },   { "whole", whole },   { "ordinal", ordinal },
        { "year", year },       { "plural", plural }, { "fraction", fraction },
        { "roman", roman },     { "regnal", regnal }, { "digits", digits },
        { "letters", letters }, { "dotted", dotted }, { "copy", copy },
        { "address", address }, { "pairs", pairs },
    };
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (strcmp(name, functions[i].name) == 0) return functions[i].function;
    return NULL;
}
