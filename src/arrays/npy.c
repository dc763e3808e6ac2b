/* The magic string, two bytes of version, the length of the text, and a Python dictionary:
 *     {'descr': '<f4', 'fortran_order': False, 'shape': (250, 64), } */
#include "arrays/formats.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/buffer.h"

enum { VERSION_AT = 6, LENGTH_AT = 8, V1_TEXT_AT = 10, V2_TEXT_AT = 12 };
enum { LONGEST_TEXT = 10000, MOST_AXES = 64 }; /* NumPy's own limits */

typedef struct {
    char type[16]; /* "records" for a list of fields */
    bool fortran_order;
    int rank;
    uint64_t axes[MOST_AXES];
} dictionary;

static bool next_is(const char **at, const char *word)
{
    skip_space(at);
    return skip_word(at, word);
}

static bool scan_string(const char **at, char *string, size_t size)
{
    if (!next_is(at, "'") && !next_is(at, "\"")) return false;
    const char *end = strchr(*at, (*at)[-1]);
    if (!end) return false;
    snprintf(string, size, "%.*s", (int)(end - *at), *at);
    *at = end + 1;
    return true;
}

static bool scan_truth(const char **at, bool *truth)
{
    *truth = next_is(at, "True");
    return *truth || next_is(at, "False");
}

static bool scan_axes(const char **at, dictionary *d)
{
    if (!next_is(at, "(")) return false;
    for (d->rank = 0; !next_is(at, ")");) {
        if (d->rank == MOST_AXES || !scan_number(at, &d->axes[d->rank++])) return false;
        skip_word(at, "L"); /* from Python 2 */
        if (!next_is(at, ",")) return next_is(at, ")");
    }
    return true;
}

static bool scan_dictionary(const char *at, dictionary *d)
{
    enum { TYPE = 1, ORDER = 2, SHAPE = 4 };
    int found = 0;
    char key[16];
    if (!next_is(&at, "{")) return false;
    do {
        if (!scan_string(&at, key, sizeof key)) break;
        if (!next_is(&at, ":")) return false;
        if (strcmp(key, "descr") == 0 && next_is(&at, "[")) {
            *d = (dictionary){ .type = "records" };
            return true;
        }
        if (strcmp(key, "descr") == 0 && scan_string(&at, d->type, sizeof d->type))
            found |= TYPE;
        else if (strcmp(key, "shape") == 0 && scan_axes(&at, d))
            found |= SHAPE;
        else if (strcmp(key, "fortran_order") == 0 && scan_truth(&at, &d->fortran_order))
            found |= ORDER;
        else
            return false;
    } while (next_is(&at, ","));
    return next_is(&at, "}") && found == (TYPE | ORDER | SHAPE);
}

static utter_status read_dictionary(const input_file *file, dictionary *d, uint64_t *end)
{
    uint8_t start[V2_TEXT_AT];
    TRY(input_file_peek(file, 0, start, sizeof start));
    if (memcmp(start, NPY_MAGIC, input_file_part(file, 0, VERSION_AT)) != 0)
        return fail(UTTER_EFORMAT, "%s is not a .npy file; save the array with numpy.save()",
                    file->name);
    if (file->size < sizeof start) return input_file_cut_short(file);
    const int version = start[VERSION_AT];
    if (version < 1 || version > 3)
        return fail(UTTER_EUNSUPPORTED, "%s is in version %d of .npy; save it in version 1, 2 or 3",
                    file->name, version);

    const size_t text_at = version == 1 ? V1_TEXT_AT : V2_TEXT_AT;
    size_t length = 0;
    for (size_t i = text_at; i-- > LENGTH_AT;)
        length = length << 8 | start[i];
    *end = text_at + (uint64_t)length;

    if (length > LONGEST_TEXT)
        return fail(UTTER_EFORMAT,
                    "%s has a damaged header, or one of over %d bytes; save it again", file->name,
                    LONGEST_TEXT);

    char text[LONGEST_TEXT + 1] = { 0 };
    TRY(input_file_read(file, text_at, text, length));
    if (scan_dictionary(text, d)) return UTTER_OK;
    return fail(UTTER_EFORMAT, "%s has a damaged header; save it again", file->name);
}

