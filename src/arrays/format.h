/* The fixed parts of the formats. */
#ifndef UTTER_ARRAYS_FORMAT_H
#define UTTER_ARRAYS_FORMAT_H

#include "arrays/arrays.h"

#define NPY_MAGIC "\x93NUMPY"
#define NAC8_MAGIC "NAC8"
#define NAC4_MAGIC "NAC4"
#define TOKEN_START "<|audio_code_"
#define TOKEN_END "|>"
#define UTF8_MARK "\xEF\xBB\xBF"

enum { VAE_WIDTH = 64 }; /* in .vae, .nac8 and .nac4 */

/* As array_recognise(), with `assumed` in the place of the name's format. */
utter_status array_format_of_content(const input_file *file, array_format assumed,
                                     array_format *format);

static inline utter_status fail_no_frames(const char *name)
{
    return fail(UTTER_EEMPTY, "%s holds no codes or latents; check the program that wrote it",
                name);
}

#endif
