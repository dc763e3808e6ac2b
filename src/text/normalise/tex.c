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
    "|nmid=∤|nsubseteq=⊈|nexists=∄|nleq=≰|ngeq=≱|subsetneq=⊊|supsetneq=⊋|ni=∋|bot=⊥|dotsb|dotsm=…";
static const char NEGATED[] = "|==≠|≡=≢|∈=∉|∣=∤|⊂=⊄|⊆=⊈|∃=∄|≤=≰|≥=≱|<=≮|>=≯";
static const char ACCENTS[] =
    "|hat|widehat=ˆ|bar|overline=¯|tilde|widetilde=˜|dot=˙|ddot=¨|vec|overrightarrow=⃗";
static const char SILENT[] = /* Some have an argument, which is read as it would be without them. */
    "|left|right|middle|big|Big|bigg|Bigg|bigl|bigr|Bigl|Bigr|biggl|biggr|quad|qquad|displaystyle"
    "|textstyle|scriptstyle|limits|nolimits|nonumber|notag|hline|rfloor|rceil|rbrace|langle|rangle"
    "|mathbf|mathbb|mathcal|mathit|mathsf|mathtt|mathfrak|mathscr|mathop|boldsymbol|bm|bf|rm|it|cal"
    "|boxed|underline|underbrace|overbrace";
static const char WITH_SILENT_ARGUMENT[] = "|label|tag|end|hspace|vspace|phantom|vphantom"
    "|hphantom|color|textcolor|stackrel|overset";
static const char WITH_PROSE[] = "|text|textrm|textit|textbf|texttt|textsf|mbox|mathrm|operatorname";
static const char FUNCTIONS[] =
    "|sin|cos|tan|cot|sec|csc|arcsin|arccos|arctan|sinh|cosh|tanh|log|ln|exp|max|min|sup|inf|arg"
    "|argmax|argmin|det|gcd|dim|ker|Pr";
static const char WITH_LIMITS[] = "|∑|∏|∫|∬|∮|⋃|⋂|lim|liminf|limsup";
/* clang-format on */

/* What came last, which tells "f(x)" from "2(x)" and an opening bar from a closing one. */
typedef enum { LAST_OPERATOR, LAST_NUMBER, LAST_OPERAND, LAST_GROUP, LAST_FUNCTION } atom_kind;

typedef struct {
    const dialect *dialect;
    buffer *words;
    size_t start; /* of this formula's words */
    bool needs_comma, in_limit, in_matrix;
    bool is_blackboard; /* The next letter is in that font. */
    bool in_mapping;    /* between the colon and the arrow of "f: A → B" */
    char bracket;       /* the innermost open one: '(', '{' for a set's, or 0 */
    bool is_one;        /* Whether the last number was 1, whose unit is singular. */
    int depth, open_bars;
    const char *ordinal_end; /* of a group whose last atom is an ordinal */
    const char *raised_end;  /* of what is in braces before a power, as in {(2x)}^2 */
    atom_kind last;
    UChar32 last_sign; /* Primes apart; 0 after a number, and ℝ for any set of numbers. */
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
    bool has_operator = false;
    /* A sign in front is no operator. */
    for (int depth = nesting_of(take_token(&text)); text.size;) {
        const byte_string token = take_token(&text);
        depth += nesting_of(token);
        if (depth <= 0 && equals(token, ",")) return false;
        has_operator |= depth <= 0 && find_key("|+|-|−|±|\\pm", token);
    }
    return has_operator;
}

/* How many of the tokens outside brackets are among the keys. */
static int count_tokens(byte_string text, const char *keys)
{
    int count = 0;
    for (int depth = 0; text.size;) {
        const byte_string token = take_token(&text);
        depth += nesting_of(token);
        count += depth == 0 && find_key(keys, token);
    }
    return count;
}

/* Takes a power that is an ordinal's ending, as in 1^{st} or n^{\text{th}}. */
static bool take_ordinal_ending(byte_string *text)
{
    byte_string rest = *text;
    if (!equals(take_token(&rest), "^")) return false;
    byte_string ending = take_argument(&rest);
    if (character_at(ending, 0) == '\\') ending = take_argument(&ending);
    if (!find_key("|st|nd|rd|th", ending)) return false;
    *text = rest;
    return true;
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
    r->last = is_said ? LAST_GROUP : LAST_OPERATOR;
    if (is_said) return UTTER_OK;
    if (is_compound(above)) TRY(say_key(r, "fraction:"));
    TRY(read_operand(r, above));
    TRY(say_key(r, "/"));
    return is_compound(above) ? read_operand(r, below) : read_group(r, below);
}

