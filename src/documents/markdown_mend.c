#include "documents/markdown_mend.h"

#include <string.h>

#include "text/sentences/formula_filter.h"

typedef struct {
    const char *start, *at, *end; /* of the source */
    bool reads_code;
    bool lacks_thought_end; /* so that many a <think> with no end costs one search */
    const char *last_line;
    mended_markdown *out;
} mender;

static utter_status copy_to(mender *m, const char *end)
{
    const char *start = m->at;
    m->at = end;
    return buffer_append(&m->out->text, start, (size_t)(end - start));
}

static utter_status insert(mender *m, char c)
{
    TRY(buffer_append(&m->out->insertions, &m->out->text.size, sizeof(size_t)));
    return buffer_append(&m->out->text, &c, 1);
}

static utter_status leave_out(mender *m, const char *end)
{
    buffer *text = &m->out->text;
    const size_t first = text->size;
    TRY(copy_to(m, end));
    for (size_t i = first; !m->reads_code && i < text->size; i++)
        if (text->data[i] != '\n' && text->data[i] != '\r') text->data[i] = ' ';
    return UTTER_OK;
}

static const char *next_line(const mender *m, const char *line)
{
    const char *end = memchr(line, '\n', (size_t)(m->end - line));
    return end ? end + 1 : m->end;
}

static bool is_blank(const char *line)
{
    return strchr("\r\n", line[strspn(line, " \t")]) != NULL;
}

/* The end of the fenced code that starts on this line, or NULL. A fence that is never closed, and
 * tildes with no language, which may only part the scenes of a story, have their text read. */
static const char *fence_end(const mender *m, const char *line, bool *is_code)
{
    const char *marks = line + strspn(line, " \t>"), mark[] = { *marks, '\0' };
    const size_t length = strchr("`~", *marks) ? strspn(marks, mark) : 0;
    if (length < 3 || marks[length + strcspn(marks + length, "`\n")] == '`') return NULL;
    *is_code = *mark == '`' || !is_blank(marks + length);
    while ((line = next_line(m, line)) < m->end) {
        marks = line + strspn(line, " \t>");
        if (strspn(marks, mark) >= length && is_blank(marks + strspn(marks, mark)))
            return next_line(m, line);
    }
    *is_code = false;
    return m->end;
}

/* Such as "|-|:-:|". */
static bool is_ruler(const char *line)
{
    const size_t size = strspn(line, "|-: \t");
    return is_blank(line + size) && memchr(line, '|', size) && memchr(line, '-', size);
}

static utter_status mend_ruler(mender *m)
{
    for (const char *end = next_line(m, m->at); m->at < end;) {
        const size_t dashes = strspn(m->at, "-");
        TRY(copy_to(m, m->at + MAX(dashes, 1)));
        for (size_t i = dashes; i && i < 3; i++)
            TRY(insert(m, '-'));
    }
    return UTTER_OK;
}

static utter_status escape_formula(mender *m, const char *end)
{
    for (bool starts_line = false; m->at < end;) {
        const char c = *m->at;
        if (strchr("\\*_<[|&~", c) || (starts_line && strchr("-+=#>", c))) TRY(insert(m, '\\'));
        starts_line = c == '\n' || (starts_line && c == ' ');
        TRY(copy_to(m, m->at + 1));
    }
    return UTTER_OK;
}

static const char *thought_end(mender *m)
{
    const bool opens = !strncmp(m->at, "<think>", 7) || !strncmp(m->at, "<thinking>", 10);
    const char *close = opens && !m->lacks_thought_end ? strstr(m->at, "</think") : NULL;
    m->lacks_thought_end |= opens && !close;
    return close ? MIN(close + strcspn(close, ">\n") + 1, m->end) : NULL;
}

/* A formula or a thought may take it past the line's end. */
static utter_status mend_line(mender *m)
{
    bool in_code = false;
    while (m->at < m->end && *m->at != '\n') {
        const char *before = m->at, *thought = in_code ? NULL : thought_end(m);
        const UChar32 previous = before > m->start ? unicode_previous(&before) : ' ';
        const size_t formula =
            in_code ? 0 : formula_size(previous, (byte_string){ m->at, (size_t)(m->end - m->at) });
        in_code ^= *m->at == '`';
        const char *plain_end = MIN(m->at + 1 + strcspn(m->at + 1, "\n`$\\<"), m->end);
        TRY(thought   ? leave_out(m, thought)
            : formula ? escape_formula(m, m->at + formula)
                      : copy_to(m, plain_end));
    }
    return copy_to(m, MIN(m->at + 1, m->end));
}

utter_status markdown_mend(byte_string source, bool reads_code, mended_markdown *out)
{
    mender m = { source.data, source.data, source.data + source.size, reads_code, .out = out };
    while (m.at < m.end) {
        const char *line = m.at;
        bool is_code;
        const char *fence = fence_end(&m, line, &is_code);
        const bool is_header = !fence && is_ruler(next_line(&m, line));
        if (is_header && m.last_line && !is_blank(m.last_line)) TRY(insert(&m, '\n'));
        TRY(fence            ? (is_code ? leave_out : copy_to)(&m, fence)
            : is_ruler(line) ? mend_ruler(&m)
                             : mend_line(&m));
        m.last_line = line;
    }
    return UTTER_OK;
}

static size_t source_place(const mended_markdown *m, size_t place)
{
    const size_t *insertions = (const size_t *)m->insertions.data;
    size_t low = 0;
    for (size_t high = m->insertions.size / sizeof(size_t); low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (insertions[middle] < place)
            low = middle + 1;
        else
            high = middle;
    }
    return place - low;
}

void markdown_restore_places(const mended_markdown *m, script *s)
{
    cue *cues = (cue *)s->cues.data;
    for (size_t i = 0; i < s->cues.size / sizeof(cue); i++)
        cues[i].source =
            (span){ source_place(m, cues[i].source.start), source_place(m, cues[i].source.end) };
}

void mended_markdown_free(mended_markdown *m)
{
    buffer_free(&m->text);
    buffer_free(&m->insertions);
}
