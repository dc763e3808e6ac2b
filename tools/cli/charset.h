/* --encoding: bytes in another character set to UTF-8, a block at a time. */
#ifndef UTTER_CLI_CHARSET_H
#define UTTER_CLI_CHARSET_H

#include "command.h"

enum { MOST_CHARSET_BYTES = 4096 };

typedef struct charset charset;

/* Free *out even on failure. */
int charset_open(const char *name, charset **out);
void charset_free(charset *c); /* Accepts NULL. */

/* Replaces a block with its UTF-8, which lasts until the next call and may be empty. An empty block
 * ends the input. `source` is for messages. */
int charset_convert(charset *c, const char *source, const char **text, size_t *size);

#endif
