/* What the readers and the writer of array files share: the formats' fixed strings, a scanner for
 * their text, and the grid of numbers that the binary formats hold. */
#ifndef UTTER_ARRAYS_FORMATS_H
#define UTTER_ARRAYS_FORMATS_H

#include <string.h>

#include "arrays/arrays.h"
#include "base/buffer.h"

#define NPY_MAGIC "\x93NUMPY"
#define NAC8_MAGIC "NAC8"
#define NAC4_MAGIC "NAC4"
#define TOKEN_START "<|audio_code_"
#define TOKEN_END "|>"
#define UTF8_MARK "\xEF\xBB\xBF"

enum { VAE_WIDTH = 64 }; /* in .vae, .nac8 and .nac4 */

static inline utter_status fail_no_frames(const char *name)
{
    return fail(UTTER_EEMPTY, "%s holds no codes or latents; check the program that wrote it",
                name);
}

/* ---- Scanning text that ends with a zero byte, in any locale --------------------------------- */

static inline void skip_space(const char **at)
{
    *at += strspn(*at, " \t\r\n");
}

/* Steps over the word if it comes next. */
static inline bool skip_word(const char **at, const char *word)
{
    const size_t length = strlen(word);
    if (strncmp(*at, word, length) != 0) return false;
    *at += length;
    return true;
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Decimal digits, if any come next. The number stops growing before it can overflow. */
static inline bool scan_number(const char **at, uint64_t *number)
{
    const char *start = *at;
    for (*number = 0; is_digit(**at); ++*at)
        if (*number < UINT64_MAX / 16) *number = *number * 10 + (uint64_t)(**at - '0');
    return *at > start;
}

/* ---- grid.c ---------------------------------------------------------------------------------- */

enum { WIDEST_ROW = 1 << 16 };

typedef enum {
    GRID_SIGNED,
    GRID_UNSIGNED,
    GRID_FLOAT,
    GRID_SCALED, /* Each row is an f16 scale, then signed values; of 4 bits, the low half first. */
} grid_type;

/* Numbers of one type in rows and columns, which fill a file from an offset to its end. */
typedef struct {
    uint64_t offset, rows;
    int width; /* 1 to WIDEST_ROW */
    grid_type type;
    int bits; /* of a value */
    bool big_endian;
    bool by_column; /* All of a column comes before the next. Not for GRID_SCALED. */
} grid;

static inline bool grid_holds_codes(const grid *g)
{
    return g->type == GRID_SIGNED || g->type == GRID_UNSIGNED;
}

/* Starts a chain of int32 for integers, or else of finite floats. The file must be the grid's size,
 * and must outlive the chain. */
utter_status flow_from_grid(flow **chain, const input_file *file, const grid *g);

/* ---- npy.c: the header of NumPy's format, versions 1 to 3 ------------------------------------ */

/* Finds the frames among the axes, as flow_from_array_file() describes. */
utter_status npy_read_header(const input_file *file, int latent_width, grid *out);

enum { NPY_HEADER_BYTES = 128 };

/* Makes the very header that NumPy writes. Its size does not depend on the shape. */
void npy_make_header(const array_shape *shape, char header[NPY_HEADER_BYTES]);

/* ---- code_text.c ----------------------------------------------------------------------------- */

/* Reads one codebook's codes from a list, tokens or a request's JSON, and appends them as int32. */
utter_status code_text_read(const input_file *file, bool is_json, buffer *codes);

#endif