static utter_status read_root(formula_reader *r, byte_string *text)
{
    byte_string index = literal("2");
    if (r->last == LAST_NUMBER || r->last == LAST_GROUP) TRY(say_key(r, "·"));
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

/* The raised part of a space's name, as in R^n and C^1, is no power. */
static bool names_space(const formula_reader *r, byte_string raised)
{
    return r->last_sign == U'ℝ' ? !find_key("|+|-|*", raised)
                                : r->last_sign == 'C' && find_key("|0|1|∞", raised);
}

static utter_status read_power(formula_reader *r, byte_string exponent)
{
    byte_string rest = exponent;
    const byte_string sign = sign_of(take_argument(&rest));
    const atom_kind base = r->last;
    const bool follows_set =
        u_isupper(r->last_sign) || r->last_sign == U'∞'; /* an interval's end */
    if (r->dialect && follows_set && find_key("|c|∘", sign) && !rest.size)
        return say_key(r, equals(sign, "c") ? "complement:" : "circle:");
    if (r->dialect && names_space(r, sign)) return read_operand(r, exponent);
    char key[LONGEST_KEY];
    snprintf(key, sizeof key, "^%.*s", (int)MIN(sign.size, sizeof key), sign.data);
    bool is_said = false;
    if (!next_character(&rest) && sign.size < sizeof key - 1)
        TRY(try_saying(r, "operator", literal(key), &is_said));
    const bool is_label = equals(sign, "(") && exponent.data[exponent.size - 1] == ')' &&
                          (base == LAST_FUNCTION || !is_compound(rest)); /* as in x^{(i)} */
    if (base == LAST_FUNCTION && (equals(exponent, "-1") || equals(exponent, "−1")) && r->dialect)
        TRY(say_key(r, "inverse:"));
    else if (!is_said && (equals(sign, "'") || equals(sign, "″")))
        TRY(read_formula(r, exponent));
    else if (!is_said)
        TRY(read_after(r, is_label ? "superscript:" : "^", exponent));
    r->last = base == LAST_FUNCTION || equals(sign, "*") ? LAST_FUNCTION : LAST_OPERAND;
    return UTTER_OK;
}

static utter_status read_index(formula_reader *r, const char *key, byte_string index)
{
    const atom_kind base = r->last;
    const UChar32 base_sign = r->last_sign;
    TRY(read_after(r, key, index));
    r->last_sign = base_sign;
    r->last = base == LAST_FUNCTION ? base : LAST_OPERAND;
    return UTTER_OK;
}

typedef struct {
    byte_string lower, upper;
} limits;

static limits take_limits(byte_string *text)
{
    byte_string lower = { 0 }, upper = { 0 };
    for (byte_string rest = *text;; *text = rest) {
        const byte_string token = take_token(&rest);
        if (equals(token, "_"))
            lower = take_argument(&rest);
        else if (equals(token, "^"))
            upper = take_argument(&rest);
        else if (!equals(token, "\\limits") && !equals(token, "\\nolimits"))
            return (limits){ lower, upper };
    }
}

/* `key` comes before a lower limit that has no upper one. */
static utter_status read_limits(formula_reader *r, const char *key, limits l)
{
    if (l.lower.size) TRY(read_after(r, l.upper.size ? "from:" : key, l.lower));
    return l.upper.size ? read_after(r, "to:", l.upper) : UTTER_OK;
}

/* A sum, a product, an integral or a limit. */
static utter_status read_large_operator(formula_reader *r, byte_string sign, byte_string *text)
{
    TRY(say(r, "operator", sign));
    r->in_limit = starts_with(sign, "lim");
    TRY(read_limits(r, r->in_limit ? "as:" : "over:", take_limits(text)));
    r->in_limit = false;
    r->last = LAST_OPERATOR;
    return next_character(text) ? say_key(r, "of:") : UTTER_OK;
}

/* An index on a group that says where its variable runs, as in \{x_n\}_{n=1}^\infty. */
static utter_status read_range(formula_reader *r, byte_string *text)
{
    byte_string rest = *text;
    const limits l = take_limits(&rest);
    if (!r->dialect || !count_tokens(l.lower, "|\\in|\\ge|\\geq|=")) return UTTER_OK;
    *text = rest;
    r->needs_comma = true;
    TRY(read_limits(r, "for:", l));
    r->needs_comma = true;
    return UTTER_OK;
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

/* A bar that stands alone, as in "P(A|B)", "{x | x > 0}" and "3 | 6". */
static utter_status read_separator(formula_reader *r)
{
    if (!r->dialect) return say_key(r, "∣");
    if (r->bracket == '{') return say_key(r, "such:");
    const bool follows_integer =
        r->last == LAST_NUMBER || (r->depth == 1 && unicode_among(r->last_sign, U"abcdkmnpq"));
    return say_key(r, follows_integer ? "divides:" : "∣");
}

/* A bar opens or closes an absolute value or a norm, or has an index, or stands alone. */
static utter_status read_bar(formula_reader *r, byte_string bar, byte_string *text)
{
    byte_string rest = *text;
    const UChar32 next = next_character(&rest);
    if (r->open_bars && r->last != LAST_OPERATOR) {
        r->open_bars--;
        r->needs_comma = next != '^' && next != '_';
        return UTTER_OK;
    }
    if (next == '_' && r->dialect) {
        const limits l = take_limits(text);
        if (l.upper.size) TRY(say_key(r, "evaluated:"));
        return read_limits(r, count_tokens(l.lower, "|=") ? "at:" : "restricted:", l);
    }
    /* A capital is a set, a matrix or a random variable, and each of them has a size. */
    const bool is_sized = u_isupper(next) && character_at(rest, 1) != '(';
    const bool is_separator = r->bracket == '{' && r->last != LAST_OPERATOR;
    while (rest.size && !is_separator) {
        const byte_string other = sign_of(take_token(&rest));
        if (other.size != bar.size || memcmp(other.data, bar.data, bar.size) != 0) continue;
        r->open_bars++;
        return say_key(r, equals(bar, "‖") ? "norm:" : is_sized ? "size:" : "abs:");
    }
    return read_separator(r);
}

static utter_status read_within(formula_reader *r, char bracket, byte_string inside)
{
    const char outer = r->bracket;
    r->bracket = bracket;
    r->last_sign = 0;
    TRY(read_operand(r, inside));
    r->bracket = outer;
    r->last = LAST_GROUP;
    return UTTER_OK;
}

/* What follows "\{". */
static utter_status read_set(formula_reader *r, byte_string *text)
{
    byte_string inside = { text->data, 0 };
    for (int depth = 1; depth && text->size;) {
        const byte_string token = take_token(text);
        depth += !!find_key("|\\{|\\lbrace", token) - !!find_key("|\\}|\\rbrace", token);
        if (depth) inside.size = (size_t)(text->data - inside.data);
    }
    if (r->last == LAST_FUNCTION) TRY(say_key(r, "of:"));
    byte_string rest = *text;
    const bool is_sequence = r->dialect && equals(take_limits(&rest).upper, "\\infty");
    TRY(say_key(r, is_sequence ? "sequence:" : "⦃"));
    TRY(read_within(r, '{', inside));
    return read_range(r, text);
}

/* Two things in square brackets are an interval's ends, unless they are a value or an index. In
 * parentheses they are a pair, unless they stand where a set must. One letter is a class. */
static const char *interval_key(const formula_reader *r, char opener, char closer,
                                byte_string inside)
{
    if (opener == '[' && inside.size == 1 && r->last == LAST_OPERATOR) return "bracket:";
    if (count_tokens(inside, "|,") != 1) return NULL;
    if ((opener == '[') != (closer == ']')) return "half:";
    if (r->last != LAST_OPERATOR) return NULL;
    if (opener == '[') return r->last_sign == '=' ? NULL : "closed:";
    return unicode_among(r->last_sign, U"∈∉∩∪∖") || (r->in_mapping && !r->bracket) ? "open:" : NULL;
}

/* Whether a listener must be told where a group starts and ends. */
static bool is_quantity(const formula_reader *r, byte_string inside, bool is_raised)
{
    static const char connectives[] =
        "|\\vee|\\lor|\\wedge|\\land|\\rightarrow|\\to|\\cup|\\cap|\\setminus";
    if (count_tokens(inside, "|\\begin")) return false;
    if (is_compound(inside)) return true;
    if (r->last == LAST_FUNCTION || count_tokens(inside, "|,")) return false;
    byte_string rest = inside;
    take_token(&rest);
    return is_raised ? next_character(&rest) : count_tokens(inside, connectives);
}

static utter_status read_brackets(formula_reader *r, char opener, byte_string *text)
{
    const byte_string inside = take_enclosed(text, opener);
    const char closer = (char)(inside.data + inside.size < text->data ? text->data[-1] : 0);
    const bool is_raised = next_character(text) == '^' || text->data == r->raised_end;
    if (opener == '{') {
        if (is_raised) r->raised_end = inside.data + inside.size;
        return read_formula(r, inside);
    }
    const char *interval = interval_key(r, opener, closer, inside);
    const bool is_marked = is_quantity(r, inside, is_raised);
    const bool follows_factor = r->last == LAST_GROUP && !unicode_among(r->last_sign, U"fgh");
    const bool is_product = r->last == LAST_NUMBER || follows_factor || is_marked;
    if (interval)
        TRY(say_key(r, interval));
    else if (r->last != LAST_OPERATOR && (opener != '[' || r->last_sign != U'ℝ'))
        TRY(say_key(r, r->last != LAST_FUNCTION && is_product ? "·" : "of:"));
    if (take_ordinal_ending(text)) { /* (n+1)^{st} is "n plus first" */
        r->ordinal_end = trimmed(inside).data + trimmed(inside).size;
        return read_formula(r, inside);
    }
    if (is_marked) TRY(say_key(r, "group:"));
    TRY(read_within(r, '(', inside));
    r->needs_comma |= is_marked;
    return read_range(r, text);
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

/* The key of a sign whose reading depends on what is around it, or NULL. */
static const char *key_in_context(formula_reader *r, UChar32 c, byte_string rest)
{
    const UChar32 next = next_character(&rest);
    if (c == '.' && r->last == LAST_NUMBER && is_ascii_letter(next)) return "point:";
    if (c == U'∼') return memchr(rest.data, '(', rest.size) ? NULL : "tilde:";
    if (c == ':' && r->bracket == '{') return "such:";
    if (c == ':' && r->last == LAST_NUMBER && is_ascii_digit(next)) return "ratio:";
    if (c == ':' && count_tokens(rest, "|\\to|\\rightarrow|\\longrightarrow|→")) {
        r->in_mapping = true;
        return "from:";
    }
    if (c != U'→') return NULL;
    const bool is_mapping = r->in_mapping;
    r->in_mapping = false;
    if (r->in_limit) return "approaches:";
    if (is_mapping || starts_with(rest, "\\mathbb")) return "to:";
    /* An arrow after a capital, or before a statement, is an implication or a map. */
    const bool follows_capital =
        u_isupper(r->last_sign) && !is_ascii_digit(next) && !starts_with(rest, "\\infty");
    const bool leads_to_statement = character_at(rest, u_isupper(next) ? 1 : 0) == '(' ||
                                    starts_with(rest, "\\neg") || starts_with(rest, "\\lnot");
    return follows_capital || leads_to_statement ? "arrow:" : "goes:";
}

static utter_status read_letter(formula_reader *r, byte_string letter, byte_string *text)
{
    const UChar32 c = character_at(letter, 0);
    r->last = u_isupper(c) || unicode_among(c, U"fghpquvσφψ") ? LAST_FUNCTION : LAST_OPERAND;
    if (letter.size > utf8_length(*letter.data)) return say(r, "operator", letter);
    if (text->data != r->ordinal_end && !take_ordinal_ending(text))
        return say(r, "variable", letter);
    bool is_said;
    TRY(try_saying(r, "nth letter", letter, &is_said));
    if (is_said) return UTTER_OK;
    TRY(say(r, "variable", letter));
    return buffer_printf(r->words, "-th");
}

static utter_status read_sign(formula_reader *r, byte_string sign, byte_string *text)
{
    const UChar32 c = character_at(sign, 0);
    if (find_key(WITH_LIMITS, sign)) return read_large_operator(r, sign, text);
    if (find_key(FUNCTIONS, sign)) return read_function(r, sign, text);
    if (unicode_among(c, U"¦‖")) return read_bar(r, sign, text);
    if (c == U'∣') return read_separator(r);
    if (c == U'⦃') return read_set(r, text);
    const char *key = r->dialect ? key_in_context(r, c, *text) : NULL;
    const bool is_bound = unicode_among(r->last_sign, U"∀∃") && next_character(text) == '(';
    if (c != '\'')
        r->last_sign = r->is_blackboard && unicode_among(c, U"NZQRCF") ? (UChar32)U'ℝ' : c;
    r->is_blackboard = false;
    if (key) return say_key(r, key);
    if (unicode_among(c, U",;:") || (c == '&' && r->in_matrix)) r->needs_comma = true;
    if (unicode_among(c, U",;:&")) r->last = LAST_OPERATOR;
    if (unicode_among(c, U",;:&.~})]⌋⌉⟨⟩\\")) return UTTER_OK;
    if (u_isalpha(c) || unicode_among(c, U"∞∅")) {
        TRY(read_letter(r, sign, text));
        if (is_bound) r->last = LAST_OPERATOR, r->needs_comma = true;
        return UTTER_OK;
    }
    if (c == '\'' && r->last == LAST_GROUP) r->last = LAST_FUNCTION;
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
    r->is_blackboard = equals(name, "mathbb");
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

static utter_status read_atom(formula_reader *r, byte_string *text)
{
    const size_t word = word_size(*text);
    if (word) return read_sign(r, take_bytes(text, word), text);
    char number[LONGEST_NUMBER];
    const byte_string digits = take_number(text, number);
    if (digits.size) {
        const bool is_ordinal = text->data == r->ordinal_end || take_ordinal_ending(text);
        r->last_sign = 0;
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
