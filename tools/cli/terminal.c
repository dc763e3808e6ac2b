#include "terminal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>
#include <unistd.h>

#include "measures.h"

enum { LINE_BYTES = 2048, BAR_WIDTH = 20 };

static int real_stderr = STDERR_FILENO, nowhere = -1;
static bool progress_allowed;
static atomic_bool progress_shown;

void terminal_start(void)
{
    /* If a standard descriptor came closed, the next file opened would take its place. One that
     * is open in the wrong direction holds the place and still fails when used. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0) open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);

    const int copy = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (copy < 0) return;
    real_stderr = copy;
    nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
}

void hide_stderr(bool hide)
{
    if (nowhere >= 0) dup2(hide ? nowhere : real_stderr, STDERR_FILENO);
}

static void put(const char *text)
{
    const ssize_t written = write(real_stderr, text, strlen(text));
    (void)written; /* There is nowhere left to report a failure. */
}

static bool is_plain_text(UChar32 c)
{
    return c >= 0 && !(U_GET_GC_MASK(c) & (U_GC_CC_MASK | U_GC_ZL_MASK | U_GC_ZP_MASK)) &&
           !u_hasBinaryProperty(c, UCHAR_BIDI_CONTROL);
}

/* Names and values are the user's, and must not break the line, turn it round or drive the
 * terminal. A byte that is not UTF-8 could be a control in another encoding. */
static void format_line(char line[LINE_BYTES], const char *format, va_list args)
{
    vsnprintf(line, LINE_BYTES, format, args);
    char *to = line;
    for (int32_t at = 0, size = (int32_t)strlen(line); at < size;) {
        const int32_t start = at;
        UChar32 c;
        U8_NEXT((const uint8_t *)line, at, size, c);
        if (!is_plain_text(c)) *to++ = '?';
        for (int32_t i = start; i < at && is_plain_text(c); i++)
            *to++ = line[i];
    }
    *to = '\0';
}

void note(const char *format, ...)
{
    char line[LINE_BYTES];
    va_list args;
    va_start(args, format);
    format_line(line, format, args);
    va_end(args);
    progress_clear();
    dprintf(real_stderr, "utter: %s\n", line);
}

bool reader_has_left(void)
{
    struct pollfd out = { .fd = STDOUT_FILENO, .events = POLLOUT };
    const bool has_no_reader = poll(&out, 1, 0) == 1 && out.revents & (POLLERR | POLLHUP);
    return has_no_reader && strstr(utter_last_error(), "the pipe was closed");
}

void note_from_signal(const char *message)
{
    progress_clear();
    put("utter: ");
    put(message);
    put("\n");
}

void progress_allow(bool allow)
{
    progress_allowed = allow && isatty(real_stderr);
}

bool progress_is_allowed(void)
{
    return progress_allowed;
}

/* A line that wraps cannot be redrawn. No character has more columns than bytes. */
static void cut_to_window(char *line)
{
    struct winsize window;
    if (ioctl(real_stderr, TIOCGWINSZ, &window) != 0 || window.ws_col == 0) window.ws_col = 80;
    size_t end = strnlen(line, window.ws_col - 1u);
    while (end > 0 && (line[end] & 0xC0) == 0x80)
        end--;
    line[end] = '\0';
}

void progress_show(const char *format, ...)
{
    static double drawn_at;
    if (!progress_allowed || (progress_shown && now() - drawn_at < 0.1)) return;
    drawn_at = now();

    char line[LINE_BYTES];
    va_list args;
    va_start(args, format);
    format_line(line, format, args);
    va_end(args);
    cut_to_window(line);
    progress_shown = true;
    dprintf(real_stderr, "\r%s\033[K", line);
}

void progress_clear(void)
{
    if (atomic_exchange(&progress_shown, false)) put("\r\033[K");
}

bar_text progress_bar(double share)
{
    char filled[BAR_WIDTH + 1] = "";
    memset(filled, '#', (size_t)(share * BAR_WIDTH));
    bar_text bar;
    snprintf(bar.text, sizeof bar.text, "[%-*s] %2d%%", BAR_WIDTH, filled, (uint8_t)(100 * share));
    return bar;
}

int progress_of_download(void *user, const char *file, uint64_t done, uint64_t total)
{
    (void)user;
    const char *slash = strrchr(file, '/'), *name = slash ? slash + 1 : file;
    if (total == 0 && done == 0) {
        progress_show("waiting for the hub  %s", name);
    } else if (done == total) {
        progress_clear();
    } else if (done > total) {
        progress_show("%.1f MB  %s", (double)done / 1e6, name);
    } else {
        progress_show("%s of %.1f MB  %s", progress_bar((double)done / (double)total).text,
                      (double)total / 1e6, name);
    }
    return 0;
}

static bool is_file(const char *stage)
{
    return strchr(stage, '.');
}

int progress_of_download_only(void *user, const char *stage, uint64_t done, uint64_t total)
{
    return is_file(stage) ? progress_of_download(user, stage, done, total) : 0;
}

int progress_of_stage(void *user, const char *stage, uint64_t done, uint64_t total)
{
    if (is_file(stage)) return progress_of_download(user, stage, done, total);
    if (done <= total && total)
        progress_show("%s  %s", progress_bar((double)done / (double)total).text, stage);
    else
        progress_show("%s: %" PRIu64, stage, done);
    return 0;
}
