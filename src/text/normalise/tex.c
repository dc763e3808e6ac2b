/* A command becomes a Unicode sign, and the dialect's rules give the words for signs and numbers.
 * The structure is said as a teacher would say it:
 *
 *   \frac{a}{b}       a over b                 x_i^2          x sub i squared
 *   \frac{a+1}{b}     the fraction a plus 1, over b           \sqrt[3]{x}    the cube root of x
 *   (a+b)^n           the quantity a plus b, to the power of n
 *   \sum_{i=1}^n f(i) the sum from i equals 1 to n of f of i
 *
 * Keys such as "from:" stand for words that have no sign. */
#include "text/normalise/tex.h"

#include <stdio.h>
#include <string.h>

#include "text/normalise/rules.h"

enum { DEEPEST_GROUP = 24, LONGEST_NUMBER = 128 };

/* clang-format off */
/* In the form of a word_list. */
static const char SIGNS[] =
    "|alpha=α|beta=β|gamma=γ|delta=δ|epsilon|varepsilon=ε|zeta=ζ|eta=η|theta|vartheta=θ|iota=ι"
    "|kappa=κ|lambda=λ|mu=μ|nu=ν|xi=ξ|pi=π|rho|varrho=ρ|sigma=σ|tau=τ|upsilon=υ|phi|varphi=φ|chi=χ"
    "|psi=ψ|omega=ω|Gamma=Γ|Delta=Δ|Theta=Θ|Lambda=Λ|Xi=Ξ|Pi=Π|Sigma=Σ|Phi=Φ|Psi=Ψ|Omega=Ω|ell=ℓ"
    "|hbar=ℏ|aleph=ℵ|infty=∞|partial=∂|nabla=∇|emptyset|varnothing=∅|times=×|cdot|cdotp|bullet=·"
    "|ast|star=*|div=÷|pm=±|mp=∓|le|leq|leqslant=≤|ge|geq|geqslant=≥|lt=<|gt=>|ne|neq=≠|ll=≪|gg=≫"
    "|approx=≈|simeq=≃|sim=∼|cong=≅|equiv=≡|propto=∝|coloneqq|triangleq=≔|in=∈|notin=∉|subset=⊂"
    "|subseteq=⊆|supset=⊃|supseteq=⊇|cup=∪|cap=∩|setminus|backslash=∖|forall=∀|exists=∃|neg|lnot=¬"
    "|land|wedge=∧|lor|vee=∨|to|rightarrow|longrightarrow=→|mapsto=↦|leftarrow|gets=←"
    "|Rightarrow|Longrightarrow|implies=⇒|iff|Leftrightarrow|leftrightarrow=⇔|therefore=∴|angle=∠"
    "|perp=⊥|parallel=∥|circ=∘|degree=°|oplus=⊕|otimes=⊗|odot=⊙|top|intercal=⊤|dagger=†|prime='|mid=∣"
    "|dots|ldots|cdots|vdots|ddots|dotsc=…|sum=∑|prod=∏|int=∫|iint=∬|oint=∮|bigcup=⋃|bigcap=⋂"
    "|lfloor=⌊|lceil=⌈|Vert|lVert|rVert=‖|vert|lvert|rvert=¦|lbrace=⦃|bmod|pmod=mod|colon=:"
    "|nmid=∤|nsubseteq=⊈|nexists=∄";
static const char NEGATED[] = "|==≠|≡=≢|∈=∉|∣=∤|⊂=⊄|⊆=⊈|∃=∄";
static const char ACCENTS[] =
    "|hat|widehat=ˆ|bar|overline=¯|tilde|widetilde=˜|dot=˙|ddot=¨|vec|overrightarrow=⃗";
static const char SILENT[] = /* Some have an argument, which is read as it would be without them. */
    "|left|right|middle|big|Big|bigg|Bigg|bigl|bigr|Bigl|Bigr|biggl|biggr|quad|qquad|displaystyle"
    "|textstyle|scriptstyle|limits|nolimits|nonumber|notag|hline|rfloor|rceil|rbrace|langle|rangle"
    "|mathbf|mathbb|mathcal|mathit|mathsf|mathtt|mathfrak|mathscr|mathop|boldsymbol|bm|bf|rm|it|cal"
    "|boxed|underline|underbrace|overbrace";
