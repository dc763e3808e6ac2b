/* Maps a model file and hands it to the reader for its format. */
#include "weights/weights.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "weights/onnx.h"
#include "weights/values.h"

/* One fault may map this much around the byte that was touched. A multiple of any page size. */
enum { FAULT_SPAN = 2 << 20 };

struct weight_file {
    char *path;
    uint8_t *bytes;
    size_t size;
    weight_table table;
};

static const struct {
    bool (*recognise)(cursor file);
    utter_status (*read)(cursor file, weight_table *table);
} formats[] = {
    { onnx_recognise, onnx_read },
};

/* What people get in place of a model, by its first bytes. */
static const struct {
    const char *start, *message;
} mistakes[] = {
    { "{", "this is JSON, not a model's weights; name the model file itself" },
    { "<", "this is a web page, not a model; download the file itself, not the page about it" },
    { "version https://git-lfs", "this is a Git LFS pointer, not a model; run \"git lfs pull\"" },
};

static bool skip_text(cursor *c, const char *text)
{
    const size_t length = strlen(text);
    if (c->left < length || memcmp(c->at, text, length) != 0) return false;
    cursor_take(c, length);
    return true;
}

static utter_status refuse_unknown(cursor file)
{
    file.left = MIN(file.left, 1024);
    skip_text(&file, "\xEF\xBB\xBF");
    while (file.left && *file.at <= ' ')
        cursor_byte(&file);
    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        if (skip_text(&file, mistakes[i].start))
            return fail(UTTER_EFORMAT, "%s", mistakes[i].message);
    return fail(UTTER_EFORMAT, "this is not an ONNX model; check the path, or download it again");
}

static utter_status fail_system(void)
{
    if (errno == ENOMEM) return fail_memory();
    if (errno == ENOENT || errno == ENOTDIR)
        return fail(UTTER_ENOTFOUND, "no such file; check the path");
    return fail(UTTER_EIO, "cannot read the file (%s); check the path and its permissions",
                strerror(errno));
}

static utter_status map_descriptor(weight_file *file, int descriptor)
{
    struct stat info;
    if (fstat(descriptor, &info) != 0) return fail_system();
    if (S_ISDIR(info.st_mode))
        return fail(UTTER_EFORMAT, "this is a folder; name the model file inside it");
    if (!S_ISREG(info.st_mode))
        return fail(UTTER_EFORMAT, "this is a pipe or device; save the model as a file");
    if (info.st_size == 0) return fail(UTTER_EFORMAT, "the file is empty; download it again");

    void *bytes = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED) return fail_system();
    file->bytes = bytes;
    file->size = (size_t)info.st_size;
    return UTTER_OK;
}

static utter_status map_file(weight_file *file, const char *path)
{
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* A FIFO would wait. */
    if (descriptor < 0) return fail_system();
    const utter_status status = map_descriptor(file, descriptor);
    close(descriptor);
    return status;
}

/* Pages come back from the file if they are touched again, so dropping too many is harmless. */
static void release_pages(const weight_file *file, const uint8_t *bytes, size_t size)
{
    const uintptr_t base = (uintptr_t)file->bytes, at = (uintptr_t)bytes;
    const size_t start = MAX(at - at % FAULT_SPAN, base) - base;
    const size_t end = MIN(ROUND_UP(at + size, FAULT_SPAN) - base, file->size);
    madvise(file->bytes + start, end - start, MADV_DONTNEED);
}

static utter_status load(weight_file *file, const char *path)
{
    file->path = strdup(path);
    if (!file->path) return fail_memory();
    TRY(map_file(file, path));

    const cursor whole = { .at = file->bytes, .left = file->size };
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].recognise(whole)) return formats[i].read(whole, &file->table);
    return refuse_unknown(whole);
}

utter_status weights_open(const char *path, weight_file **out)
{
    *out = NULL;
    weight_file *file = calloc(1, sizeof *file);
    const utter_status status = file ? load(file, path) : fail_memory();
    if (status != UTTER_OK) {
        weights_close(file);
        return fail(status, "%s: %s", path, utter_last_error());
    }
    release_pages(file, file->bytes, file->size);
    *out = file;
    return UTTER_OK;
}

void weights_close(weight_file *file)
{
    if (!file) return;
    table_free(&file->table);
    if (file->bytes) munmap(file->bytes, file->size);
    free(file->path);
    free(file);
}

const char *weights_path(const weight_file *file)
{
    return file->path;
}

const weight *weights_find(const weight_file *file, const char *name)
{
    return table_find(&file->table, name);
}

utter_status weights_read(const weight_file *file, const weight *w, float *values)
{
    const size_t width = weight_type_size(w->type);
    if (width == 0)
        return fail(UTTER_EUNSUPPORTED,
                    "%s: tensor \"%s\" is not stored as plain f32, f16 or bf16; use a model that "
                    "is not quantised",
                    file->path, w->name);

    const size_t block = FAULT_SPAN / width;
    for (size_t done = 0; done < w->count; done += block) {
        const uint8_t *stored = (const uint8_t *)w->data + done * width;
        const size_t count = MIN(block, w->count - done);
        const bool finite = values_to_f32(w->type, stored, count, values + done);
        release_pages(file, stored, count * width);
        if (!finite)
            return fail(UTTER_EFORMAT,
                        "%s: tensor \"%s\" holds NaN or infinity; download the file again",
                        file->path, w->name);
    }
    return UTTER_OK;
}

static bool reads(const weight_node *node, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(node->inputs); i++)
        if (strcmp(node->inputs[i], name) == 0) return true;
    return false;
}

static bool writes(const weight_node *node, const char *name)
{
    return strcmp(node->output, name) == 0;
}

static const weight_node *find_node(const weight_file *file, const char *op, const char *name,
                                    bool (*uses)(const weight_node *, const char *))
{
    if (!*name) return NULL; /* "" stands for an input that is absent. */
    const weight_node *nodes = (const weight_node *)file->table.nodes.data;
    for (size_t i = 0; i < file->table.nodes.size / sizeof *nodes; i++)
        if (strcmp(nodes[i].op, op) == 0 && uses(&nodes[i], name)) return &nodes[i];
    return NULL;
}

const weight_node *weights_consumer(const weight_file *file, const char *op, const char *name)
{
    return find_node(file, op, name, reads);
}

const weight_node *weights_producer(const weight_file *file, const char *op, const char *name)
{
    return find_node(file, op, name, writes);
}
