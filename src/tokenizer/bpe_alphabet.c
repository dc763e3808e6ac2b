#include "tokenizer/bpe_alphabet.h"

#include "text/unicode.h"

enum {
    DELETE = 0x7F,
    NO_BREAK_SPACE = 0xA0,
    SOFT_HYPHEN = 0xAD,
    /* The letters for the three stretches of invisible bytes. */
    FOR_NUL = 0x100,
    FOR_DELETE = FOR_NUL + ' ' + 1,
    FOR_SOFT_HYPHEN = FOR_DELETE + NO_BREAK_SPACE - DELETE + 1,
};

static UChar32 letter_of(uint8_t byte)
{
    if (byte <= ' ') return FOR_NUL + byte;
    if (byte >= DELETE && byte <= NO_BREAK_SPACE) return FOR_DELETE + byte - DELETE;
    return byte == SOFT_HYPHEN ? FOR_SOFT_HYPHEN : byte;
}

/* Meaningless for what is not a letter, which letter_of() then fails to give back. */
static uint8_t byte_of(UChar32 letter)
{
    if (letter == FOR_SOFT_HYPHEN) return SOFT_HYPHEN;
    return (uint8_t)(letter >= FOR_DELETE ? letter - FOR_DELETE + DELETE : letter);
}

utter_status alphabet_spell(byte_string bytes, buffer *spelling)
{
    for (size_t i = 0; i < bytes.size; i++)
        TRY(unicode_append(spelling, letter_of((uint8_t)bytes.data[i])));
    return UTTER_OK;
}

bool alphabet_read(byte_string spelling, char *bytes, size_t *size)
{
    *size = 0;
    for (size_t at = 0; at < spelling.size;) {
        UChar32 letter;
        U8_NEXT(spelling.data, at, spelling.size, letter);
        const uint8_t byte = byte_of(letter);
        if (letter_of(byte) != letter) return false;
        bytes[(*size)++] = (char)byte;
    }
    return true;
}