static const char WITH_SILENT_ARGUMENT[] = "|label|tag|end|hspace|vspace|phantom|color|textcolor|stackrel|overset";
static const char WITH_PROSE[] = "|text|textrm|textit|textbf|texttt|textsf|mbox|mathrm|operatorname";
static const char FUNCTIONS[] =
    "|sin|cos|tan|cot|sec|csc|arcsin|arccos|arctan|sinh|cosh|tanh|log|ln|exp|max|min|sup|inf|arg"
    "|argmax|argmin|det|gcd|dim|ker|Pr";
static const char WITH_LIMITS[] = "|∑|∏|∫|∬|∮|⋃|⋂|lim";
/* clang-format on */

/* What came last, which tells "f(x)" from "2(x)" and an opening bar from a closing one. */
typedef enum { LAST_OPERATOR, LAST_NUMBER, LAST_OPERAND, LAST_GROUP, LAST_FUNCTION } atom_kind;

typedef struct {
    const dialect *dialect;
    buffer *words;
    size_t start; /* of this formula's words */
    bool needs_comma, in_limit, in_matrix;
    bool is_one; /* Whether the last number was 1, whose unit is singular. */
    int depth, open_bars;
    atom_kind last;
} formula_reader;

static utter_status read_formula(formula_reader *r, byte_string text);

/* ---- Tokens ---------------------------------------------------------------------------------- */

static byte_string literal(const char *text)
{
    return (byte_string){ text, strlen(text) };
}

static bool equals(byte_string text, const char *other)
{
    return text.size == strlen(other) && memcmp(text.data, other, text.size) == 0;
}

static bool starts_with(byte_string text, const char *start)
{
    return equals((byte_string){ text.data, MIN(text.size, strlen(start)) }, start);
}

static bool is_ascii_letter(UChar32 c)
{
    return c <= 'z' && u_isalpha(c);
}

static bool is_ascii_digit(UChar32 c)
{
    return c >= '0' && c <= '9';
}

static byte_string take_bytes(byte_string *text, size_t size)
{
    const byte_string taken = { text->data, MIN(size, text->size) };
    *text = (byte_string){ text->data + taken.size, text->size - taken.size };
    return taken;
}

static UChar32 next_character(byte_string *text)
{
    while (character_at(*text, 0) == ' ')
        take_bytes(text, 1);
    return character_at(*text, 0);
}

static byte_string trimmed(byte_string text)
{
    next_character(&text);
    while (text.size && text.data[text.size - 1] == ' ')
        text.size--;
    return text;
}

/* Takes a command with its backslash, or one character. */
static byte_string take_token(byte_string *text)
{
    if (!next_character(text)) return *text;
    size_t size = utf8_length(*text->data);
    if (*text->data != '\\' || text->size == 1) return take_bytes(text, size);
    while (is_ascii_letter(character_at(*text, size)))
        size++;
    return take_bytes(text, size > 1 ? size : 1 + utf8_length(text->data[1]));
}

/* Takes a number, whose thousands may be parted by ",", "{,}" or "\,". Gives it with plain commas,
 * in `digits`. A number too long for that comes in parts. */
static byte_string take_number(byte_string *text, char digits[LONGEST_NUMBER])
{
    size_t size = 0;
    for (bool has_point = false; size < LONGEST_NUMBER;) {
        const UChar32 c = character_at(*text, 0);
        if (c > '{') break;
        const size_t width = starts_with(*text, "{,}") ? 3 : starts_with(*text, "\\,") ? 2 : 1;
        size_t following = 0;
        while (following < 4 && is_ascii_digit(character_at(*text, width + following)))
            following++;
        const bool is_point = c == '.' && following && !has_point;
        const bool is_comma = (c == ',' || width > 1) && size && following == 3 && !has_point;
        if (!is_ascii_digit(c) && !is_point && !is_comma) break;
        has_point |= is_point;
        digits[size++] = (char)(is_comma ? ',' : c);
        take_bytes(text, width);
    }
    return (byte_string){ digits, size };
}

static int nesting_of(byte_string token)
{
    return token.size != 1 ? 0 : !!strchr("{([", *token.data) - !!strchr("})]", *token.data);
}

/* Takes what follows an opening bracket, and the bracket that closes it. Any kind closes any other,
 * as in the interval "[0, 1)"; but a brace is closed only by a brace. */
