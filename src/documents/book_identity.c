/* A phrase is three words in a row. A book is sketched by the lowest hashes of its phrases, which
 * are a fair sample of them (Broder 1997). Manifests store these, so the hash must stay. */
#include "documents/book_identity.h"

#include <stdlib.h>

#include "base/hash.h"
#include "documents/book.h"
#include "text/unicode.h"

enum { PHRASE_WORDS = 3, SKETCH_SIZE = 256 };

typedef struct {
    uint32_t hashes[SKETCH_SIZE]; /* ascending */
    size_t count;
} sketch;

typedef struct {
    sketch old, new;
    bool is_found[SKETCH_SIZE]; /* each of the old phrases, in the new book */
} comparison;

/* Where the hash is or belongs. */
static size_t sketch_place(const sketch *s, uint32_t hash)
{
    size_t low = 0;
    for (size_t high = s->count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (s->hashes[middle] < hash)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool sketch_has(const sketch *s, uint32_t hash)
{
    const size_t at = sketch_place(s, hash);
    return at < s->count && s->hashes[at] == hash;
}

/* Whether the sketch would hold the hash if its book had the phrase. */
static bool sketch_covers(const sketch *s, uint32_t hash)
{
    return s->count < SKETCH_SIZE || hash <= s->hashes[SKETCH_SIZE - 1];
}

static void sketch_add(sketch *s, uint32_t hash)
{
    if (!sketch_covers(s, hash) || sketch_has(s, hash)) return;
    const size_t at = sketch_place(s, hash);
    s->count = MIN(s->count + 1, SKETCH_SIZE);
    memmove(s->hashes + at + 1, s->hashes + at, (s->count - 1 - at) * sizeof hash);
    s->hashes[at] = hash;
}

/* ---- Reading --------------------------------------------------------------------------------- */

static void add_phrase(comparison *c, const uint64_t words[PHRASE_WORDS])
{
    uint64_t phrase = HASH_START;
    hash_bytes(&phrase, words, PHRASE_WORDS * sizeof *words);
    const uint32_t hash = (uint32_t)(phrase >> 32);
    sketch_add(&c->new, hash);
    if (sketch_covers(&c->old, hash) && sketch_has(&c->old, hash))
        c->is_found[sketch_place(&c->old, hash)] = true;
}

/* Case, punctuation and markup do not count. A chapter's first phrases are shorter. */
static void add_phrases(comparison *c, const script *text)
{
    uint64_t words[PHRASE_WORDS] = { HASH_START }; /* the latest first */
    script_cursor at = { 0 };
    for (bool has_more = true; has_more;) {
        UChar32 letter = 0;
        const cue *next = script_next(text, &at, &letter, &(origin){ 0 });
        has_more = next;
        if (next && next->kind == CUE_TEXT && u_isalnum(letter)) {
            hash_bytes(words, &(UChar32){ u_tolower(letter) }, sizeof letter);
        } else if (*words != HASH_START) {
            add_phrase(c, words);
            memmove(words + 1, words, sizeof words - sizeof *words);
            *words = HASH_START;
        }
    }
}

static utter_status add_chapter(comparison *c, utter_book *book, size_t index)
{
    byte_string html;
    TRY(utter_book_text(book, index, &html.data, &html.size));
    script text = { .reads_notes = true };
    const utter_status status = html_read(html, 0, &text);
    if (status == UTTER_OK) add_phrases(c, &text);
    script_free(&text);
    return status;
}

/* ---- Judging --------------------------------------------------------------------------------- */

static double share_of_old_in_new(const comparison *c)
{
    size_t found = 0;
    for (size_t i = 0; i < c->old.count; i++)
        found += c->is_found[i];
    return c->old.count ? (double)found / (double)c->old.count : c->new.count == 0;
}

static double share_of_new_in_old(const comparison *c)
{
    size_t found = 0, tried = 0;
    for (; tried < c->new.count &&sketch_covers(&c->old, c->new.hashes[tried]); tried++)
        found += sketch_has(&c->old, c->new.hashes[tried]);
    return tried ? (double)found / (double)tried : 0;
}

static bool agrees(const json_t *description, const char *key, const buffer *text)
{
    const char *stored = json_string_value(json_object_get(description, key));
    return stored && unicode_spells(stored, buffer_text(text));
}

static bool is_an_edition(const json_t *description, const utter_book *book, const comparison *c)
{
    const double kept = share_of_old_in_new(c), taken = share_of_new_in_old(c);
    const bool had_identifier = json_string_length(json_object_get(description, "identifier"));
    const bool has_same_identifier =
        book->identifier.size && agrees(description, "identifier", &book->identifier);
    if (!agrees(description, "title", &book->title) ||
        !agrees(description, "author", &book->author))
        return has_same_identifier && MIN(kept, taken) >= 0.9;

    /* Two short books may share a long licence. So with another identifier, or with no title, a
     * book may drop text or add text, but not swap much of it. */
    const bool is_doubtful =
        !has_same_identifier && (!book->title.size || (had_identifier && book->identifier.size));
    /* An excerpt or a publisher's sample may have all of the book's metadata. */
    return kept >= 0.5 && (!is_doubtful || MAX(kept, taken) >= 0.9);
}

utter_status book_identity_update(json_t *description, utter_book *book, bool *is_same_book)
{
    comparison c = { 0 };
    const json_t *stored = json_object_get(description, "phrases");
    for (size_t i = 0; i < json_array_size(stored); i++)
        sketch_add(&c.old, (uint32_t)json_integer_value(json_array_get(stored, i)));
    for (size_t i = 0; i < chapter_count(book); i++)
        TRY(add_chapter(&c, book, i));
    *is_same_book = is_an_edition(description, book, &c);

    json_t *phrases = json_array();
    int error = 0;
    for (size_t i = 0; i < c.new.count; i++)
        error |= json_array_append_new(phrases, json_integer(c.new.hashes[i]));
    error |= json_object_update_new(
        description, json_pack("{s:s, s:s, s:s, s:o}", "title", utter_book_title(book), "author",
                               utter_book_author(book), "identifier",
                               buffer_text(&book->identifier), "phrases", phrases));
    return error ? fail_memory() : UTTER_OK;
}
