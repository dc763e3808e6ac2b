#include "weights/json.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "weights/table.h"

enum { MAX_JSON_BYTES = 16 << 20 };

/* Jansson leaves the text empty after some failed allocations. */
static bool is_out_of_memory(const json_error_t *error)
{
    return !*error->text || json_error_code(error) == json_error_out_of_memory;
}

utter_status json_check_values(byte_string text, const char *path)
{
    if (json_count_values(text) <= WEIGHT_MAX_JSON_VALUES) return UTTER_OK;
    return fail(UTTER_ELIMIT, "%s has over %d values of JSON; check the path", path,
                WEIGHT_MAX_JSON_VALUES);
}

/* A pipe has no size, so the limit holds for what is read. */
static utter_status read_config(FILE *file, const char *path, buffer *text)
{
    enum { BLOCK = 1 << 16 };
    while (!feof(file) && !ferror(file)) {
        TRY(buffer_reserve(text, BLOCK));
        buffer_set_size(text, text->size + fread(text->data + text->size, 1, BLOCK, file));
        if (text->size > MAX_JSON_BYTES)
            return fail(UTTER_ELIMIT, "%s is over %d MiB, too large for settings; check the path",
                        path, MAX_JSON_BYTES >> 20);
    }
    if (strncmp(buffer_text(text), "\xEF\xBB\xBF", 3) == 0) buffer_drop_first(text, 3);
    return json_check_values((byte_string){ text->data, text->size }, path);
}

static utter_status parse_config(const buffer *text, const char *path, json_t **out)
{
    json_error_t error;
    *out = json_loadb(buffer_text(text), text->size, JSON_REJECT_DUPLICATES, &error);
    if (*out) return UTTER_OK;
    if (is_out_of_memory(&error)) return fail_memory();
    return fail(UTTER_EFORMAT, "%s is not UTF-8 JSON (line %d: %s); download it again", path,
                error.line, error.text);
}

utter_status json_file_read(const char *path, json_t **out)
{
    *out = NULL;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return fail(errno == ENOENT ? UTTER_ENOTFOUND : UTTER_EIO,
                    "cannot open %s (%s); check the path", path, strerror(errno));
    buffer text = { 0 };
    utter_status status = read_config(file, path, &text);
    fclose(file);
    if (status == UTTER_OK) status = parse_config(&text, path, out);
    buffer_free(&text);
    return status;
}

utter_status json_key_read(const weight_file *file, const char *key, json_t **out)
{
    *out = NULL;
    const char *path = weights_path(file), *text = weights_string(file, key);
    if (!text) return fail(UTTER_EFORMAT, "%s has no key %s; convert the model again", path, key);
    if (strlen(text) > MAX_JSON_BYTES)
        return fail(UTTER_ELIMIT, "%s has over %d MiB in %s; convert the model again", path,
                    MAX_JSON_BYTES >> 20, key);
    TRY(json_check_values((byte_string){ text, strlen(text) }, path));

    json_error_t error;
    *out = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    if (*out) return UTTER_OK;
    if (is_out_of_memory(&error)) return fail_memory();
    return fail(UTTER_EFORMAT, "%s has no JSON in %s (%s); convert the model again", path, key,
                error.text);
}

static utter_status parse(const buffer *text, int most_values, json_t **out)
{
    if (json_count_values((byte_string){ text->data, text->size }) > (size_t)most_values)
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

utter_status json_tokenizer_read(const char *path, int most_bytes, int most_values, json_t **out)
{
    checked_file *file;
    TRY(checked_file_open(path, &file));
    cursor text = cursor_of_file(file);
    cursor_skip(&text, "\xEF\xBB\xBF");
    utter_status status = kept_failure(&file->failure);
    if (file->size > (size_t)most_bytes)
        status = fail_limit("the tokenizer is over %d MiB", most_bytes >> 20);
    if (status == UTTER_OK) status = json_text_read(text, most_values, out);
    checked_file_close(file);
    return status;
}
