#include "arrays/format.h"

#include "arrays/scan.h"
#include "base/buffer.h"

enum { HEAD_BYTES = 256 };

array_format array_format_of_path(const char *path)
{
    static const struct {
        const char *extension;
        array_format format;
    } names[] = {
        { ".npy", ARRAY_NPY },   { ".vae", ARRAY_VAE },    { ".nac8", ARRAY_NAC },
        { ".nac4", ARRAY_NAC },  { ".txt", ARRAY_TOKENS }, { ".csv", ARRAY_LIST },
        { ".json", ARRAY_JSON },
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (string_ends_with(path, names[i].extension)) return names[i].format;
    return ARRAY_UNKNOWN;
}

static array_format format_of_text(const char *text, size_t size, array_format assumed)
{
    for (size_t i = 0; i < size; i++)
        if ((uint8_t)text[i] < '\t') return assumed;
    skip_word(&text, UTF8_MARK);
    skip_space(&text);
    if (skip_word(&text, TOKEN_START)) return ARRAY_TOKENS;
    if (*text == '{') return ARRAY_JSON;
    return *text == '-' || is_digit(*text) ? ARRAY_LIST : assumed;
}

utter_status array_format_of_content(const input_file *file, array_format assumed,
                                     array_format *format)
{
    char head[HEAD_BYTES + 1] = { 0 };
    TRY(input_file_peek(file, 0, head, HEAD_BYTES));
    const char *at = head;
    if (skip_word(&at, NPY_MAGIC))
        *format = ARRAY_NPY;
    else if (skip_word(&at, NAC8_MAGIC) || skip_word(&at, NAC4_MAGIC))
        *format = ARRAY_NAC;
    else if (assumed == ARRAY_VAE) /* Floats can look like text: 0.7 is "333?". */
        *format = ARRAY_VAE;
    else
        *format = format_of_text(head, input_file_part(file, 0, HEAD_BYTES), assumed);
    return UTTER_OK;
}

utter_status array_recognise(const input_file *file, array_format *format)
{
    return array_format_of_content(file, array_format_of_path(file->name), format);
}
