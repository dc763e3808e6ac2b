#include "text/normalise/rules.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unicode/unorm2.h>
#include <unicode/uregex.h>
#include <unicode/ustring.h>

#include "text/normalise/number_words.h"
#include "text/origin.h"

enum { MOST_GROUPS = 10, DEEPEST_READING = 4, DEEPEST_OPTION = 2, FIRST_GREEK = 0x370 };

static const dialect *const dialects[] = { &BRITISH_ENGLISH, &AMERICAN_ENGLISH };

/* ICU's objects are slow to make and keep state. So each is made at its first use, is kept for the
 * life of the process, and is used under this lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static URegularExpression *compiled[COUNT_OF(dialects)][MOST_RULES];
static number_speller spellers[COUNT_OF(dialects)];

static size_t index_of(const dialect *d)
{
    size_t i = 0;
    while (i + 1 < COUNT_OF(dialects) && dialects[i] != d)
        i++;
    return i;
}

const dialect *dialect_for(const char *locale)
{
    const size_t length = strcspn(locale, "_-");
    char region[3] = "";
    for (size_t i = 0; i < 2 && locale[length] && locale[length + 1 + i]; i++)
        region[i] = (char)u_toupper((uint8_t)locale[length + 1 + i]);
    for (size_t i = 0; i < COUNT_OF(dialects); i++) {
        const dialect *d = dialects[i];
        if (strlen(d->language) != length || strncasecmp(locale, d->language, length) != 0)
            continue;
        if (!d->regions || find_key(d->regions, (byte_string){ region, strlen(region) })) return d;
    }
    return NULL;
}

/* ---- Patterns -------------------------------------------------------------------------------- */

static utter_status append_keys(const word_list *l, buffer *pattern)
{
    const char *before = "(?:";
    for (const char *key = l->entries; (key = strchr(key, '|')); before = "|") {
        key++;
        const int size = 1 + (int)strcspn(key + 1, "|="); /* A key may start with "=". */
        TRY(buffer_printf(pattern, "%s\\Q%.*s\\E", before, size, key));
    }
    return buffer_printf(pattern, ")");
}

static utter_status expand_pattern(const rule_book *book, const char *p, buffer *pattern)
{
    while (*p) {
        const word_list *l = *p == '<' ? find_list(book, p + 1, strcspn(p + 1, ">")) : NULL;
        const size_t size = l ? strlen(l->name) + 2 : *p == '\\' ? 2 : 1;
        TRY(l                           ? append_keys(l, pattern)
            : strncmp(p, "\\d", 2) == 0 ? buffer_printf(pattern, "[0-9]")
                                        : buffer_append(pattern, p, size));
        p += size;
    }
    return UTTER_OK;
}

static utter_status compile(const rule_book *book, const rule *r, URegularExpression **out)
{
    buffer pattern = { 0 };
    const utter_status status = expand_pattern(book, r->pattern, &pattern);
    UErrorCode error = U_ZERO_ERROR;
    UText text = UTEXT_INITIALIZER;
    utext_openUTF8(&text, buffer_text(&pattern), (int64_t)pattern.size, &error);
    if (status == UTTER_OK) *out = uregex_openUText(&text, 0, NULL, &error);
    utext_close(&text);
    buffer_free(&pattern);
    return U_FAILURE(error) ? unicode_fail(error) : status;
}

typedef struct {
    const dialect *dialect;
    const char *kind;
    byte_string text;
    int depth;
} reading;

/* A text in the form that ICU matches three times as fast as UTF-8. */
typedef struct {
    buffer units; /* UChar */
    int32_t length, at;
} utf16_text;

static utter_status convert(byte_string text, size_t at, utf16_text *out)
{
    TRY(buffer_reserve(&out->units, text.size * sizeof(UChar)));
    UChar *units = (UChar *)out->units.data;
    UErrorCode error = U_ZERO_ERROR;
    int32_t rest = 0;
    u_strFromUTF8(units, (int32_t)at, &out->at, text.data, (int32_t)at, &error);
    u_strFromUTF8(units + out->at, (int32_t)(text.size - at), &rest, text.data + at,
                  (int32_t)(text.size - at), &error);
    out->length = out->at + rest;
    return U_FAILURE(error) ? unicode_fail(error) : UTTER_OK;
}

static const char *after_units(const char *text, int32_t count)
{
    for (; count > 0; text += utf8_length(*text))
        count -= utf8_length(*text) == U8_MAX_LENGTH ? 2 : 1;
    return text;
}