static byte_string take_enclosed(byte_string *text, char opener)
{
    const char *start = text->data;
    for (int depth = 1; text->size;) {
        const byte_string token = take_token(text);
        if (opener != '{' || equals(token, "{") || equals(token, "}")) depth += nesting_of(token);
        if (depth == 0) return (byte_string){ start, (size_t)(token.data - start) };
    }
    return (byte_string){ start, (size_t)(text->data - start) };
}

/* A group without its braces, or one token with the fonts that it is set in. */
static byte_string take_argument(byte_string *text)
{
    for (;;) {
        const byte_string token = take_token(text);
        if (equals(token, "{")) return trimmed(take_enclosed(text, '{'));
        if (token.size < 2 || *token.data != '\\') return token;
        const byte_string name = { token.data + 1, token.size - 1 };
        if (!find_key(SILENT, name) && !find_key(WITH_PROSE, name)) return token;
    }
}

/* Whether the text is a sum or a difference, whose end a listener must be told. */
static bool is_compound(byte_string text)
{
    take_token(&text); /* A sign in front is no operator. */
    for (int depth = 0; text.size;) {
        const byte_string token = take_token(&text);
        depth += nesting_of(token);
        if (depth <= 0 && equals(token, ",")) return false;
        if (depth <= 0 && find_key("|+|-|−|±|\\pm", token)) return true;
    }
    return false;
}

/* The value of a key in one of the tables above, or else the key. */
static byte_string value_in(const char *table, byte_string key)
{
    const char *value = find_key(table, key);
    if (!value) return key;
    value = strchr(value, '=') + 1;
    return (byte_string){ value, strcspn(value, "|") };
}

static byte_string sign_of(byte_string token)
{
    if (equals(token, "\\|")) return literal("‖");
    if (equals(token, "|")) return literal("¦");
    if (equals(token, "′")) return literal("'");
    if (equals(token, "\\{")) return literal("⦃");
    if (token.size < 2 || *token.data != '\\') return token;
    return value_in(SIGNS, (byte_string){ token.data + 1, token.size - 1 });
}

/* ---- Words ----------------------------------------------------------------------------------- */

/* Says the text by the dialect's rules of that kind. With none, *is_said is false. */
static utter_status try_saying(formula_reader *r, const char *kind, byte_string text, bool *is_said)
{
    const size_t before = r->words->size;
    size_t end = 0;
    if (before > r->start) TRY(buffer_printf(r->words, r->needs_comma ? ", " : " "));
    if (!kind) TRY(buffer_append(r->words, text.data, end = text.size));
    if (kind && r->dialect && text.size)
        TRY(rules_match(r->dialect, kind, text, 0, text.size, r->words, &end));
    *is_said = end > 0;
    r->needs_comma &= !*is_said;
    if (!*is_said && r->words->data) buffer_set_size(r->words, before);
    return UTTER_OK;
}

/* Text for which there is no rule is said as it stands. */
static utter_status say(formula_reader *r, const char *kind, byte_string text)
{
    bool is_said;
    TRY(try_saying(r, kind, text, &is_said));
    return is_said ? UTTER_OK : try_saying(r, NULL, text, &is_said);
}

static utter_status say_key(formula_reader *r, const char *key)
{
    r->last = LAST_OPERATOR;
    if (!r->dialect && string_ends_with(key, ":")) return UTTER_OK;
    return say(r, "operator", literal(key));
}

static utter_status read_operand(formula_reader *r, byte_string text)
{
    TRY(read_formula(r, text));
    r->needs_comma |= is_compound(text);
    r->last = LAST_OPERAND;
    return UTTER_OK;
}

static utter_status read_after(formula_reader *r, const char *key, byte_string text)
{
    TRY(say_key(r, key));
    return read_operand(r, text);
}

static utter_status read_group(formula_reader *r, byte_string text)
{
    return is_compound(text) ? read_after(r, "group:", text) : read_operand(r, text);
}

/* ---- Structures ------------------------------------------------------------------------------ */

