#include "weights/json.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "weights/table.h"

enum { MAX_JSON_BYTES = 16 << 20 };

/* Jansson leaves the text empty after some failed allocations. */
static bool is_out_of_memory(const json_error_t *error)
{
    return !*error->text || json_error_code(error) == json_error_out_of_memory;
}

utter_status json_file_read(const char *path, json_t **out)
{
    *out = NULL;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return fail(errno == ENOENT ? UTTER_ENOTFOUND : UTTER_EIO,
                    "cannot open %s (%s); check the path", path, strerror(errno));
    struct stat info;
    if (fstat(fileno(file), &info) != 0 || info.st_size > MAX_JSON_BYTES) {
        fclose(file);
        return fail(UTTER_ELIMIT, "%s is over %d MiB, too large for settings; check the path", path,
                    MAX_JSON_BYTES >> 20);
    }
    char start[3];
    if (fread(start, 1, 3, file) != 3 || memcmp(start, "\xEF\xBB\xBF", 3) != 0)
        fseek(file, 0, SEEK_SET);

    json_error_t error;
    *out = json_loadf(file, JSON_REJECT_DUPLICATES, &error);
    fclose(file);
    if (*out) return UTTER_OK;
    if (is_out_of_memory(&error)) return fail_memory();
    return fail(UTTER_EFORMAT, "%s is not UTF-8 JSON (line %d: %s); download it again", path,
                error.line, error.text);
}

utter_status json_key_read(const weight_file *file, const char *key, json_t **out)
{
    *out = NULL;
    const char *path = weights_path(file), *text = weights_string(file, key);
    if (!text) return fail(UTTER_EFORMAT, "%s has no key %s; convert the model again", path, key);
    if (strlen(text) > MAX_JSON_BYTES)
        return fail(UTTER_ELIMIT, "%s has over %d MiB in %s; convert the model again", path,
                    MAX_JSON_BYTES >> 20, key);

    json_error_t error;
    *out = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    if (*out) return UTTER_OK;
    if (is_out_of_memory(&error)) return fail_memory();
    return fail(UTTER_EFORMAT, "%s has no JSON in %s (%s); convert the model again", path, key,
                error.text);
}

/* Each but the outermost follows a comma or an opening bracket. */
static size_t count_values(const buffer *text)
{
    size_t count = 1;
    bool in_string = false;
    for (size_t i = 0; i < text->size; i++) {
        const char c = text->data[i];
        i += in_string && c == '\\';
        in_string ^= c == '"';
        count += !in_string && (c == ',' || c == '[' || c == '{');
    }
    return count;
}

static utter_status parse(const buffer *text, int most_values, json_t **out)
{
    if (count_values(text) > (size_t)most_values)
        return fail_limit("the JSON has over %d values", most_values);
    json_error_t error;
    *out = json_loadb(text->data, text->size, JSON_REJECT_DUPLICATES, &error);
    if (*out) return UTTER_OK;
    return is_out_of_memory(&error) ? fail_memory() : fail_damaged("%s", error.text);
}

utter_status json_text_read(cursor text, int most_values, json_t **out)
{
    buffer copy = { 0 };
    utter_status status = cursor_append(text, &copy);
    if (status == UTTER_OK) status = parse(&copy, most_values, out);
    buffer_free(&copy);
    return status;
}
