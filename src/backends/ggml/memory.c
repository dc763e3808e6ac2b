/* The device's memory: its accounts, its addresses, and copies. */
#include <stdlib.h>
#include <string.h>

#include "backends/ggml/device.h"

node *gpu_node_in(node_room *room, enum ggml_type type, int64_t width, int64_t rows)
{
    struct ggml_context *context = ggml_init((struct ggml_init_params){ sizeof *room, room, true });
    node *n = ggml_new_tensor_2d(context, type, width, rows);
    ggml_free(context);
    return n;
}

node *gpu_node_at(node *n, place at)
{
    char *base = ggml_backend_buffer_get_base(at.buffer);
    ggml_backend_tensor_alloc(at.buffer, n, base + at.offset);
    return n;
}

utter_status gpu_fail_memory(const device *d, size_t more_bytes)
{
    return fail(UTTER_ENOMEM,
                "%s has too little memory: utter holds %.0f MB of the %.0f MB that were free, and "
                "needs %.0f MB more; close other programs that use it, choose a lower precision, "
                "or use cpu",
                d->interface.name, (double)d->used / 1e6, (double)d->interface.memory / 1e6,
                (double)more_bytes / 1e6);
}

utter_status gpu_buffer_new(device *d, size_t bytes, ggml_backend_buffer_t *out)
{
    *out = NULL;
    TRY(buffer_reserve(&d->buffers, sizeof(void *)));
    const bool fits = d->used + (int64_t)bytes <= d->interface.memory;
    *out = fits ? ggml_backend_buft_alloc_buffer(d->memory_type, bytes) : NULL;
    if (!*out) return gpu_fail_memory(d, bytes);
    d->used += (int64_t)ggml_backend_buffer_get_size(*out);
    return buffer_append(&d->buffers, (void *)out, sizeof(void *));
}

void gpu_buffer_free(device *d, ggml_backend_buffer_t memory)
{
    ggml_backend_buffer_t *all = ITEMS(ggml_backend_buffer_t, d->buffers);
    int i = COUNT_IN(void *, d->buffers) - 1;
    while (i >= 0 && all[i] != memory)
        i--;
    if (i < 0) return;
    all[i] = all[COUNT_IN(void *, d->buffers) - 1];
    buffer_set_size(&d->buffers, d->buffers.size - sizeof(void *));
    d->used -= (int64_t)ggml_backend_buffer_get_size(memory);
    ggml_backend_buffer_free(memory);
}

/* Everything that we keep on the device comes in words of four bytes. */
static node *words_at(node_room *room, place at, size_t bytes)
{
    return gpu_node_at(gpu_node_in(room, GGML_TYPE_I32, (int64_t)(bytes / sizeof(int32_t)), 1), at);
}

void gpu_read(device *d, place from, void *to, size_t bytes)
{
    d->traffic.downloads++;
    d->traffic.bytes_out += (int64_t)bytes;
    node_room room;
    ggml_backend_tensor_get(words_at(&room, from, bytes), to, 0, bytes);
}

void gpu_write(device *d, place to, const void *from, size_t bytes)
{
    d->traffic.uploads++;
    d->traffic.bytes_in += (int64_t)bytes;
    node_room room;
    ggml_backend_tensor_set(words_at(&room, to, bytes), from, 0, bytes);
}

void *gpu_alloc(device *d, size_t bytes, lifetime life)
{
    bytes =
        ROUND_UP(bytes + 1, CACHE_LINE); /* The address just past the end is the region's too. */
    region *r = malloc(sizeof *r);
    char *host = aligned_alloc(CACHE_LINE, bytes);
    place at = { 0 };
    utter_status status = r && host ? UTTER_OK : fail_memory();
    if (status == UTTER_OK && life == UNTIL_RELEASED) status = gpu_buffer_new(d, bytes, &at.buffer);
    if (status != UTTER_OK) {
        free(r);
        free(host);
        return NULL;
    }
    *r = (region){ d->regions, host, bytes, life, at, NULL };
    d->regions = r;
    return host;
}

void gpu_release(device *d, void *memory)
{
    region **link = &d->regions;
    while ((*link)->host != memory)
        link = &(*link)->next;
    region *r = *link;
    *link = r->next;
    gpu_buffer_free(d, r->place.buffer);
    free(r->host);
    free(r);
}

static const region *find_region(const region *r, const void *address)
{
    while (r && (uintptr_t)address - (uintptr_t)r->host >= r->bytes)
        r = r->next;
    return r;
}

const region *gpu_region_of(const device *d, const void *address)
{
    const region *r = find_region(d->regions, address);
    return r ? r : find_region(d->values, address);
}

place gpu_place_of(const device *d, const void *address)
{
    const region *r = gpu_region_of(d, address);
    return (place){ r->place.buffer, r->place.offset + ((const char *)address - r->host) };
}

void gpu_download(device *d, const void *address, size_t bytes)
{
    const place at = bytes ? gpu_place_of(d, address) : (place){ 0 };
    if (at.buffer) gpu_read(d, at, (void *)address, bytes);
}

void gpu_upload(device *d, const void *address, size_t bytes)
{
    const place at = bytes ? gpu_place_of(d, address) : (place){ 0 };
    if (at.buffer) gpu_write(d, at, address, bytes);
}

void gpu_copy(device *d, void *to, const void *from, size_t bytes, copy_direction direction)
{
    if (bytes == 0) return;
    const place target = direction == COPY_OUT ? (place){ 0 } : gpu_place_of(d, to);
    const place source = direction == COPY_IN ? (place){ 0 } : gpu_place_of(d, from);
    if (!target.buffer && !source.buffer) {
        memmove(to, from, bytes);
    } else if (!target.buffer) {
        gpu_read(d, source, to, bytes);
    } else if (!source.buffer ||
               (source.buffer == target.buffer && target.offset < source.offset + bytes &&
                source.offset < target.offset + bytes)) {
        /* A device cannot copy between ranges that overlap, so they go by way of the host. */
        if (source.buffer) gpu_download(d, from, bytes);
        gpu_write(d, target, from, bytes);
    } else {
        node_room rooms[2];
        d->traffic.copies_within++;
        ggml_backend_tensor_copy(words_at(&rooms[0], source, bytes),
                                 words_at(&rooms[1], target, bytes));
    }
}
