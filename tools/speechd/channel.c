#include "channel.h"

#include <poll.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

static char *line;
static size_t line_capacity;
static bool is_peeked, has_ended;

/* With no buffer in stdio, poll() sees every line that has come. */
void channel_start(void)
{
    setvbuf(stdin, NULL, _IONBF, 0);
}

const char *channel_read(void)
{
    if (!is_peeked && !has_ended) {
        const ssize_t length = getline(&line, &line_capacity, stdin);
        has_ended = length <= 0;
        if (!has_ended && line[length - 1] == '\n') line[length - 1] = '\0';
    }
    is_peeked = false;
    return has_ended ? NULL : line;
}

const char *channel_peek(void)
{
    struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
    if (!is_peeked && !has_ended && poll(&input, 1, 0) != 1) return NULL;
    const char *next = channel_read();
    is_peeked = true;
    return next ? next : "QUIT";
}

char *channel_read_block(void)
{
    char *text;
    size_t size;
    FILE *out = allocated(open_memstream(&text, &size));
    const char *next, *separator = "";
    for (; (next = channel_read()) && strcmp(next, ".") != 0; separator = "\n")
        fprintf(out, "%s%s", separator, next + (*next == '.'));
    fclose(out);
    if (next) return allocated(text);
    free(text);
    return NULL;
}

void channel_send(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    putchar('\n');
    fflush(stdout);
}

/* The samples are one line, in which newlines are escaped as in HDLC. */
void channel_send_audio(const void *bytes, size_t size, uint32_t sample_rate)
{
    enum { ESCAPE = 0x7D, FLIPPED_BIT = 0x20 };
    printf("705-bits=16\n705-num_channels=1\n705-sample_rate=%u\n705-num_samples=%zu\n"
           "705-big_endian=0\n705-AUDIO%c",
           sample_rate, size / sizeof(int16_t), '\0');
    for (const uint8_t *byte = bytes; size--; byte++) {
        const bool is_escaped = *byte == '\n' || *byte == ESCAPE;
        if (is_escaped) putchar_unlocked(ESCAPE);
        putchar_unlocked(is_escaped ? *byte ^ FLIPPED_BIT : *byte);
    }
    channel_send("\n705 AUDIO");
}
