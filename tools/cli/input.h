/* The text: the command's words, a file or stdin, a block at a time. */
#ifndef UTTER_CLI_INPUT_H
#define UTTER_CLI_INPUT_H

#include "charset.h"

typedef struct {
    char *const *words; /* those not yet read, or NULL for a file */
    bool space_is_next;
    int fd;
    const char *name;
    bool is_typed;       /* on a terminal */
    uint64_t done, size; /* bytes; the size is 0 unless it is a regular file */
    charset *charset;    /* NULL for UTF-8 */
    char block[MOST_CHARSET_BYTES];
} input;

/* With no words and no -f, the text is stdin. */
int input_open(input *in, const request *r);

/* "-" is stdin. */
int input_open_file(input *in, const char *path);

/* Waits for text. *size is 0 at the end. */
int input_read(input *in, const char **text, size_t *size);

/* Whether a pipe or a terminal gives nothing for so long. */
bool input_stays_silent(const input *in, int milliseconds);

/* False if a regular file is in another encoding, or is no text. It leaves the input unread. */
bool input_is_utf8(const input *in);
void input_close(input *in);

/* In upper or lower case. */
bool has_extension(const char *path, const char *extension);

#endif
