#include "text.h"

#include <stdlib.h>
#include <string.h>
#include <unicode/utf8.h>

#include "terminal.h"

enum { BYTE_ORDER_MARK = 0xFEFF };

int text_append(text *t, const char *bytes, size_t size)
{
    if (!t->bytes || size >= t->capacity - t->size) {
        const size_t capacity = 2 * (t->size + size) + 1;
        char *grown = realloc(t->bytes, capacity);
        if (!grown) return out_of_memory();
        t->bytes = grown;
        t->capacity = capacity;
    }
    if (size) memcpy(t->bytes + t->size, bytes, size);
    t->size += size;
    t->bytes[t->size] = '\0';
    return DONE;
}

void text_free(text *t)
{
    free(t->bytes);
    *t = (text){ 0 };
}

bool text_drop_final(text *t, char byte)
{
    if (t->size == 0 || t->bytes[t->size - 1] != byte) return false;
    t->bytes[--t->size] = '\0';
    return true;
}

bool text_is_given(const request *r)
{
    return r->words[0] || r->text_file;
}

static int refuse_encoding(const input *in, size_t line, const char *fault)
{
    return failure("line %zu of %s %s; save it as UTF-8, or give --encoding", line, in->name,
                   fault);
}

/* The library checks the encoding too, but only after a download, and it knows no line numbers. */
static int check_and_tidy(const input *in, size_t line, text *t)
{
    const uint8_t *bytes = (const uint8_t *)t->bytes;
    size_t kept = 0;
    for (size_t at = 0; at < t->size;) {
        const size_t start = at;
        UChar32 c;
        U8_NEXT(bytes, at, t->size, c);
        if (c < 0) return refuse_encoding(in, line, "is not valid UTF-8");
        if (c == 0) return refuse_encoding(in, line, "has a zero byte, as UTF-16 does");
        const bool is_mark = c == BYTE_ORDER_MARK && start == 0 && line == 1;
        if (!in->words && (is_mark || (c == '\r' && bytes[at] == '\n'))) continue;
        line += c == '\n';
        for (size_t i = start; i < at; i++)
            t->bytes[kept++] = t->bytes[i];
    }
    t->size = kept;
    return text_append(t, "", 0);
}

static int append_within(const input *in, size_t most_bytes, text *t, const char *bytes,
                         size_t size)
{
    if (size > most_bytes - t->size)
        return failure("%s is longer than %zu bytes; give less", in->name, most_bytes);
    return text_append(t, bytes, size);
}

static int read_whole(input *in, size_t most_bytes, text *t)
{
    if (in->is_typed) hint("type the text, and Ctrl-D to end it");
    for (size_t size = 1; size > 0;) {
        const char *block;
        TRY(input_read(in, &block, &size));
        TRY(append_within(in, most_bytes, t, block, size));
    }
    return check_and_tidy(in, 1, t);
}

int text_read(const request *r, size_t most_bytes, text *t)
{
    input in;
    int status = input_open(&in, r);
    if (status == DONE) status = read_whole(&in, most_bytes, t);
    input_close(&in);
    return status;
}

int text_read_file(const char *path, text *t)
{
    return text_read(&(request){ .words = (char *[]){ NULL }, .text_file = path }, MOST_TEXT_BYTES,
                     t);
}

int text_read_line(line_reader *reader, text *line)
{
    input *in = &reader->input;
    line->size = 0;
    for (const char *newline = NULL; !newline && !reader->ended;) {
        if (reader->unread_size == 0) {
            TRY(input_read(in, &reader->unread, &reader->unread_size));
            reader->ended = reader->unread_size == 0;
        }
        newline = memchr(reader->unread, '\n', reader->unread_size);
        const size_t size = newline ? (size_t)(newline + 1 - reader->unread) : reader->unread_size;
        TRY(append_within(in, MOST_TEXT_BYTES, line, reader->unread, size));
        reader->unread += size;
        reader->unread_size -= size;
    }
    return check_and_tidy(in, ++reader->number, line);
}
