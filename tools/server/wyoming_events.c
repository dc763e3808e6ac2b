#include "server/wyoming_events.h"

#include <string.h>

static bool check_size(size_t size, uint32_t limit, const char *name, problem *p)
{
    return size <= limit ||
           refuse(p, TOO_LARGE, NULL, "request_too_large",
                  "an event is over %u bytes; send less, or raise the server's limit %s", limit,
                  name);
}

/* A web page can post to any port. Its first line is no JSON, which ends the connection. */
static bool parse_header(wyoming_event *e, const server_limits *limits, problem *p)
{
    const fields *h = &e->header;
    if (!fields_parse(&e->header, &e->payload, p))
        return p->status == BAD_REQUEST &&
               invalid(p, NULL,
                       "this port speaks Wyoming, not HTTP; send each event as a line "
                       "that is a JSON object");
    if (!field_text(h, "type", &e->type) ||
        !field_count(h, "data_length", 0, UINT32_MAX, &e->data_size) ||
        !field_count(h, "payload_length", 0, UINT32_MAX, &e->payload_size))
        return false;
    json_t *data = field(h, "data");
    if (!e->type || (data && !json_is_object(data)))
        return invalid(p, NULL, "an event is malformed; give it a type, and an object as its data");
    e->data = (fields){ data ? json_incref(data) : json_object(), p, false };
    return (e->data.object || no_memory(p)) &&
           check_size(e->data_size, limits->json_bytes, "json_bytes", p) &&
           check_size(e->payload_size, limits->upload_bytes, "upload_bytes", p);
}

static bool parse_data(wyoming_event *e, problem *p)
{
    fields more = { 0 };
    const bool ok = fields_parse(&more, &e->payload, p) &&
                    (json_object_update(e->data.object, more.object) == 0 || no_memory(p));
    json_decref(more.object);
    return ok;
}

/* Adds bytes to the current part, which has `wanted` in all. Returns whether it is whole. */
static bool fill_part(wyoming_event *e, const char *data, size_t size, size_t wanted, size_t *used)
{
    const size_t lacking = wanted - e->payload.size, left = size - *used;
    const size_t count = left < lacking ? left : lacking;
    bytes_add(&e->payload, data + *used, count);
    *used += count;
    e->size += count;
    return e->payload.size == wanted;
}

bool wyoming_read(wyoming_event *e, const char *data, size_t size, size_t *used,
                  const server_limits *limits, problem *p)
{
    *used = 0;
    if (e->stage == EVENT_HEADER) {
        const char *end = memchr(data, '\n', size);
        const size_t wanted = end ? e->payload.size + (size_t)(end + 1 - data) : SIZE_MAX;
        const bool is_whole = fill_part(e, data, size, wanted, used);
        if (!check_size(e->size, limits->json_bytes, "json_bytes", p) ||
            (is_whole && !parse_header(e, limits, p)))
            return false;
        if (is_whole) e->stage = e->data_size ? EVENT_DATA : EVENT_PAYLOAD;
    }
    if (e->stage == EVENT_DATA && fill_part(e, data, size, e->data_size, used)) {
        if (!parse_data(e, p)) return false;
        e->stage = EVENT_PAYLOAD;
    }
    if (e->stage == EVENT_PAYLOAD && fill_part(e, data, size, e->payload_size, used))
        e->stage = EVENT_WHOLE;
    return bytes_whole(&e->payload, p);
}

void wyoming_reset(wyoming_event *e)
{
    json_decref(e->header.object);
    json_decref(e->data.object);
    bytes_free(&e->payload);
    *e = (wyoming_event){ 0 };
}

/* The data follows the line, since clients read a line of 64 kB at most. */
void wyoming_write(bytes *out, const char *type, json_t *data, const void *payload, size_t size)
{
    bytes json = { 0 };
    bytes_add_json(&json, data);
    bytes_print(out, "{\"type\":\"%s\",\"data_length\":%zu,\"payload_length\":%zu}\n", type,
                json.size, size);
    bytes_add(out, json.data, json.size);
    bytes_add(out, payload, size);
    out->failed |= json.failed;
    bytes_free(&json);
}
