/* Each step of the maker's is a regular expression, and here a rule that is tried at each place. */
#include "models/tortoise/cleaners.h"

#include <pthread.h>
#include <string.h>
#include <unicode/utrans.h>

#include "text/unicode.h"

/* ---- Numbers in words ------------------------------------------------------------------------ */

/* Numbers in the English words that Tortoise was trained on, which are those of inflect. */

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

static byte_string without_leading_zeros(byte_string digits)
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

/* Each reader takes one or more digits. From 1001 to 2999, a cardinal is read as a year. */
static utter_status append_cardinal(buffer *out, byte_string digits)
{
    digits = without_leading_zeros(digits);
    const int year = digits.size == 4 ? value_of(digits.data, 4) : 0;
    if (year <= 1000 || year >= 3000 || year / 10 == 200) return append_groups(out, digits, " ");
    TRY(append_below_100(out, "", year / 100));
    if (year % 100 == 0) return buffer_printf(out, " hundred");
    return append_below_100(out, year % 100 < 10 ? " oh " : " ", year % 100);
}

static utter_status append_ordinal(buffer *out, byte_string digits)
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

/* ---- Scanning -------------------------------------------------------------------------------- */

#define DIGITS "0123456789"

typedef struct {
    const char *start, *at;
    buffer *out;
} scanner;

/* If it applies at s->at, it appends the replacement and moves on. */
typedef utter_status (*rule)(scanner *s);

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static byte_string take_digits(const char **at)
{
    const byte_string digits = { *at, strspn(*at, DIGITS) };
    *at += digits.size;
    return digits;
}

/* The size of a run of these characters, up to its last digit. */
static size_t run_to_digit(const char *at, const char *characters)
{
    size_t size = strspn(at, characters);
    while (size && !is_digit(at[size - 1]))
        size--;
    return size;
}

/* ---- Letters --------------------------------------------------------------------------------- */

/* Where the maker's Unidecode and ICU disagree, on Latin letters and common signs. Quotes are here
 * to spare opening ICU's tables, and the pound stays for the rule that reads it. */
/* clang-format off */
static const struct {
    const uint_least32_t *forms;
    const char *ascii;
} SIGNS[] = {
    { U"µ", "u" }, { U"ĸ", "k" }, { U"Ŋŋ", "ng" }, { U"Ƅƅ", "6" }, { U"ƆƟɔ", "o" },
    { U"ƍ₫", "d" }, { U"Ǝ", "3" }, { U"Əǝə", "@" }, { U"Ɣɣ", "g" }, { U"ƛ₤₺", "l" },
    { U"ƜƿǷ₩", "w" }, { U"Ʀ", "yr" }, { U"Ƨƨƻ", "2" }, { U"Ʃƪ", "sh" }, { U"ƱȜȝ", "y" },
    { U"ƷƸƹƺǮǯ", "zh" }, { U"Ƽƽ", "5" }, { U"ƾ", "ts" }, { U"ǁ", "||" }, { U"ǂ", "|=" },
    { U"Ƕ", "hv" }, { U"Ƞ₦", "n" }, { U"Ȣȣ", "ou" }, { U"Ʌ‸⁁", "^" }, { U"Ɋɋ", "q" },
    { U"ʒ", "z" }, { U"ʿ´‘’", "'" }, { U"\xAD", "" }, { U"\u200B\u202F", " " }, { U"¢", "c/" },
    { U"£", "£" }, { U"¤", "$?" }, { U"¥", "y=" }, { U"¦ǀ↑↓", "|" }, { U"§", "ss" },
    { U"¬ǃ", "!" }, { U"¯‾⁀←→↔", "-" }, { U"°", "deg" }, { U"±", "+-" }, { U"¶₱", "p" },
    { U"¸", "," }, { U"×", "x" }, { U"‗‿", "_" }, { U"“”", "\"" }, { U"„", ",," }, { U"†", "+" },
    { U"‡", "++" }, { U"‣", "*>" }, { U"‧", "." }, { U"‰", "%0" }, { U"‱", "%00" },
    { U"″", "''" }, { U"‴", "'''" }, { U"‵ʻʾ", "`" }, { U"‶", "``" }, { U"‷", "```" },
    { U"※∗•·", "*" }, { U"‽", "!?" }, { U"⁂", "***" }, { U"⁃—―", "--" }, { U"⁅", "-[" },
    { U"⁆", "]-" }, { U"⁊", "&" }, { U"₣", "ff" }, { U"₪", "ns" }, { U"€", "eur" },
    { U"₴", "uah" }, { U"₽", "r" }, { U"₿", "btc" }, { U"℃", "degc" }, { U"℅", " c/o " },
    { U"℉", "degf" }, { U"№", "no. " }, { U"℠", "(sm)" }, { U"™", "(tm)" }, { U"∼", "~" },
    { U"≤", "<=" }, { U"≥", ">=" },
};
/* clang-format on */