static utter_status read_fraction(formula_reader *r, byte_string *text)
{
    const byte_string above = take_argument(text), below = take_argument(text);
    char plain[LONGEST_KEY];
    bool is_said = false;
    const bool is_mixed = r->last == LAST_NUMBER && is_ascii_digit(character_at(above, 0));
    if (is_mixed) TRY(say_key(r, "and:"));
    if (above.size + below.size < sizeof plain - 1) {
        snprintf(plain, sizeof plain, "%.*s/%.*s", (int)above.size, above.data, (int)below.size,
                 below.data);
        TRY(try_saying(r, "small fraction", literal(plain), &is_said));
    }
    r->last = is_said ? LAST_OPERAND : LAST_OPERATOR;
    if (is_said) return UTTER_OK;
    if (is_compound(above)) TRY(say_key(r, "fraction:"));
    TRY(read_operand(r, above));
    TRY(say_key(r, "/"));
    return is_compound(above) ? read_operand(r, below) : read_group(r, below);
}

static utter_status read_root(formula_reader *r, byte_string *text)
{
    byte_string index = literal("2");
    if (next_character(text) == '[') index = trimmed(take_enclosed(text, *take_token(text).data));
    bool is_said = equals(index, "2");
    TRY(is_said ? say_key(r, "√") : try_saying(r, "root", index, &is_said));
    if (!is_said) TRY(read_after(r, "root:", index));
    if (!is_said) TRY(say_key(r, r->dialect ? "of:" : "√"));
    r->last = LAST_OPERATOR;
    TRY(read_operand(r, take_argument(text)));
    /* A comma tells the root of 2, times x, from the root of 2x. */
    r->needs_comma |= !next_character(text) || is_ascii_letter(next_character(text));
    return UTTER_OK;
}

static utter_status read_power(formula_reader *r, byte_string exponent)
{
    byte_string rest = exponent;
    const byte_string sign =
        equals(rest, "th") ? take_bytes(&rest, 2) : sign_of(take_argument(&rest));
    const atom_kind base = r->last;
    char key[LONGEST_KEY];
    snprintf(key, sizeof key, "^%.*s", (int)MIN(sign.size, sizeof key), sign.data);
    bool is_said = false;
    if (!next_character(&rest) && sign.size < sizeof key - 1)
        TRY(try_saying(r, "operator", literal(key), &is_said));
    const bool is_label = equals(sign, "(") && !is_compound(rest); /* as in x^{(i)} */
    if (base == LAST_FUNCTION && (equals(exponent, "-1") || equals(exponent, "−1")) && r->dialect)
        TRY(say_key(r, "inverse:"));
    else if (!is_said && (equals(sign, "'") || equals(sign, "″")))
        TRY(read_formula(r, exponent));
    else if (!is_said)
        TRY(read_after(r, is_label ? "superscript:" : "^", exponent));
    r->last = base == LAST_FUNCTION ? base : LAST_OPERAND;
    return UTTER_OK;
}

static utter_status read_index(formula_reader *r, const char *key, byte_string index)
{
    const atom_kind base = r->last;
    TRY(read_after(r, key, index));
    r->last = base == LAST_FUNCTION ? base : LAST_OPERAND;
    return UTTER_OK;
}

/* Of a sum, a product, an integral or a limit. */
static utter_status read_limits(formula_reader *r, byte_string sign, byte_string *text)
{
    byte_string lower = { 0 }, upper = { 0 };
    for (byte_string rest = *text;; *text = rest) {
        const byte_string token = take_token(&rest);
        if (equals(token, "_"))
            lower = take_argument(&rest);
        else if (equals(token, "^"))
            upper = take_argument(&rest);
        else if (!equals(token, "\\limits") && !equals(token, "\\nolimits"))
            break;
    }
    TRY(say(r, "operator", sign));
    r->in_limit = equals(sign, "lim");
    if (lower.size) TRY(read_after(r, r->in_limit ? "as:" : upper.size ? "from:" : "over:", lower));
    r->in_limit = false;
    if (upper.size) TRY(read_after(r, "to:", upper));
    return next_character(text) ? say_key(r, "of:") : UTTER_OK;
}

static utter_status read_function(formula_reader *r, byte_string name, byte_string *text)
{
    TRY(say(r, "operator", name));
    r->last = LAST_FUNCTION;
    if (next_character(text) != '_') return UTTER_OK;
    take_token(text);
    TRY(read_after(r, equals(name, "log") ? "base:" : "over:", take_argument(text)));
    return say_key(r, "of:");
}

