#include "documents/reading.h"

#include <string.h>

static utter_status take_ready(utter_reader *reader, buffer *words)
{
    for (const char *line;;) {
        const utter_status status = utter_reader_read(reader, &line);
        if (!line) return status == UTTER_NEED_TEXT ? UTTER_OK : status;
        TRY(buffer_printf(words, "%s%s", words->size ? " | " : "", line));
    }
}

static utter_status read_all(utter_reader *reader, byte_string text, size_t write_size,
                             buffer *words)
{
    for (size_t done = 0, size; done < text.size; done += size) {
        size = MIN(write_size, text.size - done);
        TRY(utter_reader_write(reader, text.data + done, size));
        TRY(take_ready(reader, words));
    }
    TRY(utter_reader_end(reader));
    return take_ready(reader, words);
}

utter_status try_reading(byte_string text, utter_speak_options options, size_t write_size,
                         buffer *words)
{
    utter_reader *reader;
    TRY(utter_reader_open(NULL, &options, &reader));
    const utter_status status = read_all(reader, text, write_size, words);
    utter_reader_free(reader);
    return status;
}

const char *words_of(const char *text, utter_speak_options options)
{
    buffer whole = { 0 }, in_bytes = { 0 };
    assert_ok(try_reading((byte_string){ text, strlen(text) }, options, SIZE_MAX, &whole));
    assert_ok(try_reading((byte_string){ text, strlen(text) }, options, 1, &in_bytes));
    assert_string_equal(buffer_text(&whole), buffer_text(&in_bytes));
    buffer_free(&in_bytes);
    return whole.data ? keep_until_exit(whole.data) : "";
}

utter_status failure_of(const char *text, utter_speak_options options)
{
    buffer words = { 0 };
    const utter_status status =
        try_reading((byte_string){ text, strlen(text) }, options, SIZE_MAX, &words);
    buffer_free(&words);
    return status;
}

const char *chapters_of(const char *path, const char *chosen, uint64_t flags)
{
    utter_book *book;
    buffer all = { 0 };
    assert_ok(utter_book_open(path, &book));
    if (chosen) assert_ok(utter_book_select(book, chosen));
    const utter_chapter *c;
    for (size_t i = 0; (c = utter_book_chapter_at(book, i)); i++) {
        byte_string html;
        assert_ok(utter_book_text(book, i, &html.data, &html.size));
        const char *words = words_of(KEPT("%.*s", (int)html.size, html.data),
                                     SPEAKING(.markup = UTTER_MARKUP_HTML, .flags = flags));
        if (c->is_selected)
            assert_ok(buffer_printf(&all, "%s: %s / ", c->title, words));
        else if (c->left_out)
            assert_ok(buffer_printf(&all, "(%s: %s) ", c->title, c->left_out));
    }
    const char *line;
    for (size_t i = 0; (line = utter_book_warning_at(book, i)); i++)
        assert_ok(buffer_printf(&all, "!%s", line + strlen(path) + strlen(": ")));
    utter_book_close(book);
    return keep_until_exit(all.data);
}

void garble(uint64_t *seed, char *text, int size)
{
    static const char signs[] = "<>&;\"'/=[]()*_`#|\\\n -.,:$%019IVX";
    for (int n = test_random_between(seed, 1, 6); n > 0; n--) {
        const int to = test_random_between(seed, 0, size - 1);
        const int from = test_random_between(seed, 0, size - 1);
        if (test_random(seed) % 2)
            text[to] = signs[test_random(seed) % (sizeof signs - 1)];
        else
            memmove(text + to, text + from, test_random(seed) % MIN(12, size - MAX(to, from)));
    }
}
