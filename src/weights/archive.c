/* libzip does not say where a member's data starts. It reads the file through a callback of ours,
 * though, so asking it for one byte of a stored member shows the place. */
#include "weights/archive.h"

#include <stdlib.h>
#include <zip.h>

struct archive {
    cursor file;
    weight_table *table;
    zip_t *zip;
    cursor *found; /* each member's bytes, once they have been asked for */

    size_t position; /* of the callback */
    zip_error_t error;
    first_failure failure; /* of a read, which libzip would report as damage */
    uint8_t probe;
    cursor probed; /* from the last byte that was read into `probe` */
};

static zip_int64_t source_read(archive *a, void *to, size_t size)
{
    cursor rest = cursor_slice(a->file, a->position, a->file.left - a->position);
    size = MIN(size, rest.left);
    if (size && to == &a->probe) a->probed = rest;
    if (keep_failure(&a->failure, cursor_read(cursor_take(&rest, size), to)) != UTTER_OK) {
        zip_error_set(&a->error, ZIP_ER_READ, 0);
        return -1;
    }
    a->position += size;
    return (zip_int64_t)size;
}

static zip_int64_t source_seek(archive *a, void *request, size_t size)
{
    const zip_int64_t position =
        zip_source_seek_compute_offset(a->position, a->file.left, request, size, &a->error);
    if (position < 0) return -1;
    a->position = (size_t)position;
    return 0;
}

static zip_int64_t source_stat(const archive *a, zip_stat_t *info)
{
    zip_stat_init(info);
    info->valid = ZIP_STAT_SIZE;
    info->size = a->file.left;
    return sizeof *info;
}

static zip_int64_t source(void *user, void *data, zip_uint64_t size, zip_source_cmd_t command)
{
    archive *a = user;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_READ: return source_read(a, data, size);
    case ZIP_SOURCE_SEEK: return source_seek(a, data, size);
    case ZIP_SOURCE_TELL: return (zip_int64_t)a->position;
    case ZIP_SOURCE_STAT: return source_stat(a, data);
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&a->error, data, size);
    default: return 0; /* There is nothing to open, close or free. */
    }
}

static utter_status fail_zip(const archive *a, zip_error_t *error)
{
    TRY(kept_failure(&a->failure));
    switch (zip_error_code_zip(error)) {
    case ZIP_ER_MEMORY: return fail_memory();
    case ZIP_ER_NOZIP: return fail_cut_off(); /* The list of members comes last. */
    case ZIP_ER_COMPNOTSUPP:
    case ZIP_ER_ENCRNOTSUPP:
    case ZIP_ER_NOPASSWD:
        return fail(UTTER_EUNSUPPORTED, "the zip file is encrypted, or compressed in a rare way; "
                                        "use the file as torch.save wrote it");
    default: return fail_damaged("%s", zip_error_strerror(error));
    }
}

static utter_status read_directory(archive *a)
{
    zip_source_t *bytes = zip_source_function_create(source, a, NULL);
    if (!bytes) return fail_memory();
    zip_error_t error;
    zip_error_init(&error);
    a->zip = zip_open_from_source(bytes, ZIP_RDONLY, &error);
    if (!a->zip) zip_source_free(bytes);
    const utter_status status = a->zip ? UTTER_OK : fail_zip(a, &error);
    zip_error_fini(&error);
    TRY(status);

    a->found = calloc((size_t)zip_get_num_entries(a->zip, 0) + 1, sizeof *a->found);
    return a->found ? UTTER_OK : fail_memory();
}

utter_status archive_open(cursor file, weight_table *table, archive **out)
{
    archive *a = *out = calloc(1, sizeof *a);
    if (!a) return fail_memory();
    a->file = file;
    a->table = table;
    zip_error_init(&a->error);
    const utter_status status = read_directory(a);
    if (status != UTTER_OK) archive_close(a), *out = NULL;
    return status;
}

void archive_close(archive *a)
{
    if (!a) return;
    if (a->zip) zip_discard(a->zip);
    zip_error_fini(&a->error);
    free(a->found);
    free(a);
}

const char *archive_first_name(const archive *a)
{
    const char *name = zip_get_name(a->zip, 0, 0);
    return name ? name : "";
}

bool archive_find(const archive *a, const char *name, archive_member *member)
{
    zip_stat_t info;
    if (zip_stat(a->zip, name, 0, &info) != 0) return false;
    *member = (archive_member){ info.index, info.size,
                                info.comp_method == ZIP_CM_STORE && info.comp_size == info.size };
    return true;
}

static utter_status read_exactly(archive *a, zip_file_t *stream, uint8_t *to, size_t size)
{
    while (size) {
        const zip_int64_t got = zip_fread(stream, to, size);
        if (got < 0) return fail_zip(a, zip_file_get_error(stream));
        if (got == 0) return fail_damaged("%s", "a member is shorter than it claims");
        to += got, size -= (size_t)got;
    }
    return UTTER_OK;
}

static utter_status expand(archive *a, zip_file_t *stream, archive_member member)
{
    uint8_t *copy;
    TRY(table_copy(a->table, member.size, &copy));
    TRY(read_exactly(a, stream, copy, member.size));
    const zip_int64_t more = zip_fread(stream, &a->probe, 1); /* The end tests the checksum. */
    if (more < 0) return fail_zip(a, zip_file_get_error(stream));
    if (more > 0) return fail_damaged("%s", "a member is longer than it claims");
    a->found[member.index] = (cursor){ .at = copy, .left = member.size };
    return UTTER_OK;
}

static utter_status locate(archive *a, zip_file_t *stream, archive_member member)
{
    a->probed = (cursor){ 0 };
    TRY(read_exactly(a, stream, &a->probe, 1));
    if (!cursor_exists(a->probed))
        return fail(UTTER_EUNSUPPORTED, "this version of libzip hides where data lies; use the "
                                        "model's safetensors file");
    if (member.size > a->probed.left) return fail_damaged("%s", "a member runs past the end");
    a->found[member.index] = cursor_take(&a->probed, member.size);
    return UTTER_OK;
}

utter_status archive_bytes(archive *a, archive_member member, cursor *bytes)
{
    if (member.size == 0) a->found[member.index] = cursor_slice(a->file, 0, 0);
    if (!cursor_exists(a->found[member.index])) {
        zip_file_t *stream = zip_fopen_index(a->zip, member.index, 0);
        if (!stream) return fail_zip(a, zip_get_error(a->zip));
        const utter_status status = (member.is_stored ? locate : expand)(a, stream, member);
        zip_fclose(stream);
        TRY(status);
    }
    *bytes = a->found[member.index];
    return UTTER_OK;
}