/* groups[0] is empty if it does not match. */
static utter_status try_rule(const reading *r, size_t index, const utf16_text *text,
                             byte_string *groups)
{
    const rule_book *book = r->dialect->book;
    URegularExpression **regex = &compiled[index_of(r->dialect)][index];
    if (!*regex) TRY(compile(book, &book->rules[index], regex));

    UErrorCode error = U_ZERO_ERROR;
    uregex_setText(*regex, (const UChar *)text->units.data, text->length, &error);
    const bool matches = (r->kind ? uregex_matches : uregex_lookingAt)(*regex, text->at, &error);
    const int count = matches ? uregex_groupCount(*regex, &error) + 1 : 0;
    for (int i = 0; i < MOST_GROUPS; i++) {
        const int32_t start = i < count ? uregex_start(*regex, i, &error) : -1;
        groups[i] = (byte_string){ 0 };
        if (start < 0) continue;
        const char *first = after_units(r->text.data, start);
        const char *end = after_units(first, uregex_end(*regex, i, &error) - start);
        groups[i] = (byte_string){ first, (size_t)(end - first) };
    }
    return U_FAILURE(error) ? unicode_fail(error) : UTTER_OK;
}

/* ---- Tokens ---------------------------------------------------------------------------------- */

/* A digit, a sign such as "½", or an operator. */
static bool is_arithmetic(UChar32 c)
{
    return unicode_is(c, U_GC_N_MASK | U_GC_SM_MASK);
}

static bool is_by_number(byte_string text, span word)
{
    const char *before = text.data + word.start;
    if (before > text.data && strchr(" -", before[-1])) before--;
    if (before > text.data && is_arithmetic(unicode_previous(&before))) return true;
    word.end += character_at(text, word.end) == '.';
    word.end += character_at(text, word.end) == ' ';
    return is_arithmetic(character_at(text, word.end));
}

static unsigned kinds_of_word(const rule_book *book, byte_string text, size_t at)
{
    const size_t end = token_end(text, at);
    byte_string word = { text.data + at, 0 }; /* without an "'s" */
    unsigned kinds = AT_CAPITALS;
    for (; at + word.size < end && word.data[word.size] != '\''; word.size++)
        if (word.data[word.size] < 'A' || word.data[word.size] > 'Z') kinds = 0;
    if (is_by_number(text, (span){ at, end })) kinds |= AT_BY_NUMBER;
    if (character_at(text, at) >= FIRST_GREEK) kinds |= AT_SIGN; /* as "π" and "ℝ" may be */

    const UChar32 next = character_at(text, end);
    if (unicode_is(next, U_GC_N_MASK | U_GC_SC_MASK) ||
        (unicode_among(next, U".@:/_+#-") && character_at(text, end + 1) > ' ') || next == '/')
        kinds |= AT_JOINED;
    for (const word_list *l = book->lists; l < book->lists + book->list_count; l++)
        if (l->starts && find_key(l->entries, word)) return kinds | AT_LISTED;
    return kinds;
}

static unsigned kinds_at(const rule_book *book, byte_string text, size_t at)
{
    const UChar32 c = character_at(text, at);
    if (c >= '0' && c <= '9') return AT_DIGIT;
    if (is_letter(c)) return kinds_of_word(book, text, at);
    /* Prose's own punctuation starts no rule, unless it stands alone, or a number or an operator is
     * beside it. */
    const UChar32 next = character_at(text, at + 1);
    if (c != ' ' && at && text.data[at - 1] == next && unicode_among(next, U" '\"")) return AT_SIGN;
    const bool ends_clause =
        unicode_among(c, U".,:;!") && (next <= ' ' || next == '"' || next == '\'');
    const bool is_plain = unicode_among(c, U" ?)") || (ends_clause && c != '!') ||
                          ((ends_clause || c == '"' || (c == '\'' && next != '(')) &&
                           !is_by_number(text, (span){ at, at + 1 }));
    return is_plain ? 0 : AT_SIGN;
}

/* ---- Templates ------------------------------------------------------------------------------- */

static utter_status match(const reading *r, size_t at, size_t limit, buffer *words, size_t *end);

static utter_status read_all(const reading *r, buffer *words)
{
    for (size_t at = 0, end; at < r->text.size; at = end) {
        end = at;
        if (r->depth < DEEPEST_READING) TRY(match(r, at, r->text.size, words, &end));
        if (end == at) {
            end = token_end(r->text, at);
            TRY(buffer_append(words, r->text.data + at, end - at));
        } else if (end < r->text.size && u_isalnum(character_at(r->text, end))) {
            TRY(buffer_append(words, " ", 1));
        }
    }
    return UTTER_OK;
}

static utter_status read_again(const reading *r, byte_string a, byte_string b, buffer *words)
{
    char *text = string_printf("%.*s%.*s", (int)a.size, a.data, (int)b.size, b.size ? b.data : "");
    if (!text) return fail_memory();
    const utter_status status =
        read_all(&(reading){ r->dialect, NULL, { text, strlen(text) }, r->depth + 1 }, words);
    free(text);
    return status;
}

