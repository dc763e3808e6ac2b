/* The file is a zip with one folder of any name. In it, data.pkl describes the saved object, and
 * data/KEY holds the bare values of each storage. A tensor is a view of a storage, written as
 *
 *     _rebuild_tensor_v2(("storage", type, KEY, device, length), offset, shape, strides, _, _)
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "weights/archive.h"
#include "weights/formats.h"
#include "weights/pickle.h"
#include "weights/values.h"

#define ZIP_MAGIC "PK\3\4"
#define BARE_NAME "tensor"

/* ---- Views of a storage ---------------------------------------------------------------------- */

/* A tensor's place in its storage, counted in values. */
typedef struct {
    int64_t offset, strides[WEIGHT_MAX_RANK];
} view;

/* Whether every value is within the storage's `length`. The next three functions need that, and a
 * type of F32, F16 or BF16. */
static bool view_fits(const view *v, const weight *w, uint64_t length)
{
    if (w->count == 0) return true;
    int64_t last = v->offset, reach;
    if (last < 0) return false;
    for (int i = 0; i < w->rank; i++)
        if (v->strides[i] < 0 || __builtin_mul_overflow(w->shape[i] - 1, v->strides[i], &reach) ||
            __builtin_add_overflow(last, reach, &last))
            return false;
    return (uint64_t)last < length;
}

/* The bytes of the storage from the first value to the last. */
static cursor view_span(const view *v, const weight *w, cursor run)
{
    int64_t length = 1;
    for (int i = 0; i < w->rank; i++)
        length += (w->shape[i] - 1) * v->strides[i];
    return cursor_slice(run, values_bytes(w->type, (size_t)v->offset),
                        values_bytes(w->type, (size_t)length));
}

/* Whether the span holds only the values, in row-major order. */
static bool view_is_contiguous(const view *v, const weight *w)
{
    int64_t stride = 1;
    for (int i = w->rank - 1; i >= 0; stride *= w->shape[i--])
        if (w->shape[i] > 1 && v->strides[i] != stride) return false;
    return true;
}

/* Copies the values out of their span, into row-major order. */
static void view_gather(const view *v, const weight *w, const char *span, uint8_t *to)
{
    const size_t size = values_bytes(w->type, 1);
    int64_t index[WEIGHT_MAX_RANK] = { 0 }, at = 0;
    for (size_t n = 0; n < w->count; n++) {
        memcpy(to + n * size, span + (size_t)at * size, size);
        int axis = w->rank - 1;
        for (; axis >= 0 && ++index[axis] == w->shape[axis]; axis--) {
            at -= (w->shape[axis] - 1) * v->strides[axis];
            index[axis] = 0;
        }
        if (axis >= 0) at += v->strides[axis];
    }
}

/* ---- The checkpoint -------------------------------------------------------------------------- */

/* The functions and classes that a pickle may name, beside OrderedDict. */
enum { REBUILD_TENSOR, REBUILD_PARAMETER, FIRST_STORAGE };
static const struct {
    const char *name, *stored_as;
    weight_type type;
    size_t size;
} names[] = {
    [REBUILD_TENSOR] = { .name = "torch._utils._rebuild_tensor_v2" },
    [REBUILD_PARAMETER] = { .name = "torch._utils._rebuild_parameter" },
    { "torch.FloatStorage", "F32", WEIGHT_F32, 4 },
    { "torch.HalfStorage", "F16", WEIGHT_F16, 2 },
    { "torch.BFloat16Storage", "BF16", WEIGHT_BF16, 2 },
    { "torch.DoubleStorage", "F64", WEIGHT_OTHER, 8 },
    { "torch.ComplexFloatStorage", "C64", WEIGHT_OTHER, 8 },
    { "torch.LongStorage", "I64", WEIGHT_OTHER, 8 },
    { "torch.IntStorage", "I32", WEIGHT_OTHER, 4 },
    { "torch.ShortStorage", "I16", WEIGHT_OTHER, 2 },
    { "torch.CharStorage", "I8", WEIGHT_OTHER, 1 },
    { "torch.ByteStorage", "U8", WEIGHT_OTHER, 1 },
    { "torch.BoolStorage", "BOOL", WEIGHT_OTHER, 1 },
};

static int code_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(names[i].name, name) == 0) return (int)i;
    return -1;
}

typedef struct {
    weight_table *table;
    archive *zip;
    buffer code;           /* of the pickle */
    buffer span;           /* of the last strided tensor */
    uint64_t span_bytes;   /* of all strided tensors so far */
    json_t *json_metadata; /* may be NULL */
    int visits;
    uint8_t path[WEIGHT_MAX_NAME + 1]; /* the keys so far, cut if too long for a name */
} reader;