/* A bar opens or closes an absolute value or a norm, or stands alone as in "P(A|B)". */
static utter_status read_bar(formula_reader *r, byte_string bar, byte_string rest)
{
    if (r->open_bars && r->last != LAST_OPERATOR) {
        r->open_bars--;
        r->needs_comma = !strchr("^_", (char)next_character(&rest)) || !rest.size;
        return UTTER_OK;
    }
    while (rest.size) {
        const byte_string other = sign_of(take_token(&rest));
        if (other.size != bar.size || memcmp(other.data, bar.data, bar.size) != 0) continue;
        r->open_bars++;
        return say_key(r, equals(bar, "‖") ? "norm:" : "abs:");
    }
    return say_key(r, "∣");
}

static utter_status read_brackets(formula_reader *r, char opener, byte_string *text)
{
    const byte_string inside = take_enclosed(text, opener);
    if (opener == '{') return read_formula(r, inside);
    const bool is_product = r->last == LAST_NUMBER || r->last == LAST_GROUP || is_compound(inside);
    if (r->last != LAST_OPERATOR)
        TRY(say_key(r, r->last != LAST_FUNCTION && is_product ? "·" : "of:"));
    TRY(read_group(r, inside));
    r->last = LAST_GROUP;
    return UTTER_OK;
}

static utter_status read_environment(formula_reader *r, byte_string *text)
{
    const byte_string name = take_argument(text);
    const bool is_matrix = memmem(name.data, name.size, "matrix", strlen("matrix"));
    if (equals(name, "array")) take_argument(text);
    r->in_matrix = is_matrix || equals(name, "array") || equals(name, "cases");
    return is_matrix ? say_key(r, "matrix:") : UTTER_OK;
}

static utter_status read_prose(formula_reader *r, byte_string words)
{
    if (character_at(words, 0) == '-') take_bytes(&words, 1); /* as in p\text{-value} */
    if (memchr(words.data, '\\', words.size) || memchr(words.data, '^', words.size))
        return read_formula(r, words);
    bool is_unit = false;
    if (r->last == LAST_NUMBER && words.size > 1)
        TRY(try_saying(r, r->is_one ? "unit" : "units", words, &is_unit));
    if (is_unit) return r->last = LAST_OPERAND, UTTER_OK;
    r->last = words.size > 1 && words.data[words.size] == ' ' ? LAST_OPERATOR : LAST_FUNCTION;
    return say(r, find_key(FUNCTIONS, words) ? "operator" : "prose", words);
}

/* ---- Atoms ----------------------------------------------------------------------------------- */

static utter_status read_sign(formula_reader *r, byte_string sign, byte_string *text)
{
    const UChar32 c = character_at(sign, 0);
    if (find_key(WITH_LIMITS, sign)) return read_limits(r, sign, text);
    if (find_key(FUNCTIONS, sign)) return read_function(r, sign, text);
    if (unicode_among(c, U"¦‖")) return read_bar(r, sign, *text);
    if (c == U'→' && r->in_limit && r->dialect) return say_key(r, "approaches:");
    if (r->dialect && r->last == LAST_NUMBER && c == U'∣') return say_key(r, "divides:");
    if (r->dialect && r->last == LAST_NUMBER && c == ':' && is_ascii_digit(next_character(text)))
        return say_key(r, "ratio:");
    if (unicode_among(c, U",;:") || (c == '&' && r->in_matrix)) r->needs_comma = true;
    if (unicode_among(c, U",;:&")) r->last = LAST_OPERATOR;
    if (unicode_among(c, U",;:&.~})]⌋⌉⟨⟩\\")) return UTTER_OK;
    if (u_isalpha(c) || unicode_among(c, U"∞∅")) {
        r->last = u_isupper(c) || unicode_among(c, U"fghpquvσφψ") ? LAST_FUNCTION : LAST_OPERAND;
        return say(r, sign.size > utf8_length(*sign.data) ? "operator" : "variable", sign);
    }
    if (!unicode_among(c, U"'′!%°")) r->last = LAST_OPERATOR;
    return say(r, "operator", sign);
}

static utter_status read_negation(formula_reader *r, byte_string *text)
{
    byte_string rest = *text;
    const byte_string sign = sign_of(take_token(&rest));
    if (!sign.size || !find_key(NEGATED, sign)) return say_key(r, "¬");
    *text = rest;
    return read_sign(r, value_in(NEGATED, sign), text);
}

