/* Files of codes and latents as flows. In a flow a row is always a frame: an int32 for each
 * codebook, or a float for each channel of a latent. */
#ifndef UTTER_ARRAYS_ARRAYS_H
#define UTTER_ARRAYS_ARRAYS_H

#include "base/flow.h"
#include "base/input_file.h"
#include "base/output_file.h"

typedef enum { ARRAY_CODES, ARRAY_LATENTS } array_kind;

typedef enum {
    ARRAY_UNKNOWN,
    ARRAY_NPY,    /* .npy: integers are codes [codebooks, frames], floats latents [frames, width] */
    ARRAY_VAE,    /* .vae: acestep.cpp's latents, f32 [frames, 64] with no header */
    ARRAY_NAC,    /* .nac8, .nac4: such latents in 8 or 4 bits; only read */
    ARRAY_LIST,   /* .csv: one codebook as "43316,18426" */
    ARRAY_TOKENS, /* .txt: one codebook as "<|audio_code_43316|><|audio_code_18426|>" */
    ARRAY_JSON,   /* .json: either text as the "audio_codes" of a request; only read */
} array_format;

/* The format that a path's extension names, in upper or lower case. */
array_format array_format_of_path(const char *path);

/* ---- Reading --------------------------------------------------------------------------------- */

typedef struct {
    array_kind kind;
    int width;     /* codebooks, or channels of a latent */
    uint64_t rows; /* never 0 */
} array_shape;

/* Recognises a format by the file's content, or failing that by its name. ARRAY_UNKNOWN for
 * anything else, such as audio, or .vae from a pipe. */
utter_status array_recognise(const input_file *file, array_format *format);

/* Starts a chain with a file's rows. The file must outlive the chain. `stated` is the format to
 * assume where the content does not tell, and may be ARRAY_UNKNOWN.
 *
 * Latents must have `latent_width` channels, unless that is 0. They may be [width, frames], as in
 * PyTorch. A square array is [frames, width], and is refused if it has a batch axis. Their values
 * are checked to be finite as they are read. Codes may also be [codebooks, 1, frames], and are only
 * checked to fit an int32. A file with no rows gives UTTER_EEMPTY. */
utter_status flow_from_array_file(flow **chain, const input_file *file, array_format stated,
                                  int latent_width, array_shape *shape);

/* ---- Writing --------------------------------------------------------------------------------- */

/* Whether the format can be written, and can hold such rows. Lets a caller fail before the work
 * starts. */
utter_status array_check_output(array_format format, array_kind kind, int width);

/* Calls array_check_output(), reads the chain to its end and commits the file. A .npy file is int32
 * or f32 in C order. Its codes are held in memory, and latents for a stream wait in a temporary
 * file. */
utter_status array_write(output_file *to, array_format format, array_kind kind, flow *chain);

#endif
