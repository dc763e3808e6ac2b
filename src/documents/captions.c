/* SRT and WebVTT. A cue is a line of times, "00:00:01,000 --> 00:00:02,000", and then lines of text
 * up to a blank line. Whatever is in no cue, such as a header, a NOTE or a STYLE, is not read. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "documents/entities.h"
#include "documents/markup.h"

enum { PARAGRAPH_SECONDS = 2, LONGEST_TAG = 200 };

typedef struct {
    script *out;
    const char *source;
    byte_string last_line; /* that was read */
    double end;            /* of the last cue, in seconds */
    bool is_vtt, in_cue;
    bool follows_at_once, has_words; /* of the current cue */
} caption_reader;

static byte_string line_at(const char *p)
{
    return (byte_string){ p, strcspn(p, "\r\n") };
}

/* Reads "1:02:03,450" or "02:03.450". Negative if no time is there. */
static double read_time(const char **text)
{
    const char *p = *text + strspn(*text, " \t");
    double seconds = 0;
    int fields = 0;
    for (; isdigit((uint8_t)*p); p += *p == ':', fields++) {
        char *end;
        seconds = 60 * seconds + (double)strtoul(p, &end, 10);
        p = end;
    }
    p += *p == ',' || *p == '.';
    for (int unit = 10; isdigit((uint8_t)*p); p++, unit = MIN(10 * unit, 1000000))
        seconds += (double)(*p - '0') / unit;
    *text = p + strspn(p, " \t");
    return fields >= 2 ? seconds : -1;
}

static bool read_times(const char *p, double *start, double *end)
{
    if ((*start = read_time(&p)) < 0 || strncmp(p, "-->", 3) != 0) return false;
    p += 3;
    return (*end = read_time(&p)) >= 0;
}

/* The bytes of "<i>", "<v Ann>", "<00:01.000>" or "{\an8}", or 0. Ruby text goes with its tags. */
static size_t tag_size(const char *p, const char *end)
{
    const bool is_tag = *p == '<' && (isalnum((uint8_t)p[1]) || p[1] == '/');
    if (!is_tag && (*p != '{' || p[1] != '\\')) return 0;
    const char *closer = strncmp(p, "<rt>", 4) == 0 ? "</rt>" : is_tag ? ">" : "}";
    const char *close = memmem(p, MIN((size_t)(end - p), LONGEST_TAG), closer, strlen(closer));
    return close ? (size_t)(close - p) + strlen(closer) : 0;
}

static utter_status add_text(const caption_reader *r, const char *at, size_t size, byte_string text)
{
    const size_t start = (size_t)(at - r->source);
    return script_add_text(r->out, text, (span){ start, start + size });
}

/* Captions that roll up start each cue with the last line of the one before. */
static bool is_repeated(caption_reader *r, byte_string line)
{
    const char *a = line.data, *a_end = a + line.size;
    const char *b = r->last_line.data, *b_end = b + r->last_line.size;
    if (!r->is_vtt || !r->follows_at_once || r->has_words) return false;
    for (;; a++, b++) {
        while (a < a_end && tag_size(a, a_end))
            a += tag_size(a, a_end);
        while (b < b_end && tag_size(b, b_end))
            b += tag_size(b, b_end);
        if (a == a_end || b == b_end || *a != *b) return a == a_end && b == b_end;
    }
}

static utter_status read_words(caption_reader *r, byte_string line)
{
    if (is_repeated(r, line)) return UTTER_OK;
    r->last_line = line;
    r->has_words = true;
    const char *p = line.data, *end = p + line.size;
    for (bool is_first = true; p < end;) {
        size_t size = tag_size(p, end);
        const entity known = entity_at(p);
        if (!size && is_first && *p == '-' && !isdigit((uint8_t)p[1])) { /* another speaker */
            TRY(script_end_block(r->out, GAP_SENTENCE));
            size = 1;
        } else if (!size) {
            size = known.size ? known.size : utf8_length(*p);
            TRY(add_text(r, p, size,
                         known.size ? (byte_string){ known.text, strlen(known.text) }
                                    : (byte_string){ p, size }));
            is_first = false;
        }
        p += size;
    }
    return add_text(r, end, 0, (byte_string){ " ", 1 });
}

/* A sentence runs on from cue to cue, and a silence after its end starts a paragraph. */
static utter_status start_cue(caption_reader *r, double start, double end)
{
    const bool is_late = start - r->end >= PARAGRAPH_SECONDS;
    r->follows_at_once = start <= r->end;
    r->end = end;
    r->in_cue = true;
    r->has_words = false;
    return is_late && script_ends_sentence(r->out) ? script_end_block(r->out, GAP_PARAGRAPH)
                                                   : UTTER_OK;
}

utter_status captions_read(byte_string text, script *out)
{
    const char *p = text.data + byte_order_mark_size(text);
    p += strspn(p, " \t\r\n");
    caption_reader r = { out, text.data, { "", 0 }, .is_vtt = strncmp(p, "WEBVTT", 6) == 0 };
    bool has_cue = false;
    for (double start, end; *p; p = next_text_line(p)) {
        const byte_string line = line_at(p);
        if (read_times(p, &start, &end)) {
            TRY(start_cue(&r, start, end));
            has_cue = true;
        } else if (strspn(p, " \t") == line.size) {
            r.in_cue &= !r.is_vtt || line.size; /* SRT has nothing but cues. */
        } else if (r.in_cue && !(strspn(p, "0123456789 \t") == line.size &&
                                 read_times(next_text_line(p), &start, &end))) {
            TRY(read_words(&r, line));
        }
    }
    if (has_cue) return script_end_block(out, GAP_PARAGRAPH);
    return fail(UTTER_EFORMAT, "the subtitles have no line of times, such as \"00:00:01,000 --> "
                               "00:00:02,000\"; give SRT or WebVTT, or give them as plain text");
}
