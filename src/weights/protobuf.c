#include "weights/protobuf.h"

uint64_t proto_varint(cursor *c)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        const uint8_t byte = cursor_byte(c);
        if (shift == 63 && byte > 1) break;
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) return value;
    }
    cursor_fail(c, CURSOR_INVALID);
    return 0;
}

bool proto_next(cursor *message, proto_field *field)
{
    if (message->left == 0) return false;
    *field = (proto_field){ .key = proto_varint(message) };
    if (field->key >> 3 == 0) cursor_fail(message, CURSOR_INVALID);

    switch (field->key & 7) {
    case WIRE_VARINT:
        field->bytes = *message;
        field->number = proto_varint(message);
        field->bytes.left -= message->left;
        break;
    case WIRE_BYTES: field->bytes = cursor_take(message, proto_varint(message)); break;
    case WIRE_FIXED32: field->bytes = cursor_take(message, 4); break;
    case WIRE_FIXED64: field->bytes = cursor_take(message, 8); break;
    default: cursor_fail(message, CURSOR_INVALID);
    }
    return !message->fault;
}