static utter_status transliterate(UChar32 c, buffer *out)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static UTransliterator *to_ascii;
    UChar units[64];
    int32_t length = 0;
    U16_APPEND_UNSAFE(units, length, c);
    int32_t limit = length;
    UErrorCode error = U_ZERO_ERROR;
    pthread_mutex_lock(&lock);
    if (!to_ascii)
        to_ascii = utrans_openU(u"Any-Latin; [[:dt=Super:][:dt=Sub:]] NFKC; Latin-ASCII", -1,
                                UTRANS_FORWARD, NULL, 0, NULL, &error);
    if (to_ascii) utrans_transUChars(to_ascii, units, &length, COUNT_OF(units), 0, &limit, &error);
    pthread_mutex_unlock(&lock);
    if (U_FAILURE(error)) return unicode_fail(error);
    for (int32_t i = 0; i < length; i++)
        if (units[i] < 0x80) TRY(unicode_append(out, units[i]));
    return UTTER_OK;
}

static utter_status to_ascii(scanner *s)
{
    if (utf8_length(*s->at) == 1) return UTTER_OK;
    const UChar32 c = unicode_next(&s->at);
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++)
        if (unicode_among(c, SIGNS[i].forms)) return buffer_printf(s->out, "%s", SIGNS[i].ascii);
    TRY(transliterate(c, s->out));
    const bool is_spaced =
        c >= u'⅐' && c <= u'⅞'; /* Unidecode treats "½" and the like otherwise. */
    return is_spaced ? buffer_printf(s->out, " ") : UTTER_OK;
}

bool tortoise_keeps_letter(int32_t c)
{
    if (c < 0x80) return true;
    buffer letter = { 0 }, ascii = { 0 };
    utter_status status = unicode_append(&letter, c);
    if (status == UTTER_OK) status = to_ascii(&(scanner){ letter.data, letter.data, &ascii });
    const bool is_lost = status == UTTER_OK && ascii.size == 0;
    buffer_free(&letter);
    buffer_free(&ascii);
    return !is_lost;
}

static utter_status to_lower_case(scanner *s)
{
    return unicode_append(s->out, u_tolower(unicode_next(&s->at)));
}

static utter_status join_spaces(scanner *s)
{
    const char *first = s->at;
    for (const char *next = first; *next && u_isspace(unicode_next(&next));)
        s->at = next;
    return s->at > first ? buffer_printf(s->out, " ") : UTTER_OK;
}

static utter_status drop_quotes(scanner *s)
{
    s->at += *s->at == '"';
    return UTTER_OK;
}

/* ---- Numbers --------------------------------------------------------------------------------- */

static utter_status drop_commas(scanner *s)
{
    if (!is_digit(*s->at)) return UTTER_OK;
    for (const char *end = s->at + run_to_digit(s->at, DIGITS ","); s->at < end; s->at++)
        if (*s->at != ',') TRY(buffer_append(s->out, s->at, 1));
    return UTTER_OK;
}

/* The maker has this rule too, but has by then turned the sign into "ps". */
static utter_status read_pounds(scanner *s)
{
    if (strncmp(s->at, "£", strlen("£")) != 0) return UTTER_OK;
    const char *amount = s->at + strlen("£");
    const int size = (int)run_to_digit(amount, DIGITS ".");
    s->at = amount + size;
    return buffer_printf(s->out, "%.*s%spounds", size, amount, size ? " " : "");
}

