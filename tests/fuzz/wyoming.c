/* Wyoming's events, which must be the same however their bytes are divided. */
#include <string.h>

#include "fuzz/fuzz.h"

#undef COUNT_OF /* The server has its own. */
#include "server/wyoming_events.h"

const int FUZZ_ROUNDS = 3000;

static const server_limits LIMITS = { .json_bytes = 1000, .upload_bytes = 2000 };

void fuzz_start(void)
{
    static const char *const seeds[] = {
        "{\"type\":\"describe\"}\n{\"type\":\"ping\",\"data\":{\"text\":null}}\r\n",
        "{\"type\": \"synthesize\", \"version\": \"1.11.0\", \"data_length\": 47}\n"
        "{\"text\": \"Zo\\u00eb\", \"voice\": {\"name\": \"kate\"}}",
        "{\"type\":\"audio-chunk\",\"data\":{\"rate\":16000},\"data_length\":11,\"payload_length\":"
        "40}\n{\"width\":2}0123456789\n\n\n\n\n\n\n\n\n\n{}{}{}{}{}0123456789",
    };
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        fuzz_seed((byte_string){ seeds[i], strlen(seeds[i]) });
}

/* Writes the events again, with their types as data. Gives the status of the problem, if any. */
static unsigned copy_events(byte_string input, size_t step, bytes *out)
{
    wyoming_event e = { 0 };
    problem p = { 0 };
    for (size_t at = 0, used; at < input.size; at += used) {
        const size_t size = MIN(step, input.size - at);
        if (!wyoming_read(&e, input.data + at, size, &used, &LIMITS, &p)) {
            require(p.status == BAD_REQUEST || p.status == TOO_LARGE);
            break;
        }
        require(used > 0 && used <= size && e.payload.size <= LIMITS.upload_bytes);
        if (e.stage != EVENT_WHOLE) continue;
        require(e.payload.size == e.payload_size && json_is_object(e.data.object));
        wyoming_write(out, "copy", json_pack("{ss sO}", "type", e.type, "data", e.data.object),
                      e.payload.data, e.payload.size);
        wyoming_reset(&e);
    }
    wyoming_reset(&e);
    return p.status;
}

bool fuzz_try(byte_string input)
{
    bytes whole = { 0 }, divided = { 0 };
    const unsigned status = copy_events(input, SIZE_MAX, &whole);
    assert_int_equal(copy_events(input, 1 + input.size % 7, &divided), status);
    require(whole.size == divided.size && !whole.failed &&
            memcmp(bytes_text(&whole), bytes_text(&divided), whole.size) == 0);
    bytes_free(&whole);
    bytes_free(&divided);
    return status == 0;
}
