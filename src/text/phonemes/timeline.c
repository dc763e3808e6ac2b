#include "text/phonemes/timeline.h"

#include <stdlib.h>
#include <string.h>

#include "text/phonemes/align.h"
#include "text/phonemes/phonemes.h"

typedef struct {
    utter_mark mark;
    char *text;
    span spoken;
} entry;

/* A piece of the spoken text, and its samples. */
typedef struct {
    span text;
    uint64_t start, length;
} heard;

static entry *first_entry(const timeline *t)
{
    return t->entries.data ? (entry *)t->entries.data + t->first : NULL;
}

static size_t entry_count(const timeline *t)
{
    return t->entries.size / sizeof(entry) - t->first;
}

void timeline_free(timeline *t)
{
    for (size_t i = 0; i < entry_count(t); i++)
        free(first_entry(t)[i].text);
    free(t->taken_text);
    buffer_free(&t->entries);
    buffer_free(&t->spoken);
    buffer_free(&t->symbols);
    buffer_free(&t->times);
}

utter_status timeline_add_text(timeline *t, byte_string spoken)
{
    TRY(buffer_append(&t->spoken, spoken.data, spoken.size));
    return buffer_append(&t->spoken, " ", 1);
}

utter_status timeline_add_mark(timeline *t, utter_mark_kind kind, byte_string written, span source,
                               span spoken)
{
    TRY(buffer_reserve(&t->entries, sizeof(entry)));
    const entry e = {
        { kind, .offset = source.start, .bytes = source.end - source.start },
        string_printf("%.*s", (int)written.size, written.data),
        spoken,
    };
    return e.text ? buffer_append(&t->entries, &e, sizeof e) : fail_memory();
}

utter_status timeline_add_sound(timeline *t, const char *espeak_voice, byte_string symbol,
                                size_t frames)
{
    const span time = { t->frames, t->frames + frames };
    t->frames = time.end;
    t->espeak_voice = espeak_voice;
    for (const char *p = symbol.data; symbol.size && p < symbol.data + symbol.size;) {
        const UChar32 c = unicode_next(&p);
        TRY(buffer_append(&t->symbols, &c, sizeof c));
        TRY(buffer_append(&t->times, &time, sizeof time));
    }
    return UTTER_OK;
}

/* The part of an entry's spoken text that is in the piece. It may be empty. */
static span overlap(const entry *e, heard piece)
{
    const size_t start = MAX(e->spoken.start, piece.text.start);
    return (span){ start, MAX(start, MIN(e->spoken.end, piece.text.end)) };
}

static bool is_in(const entry *e, heard piece)
{
    return e->spoken.start < piece.text.end && e->spoken.end > piece.text.start;
}

/* Entries before this index have been heard. It is at most a sentence too early. */
static size_t first_open(const timeline *t)
{
    size_t i = entry_count(t);
    while (i > 0 && (first_entry(t)[i - 1].mark.kind == UTTER_MARK_WORD ||
                     first_entry(t)[i - 1].spoken.start > t->reach))
        i--;
    return i - (i > 0);
}

/* `share` is a range within `whole`, in any unit. */
static void set_times(entry *e, heard piece, span share, size_t whole)
{
    if (e->spoken.start >= piece.text.start)
        e->mark.start = piece.start + piece.length * share.start / MAX(whole, 1);
    e->mark.end = piece.start + piece.length * share.end / MAX(whole, 1);
}

static void time_by_letters(entry *e, heard piece)
{
    const span share = overlap(e, piece), all = piece.text;
    set_times(e, piece, (span){ share.start - all.start, share.end - all.start },
              all.end - all.start);
    e->mark.is_estimate |=
        e->mark.kind == UTTER_MARK_WORD || e->spoken.start > all.start || e->spoken.end < all.end;
}

static span frames_of(const timeline *t, span symbols)
{
    const span *times = (const span *)t->times.data;
    const size_t end = symbols.end ? times[symbols.end - 1].end : 0;
    return (span){ symbols.start < symbols.end ? times[symbols.start].start : end, end };
}

typedef struct {
    buffer words, sounds; /* lists of names */
    buffer ranges;
} alignment;

static utter_status time_words(timeline *t, entry *entries, size_t count, heard piece, alignment *a)
{
    for (entry *e = entries; e < entries + count; e++) {
        if (e->mark.kind != UTTER_MARK_WORD || !is_in(e, piece)) continue;
        const span share = overlap(e, piece);

        TRY(buffer_append(&a->words, t->spoken.data + (share.start - t->reach),
                          share.end - share.start));
        TRY(buffer_append(&a->words, "", 1));
    }
    if (t->espeak_voice) TRY(phonemes_of_each(t->espeak_voice, &a->words, &a->sounds));
    TRY(buffer_reserve(&a->ranges, (count + 1) * sizeof(span)));
    span *range = (span *)a->ranges.data;
    const code_points symbols = { (UChar32 *)t->symbols.data, t->symbols.size / sizeof(UChar32) };
    TRY(align_words(t->espeak_voice ? &a->sounds : &a->words, symbols, range));

    size_t latest = 0; /* Two words may share a symbol of several code points. */
    for (entry *e = entries; e < entries + count; e++) {
        if (e->mark.kind != UTTER_MARK_WORD || !is_in(e, piece)) continue;
        const span frames = frames_of(t, *range++);
        set_times(e, piece, (span){ MAX(latest, frames.start), frames.end }, t->frames);
        latest = frames.end;
    }
    return UTTER_OK;
}

utter_status timeline_end_piece(timeline *t, size_t reach, uint64_t start, uint64_t end)
{
    size_t size = MIN(MAX(reach, t->reach) - t->reach, t->spoken.size);
    while (size < t->spoken.size && U8_IS_TRAIL(t->spoken.data[size]))
        size++;
    if (size == 0) return UTTER_OK;
    const heard piece = { { t->reach, t->reach + size }, start, end - start };
    const size_t skipped = first_open(t), count = entry_count(t) - skipped;
    entry *entries = first_entry(t) + skipped;

    alignment a = { 0 };
    const utter_status status = t->frames ? time_words(t, entries, count, piece, &a) : UTTER_OK;
    buffer_free(&a.words);
    buffer_free(&a.sounds);
    buffer_free(&a.ranges);
    for (entry *e = entries; e < entries + count; e++)
        if (is_in(e, piece) && (!t->frames || e->mark.kind == UTTER_MARK_SENTENCE))
            time_by_letters(e, piece);

    buffer_drop_first(&t->spoken, size);
    buffer_set_size(&t->symbols, 0);
    buffer_set_size(&t->times, 0);
    t->frames = 0;
    t->reach += size;
    return status;
}

const utter_mark *timeline_next(timeline *t)
{
    while (entry_count(t) && first_entry(t)->spoken.end <= t->reach) {
        const entry e = *first_entry(t);
        free(t->taken_text);
        t->taken = e.mark;
        t->taken.text = t->taken_text = e.text;
        if (t->first++ >= t->entries.size / sizeof e / 2) {
            buffer_drop_first(&t->entries, t->first * sizeof e);
            t->first = 0;
        }
        if (e.mark.kind == UTTER_MARK_SENTENCE || !e.mark.is_estimate) return &t->taken;
    }
    return NULL;
}
