#include "text/utf8_decoder.h"

#include <string.h>

enum { BYTE_ORDER_MARK = 0xFEFF, KEPT_BYTES = 1 << 16 };

static const char not_utf8[] = "is not valid UTF-8";

static utter_status refuse(utf8_decoder *in, const char *why)
{
    in->refusal = why;
    return fail(UTTER_EFORMAT, "line %zu of the text %s; save it as UTF-8, or give its encoding",
                in->line_breaks + 1, why);
}

static utter_status take_code_point(utf8_decoder *in, UChar32 c)
{
    if (c == 0) return refuse(in, "has a NUL byte, as UTF-16 and binary files do");
    const UChar32 previous = in->previous;
    in->previous = c;
    in->line_breaks += c == '\r' || (c == '\n' && previous != '\r');
    in->has_text = in->has_text || !(u_isUWhiteSpace(c) || (c == BYTE_ORDER_MARK && !previous));
    return unicode_append(&in->text, c);
}

static utter_status take_byte(utf8_decoder *in, uint8_t byte)
{
    if (in->partial_size == 0) {
        if (U8_IS_SINGLE(byte)) return take_code_point(in, byte);
        if (byte >= 0xFE && !in->previous) return refuse(in, "starts as UTF-16 does");
        if (!U8_IS_LEAD(byte)) return refuse(in, not_utf8);
    } else if (!U8_IS_TRAIL(byte)) {
        return refuse(in, not_utf8);
    }
    in->partial[in->partial_size++] = byte;
    if ((size_t)in->partial_size < utf8_length((char)in->partial[0])) return UTTER_OK;

    UChar32 c;
    int used = 0;
    U8_NEXT(in->partial, used, in->partial_size, c);
    in->partial_size = 0;
    return c < 0 ? refuse(in, not_utf8) : take_code_point(in, c);
}

/* Moves no more than has been read, so that the cost for each byte is constant. */
static void forget_read_text(utf8_decoder *in)
{
    const size_t unread = in->text.size - in->read;
    if (in->read == 0 || in->read < unread) return;
    memmove(in->text.data, in->text.data + in->read, unread);
    buffer_set_size(&in->text, unread);
    in->forgotten += in->read;
    in->read = 0;
    if (unread == 0 && in->text.capacity > KEPT_BYTES) buffer_free(&in->text);
}

utter_status utf8_decoder_write(utf8_decoder *in, const char *bytes, size_t size)
{
    if (in->refusal) return refuse(in, in->refusal);
    forget_read_text(in);
    for (size_t i = 0; i < size; i++)
        TRY(take_byte(in, (uint8_t)bytes[i]));
    return UTTER_OK;
}

utter_status utf8_decoder_end(utf8_decoder *in)
{
    if (in->refusal) return refuse(in, in->refusal);
    if (in->partial_size) return refuse(in, "ends in the middle of a UTF-8 character");
    if (!in->has_text) return fail(UTTER_EEMPTY, "the text is empty; give some words to speak");
    return UTTER_OK;
}

UChar32 utf8_decoder_next(utf8_decoder *in, span *source)
{
    while (in->read < in->text.size) {
        const char *next = in->text.data + in->read;
        const UChar32 c = unicode_next(&next), previous = in->last_read;
        source->start = in->forgotten + in->read;
        in->read = (size_t)(next - in->text.data);
        source->end = in->forgotten + in->read;
        in->last_read = c;
        if ((c == BYTE_ORDER_MARK && !previous) || (c == '\n' && previous == '\r')) continue;
        return c == '\r' ? '\n' : c;
    }
    return 0;
}

void utf8_decoder_free(utf8_decoder *in)
{
    buffer_free(&in->text);
}