/* Reads raised or lowered characters as their plain forms. */
static utter_status read_plain(const reading *r, byte_string text, buffer *words)
{
    buffer plain = { 0 };
    UErrorCode error = U_ZERO_ERROR;
    const UNormalizer2 *nfkc = unorm2_getNFKCInstance(&error);
    utter_status status = UTTER_OK;
    for (const char *p = text.data; status == UTTER_OK && p < text.data + text.size;) {
        UChar unit[2] = { ' ' };
        unorm2_getRawDecomposition(nfkc, unicode_next(&p), unit, COUNT_OF(unit), &error);
        status = U_FAILURE(error) ? unicode_fail(error) : unicode_append(&plain, *unit);
    }
    if (status == UTTER_OK)
        status = read_again(r, (byte_string){ plain.data, plain.size }, (byte_string){ 0 }, words);
    buffer_free(&plain);
    return status;
}

/* `call` is such as "unit 2 1}". */
static utter_status fill_in(const reading *r, const char *call, const byte_string *groups,
                            buffer *words, bool *is_missing)
{
    char name[LONGEST_KEY];
    const size_t length = strcspn(call, " ");
    snprintf(name, sizeof name, "%.*s", (int)length, call);
    const byte_string a = groups[call[length + 1] - '0'];
    const byte_string b =
        call[length + 2] == ' ' ? groups[call[length + 3] - '0'] : (byte_string){ 0 };
    *is_missing |= !a.data;
    if (!a.data) return UTTER_OK;
    if (strcmp(name, "read") == 0) return read_again(r, a, b, words);
    if (strcmp(name, "read_plain") == 0) return read_plain(r, a, words);

    number_speller *speller = &spellers[index_of(r->dialect)];
    speller->dialect = r->dialect;
    number_fn *function = number_function(name);
    if (function) return function(speller, a, b, words);
    if (find_list(r->dialect->book, name, length)) return list_word(r->dialect, name, a, b, words);
    return list_word(r->dialect, "noun", (byte_string){ name, length }, a, words);
}

static utter_status fill_template(const reading *r, const char *p, const byte_string *groups,
                                  buffer *words)
{
    struct {
        size_t start;
        bool is_missing;
    } options[DEEPEST_OPTION + 1] = { { 0 } }, *option = options;
    for (; *p; p++) {
        if (*p == '[') {
            option++;
            option->start = words->size, option->is_missing = false;
        } else if (*p == ']') {
            if (option->is_missing) buffer_set_size(words, option->start);
            option--;
        } else if (*p == '{') {
            TRY(fill_in(r, p + 1, groups, words, &option->is_missing));
            p = strchr(p, '}');
        } else {
            TRY(buffer_append(words, p, 1));
        }
    }
    return UTTER_OK;
}

static bool applies(const reading *r, const rule *candidate, unsigned kinds, const char *first)
{
    const unsigned order = candidate->when & (IF_DAY_FIRST | IF_MONTH_FIRST);
    if (order && order != r->dialect->order) return false;
    if (r->kind)
        return candidate->kind &&
               find_key(candidate->kind, (byte_string){ r->kind, strlen(r->kind) });
    return !candidate->kind && candidate->when & kinds &&
           (!candidate->signs || strstr(candidate->signs, first));
}

static utter_status match(const reading *r, size_t at, size_t limit, buffer *words, size_t *end)
{
    const rule_book *book = r->dialect->book;
    const unsigned kinds = kinds_at(book, r->text, at);
    *end = at;
    if (!kinds && !r->kind) return UTTER_OK;

    char first[U8_MAX_LENGTH + 1] = ""; /* the character at `at` */
    if (at < r->text.size) memcpy(first, r->text.data + at, utf8_length(r->text.data[at]));
    utf16_text text = { 0 };
    utter_status status = convert(r->text, at, &text);
    for (size_t i = 0; status == UTTER_OK && *end == at && i < MIN(book->rule_count, MOST_RULES);
         i++) {
        if (!applies(r, &book->rules[i], kinds, first)) continue;
        byte_string groups[MOST_GROUPS];
        if ((status = try_rule(r, i, &text, groups)) != UTTER_OK) break;
        const size_t match_end = at + groups[0].size;
        if (match_end == at || match_end > limit || (r->kind && match_end < limit)) continue;
        *end = match_end;
        status = fill_template(r, book->rules[i].words, groups, words);
    }
    buffer_free(&text.units);
    return status;
}

utter_status rules_match(const dialect *d, const char *kind, byte_string text, size_t at,
                         size_t limit, buffer *words, size_t *end)
{
    pthread_mutex_lock(&lock);
    const utter_status status = match(&(reading){ d, kind, text, 0 }, at, limit, words, end);
    pthread_mutex_unlock(&lock);
    return status;
}
