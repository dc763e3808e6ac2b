#include "tokenizer/bpe_split.h"

#include <string.h>

#include "text/unicode.h"

typedef enum { LETTER, NUMBER, SPACE, OTHER } kind;

static kind next_kind(const char **at)
{
    const UChar32 c = unicode_next(at);
    const uint32_t category = U_GET_GC_MASK(c);
    if (category & U_GC_L_MASK) return LETTER;
    if (category & U_GC_N_MASK) return NUMBER;
    return u_isUWhiteSpace(c) ? SPACE : OTHER;
}

static size_t contraction_size(byte_string text)
{
    static const char *const contractions[] = { "'s", "'t", "'re", "'ve", "'m", "'ll", "'d" };
    if (text.data[0] != '\'') return 0;
    for (size_t i = 0; i < COUNT_OF(contractions); i++) {
        const size_t size = strlen(contractions[i]);
        if (size <= text.size && memcmp(text.data, contractions[i], size) == 0) return size;
    }
    return 0;
}

size_t bpe_word_size(byte_string text)
{
    const size_t contraction = contraction_size(text);
    if (contraction) return contraction;

    /* A leading space goes with whatever follows it. */
    const char *const end = text.data + text.size;
    const char *last = text.data + (text.data[0] == ' ' && text.size > 1), *at = last;
    const kind run = next_kind(&at);
    for (const char *next = at; at < end && next_kind(&next) == run; at = next)
        last = at;

    /* White space leaves its last character to the next word. */
    if (run == SPACE && at < end && last > text.data) at = last;
    return (size_t)(at - text.data);
}

static kind next_plain_kind(const char **at)
{
    const UChar32 c = unicode_next(at);
    if (unicode_is(c, U_GC_L_MASK | U_GC_M_MASK | U_GC_ND_MASK | U_GC_PC_MASK)) return LETTER;
    return u_isUWhiteSpace(c) ? SPACE : OTHER;
}

size_t bpe_plain_word_size(byte_string text, bool *is_space)
{
    const char *at = text.data;
    const kind run = next_plain_kind(&at);
    for (const char *next = at; at < text.data + text.size && next_plain_kind(&next) == run;)
        at = next;
    *is_space = run == SPACE;
    return (size_t)(at - text.data);
}
