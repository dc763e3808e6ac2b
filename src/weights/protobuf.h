/* The wire format of Protocol Buffers, a field at a time. */
#ifndef UTTER_WEIGHTS_PROTOBUF_H
#define UTTER_WEIGHTS_PROTOBUF_H

#include "weights/cursor.h"

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

/* A key joins a field's number and wire type, so a field of the wrong type is an unknown one. */
#define PROTO_KEY(number, wire) ((number) << 3 | (wire))

typedef struct {
    uint64_t key;
    uint64_t number; /* the value of a varint */
    cursor bytes;    /* the value as stored; for a varint, a packed list of one */
} proto_field;

uint64_t proto_varint(cursor *c);

/* False at the end of the message, or at a fault, which the cursor keeps. */
bool proto_next(cursor *message, proto_field *field);

#endif
