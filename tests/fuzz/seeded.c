/* Drives a harness for a moment, with the same inputs every time: each seed, and then seeds with a
 * few changes. A failure leaves its input in the working folder, for scripts/fuzz's programs. */
#include <stdlib.h>
#include <string.h>

#include "fuzz/fuzz.h"

static buffer seeds; /* of byte_string */
static uint64_t random_state = 1;

static char bytes[FUZZ_MOST_BYTES];
static size_t size;

void fuzz_seed(byte_string input)
{
    require(input.size > 0 && input.size <= FUZZ_MOST_BYTES);
    input.data = memcpy(keep_until_exit(malloc(input.size)), input.data, input.size);
    assert_ok(buffer_append(&seeds, &input, sizeof input));
}

static size_t below(size_t limit)
{
    return test_random(&random_state) % limit;
}

static byte_string seed_at(size_t index)
{
    return ((const byte_string *)seeds.data)[index % (seeds.size / sizeof(byte_string))];
}

/* Puts `added` in the place of up to `removed` bytes, if there is room. */
static void replace(size_t at, size_t removed, byte_string added)
{
    removed = MIN(removed, size - at);
    if (size - removed + added.size > sizeof bytes) return;
    memmove(bytes + at + added.size, bytes + at + removed, size - at - removed);
    memcpy(bytes + at, added.data, added.size);
    size += added.size - removed;
}

static void change(void)
{
    /* Half of the changes are near the start, where headers are. */
    const size_t at = below(1 + (below(2) ? size : MIN(size, 128)));
    const size_t width = (size_t)1 << below(4);
    const uint64_t top = 1ull << (8 * width - 1), old = at < size ? (uint8_t)bytes[at] : 0;
    const uint64_t extremes[] = { 0, top - 1, top, UINT64_MAX };
    const uint64_t others[] = { old + 1, old - 1, old ^ 1u << below(8), below(256) };

    const byte_string donor = seed_at(below(SIZE_MAX));
    const size_t from = below(donor.size), length = 1 + below(MIN(donor.size - from, 32));
    const byte_string run = { donor.data + from, length };

    switch (below(8)) {
    case 0: replace(at, length, (byte_string){ "", 0 }); break;
    case 1: replace(at, 0, run); break;
    case 2: replace(at, length, run); break;
    case 3: replace(at, width, (byte_string){ (const char *)&extremes[below(4)], width }); break;
    default: replace(at, 1, (byte_string){ (const char *)&others[below(4)], 1 });
    }
}

static void changed_seeds_are_taken_or_refused(void **state)
{
    fuzz_start();
    const int seed_count = (int)(seeds.size / sizeof(byte_string));
    int taken = 0;
    *state = bytes;
    for (int round = -seed_count; round < FUZZ_ROUNDS; round++) {
        size = 0;
        replace(0, 0, seed_at(round + seed_count));
        for (size_t left = round < 0 ? 0 : 1 + below(3); left > 0; left--)
            change();
        taken += fuzz_try((byte_string){ bytes, size }) && round >= 0;
    }
    *state = NULL;
    /* A run that nearly always fails, or never does, is not reaching far. */
    print_message("%d of %d were taken\n", taken, FUZZ_ROUNDS);
    assert_in_range(taken, FUZZ_ROUNDS / 50, FUZZ_ROUNDS - FUZZ_ROUNDS / 50);
}

static int keep_finding(void **state)
{
    if (*state) write_file("finding", bytes, size);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(changed_seeds_are_taken_or_refused, keep_finding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
