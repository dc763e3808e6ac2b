/* From tokens' bytes to valid UTF-8. As Unicode advises, one U+FFFD replaces each longest run of
 * bytes that could have started a character. */
#include "tokenizer/bpe.h"

#include "text/unicode.h"

enum { REPLACEMENT = 0xFFFD };

/* ICU stops at the first byte that does not fit. */
static bool continues(const bpe_stream *s, char byte)
{
    bpe_stream longer = *s;
    longer.held[longer.held_size++] = byte;
    size_t read = 0;
    U8_FWD_1(longer.held, read, longer.held_size);
    return read == longer.held_size;
}

static utter_status add_byte(bpe_stream *s, char byte, buffer *text)
{
    if (s->held_size && !continues(s, byte)) TRY(bpe_stream_end(s, text));
    if (!s->held_size && !U8_IS_SINGLE(byte) && !U8_IS_LEAD(byte))
        return unicode_append(text, REPLACEMENT);

    s->held[s->held_size++] = byte;
    const size_t size = utf8_length(s->held[0]);
    if (s->held_size < size) return UTTER_OK;
    s->held_size = 0;
    return buffer_append(text, s->held, size);
}

utter_status bpe_stream_add(bpe_stream *s, const char *bytes, size_t size, buffer *text)
{
    for (size_t i = 0; i < size; i++)
        TRY(add_byte(s, bytes[i], text));
    return UTTER_OK;
}

utter_status bpe_stream_end(bpe_stream *s, buffer *text)
{
    if (!s->held_size) return UTTER_OK;
    s->held_size = 0;
    return unicode_append(text, REPLACEMENT);
}
