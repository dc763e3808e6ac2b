#include "documents/markdown_mend.h"

#include <jansson.h>
#include <string.h>

#include "documents/markup.h"
#include "text/sentences/formula_filter.h"

typedef struct {
    const char *start, *at, *end; /* of the source */
    bool reads_code;
    bool lacks_thought_end; /* so that many a <think> with no end costs one search */
    const char *last_line;
    mended_markdown *out;

    note_handling note_handling;
    json_t *notes;     /* label -> the place of its definition, or null once the note is due */
    buffer *due_notes; /* const char *: the definitions to be written after this paragraph */
} mender;

enum { LONGEST_LABEL = 100 };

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

static utter_status insert_text(mender *m, const char *text)
{
    for (; *text; text++)
        TRY(insert(m, *text));
    return UTTER_OK;
}

static utter_status blank_out(mender *m, const char *end)
{
    buffer *text = &m->out->text;
    const size_t first = text->size;
    TRY(copy_to(m, end));
    for (size_t i = first; i < text->size; i++)
        if (text->data[i] != '\n' && text->data[i] != '\r') text->data[i] = ' ';
    return UTTER_OK;
}

static utter_status leave_out(mender *m, const char *end)
{
    return (m->reads_code ? copy_to : blank_out)(m, end);
}