static bool find_member(const reader *r, const char *prefix, cursor rest, archive_member *member)
{
    const char *folder = archive_first_name(r->zip);
    char name[1024];
    const int length = snprintf(name, sizeof name, "%.*s/%s%.*s", (int)strcspn(folder, "/"), folder,
                                prefix, (int)MIN(rest.left, sizeof name), rest.at);
    return length < (int)sizeof name && archive_find(r->zip, name, member);
}

/* Negative if the item is missing or of another kind. */
static int64_t number_at(const pickle_value *list, size_t index, pickle_kind kind)
{
    const pickle_value *item = pickle_item(list, index);
    return item->kind == kind ? item->number : -1;
}

static utter_status fail_tensor(const weight *w)
{
    return fail_damaged("tensor \"%s\" has no valid storage, shape or strides", w->name);
}

/* Sets the tensor's type, and *length to the number of values in the storage. */
static utter_status find_storage(const reader *r, const pickle_value *reference, weight *w,
                                 archive_member *member, uint64_t *length)
{
    const pickle_value *fields = pickle_item(reference, 0), *key = pickle_item(fields, 2);
    const int64_t code = number_at(fields, 1, PICKLE_NAME);
    if (reference->kind != PICKLE_REFERENCE || code < FIRST_STORAGE || key->kind != PICKLE_TEXT)
        return fail_tensor(w);
    w->type = names[code].type;
    w->stored_as = names[code].stored_as;

    if (!find_member(r, "data/", key->text, member))
        return fail_damaged("the storage of tensor \"%s\" is missing", w->name);
    *length = member->size / names[code].size;
    const int64_t stated = number_at(fields, 4, PICKLE_INTEGER);
    if (stated < 0 || (uint64_t)stated != *length)
        return fail_damaged("the storage of tensor \"%s\" has the wrong size", w->name);
    return UTTER_OK;
}

static utter_status read_view(const pickle_value *arguments, weight *w, view *v)
{
    const pickle_value *shape = pickle_item(arguments, 2), *strides = pickle_item(arguments, 3);
    if (shape->kind != PICKLE_LIST || pickle_count(strides) != pickle_count(shape))
        return fail_tensor(w);
    v->offset = number_at(arguments, 1, PICKLE_INTEGER);
    for (size_t i = 0; i < pickle_count(shape); i++) {
        TRY(weight_add_axis(w, (uint64_t)number_at(shape, i, PICKLE_INTEGER)));
        v->strides[i] = number_at(strides, i, PICKLE_INTEGER);
    }
    return UTTER_OK;
}

/* Many small tensors could each span a large storage, so the spans have a limit of their own. */
static utter_status find_values(reader *r, archive_member member, const view *v, weight *w,
                                size_t size)
{
    enum { MOST_PASSES = 64 };
    cursor storage;
    TRY(archive_bytes(r->zip, member, &storage));
    w->data = view_span(v, w, storage);
    if (view_is_contiguous(v, w)) return UTTER_OK;

    r->span_bytes += w->data.left;
    if (r->span_bytes / MOST_PASSES > r->table->file_bytes + WEIGHT_SPARE_BYTES)
        return fail(UTTER_ELIMIT, "the checkpoint's tensors are scattered all over its storage; "
                                  "convert it to safetensors");
    uint8_t *copy;
    TRY(table_copy(r->table, size, &copy));
    buffer_set_size(&r->span, 0);
    TRY(cursor_append(w->data, &r->span));
    view_gather(v, w, r->span.data, copy);
    w->data = (cursor){ .at = copy, .left = size };
    return UTTER_OK;
}

static utter_status read_tensor(reader *r, const pickle_value *arguments, cursor name)
{
    weight w = { 0 };
    archive_member member;
    view v = { 0 };
    uint64_t length;
    size_t size;
    TRY(table_name(r->table, name, &w.name));
    TRY(find_storage(r, pickle_item(arguments, 0), &w, &member, &length));
    TRY(read_view(arguments, &w, &v));
    if (pickle_count(pickle_item(arguments, 6)) != 0) { /* flags that change the values */
        w.type = WEIGHT_OTHER;
        w.stored_as = "a negated or conjugated view";
    }
    TRY(weight_measure(&w, &size));
    if (!view_fits(&v, &w, length))
        return fail_damaged("tensor \"%s\" lies outside its storage", w.name);
    if (size) TRY(find_values(r, member, &v, &w, size));
    return table_add(r->table, w);
}

static utter_status read_call(reader *r, const pickle_value *call, cursor name)
{
    if (number_at(call, 0, PICKLE_NAME) == REBUILD_PARAMETER)
        call = pickle_item(pickle_item(call, 1), 0);
    if (call->kind != PICKLE_CALL || number_at(call, 0, PICKLE_NAME) != REBUILD_TENSOR)
        return fail_damaged("%s", "its pickle calls something that makes no tensor");
    return read_tensor(r, pickle_item(call, 1), name);
}

