/* tests/reference/checkpoints.py makes the manifests and describes their lines. */
#include "support/tiny_checkpoint.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/support.h"

typedef struct {
    buffer header, data; /* of the safetensors file */
    uint64_t random;
    char *line; /* the words not yet read */
} builder;

static const char *next_word(builder *b)
{
    require(b->line);
    return strsep(&b->line, " ");
}

static float next_number(builder *b)
{
    char *end;
    const double value = strtod(next_word(b), &end); /* rounded twice, as in Python */
    require(*end == '\0');
    return (float)value;
}

/* Each of these appends a tensor's data and its dimensions, and returns its type. */

static const char *add_drawn(builder *b, buffer *shape)
{
    const float offset = next_number(b), scale = next_number(b);
    size_t count = 1;
    while (b->line) {
        const size_t size = (size_t)next_number(b);
        assert_ok(buffer_printf(shape, "%s%zu", shape->size ? "," : "", size));
        count *= size;
    }
    assert_ok(buffer_reserve(&b->data, count * sizeof(float)));
    char *to = b->data.data + b->data.size;
    buffer_set_size(&b->data, b->data.size + count * sizeof(float));
    for (; count--; to += sizeof(float))
        memcpy(to, &(float){ offset + scale * test_random_float(&b->random) }, sizeof(float));
    return "F32";
}

static const char *add_values(builder *b, buffer *shape)
{
    size_t count = 0;
    for (; b->line; count++) {
        const float value = next_number(b);
        assert_ok(buffer_append(&b->data, &value, sizeof value));
    }
    assert_ok(buffer_printf(shape, "%zu", count));
    return "F32";
}

static const char *add_mask(builder *b, buffer *shape)
{
    const char *type = next_word(b);
    const size_t size = (size_t)next_number(b);
    for (size_t row = 0; row < size; row++)
        for (size_t column = 0; column < size; column++)
            assert_ok(buffer_append(&b->data, &(uint8_t){ column <= row }, 1));
    assert_ok(buffer_printf(shape, "1,1,%zu,%zu", size, size));
    return type;
}

static void add_line(builder *b)
{
    const char *kind = next_word(b);
    if (strcmp(kind, "seed") == 0) {
        b->random = (uint64_t)next_number(b);
        return;
    }
    const char *name = next_word(b);
    const size_t start = b->data.size;
    buffer shape = { 0 };
    const char *type = strcmp(kind, "tensor") == 0   ? add_drawn(b, &shape)
                       : strcmp(kind, "values") == 0 ? add_values(b, &shape)
                                                     : add_mask(b, &shape);
    require(!b->line);
    assert_ok(buffer_printf(&b->header,
                            ",\"%s\":{\"dtype\":\"%s\",\"shape\":[%s],\"data_offsets\":[%zu,%zu]}",
                            name, type, buffer_text(&shape), start, b->data.size));
    buffer_free(&shape);
}

static void write_weights(const char *manifest_path, const char *path)
{
    buffer manifest = read_file(manifest_path);
    builder b = { 0 };
    uint64_t header_size = 0;
    assert_ok(buffer_append(&b.header, &header_size, sizeof header_size));
    assert_ok(buffer_printf(&b.header, "{\"__metadata__\":{\"format\":\"pt\"}"));
    for (char *rest = manifest.data; (b.line = strsep(&rest, "\r\n"));)
        if (*b.line) add_line(&b);
    assert_ok(buffer_printf(&b.header, "%-*s", 8 - (int)(b.header.size % 8), "}"));

    header_size = b.header.size - sizeof header_size;
    memcpy(b.header.data, &header_size, sizeof header_size);
    assert_ok(buffer_append(&b.header, b.data.data, b.data.size));
    write_file(path, b.header.data, b.header.size);
    buffer_free(&b.header);
    buffer_free(&b.data);
    buffer_free(&manifest);
}

static void copy_file(const char *from, const char *to)
{
    buffer contents = read_file(from);
    write_file(to, contents.data, contents.size);
    buffer_free(&contents);
}

const char *tiny_checkpoint(const char *folder, const char *name)
{
    const char *path = scratch_path("%s-%s", folder, name);
    if (access(path, F_OK) == 0) return path; /* Writing it again would break a mapping of it. */
    require(mkdir(path, 0777) == 0);

    char source[4096];
    snprintf(source, sizeof source, "%s/data/%s/%s.manifest", TESTS_DIR, folder, name);
    write_weights(source, scratch_path("%s-%s/model.safetensors", folder, name));
    snprintf(source, sizeof source, "%s/data/%s/%s.config.json", TESTS_DIR, folder, name);
    copy_file(source, scratch_path("%s-%s/config.json", folder, name));
    snprintf(source, sizeof source, "%s/data/%s/tokenizer.json", TESTS_DIR, folder);
    if (access(source, F_OK) == 0)
        copy_file(source, scratch_path("%s-%s/tokenizer.json", folder, name));
    snprintf(source, sizeof source, "%s/data/%s/%s.generation_config.json", TESTS_DIR, folder,
             name);
    if (access(source, F_OK) == 0)
        copy_file(source, scratch_path("%s-%s/generation_config.json", folder, name));
    return path;
}

const char *tiny_file(const char *folder, const char *name, const char *file)
{
    return keep_until_exit(string_printf("%s/%s", tiny_checkpoint(folder, name), file));
}
