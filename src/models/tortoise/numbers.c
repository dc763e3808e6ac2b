#include "models/tortoise/numbers.h"

#include <string.h>

static const char *const UNITS[] = { "zero",    "one",     "two",       "three",    "four",
                                     "five",    "six",     "seven",     "eight",    "nine",
                                     "ten",     "eleven",  "twelve",    "thirteen", "fourteen",
                                     "fifteen", "sixteen", "seventeen", "eighteen", "nineteen" };
static const char *const TENS[] = { "",      "",      "twenty",  "thirty", "forty",
                                    "fifty", "sixty", "seventy", "eighty", "ninety" };
static const char *const POWERS[] = { "",
                                      " thousand",
                                      " million",
                                      " billion",
                                      " trillion",
                                      " quadrillion",
                                      " quintillion",
                                      " sextillion",
                                      " septillion",
                                      " octillion",
                                      " nonillion",
                                      " decillion" };

byte_string without_leading_zeros(byte_string digits)
{
    while (digits.size && *digits.data == '0')
        digits = (byte_string){ digits.data + 1, digits.size - 1 };
    return digits;
}

static int value_of(const char *digits, size_t count)
{
    int value = 0;
    while (count--)
        value = 10 * value + *digits++ - '0';
    return value;
}

static utter_status append_below_100(buffer *out, const char *before, int n)
{
    if (n < 20) return buffer_printf(out, "%s%s", before, UNITS[n]);
    return buffer_printf(out, "%s%s%s%s", before, TENS[n / 10], n % 10 ? "-" : "",
                         n % 10 ? UNITS[n % 10] : "");
}

/* `joint` comes after hundreds, and before a last group that has none. The maker's code fails on a
 * number that is too long for names, which is here read digit by digit. */
static utter_status append_groups(buffer *out, byte_string digits, const char *joint)
{
    if (digits.size == 0) return append_below_100(out, "", 0);
    const bool has_names = digits.size <= 3 * COUNT_OF(POWERS);
    for (size_t i = 0; !has_names && i < digits.size; i++)
        TRY(append_below_100(out, i ? " " : "", digits.data[i] - '0'));

    for (size_t at = 0, size; has_names && at < digits.size; at += size) {
        const size_t power = (digits.size - at - 1) / 3;
        size = digits.size - at - 3 * power;
        const int n = value_of(digits.data + at, size);
        if (n == 0) continue;
        const char *before = at == 0 ? "" : power == 0 && n < 100 ? joint : ", ";
        if (n >= 100) TRY(buffer_printf(out, "%s%s hundred", before, UNITS[n / 100]));
        if (n % 100) TRY(append_below_100(out, n >= 100 ? joint : before, n % 100));
        TRY(buffer_printf(out, "%s", POWERS[power]));
    }
    return UTTER_OK;
}

utter_status append_cardinal(buffer *out, byte_string digits)
{
    digits = without_leading_zeros(digits);
    const int year = digits.size == 4 ? value_of(digits.data, 4) : 0;
    if (year <= 1000 || year >= 3000 || year / 10 == 200) return append_groups(out, digits, " ");
    TRY(append_below_100(out, "", year / 100));
    if (year % 100 == 0) return buffer_printf(out, " hundred");
    return append_below_100(out, year % 100 < 10 ? " oh " : " ", year % 100);
}

utter_status append_ordinal(buffer *out, byte_string digits)
{
    static const char *const endings[][2] = {
        { "one", "first" },      { "two", "second" },   { "three", "third" },
        { "five", "fifth" },     { "eight", "eighth" }, { "nine", "ninth" },
        { "twelve", "twelfth" }, { "ty", "tieth" },     { "", "th" }
    };
    TRY(append_groups(out, without_leading_zeros(digits), " and "));
    size_t i = 0;
    while (*endings[i][0] && !string_ends_with(out->data, endings[i][0]))
        i++;
    buffer_set_size(out, out->size - strlen(endings[i][0]));
    return buffer_printf(out, "%s", endings[i][1]);
}
