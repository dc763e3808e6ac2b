#include "audio/inputs.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>

typedef struct {
    const char *path;
    buffer bytes;
} delivery;

static void *deliver(void *user)
{
    const delivery *d = user;
    write_file(d->path, d->bytes.data, d->bytes.size);
    return NULL;
}

static delivery last;
static pthread_t thread;

static void finish_delivery(void)
{
    if (last.path) pthread_join(thread, NULL);
    buffer_free(&last.bytes);
}

const char *fifo_of(const void *bytes, size_t size)
{
    static int serial;
    finish_delivery();
    last.path = scratch_path("fifo-%d", serial);
    if (serial++ == 0) atexit(finish_delivery);
    assert_ok(buffer_append(&last.bytes, bytes, size));
    require(mkfifo(last.path, 0600) == 0 && pthread_create(&thread, NULL, deliver, &last) == 0);
    return last.path;
}

utter_status drain_flow(flow *chain, size_t step, buffer *rows)
{
    const size_t row_size = sizeof(float) * chain->width;
    void *block = malloc(step * row_size);
    require(block);
    size_t count = step;
    utter_status status = UTTER_OK;
    while (status == UTTER_OK && count == step) {
        status = chain->read(chain, block, step, &count);
        if (status == UTTER_OK && rows) assert_ok(buffer_append(rows, block, count * row_size));
    }
    if (status == UTTER_OK) {
        assert_ok(chain->read(chain, block, step, &count));
        assert_int_equal(count, 0);
    }
    free(block);
    return status;
}

long peak_kib(void)
{
    struct rusage usage;
    require(getrusage(RUSAGE_SELF, &usage) == 0);
    return usage.ru_maxrss;
}

void mutate(buffer *bytes, size_t reach, uint64_t *seed)
{
    static const char telling[] = "\0\1\x7F\x80\xFF"
                                  "019,-'()[<|\n";
    for (int left = test_random_between(seed, 1, 3); left > 0; left--) {
        const uint64_t value = test_random(seed);
        bytes->data[test_random(seed) % MIN(reach, bytes->size)] =
            (char)(value & 256 ? (char)value : telling[(value >> 9) % (sizeof telling - 1)]);
    }
}