static utter_status choose_type(const char *name, const char *type, grid *g)
{
    static const struct {
        const char *code;
        grid_type type;
    } types[] = {
        { "i1", GRID_SIGNED },   { "i2", GRID_SIGNED },   { "i4", GRID_SIGNED },
        { "i8", GRID_SIGNED },   { "u1", GRID_UNSIGNED }, { "u2", GRID_UNSIGNED },
        { "u4", GRID_UNSIGNED }, { "u8", GRID_UNSIGNED }, { "f2", GRID_FLOAT },
        { "f4", GRID_FLOAT },    { "f8", GRID_FLOAT },
    };
    const char *code = type + (*type == '<' || *type == '>' || *type == '|');
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (strcmp(code, types[i].code) != 0) continue;
        g->type = types[i].type;
        g->bits = 8 * (code[1] - '0');
        g->big_endian = *type == '>';
        return UTTER_OK;
    }
    if (*code == 'O' && string_ends_with(name, ".dac"))
        return fail(UTTER_EUNSUPPORTED,
                    "%s is in Descript's .dac format, which utter does not read; save its codes "
                    "as a .npy array of integers",
                    name);
    return fail(UTTER_EFORMAT, "%s holds %s%s; save codes as integers, or latents as floats", name,
                *code == 'O' ? "pickled objects" : "values of type ", *code == 'O' ? "" : type);
}

static utter_status fail_shape(const char *name, const dictionary *d, bool codes, int latent_width)
{
    char shape[128] = "", width[16] = "width";
    for (size_t i = 0, used = 0; i < (size_t)d->rank && used < sizeof shape; i++)
        used += (size_t)snprintf(shape + used, sizeof shape - used, "%s%" PRIu64, i ? ", " : "",
                                 d->axes[i]);
    if (codes)
        return fail(UTTER_EFORMAT,
                    "%s has the shape [%s]; save the codes of one clip as [codebooks, frames]",
                    name, shape);
    if (latent_width) snprintf(width, sizeof width, "%d", latent_width);
    return fail(UTTER_EFORMAT,
                "%s holds floats in the shape [%s]; save the latents of one clip as [frames, %s], "
                "or codes as integers",
                name, shape, width);
}

static utter_status choose_axes(const char *name, const dictionary *d, int latent_width, grid *g)
{
    const bool codes = grid_holds_codes(g);
    /* Meta's codes, and Vocos', are [codebooks, batch, frames]. */
    const int outer_axis = codes && d->rank == 3 && d->axes[1] == 1 ? 0 : d->rank - 2;
    bool fits = d->rank >= (codes ? 1 : 2);
    for (int i = 0; i < d->rank; i++) {
        if (d->axes[i] == 0) return fail_no_frames(name);
        if (i < outer_axis && d->axes[i] != 1) fits = false;
    }
    if (!fits) return fail_shape(name, d, codes, latent_width);

    const uint64_t outer = d->rank > 1 ? d->axes[outer_axis] : 1, inner = d->axes[d->rank - 1];
    const bool frames_last = codes || (latent_width && inner != (uint64_t)latent_width);
    const uint64_t width = frames_last ? outer : inner;
    if (width > WIDEST_ROW || (!codes && latent_width && width != (uint64_t)latent_width))
        return fail_shape(name, d, codes, latent_width);
    if (!codes && latent_width > 1 && d->rank > 2 && outer == inner)
        return fail(UTTER_EFORMAT,
                    "%s has a batch axis and as many frames as channels, so either axis could be "
                    "time; save it with two axes, as [frames, %d], which from PyTorch is z[0].T",
                    name, latent_width);
    g->width = (int)width;
    g->rows = frames_last ? inner : outer;
    g->by_column = frames_last != d->fortran_order;
    return UTTER_OK;
}

utter_status npy_read_header(const input_file *file, int latent_width, grid *out)
{
    dictionary d = { 0 };
    TRY(read_dictionary(file, &d, &out->offset));
    TRY(choose_type(file->name, d.type, out));
    return choose_axes(file->name, &d, latent_width, out);
}

void npy_make_header(const array_shape *shape, char header[NPY_HEADER_BYTES])
{
    const bool codes = shape->kind == ARRAY_CODES;
    const uint64_t width = (uint64_t)shape->width;
    const int length =
        snprintf(header, NPY_HEADER_BYTES,
                 NPY_MAGIC "%c%c%c%c{'descr': '%s', 'fortran_order': False, 'shape': (%" PRIu64
                           ", %" PRIu64 "), }",
                 1, 0, NPY_HEADER_BYTES - V1_TEXT_AT, 0, codes ? "<i4" : "<f4",
                 codes ? width : shape->rows, codes ? shape->rows : width);
    memset(header + length, ' ', (size_t)(NPY_HEADER_BYTES - length));
    header[NPY_HEADER_BYTES - 1] = '\n';
}