/* The amount after "\$". */
static utter_status read_price(formula_reader *r, byte_string *text)
{
    char price[1 + LONGEST_NUMBER] = "$";
    next_character(text);
    const byte_string digits = take_number(text, price + 1);
    r->last = LAST_OPERAND;
    return say(r, "prose", (byte_string){ price, 1 + digits.size });
}

static utter_status read_command(formula_reader *r, byte_string token, byte_string *text)
{
    const byte_string name = { token.data + 1, token.size - 1 };
    if (equals(name, "\\")) return read_sign(r, literal(";"), text);
    if (name.size == 1 && strchr(",;:! }_", *name.data)) return UTTER_OK;
    if (equals(name, "$")) return read_price(r, text);
    if (find_key(SILENT, name)) return UTTER_OK;
    if (find_key(WITH_SILENT_ARGUMENT, name)) return take_argument(text), UTTER_OK;
    if (find_key(WITH_PROSE, name)) return read_prose(r, take_argument(text));
    if (find_key("|frac|dfrac|tfrac|cfrac", name)) return read_fraction(r, text);
    if (equals(name, "sqrt")) return read_root(r, text);
    if (equals(name, "begin")) return read_environment(r, text);
    if (equals(name, "not")) return read_negation(r, text);
    const bool is_accent = find_key(ACCENTS, name);
    if (!is_accent && !find_key("|binom|dbinom|tbinom", name))
        return read_sign(r, sign_of(token), text);
    TRY(read_operand(r, take_argument(text)));
    if (!is_accent) return read_after(r, "choose:", take_argument(text));
    return r->dialect ? say(r, "operator", value_in(ACCENTS, name)) : UTTER_OK;
}

/* Letters side by side are a product, unless they spell a function or look like a word. */
static size_t word_size(byte_string text)
{
    size_t size = 0, inner_vowels = 0;
    for (; size < LONGEST_KEY && is_ascii_letter(character_at(text, size)); size++)
        inner_vowels += size && strchr("aeiou", text.data[size]);
    const byte_string word = { text.data, size };
    return find_key(FUNCTIONS, word) || equals(word, "lim") || (size > 2 && inner_vowels) ? size
                                                                                          : 0;
}

/* As in 1^{st} or 2^{\text{nd}}. */
static bool is_ordinal_ending(byte_string exponent)
{
    if (character_at(exponent, 0) == '\\') exponent = take_argument(&exponent);
    return find_key("|st|nd|rd|th", exponent);
}

static utter_status read_atom(formula_reader *r, byte_string *text)
{
    const size_t word = word_size(*text);
    if (word) return read_sign(r, take_bytes(text, word), text);
    char number[LONGEST_NUMBER];
    const byte_string digits = take_number(text, number);
    if (digits.size) {
        byte_string rest = *text;
        const bool is_ordinal =
            equals(take_token(&rest), "^") && is_ordinal_ending(take_argument(&rest));
        if (is_ordinal) *text = rest;
        r->last = LAST_NUMBER;
        r->is_one = equals(digits, "1");
        return say(r, is_ordinal ? "ordinal" : "cardinal", digits);
    }
    const byte_string token = take_token(text);
    if (nesting_of(token) > 0) return read_brackets(r, *token.data, text);
    if (equals(token, "^")) return read_power(r, take_argument(text));
    if (equals(token, "_")) return read_index(r, "sub:", take_argument(text));
    if (equals(token, ":") && character_at(*text, 0) == '=')
        return take_token(text), say_key(r, "≔");
    if (token.size > 1 && *token.data == '\\') return read_command(r, token, text);
    return read_sign(r, sign_of(token), text);
}

/* What is nested too deeply for anyone to follow is said without its structure. */
static utter_status read_formula(formula_reader *r, byte_string text)
{
    if (r->depth == DEEPEST_GROUP) return say(r, "prose", text);
    r->depth++;
    while (next_character(&text))
        TRY(read_atom(r, &text));
    r->depth--;
    return UTTER_OK;
}

utter_status tex_words(const dialect *d, byte_string formula, buffer *words)
{
    return read_formula(&(formula_reader){ d, words, .start = words->size }, formula);
}
