#include "input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unicode/utf8.h>
#include <unistd.h>

#include "terminal.h"

static int cannot_read(const input *in, int error)
{
    return failure("cannot read %s: %s", in->name, strerror(error));
}

int input_open_file(input *in, const char *path)
{
    *in = (input){ .fd = STDIN_FILENO, .name = "the standard input" };
    if (strcmp(path, "-") != 0) {
        in->name = path;
        in->fd = open(path, O_RDONLY | O_CLOEXEC);
    }
    struct stat info;
    if (in->fd < 0 || fstat(in->fd, &info) != 0) return cannot_read(in, errno);
    if (S_ISDIR(info.st_mode)) return cannot_read(in, EISDIR);
    in->size = S_ISREG(info.st_mode) ? (uint64_t)info.st_size : 0;
    in->is_typed = isatty(in->fd);
    return DONE;
}

int input_open(input *in, const request *r)
{
    if (!r->words[0]) {
        TRY(input_open_file(in, r->text_file ? r->text_file : "-"));
        return r->encoding ? charset_open(r->encoding, &in->charset) : DONE;
    }
    *in = (input){ .words = r->words, .fd = -1, .name = "the text" };
    if (r->encoding) return misuse("--encoding is that of a file or stdin; leave it out");
    return r->text_file ? misuse("there is both a text and -f; give one of them") : DONE;
}

/* The words in turn, with a space between them. */
static const char *next_word(input *in)
{
    while (*in->words && !**in->words)
        in->words++;
    if (!*in->words) return "";
    const char *text = in->space_is_next ? " " : *in->words++;
    in->space_is_next = !in->space_is_next;
    return text;
}

static int read_block(input *in, size_t *size)
{
    for (;;) {
        const ssize_t count = read(in->fd, in->block, sizeof in->block);
        if (count >= 0) {
            in->done += *size = (size_t)count;
            return DONE;
        }
        if (errno == EAGAIN) /* An inherited descriptor may be non-blocking. */
            poll(&(struct pollfd){ .fd = in->fd, .events = POLLIN }, 1, -1);
        else if (errno != EINTR)
            return cannot_read(in, errno);
    }
}

/* UTF-16's byte-order mark starts with a byte that UTF-8 never has. */
static bool starts_utf16(const char *text)
{
    return (uint8_t)*text >= 0xFE;
}

/* A block may hold no whole character. */
static int read_text(input *in, const char **text, size_t *size)
{
    for (;;) {
        *text = in->block;
        TRY(read_block(in, size));
        if (!in->charset && *size && in->done == *size && starts_utf16(*text))
            TRY(charset_open(*size > 3 && !in->block[2] && !in->block[3] ? "UTF-32" : "UTF-16",
                             &in->charset));
        const bool is_last = *size == 0;
        if (in->charset) TRY(charset_convert(in->charset, in->name, text, size));
        if (*size || is_last) return DONE;
    }
}

int input_read(input *in, const char **text, size_t *size)
{
    if (!in->words) return read_text(in, text, size);
    *text = next_word(in);
    *size = strlen(*text);
    return DONE;
}

bool input_stays_silent(const input *in, int milliseconds)
{
    struct pollfd source = { .fd = in->fd, .events = POLLIN };
    return !in->words && poll(&source, 1, milliseconds) == 0;
}

bool input_is_utf8(const input *in)
{
    if (in->fd <= STDIN_FILENO || !in->size) return true;
    if (in->charset) return false;
    uint8_t block[1 << 16];
    ssize_t count;
    for (off_t start = 0; (count = pread(in->fd, block, sizeof block, start)) > 0;) {
        const ssize_t end = count == sizeof block ? count - U8_MAX_LENGTH : count;
        ssize_t at = 0;
        for (UChar32 c = 1; at < end;) {
            U8_NEXT(block, at, count, c);
            if (c <= 0) return false;
        }
        start += at;
    }
    return true;
}

void input_close(input *in)
{
    if (in->fd > STDIN_FILENO) close(in->fd);
    charset_free(in->charset);
}

bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}