/* Adds a dot and a key to the first `length` bytes of the path, and gives the new length. */
static size_t extend_path(reader *r, size_t length, const pickle_value *key)
{
    char digits[24] = "";
    if (key->kind == PICKLE_INTEGER) snprintf(digits, sizeof digits, "%" PRId64, key->number);
    const cursor text = key->kind == PICKLE_TEXT ? key->text : cursor_of(digits);
    if (length > 0 && length < sizeof r->path) r->path[length++] = '.';
    const size_t size = MIN(text.left, sizeof r->path - length);
    memcpy(r->path + length, text.at, size);
    return length + size;
}

static utter_status note_integer(reader *r, size_t length, int64_t value)
{
    if (!r->json_metadata || length > WEIGHT_MAX_NAME ||
        json_object_size(r->json_metadata) == WEIGHT_MAX_KEYS)
        return UTTER_OK;
    r->path[length] = '\0';
    return json_object_set_new_nocheck(r->json_metadata, (const char *)r->path,
                                       json_integer(value)) == 0
               ? UTTER_OK
               : fail_memory();
}

/* A shared value is visited once for each path to it, so visits have a limit of their own. */
static utter_status collect(reader *r, const pickle_value *v, size_t length, int depth)
{
    if (r->visits++ == WEIGHT_MAX_PICKLE_STEPS)
        return fail_limit("the checkpoint holds over %d values", WEIGHT_MAX_PICKLE_STEPS);
    if (v->kind == PICKLE_CALL)
        return read_call(r, v,
                         depth ? (cursor){ .at = r->path, .left = length } : cursor_of(BARE_NAME));
    const bool is_dict = v->kind == PICKLE_DICT;
    if (!is_dict && v->kind != PICKLE_LIST) return UTTER_OK;
    if (depth == WEIGHT_MAX_NESTING)
        return fail_limit("lists are nested over %d deep", WEIGHT_MAX_NESTING);

    for (size_t i = 0; i < pickle_count(v); i++) {
        const pickle_value place = { PICKLE_INTEGER, .number = (int64_t)i };
        const pickle_value *key = is_dict ? pickle_item(v, i++) : &place;
        const pickle_value *item = pickle_item(v, i);
        const size_t longer = extend_path(r, length, key);
        if (is_dict && item->kind == PICKLE_INTEGER) TRY(note_integer(r, longer, item->number));
        TRY(collect(r, item, longer, depth + 1));
    }
    return UTTER_OK;
}

/* Leaves *bytes alone if there is no such member. */
static utter_status read_record(reader *r, const char *name, cursor *bytes)
{
    archive_member member;
    if (!find_member(r, "", cursor_of(name), &member)) return UTTER_OK;
    if (member.size > WEIGHT_MAX_HEADER)
        return fail_limit("the header has over %d bytes", WEIGHT_MAX_HEADER);
    return archive_bytes(r->zip, member, bytes);
}

static utter_status read_archive(reader *r, pickle *saved)
{
    cursor order = cursor_of("little"), code = { 0 };
    TRY(read_record(r, "byteorder", &order));
    if (!cursor_holds(order, "little"))
        return fail(UTTER_EUNSUPPORTED, "this checkpoint is big-endian; use a little-endian one");
    TRY(read_record(r, "data.pkl", &code));
    if (!cursor_exists(code))
        return fail(UTTER_EFORMAT, "this zip file is not a PyTorch checkpoint; unpack it, and "
                                   "name the model file inside");
    TRY(cursor_append(code, &r->code));
    TRY(pickle_read(saved, (cursor){ .at = (const uint8_t *)r->code.data, .left = code.left },
                    code_of));
    return collect(r, saved->root, 0, 0);
}

/* The older form is a run of pickles, of which the first is a magic number. */
static bool is_legacy(cursor file)
{
    static const char magic[] = "\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19";
    const size_t size = MIN(file.left, 32);
    return memmem(cursor_peek(file, size), size, magic, sizeof magic - 1);
}

bool torch_recognise(cursor file)
{
    return cursor_has_magic(file, ZIP_MAGIC) || is_legacy(file);
}

utter_status torch_read(cursor file, weight_table *table, json_t **json_metadata)
{
    if (!cursor_has_magic(file, ZIP_MAGIC))
        return fail(UTTER_EUNSUPPORTED,
                    "this checkpoint has the form from before PyTorch 1.6; use the model's "
                    "safetensors file, or load and save it again with a newer PyTorch");
    reader r = { .table = table };
    if (json_metadata && !(r.json_metadata = *json_metadata = json_object())) return fail_memory();
    TRY(archive_open(file, table, &r.zip));
    pickle saved = { 0 };
    const utter_status status = read_archive(&r, &saved);
    pickle_free(&saved);
    buffer_free(&r.code);
    buffer_free(&r.span);
    archive_close(r.zip);
    return status;
}
