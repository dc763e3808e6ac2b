/* Recognises a file of codes or latents, and opens it as a flow. */
#include "arrays/formats.h"
#include "weights/cursor.h"

/* ---- Recognising a format -------------------------------------------------------------------- */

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

/* `assumed` is the format to give where the content does not tell. */
static utter_status format_of_content(const input_file *file, array_format assumed,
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
    return format_of_content(file, array_format_of_path(file->name), format);
}

/* ---- Reading --------------------------------------------------------------------------------- */

static utter_status describe_vae(const input_file *file, grid *g)
{
    const size_t frame_size = VAE_WIDTH * sizeof(float);
    *g = (grid){ 0, file->size / frame_size, VAE_WIDTH, GRID_FLOAT, .bits = 32 };
    if (file->size % frame_size == 0) return UTTER_OK;
    return fail(UTTER_EFORMAT,
                "%s is cut short or is not .vae, whose frames are %zu bytes each; save it again",
                file->name, frame_size);
}

/* The magic string, and the number of frames as a little-endian uint32. */
static utter_status describe_nac(const input_file *file, grid *g)
{
    uint8_t header[8];
    TRY(input_file_read(file, 0, header, sizeof header));
    cursor c = { .at = header, .left = sizeof header };
    const int bits = cursor_skip(&c, NAC8_MAGIC) ? 8 : cursor_skip(&c, NAC4_MAGIC) ? 4 : 0;
    if (!bits)
        return fail(UTTER_EFORMAT, "%s does not start with NAC8 or NAC4; check its extension",
                    file->name);
    *g = (grid){ sizeof header, cursor_number(&c, 4), VAE_WIDTH, GRID_SCALED, .bits = bits };
    return g->rows ? UTTER_OK : fail_no_frames(file->name);
}

static utter_status from_numbers(flow **chain, const input_file *file, array_format format,
                                 int latent_width, array_shape *shape)
{
    grid g = { 0 };
    TRY(format == ARRAY_NPY   ? npy_read_header(file, latent_width, &g)
        : format == ARRAY_VAE ? describe_vae(file, &g)
                              : describe_nac(file, &g));
    *shape = (array_shape){ grid_holds_codes(&g) ? ARRAY_CODES : ARRAY_LATENTS, g.width, g.rows };
    if (shape->kind == ARRAY_LATENTS && latent_width && g.width != latent_width)
        return fail(UTTER_EFORMAT,
                    "%s holds latents of %d channels, not %d; use the model that made them",
                    file->name, g.width, latent_width);
    return flow_from_grid(chain, file, &g);
}

/* A link that only owns the array which the next link reads. */
typedef struct {
    flow flow;
    buffer codes;
} holder;

static void close_holder(flow *f)
{
    buffer_free(&((holder *)f)->codes);
}

static utter_status from_text(flow **chain, const input_file *file, array_format format,
                              array_shape *shape)
{
    holder *h = flow_append(chain, sizeof *h, (flow){ .close = close_holder });
    if (!h) return fail_memory();
    TRY(code_text_read(file, format == ARRAY_JSON, &h->codes));
    const size_t count = h->codes.size / sizeof(int32_t);
    *shape = (array_shape){ ARRAY_CODES, 1, count };
    return flow_from_array(chain, h->codes.data, count, 1);
}

utter_status flow_from_array_file(flow **chain, const input_file *file, array_format stated,
                                  int latent_width, array_shape *shape)
{
    array_format format;
    TRY(format_of_content(file, stated ? stated : array_format_of_path(file->name), &format));
    switch (format) {
    case ARRAY_NPY:
    case ARRAY_VAE:
    case ARRAY_NAC: return from_numbers(chain, file, format, latent_width, shape);
    case ARRAY_LIST:
    case ARRAY_TOKENS:
    case ARRAY_JSON: return from_text(chain, file, format, shape);
    default:
        return fail(UTTER_EFORMAT,
                    "%s is not codes or latents in a known format; give .npy, .vae, .nac8, .nac4 "
                    "or codes as text",
                    file->name);
    }
}