static const char *next_line(const mender *m, const char *line)
{
    while (line < m->end && *line != '\n' && *line != '\r')
        line++;
    return line < m->end ? MIN(next_text_line(line), m->end) : m->end;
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
    if (length < 3 || marks[length + strcspn(marks + length, "`\r\n")] == '`') return NULL;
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

/* Of a footnote's "[^label]", or 0. */
static size_t label_size(const char *p)
{
    if (p[0] != '[' || p[1] != '^') return 0;
    size_t size = 2;
    while (size < LONGEST_LABEL && !strchr("[] \t\r\n", p[size]))
        size++;
    return size > 2 && p[size] == ']' ? size + 1 : 0;
}

/* The label of the footnote that this line defines, or NULL. */
static const char *definition_at(const char *line)
{
    const char *label = line + MIN(strspn(line, " "), 3);
    return label_size(label) && label[label_size(label)] == ':' ? label : NULL;
}

/* A note is read once, however many references it has. */
static utter_status queue_note(mender *m, const char *label)
{
    const json_t *place = json_object_getn(m->notes, label, label_size(label));
    if (!json_is_integer(place) || m->note_handling == NOTES_LEFT_OUT) return UTTER_OK;
    const char *definition = m->start + json_integer_value(place);
    if (json_object_setn_new_nocheck(m->notes, label, label_size(label), json_null()))
        return fail_memory();
    return buffer_append(m->due_notes, &definition, sizeof definition);
}

/* Spaces would part a word from its comma, so the label becomes a tag that does nothing. */
static utter_status mend_reference(mender *m)
{
    const int size = (int)label_size(m->at);
    TRY(queue_note(m, m->at));
    m->at += size;
    return buffer_printf(&m->out->text, "</q%*s", size - 3, ">");
}

/* A formula or a thought may take it past the line's end. */
static utter_status mend_line(mender *m)
{
    bool in_code = false;
    while (m->at < m->end && *m->at != '\n' && *m->at != '\r') {
        const char *before = m->at, *thought = in_code ? NULL : thought_end(m);
        const UChar32 previous = before > m->start ? unicode_previous(&before) : ' ';
        const size_t formula =
            in_code ? 0 : formula_size(previous, (byte_string){ m->at, (size_t)(m->end - m->at) });
        in_code ^= *m->at == '`';
        const char *plain_end = MIN(m->at + 1 + strcspn(m->at + 1, "\r\n`$\\<["), m->end);
        const bool is_reference = !in_code && previous != '\\' && label_size(m->at) &&
                                  json_object_getn(m->notes, m->at, label_size(m->at));
        TRY(thought        ? leave_out(m, thought)
            : is_reference ? mend_reference(m)
            : formula      ? escape_formula(m, m->at + formula)
                           : copy_to(m, plain_end));
    }
    return copy_to(m, next_line(m, m->at));
}

static bool is_indented(const char *line)
{
    return *line == '\t' || strncmp(line, "    ", 4) == 0;
}

/* A note goes on to the end of its paragraph, and through indented ones. */
static const char *definition_end(const mender *m, const char *line)
{
    for (bool follows_blank = false; (line = next_line(m, line)) < m->end;
         follows_blank = is_blank(line))
        if (definition_at(line) || strchr("#`", *line) ||
            (follows_blank && !is_blank(line) && !is_indented(line)))
            break;
    return line;
}

static utter_status find_definitions(const mender *m)
{
    for (const char *line = m->start, *fence; line < m->end;
         line = fence ? fence : next_line(m, line)) {
        const char *label = definition_at(line);
        fence = fence_end(m, line, &(bool){ false });
        if (label && json_object_setn_new_nocheck(m->notes, label, label_size(label),
                                                  json_integer(label - m->start)))
            return fail_memory();
    }
    return UTTER_OK;
}

static utter_status write_note(mender *m, const char *definition)
{
    mended_markdown note = { 0 };
    mender inner = *m;
    inner.at = definition + label_size(definition) + 1;
    inner.end = definition_end(m, definition);
    inner.out = &note;
    inner.lacks_thought_end = true; /* Each note would search to the source's end. */
    utter_status status = UTTER_OK;
    while (status == UTTER_OK && inner.at < inner.end) {
        inner.at += strspn(inner.at, " \t");
        status = mend_line(&inner);
    }
    const bool is_aside = m->note_handling == NOTES_AS_ASIDES;
    if (status == UTTER_OK)
        status = insert_text(m, is_aside ? "\n\n<aside role=\"doc-footnote\">\n\n" : "\n\n");
    if (status == UTTER_OK) status = insert_text(m, buffer_text(&note.text));
    mended_markdown_free(&note);
    TRY(status);
    return insert_text(m, is_aside ? "\n\n</aside>\n\n" : "\n\n");
}

/* A note may make another one due. */
static utter_status write_due_notes(mender *m)
{
    for (size_t i = 0; i < m->due_notes->size / sizeof(char *); i++)
        TRY(write_note(m, ((const char **)m->due_notes->data)[i]));
    buffer_set_size(m->due_notes, 0);
    return UTTER_OK;
}

/* Whether notes may come before this line, and cut no paragraph or list in two. */
static bool starts_block(const mender *m, const char *line)
{
    const size_t digits = strspn(line, "0123456789");
    const bool is_item =
        line[digits] && strchr(digits ? ".)" : "-+*", line[digits]) && line[digits + 1] == ' ';
    if (*line == '#') return line[strspn(line, "#")] == ' ';
    return m->last_line && is_blank(m->last_line) && !strchr(" \t\r\n", *line) && !is_item;
}

static utter_status mend_lines(mender *m)
{
    while (m->at < m->end) {
        const char *line = m->at;
        if (starts_block(m, line)) TRY(write_due_notes(m));
        if (definition_at(line)) {
            TRY(queue_note(m, definition_at(line)));
            TRY(blank_out(m, definition_end(m, line)));
            m->last_line = "";
            continue;
        }
        bool is_code;
        const char *fence = fence_end(m, line, &is_code);
        const bool is_header = !fence && is_ruler(next_line(m, line));
        if (is_header && m->last_line && !is_blank(m->last_line)) TRY(insert(m, '\n'));
        TRY(fence            ? (is_code ? leave_out : copy_to)(m, fence)
            : is_ruler(line) ? mend_ruler(m)
                             : mend_line(m));
        m->last_line = line;
    }
    return write_due_notes(m);
}

utter_status markdown_mend(byte_string source, bool reads_code, note_handling notes,
                           mended_markdown *out)
{
    buffer due_notes = { 0 };
    mender m = { source.data,
                 source.data,
                 source.data + source.size,
                 reads_code,
                 .out = out,
                 .note_handling = notes,
                 .notes = json_object(),
                 .due_notes = &due_notes };
    utter_status status = m.notes ? find_definitions(&m) : fail_memory();
    if (status == UTTER_OK) status = mend_lines(&m);
    json_decref(m.notes);
    buffer_free(&due_notes);
    return status;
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
