/* NFC as the tokenizers package does it, from ICU's character data. ICU's own normaliser takes
 * quadratic time over a long run of accents, and knows characters that the package does not.
 *
 * The three steps of Unicode Standard Annex 15: decompose, put the marks in order, compose. */
#include "tokenizer/bpe_vocabulary.h"

#include <stdlib.h>
#include <unicode/unorm2.h>
#include <unicode/utf16.h>

#include "text/unicode.h"

enum {
    KNOWN_VERSION = 9,  /* of Unicode, in the package's tables; it leaves later characters alone */
    MAX_DECOMPOSED = 8, /* UTF-16 units from one code point */
};

typedef struct {
    UChar32 c;
    uint32_t place; /* Keeps the sort stable. */
    uint8_t order;  /* the combining class; 0 for a starter */
} point;

typedef struct {
    const UNormalizer2 *nfc;
    buffer points; /* decomposed, and not yet written */
    buffer *out;
} composer;

size_t bpe_valid_size(byte_string text)
{
    for (size_t at = 0; at < text.size;) {
        const size_t start = at;
        UChar32 c;
        U8_NEXT(text.data, at, text.size, c);
        if (c < 0) return start;
    }
    return text.size;
}

static bool is_known(UChar32 c)
{
    UVersionInfo age;
    u_charAge(c, age);
    return age[0] <= KNOWN_VERSION;
}

static utter_status decompose(composer *co, UChar32 c)
{
    UChar units[MAX_DECOMPOSED];
    UErrorCode error = U_ZERO_ERROR;
    int32_t length = unorm2_getDecomposition(co->nfc, c, units, MAX_DECOMPOSED, &error);
    if (U_FAILURE(error)) return unicode_fail(error);
    if (length < 0) {
        length = 0;
        U16_APPEND_UNSAFE(units, length, c);
    }
    for (int32_t i = 0; i < length;) {
        U16_NEXT_UNSAFE(units, i, c);
        const point p = { c, (uint32_t)(co->points.size / sizeof p),
                          unorm2_getCombiningClass(co->nfc, c) };
        TRY(buffer_append(&co->points, &p, sizeof p));
    }
    return UTTER_OK;
}

static int compare_marks(const void *first, const void *second)
{
    const point *a = first, *b = second;
    return a->order != b->order ? a->order - b->order : a->place < b->place ? -1 : 1;
}

static void order_marks(point *p, size_t count)
{
    for (size_t start = 0, end = 0; start < count; start = ++end) {
        while (end < count && p[end].order)
            end++;
        if (end - start > 1) qsort(p + start, end - start, sizeof *p, compare_marks);
    }
}

/* Returns how many points are left. */
static size_t combine(const UNormalizer2 *nfc, point *p, size_t count)
{
    point *starter = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (starter && (starter == &p[kept - 1] || p[kept - 1].order < p[i].order)) {
            const UChar32 both = unorm2_composePair(nfc, starter->c, p[i].c);
            if (both >= 0) {
                starter->c = both;
                continue;
            }
        }
        if (p[i].order == 0) starter = &p[kept];
        p[kept++] = p[i];
    }
    return kept;
}

static utter_status flush(composer *co)
{
    point *p = (point *)co->points.data;
    size_t count = co->points.size / sizeof *p;
    if (count == 0) return UTTER_OK;
    order_marks(p, count);
    count = combine(co->nfc, p, count);
    for (size_t i = 0; i < count; i++)
        TRY(unicode_append(co->out, p[i].c));
    buffer_set_size(&co->points, 0);
    return UTTER_OK;
}

/* The ASCII that starts the text, less its last character if an accent may follow. */
static size_t plain_size(const char *at, const char *end)
{
    size_t size = 0;
    while (at + size < end && U8_IS_SINGLE(at[size]))
        size++;
    return size - (size && at + size < end);
}

static utter_status compose(composer *co, const char *at, const char *end)
{
    while (at < end) {
        const char *start = at;
        at += plain_size(at, end);
        if (at == start) {
            const UChar32 c = unicode_next(&at);
            if (is_known(c)) {
                if (unorm2_hasBoundaryBefore(co->nfc, c)) TRY(flush(co));
                TRY(decompose(co, c));
                continue;
            }
        }
        TRY(flush(co));
        TRY(buffer_append(co->out, start, (size_t)(at - start)));
    }
    return flush(co);
}

utter_status bpe_compose(byte_string text, buffer *out)
{
    UErrorCode error = U_ZERO_ERROR;
    composer co = { .nfc = unorm2_getNFCInstance(&error), .out = out };
    if (U_FAILURE(error)) return unicode_fail(error);
    const utter_status status = compose(&co, text.data, text.data + text.size);
    buffer_free(&co.points);
    return status;
}