static utter_status append_amount(buffer *out, const char *before, byte_string n, const char *unit)
{
    const bool is_one = n.size == 1 && *n.data == '1';
    return buffer_printf(out, "%s%.*s %s%s", before, (int)n.size, n.data, unit, is_one ? "" : "s");
}

static utter_status read_dollars(scanner *s)
{
    const char *const amount = s->at + 1, *at = amount;
    const int size = *s->at == '$' ? (int)run_to_digit(amount, DIGITS ".,") : 0;
    if (size == 0) return UTTER_OK;
    s->at = amount + size;
    const byte_string dollars = without_leading_zeros(take_digits(&at));
    at += at < s->at && *at == '.';
    const byte_string cents = without_leading_zeros(take_digits(&at));

    if (at < s->at) return buffer_printf(s->out, "%.*s dollars", size, amount);
    if (!dollars.size && !cents.size) return buffer_printf(s->out, "zero dollars");
    if (dollars.size) TRY(append_amount(s->out, "", dollars, "dollar"));
    return cents.size ? append_amount(s->out, dollars.size ? ", " : "", cents, "cent") : UTTER_OK;
}

static utter_status read_point(scanner *s)
{
    const byte_string whole = take_digits(&s->at);
    if (whole.size) TRY(buffer_append(s->out, whole.data, whole.size));
    if (!whole.size || s->at[0] != '.' || !is_digit(s->at[1])) return UTTER_OK;
    s->at++;
    const byte_string part = take_digits(&s->at);
    return buffer_printf(s->out, " point %.*s", (int)part.size, part.data);
}

static utter_status read_number(scanner *s)
{
    static const char *const endings[] = { "st", "nd", "rd", "th" };
    const byte_string digits = take_digits(&s->at);
    if (digits.size == 0) return UTTER_OK;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (strncmp(s->at, endings[i], 2) == 0) {
            s->at += 2;
            return append_ordinal(s->out, digits);
        }
    return append_cardinal(s->out, digits);
}

/* ---- Titles ---------------------------------------------------------------------------------- */

static utter_status read_title(scanner *s)
{
    static const char *const titles[][2] = {
        { "mrs.", "misess" },   { "mr.", "mister" },     { "dr.", "doctor" },
        { "st.", "saint" },     { "co.", "company" },    { "jr.", "junior" },
        { "maj.", "major" },    { "gen.", "general" },   { "drs.", "doctors" },
        { "rev.", "reverend" }, { "lt.", "lieutenant" }, { "hon.", "honorable" },
        { "sgt.", "sergeant" }, { "capt.", "captain" },  { "esq.", "esquire" },
        { "ltd.", "limited" },  { "col.", "colonel" },   { "ft.", "fort" },
    };
    if (s->at > s->start && (u_isalnum(s->at[-1]) || s->at[-1] == '_')) return UTTER_OK;
    for (size_t i = 0; i < COUNT_OF(titles); i++)
        if (strncmp(s->at, titles[i][0], strlen(titles[i][0])) == 0) {
            s->at += strlen(titles[i][0]);
            return buffer_printf(s->out, "%s", titles[i][1]);
        }
    return UTTER_OK;
}

/* ---- All of them ----------------------------------------------------------------------------- */

static utter_status apply(rule r, const char *text, buffer *out)
{
    for (scanner s = { text, text, out }; *s.at;) {
        const char *before = s.at;
        TRY(r(&s));
        if (s.at > before) continue;
        s.at += utf8_length(*before);
        TRY(buffer_append(out, before, (size_t)(s.at - before)));
    }
    return UTTER_OK;
}

utter_status tortoise_clean(const char *text, bool basic, buffer *out)
{
    static const rule basic_rules[] = { to_lower_case, join_spaces, NULL };
    static const rule english_rules[] = { to_ascii,     to_lower_case, drop_commas, read_pounds,
                                          read_dollars, read_point,    read_number, read_title,
                                          join_spaces,  drop_quotes,   NULL };
    utter_status status = UTTER_OK;
    for (const rule *r = basic ? basic_rules : english_rules; status == UTTER_OK && *r; r++) {
        buffer result = { 0 };
        status = apply(*r, text, &result);
        buffer_free(out);
        *out = result;
        text = buffer_text(out);
    }
    return status;
}
