#include "fuzz/tables.h"

#include <sys/mman.h>

#include "weights/values.h"

enum { ROOM = 1 << 16, RUN = 1024 }; /* multiples of any page size, and of any block */

static cursor guarded(byte_string input)
{
    static uint8_t *room;
    if (!room) {
        room = mmap(NULL, 2 * ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        require(room != MAP_FAILED && mprotect(room + ROOM, ROOM, PROT_NONE) == 0);
    }
    require(input.size <= ROOM);
    return (cursor){ .at = memcpy(room + ROOM - input.size, input.data, input.size),
                     .left = input.size };
}

static void read_values(const weight *w, size_t first, size_t count)
{
    float values[RUN];
    values_to_f32(w->type, w->data.at + values_bytes(w->type, first), count, values);
}

/* Its two ends tell whether the data is all there. */
static void check_tensor(const weight_table *table, const weight *w)
{
    const weight *found = table_find(table, w->name); /* It may have one name twice. */
    require(found && found->data.at == w->data.at && strlen(w->name) <= WEIGHT_MAX_NAME);
    require(w->rank >= 0 && w->rank <= WEIGHT_MAX_RANK);
    double count = 1;
    for (int axis = 0; axis < w->rank; axis++) {
        require(w->shape[axis] >= 0 && w->shape[axis] <= INT32_MAX);
        count *= (double)w->shape[axis];
    }
    if (w->type == WEIGHT_OTHER) return;
    require(count == (double)w->count && w->count % values_per_block(w->type) == 0);
    if (w->count == 0) return;
    const size_t run = MIN(RUN, w->count);
    read_values(w, 0, run);
    read_values(w, w->count - run, run);
}

bool fuzz_table(byte_string input, utter_status (*read)(cursor, weight_table *))
{
    if (input.size == 0) return false; /* An empty file is refused before any reader sees it. */
    const cursor file = guarded(input);
    weight_table table = { .file_bytes = file.left };
    utter_status status = read(file, &table);
    if (status == UTTER_OK) status = table_sort(&table);
    for (size_t i = 0; status == UTTER_OK && i < table.sorted; i++)
        check_tensor(&table, (const weight *)table.tensors.data + i);
    table_free(&table);
    return fuzz_verdict(status);
}
