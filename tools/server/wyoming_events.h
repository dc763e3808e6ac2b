/* The framing of Wyoming, Home Assistant's protocol for voice. An event is a line of JSON with its
 * "type", then "data_length" bytes of JSON that add to the line's "data", and then "payload_length"
 * bytes of sound. */
#ifndef UTTER_SERVER_WYOMING_EVENTS_H
#define UTTER_SERVER_WYOMING_EVENTS_H

#include "server/fields.h"
#include "server/server.h"

/* Starts zeroed. The first three fields are valid once it is whole. */
typedef struct {
    const char *type;
    fields data;
    bytes payload; /* or the part that is being read */

    enum { EVENT_HEADER, EVENT_DATA, EVENT_PAYLOAD, EVENT_WHOLE } stage;
    fields header;
    uint32_t data_size, payload_size;
    size_t size; /* of all that has come */
} wyoming_event;

/* Takes bytes, up to the event's end. */
bool wyoming_read(wyoming_event *e, const char *data, size_t size, size_t *used,
                  const server_limits *limits, problem *p);

void wyoming_reset(wyoming_event *e); /* for the next event, or at the end */

/* Takes the data. */
void wyoming_write(bytes *out, const char *type, json_t *data, const void *payload, size_t size);

#endif
