#include "output.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "terminal.h"

static bool line_is_open;

int output_failure(int error)
{
    return error == EPIPE ? FAILED
                          : failure("cannot write the standard output: %s", strerror(error));
}

/* Not stdio, which gives up after a signal and on an inherited non-blocking descriptor. */
static int write_all(const char *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count = write(STDOUT_FILENO, bytes + done, size - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){ .fd = STDOUT_FILENO, .events = POLLOUT }, 1, -1);
        else if (errno != EINTR)
            return output_failure(errno);
    }
    return DONE;
}

/* The size of the control character that starts here, or 0. U+0080 to U+009F are controls too. */
static size_t control_size(const char *bytes, size_t size)
{
    const unsigned char first = (unsigned char)bytes[0];
    if (first == 0xC2 && size > 1 && (unsigned char)bytes[1] < 0xA0) return 2;
    return (first < 0x20 && first != '\n' && first != '\t') || first == 0x7F;
}

static int write_to_terminal(const char *bytes, size_t size)
{
    size_t written = 0;
    for (size_t at = 0; at < size; at++) {
        const size_t control = control_size(bytes + at, size - at);
        if (!control) continue;
        TRY(write_all(bytes + written, at - written));
        if (bytes[at] != '\r') TRY(write_all("?", 1)); /* A CR is mostly half of a line's end. */
        written = at + control;
    }
    if (size) line_is_open = bytes[size - 1] != '\n';
    return write_all(bytes + written, size - written);
}

int output_text(const char *bytes, size_t size)
{
    return isatty(STDOUT_FILENO) ? write_to_terminal(bytes, size) : write_all(bytes, size);
}

int output_line(const char *text)
{
    TRY(output_text(text, strlen(text)));
    return output_text("\n", 1);
}

int output_end_line(void)
{
    return line_is_open ? write_to_terminal("\n", 1) : DONE;
}
