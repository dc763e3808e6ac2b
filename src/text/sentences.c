/* bytes -> intake -> cutter -> a written sentence -> pieces
 *
 * Text is taken from the intake only until a piece is finished. */
#include "text/sentences.h"

#include <stdlib.h>
#include <string.h>

#include "text/intake.h"
#include "text/sentence.h"

enum {
    LONGEST_PIECE = 1 << 28, /* ICU counts in 32 bits */
    SLICE_BYTES = 4096,
};

struct splitter {
    reading_style style;
    intake input;
    cutter cutter;
    bool ended;

    sentence sentence;
    size_t position; /* of the next sentence in the spoken text */

    buffer finished; /* for each piece, a text_piece and then its string */
    size_t taken;    /* bytes of that already handed out */
    size_t reach;
};

static utter_status finish_piece(splitter *s, span part, size_t next, text_gap gap)
{
    const text_piece piece = { .gap = gap, .reach = s->position + next };
    /* With the room reserved, a piece is never left half written. */
    TRY(buffer_reserve(&s->finished, sizeof piece + part.end - part.start + 1));
    TRY(buffer_append(&s->finished, &piece, sizeof piece));
    TRY(buffer_append(&s->finished, s->sentence.spoken.data + part.start, part.end - part.start));
    return buffer_append(&s->finished, "", 1);
}

static utter_status take_sentence(void *user, code_points text, const origin *origins, text_gap gap)
{
    splitter *s = user;
    TRY(sentence_set(&s->sentence, text, origins));
    TRY(sentence_keep(&s->sentence));
    if (s->style.marks) TRY(sentence_mark(&s->sentence, s->position, s->style.marks));
    const size_t size = s->sentence.spoken.size;
    TRY(finish_piece(s, (span){ 0, size }, size + 1, s->position ? gap : GAP_START));
    s->position += size + 1;
    return UTTER_OK;
}

static utter_status write_unchanged(splitter *s, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += SLICE_BYTES) {
        const utter_status status =
            intake_write(&s->input, bytes + done, MIN(size - done, SLICE_BYTES));
        origin from = { 0 };
        for (UChar32 c; (c = intake_next(&s->input, &from.source));)
            TRY(cutter_add(&s->cutter, c, from));
        TRY(status);
    }
    return UTTER_OK;
}

/* Reads on until a piece is finished or the input runs out. */
static utter_status read_on(splitter *s)
{
    origin from = { 0 };
    for (UChar32 c; s->finished.size == 0 && (c = intake_next(&s->input, &from.source));)
        TRY(cutter_add(&s->cutter, c, from));
    if (s->finished.size || !s->ended) return UTTER_OK;
    return cutter_break(&s->cutter, GAP_SENTENCE);
}

utter_status splitter_new(split_mode mode, const char *locale, size_t max_length, splitter **out)
{
    *out = NULL;
    if (max_length == 0) return fail(UTTER_EINVAL, "a piece has no room; allow it a character");
    splitter *s = *out = calloc(1, sizeof *s);
    if (!s) return fail_memory();
    s->cutter = cutter_for(mode, locale, MIN(max_length, LONGEST_PIECE), take_sentence, s);
    return UTTER_OK;
}

void splitter_free(splitter *s)
{
    if (!s) return;
    intake_free(&s->input);
    cutter_free(&s->cutter);
    sentence_free(&s->sentence);
    buffer_free(&s->finished);
    free(s);
}

void splitter_set_style(splitter *s, reading_style style)
{
    s->style = style;
}

utter_status splitter_write(splitter *s, const char *bytes, size_t size)
{
    if (s->ended) return fail(UTTER_EINVAL, "the text has ended; start a new stream for more");
    if (s->cutter.mode == SPLIT_NONE) return write_unchanged(s, bytes, size);
    return intake_write(&s->input, bytes, size);
}

utter_status splitter_end(splitter *s)
{
    s->ended = true;
    return intake_end(&s->input);
}

bool splitter_has_ended(const splitter *s)
{
    return s->ended;
}

utter_status splitter_next(splitter *s, text_piece *piece)
{
    *piece = (text_piece){ 0 };
    if (s->taken == s->finished.size) {
        buffer_set_size(&s->finished, 0);
        s->taken = 0;
        TRY(read_on(s));
        if (s->finished.size == 0) return UTTER_OK;
    }
    memcpy(piece, s->finished.data + s->taken, sizeof *piece);
    piece->text = s->finished.data + s->taken + sizeof *piece;
    s->taken += sizeof *piece + strlen(piece->text) + 1;
    s->reach = piece->reach;
    return UTTER_OK;
}

size_t splitter_reach(const splitter *s)
{
    return s->reach;
}
