#include "tasks/listen/compare.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "text/sentences/sentences.h"
#include "text/unicode.h"

/* A recogniser spells names by ear. It may or may not write a cue such as "(laughs)". */
#define NAME_WEIGHT 0.5f
#define ASIDE_WEIGHT 0.01f
enum { MOST_CUE_WORDS = 3 };

/* A changed letter is more often the recogniser's fault than a missing or extra one is. */
#define CHANGE_COST 0.75f

/* With whisper-base, these pass nearly all of Piper's sound sentences. */
#define LONGEST_SLIP 4.75
#define LONGEST_GAP 2.5 /* "we have" for "we've", but not a lost "not" */
#define MOST_ERROR_RATE 0.1
#define SPARE_ERRORS 2

/* ---- Letters --------------------------------------------------------------------------------- */

/* The end of the aside that a bracket opens just before `text`, or NULL if there is none. An aside
 * is a prompt in square brackets or a cue in round ones. A longer parenthesis is ordinary speech.
 */
static const char *end_of_aside(UChar32 bracket, const char *text)
{
    if (bracket != '(') return bracket == '[' ? strchr(text, ']') : NULL;
    for (int words = 1; *text && words <= MOST_CUE_WORDS; words += *text++ == ' ')
        if (*text == ')') return text;
    return NULL;
}

static utter_status append_decomposed(buffer *letters, const char *text)
{
    bool starts_sentence = true, in_word = false, is_name = false;
    const char *aside_end = NULL;
    for (UChar32 c; (c = unicode_next(&text));) {
        if (!aside_end || text > aside_end) aside_end = end_of_aside(c, text);
        if (unicode_is(c, U_GC_M_MASK)) continue;
        const bool is_letter = unicode_is(c, U_GC_L_MASK | U_GC_N_MASK);
        if (is_letter && !in_word) is_name = u_isupper(c) && !starts_sentence;
        starts_sentence = !is_letter && (starts_sentence || unicode_among(c, U".!?"));
        in_word = is_letter;
        if (!is_letter) continue;
        const float weight = aside_end ? ASIDE_WEIGHT : is_name ? NAME_WEIGHT : 1;
        const letter next = { u_foldCase(c, U_FOLD_CASE_DEFAULT), weight,
                              .in_square_brackets = aside_end && *aside_end == ']' };
        TRY(buffer_append(letters, &next, sizeof next));
    }
    return UTTER_OK;
}

static utter_status append_pieces(splitter *s, const char *text, buffer *spoken)
{
    splitter_set_style(s, (reading_style){ .spells_out = true });
    TRY(splitter_write(s, text, strlen(text)));
    const utter_status status = splitter_end(s);
    if (status != UTTER_OK) return status == UTTER_EEMPTY ? UTTER_OK : status;
    for (text_piece piece;;) {
        TRY(splitter_next(s, &piece));
        if (!piece.text) return UTTER_OK;
        TRY(buffer_printf(spoken, "%s ", piece.text));
    }
}

utter_status letters_append(buffer *letters, const char *text, const char *locale)
{
    enum { LONGEST_PIECE = 1000 };
    buffer spoken = { 0 }, decomposed = { 0 };
    splitter *s = NULL;
    utter_status status = locale ? splitter_new(SPLIT_PROSE, locale, LONGEST_PIECE, &s) : UTTER_OK;
    if (s) status = append_pieces(s, text, &spoken);
    if (status == UTTER_OK)
        status = unicode_decompose(locale ? buffer_text(&spoken) : text, &decomposed);
    if (status == UTTER_OK) status = append_decomposed(letters, buffer_text(&decomposed));
    splitter_free(s);
    buffer_free(&spoken);
    buffer_free(&decomposed);
    return status;
}

/* ---- Alignment ------------------------------------------------------------------------------- */

typedef enum { PAIRED, MISSING, EXTRA } edit;

typedef struct {
    letter_list said, heard;
    uint8_t *edits; /* [said + 1][heard + 1]: the last edit of the best way to each place */
    float *costs;   /* [heard + 1]: the row in hand */
} alignment;

/* Of the edit that ends after i letters of the text and j of what was heard. */
static float cost_of(const alignment *a, edit e, size_t i, size_t j)
{
    if (e != PAIRED) return e == MISSING ? a->said.at[i - 1].weight : a->heard.at[j - 1].weight;
    const letter said = a->said.at[i - 1], heard = a->heard.at[j - 1];
    return said.code_point == heard.code_point ? 0 : CHANGE_COST * MAX(said.weight, heard.weight);
}

/* Levenshtein's table. Gives how many letters of the text the best alignment covers. */
static size_t fill_table(const alignment *a, bool is_opening)
{
    const size_t width = a->heard.count + 1;
    size_t covered = 0;
    float least = INFINITY;
    for (size_t i = 0; i <= a->said.count; i++) {
        float diagonal = 0;
        for (size_t j = 0; j < width; j++) {
            const float ways[] = {
                [PAIRED] = i && j   ? diagonal + cost_of(a, PAIRED, i, j)
                           : i || j ? INFINITY
                                    : 0,
                [MISSING] = i ? a->costs[j] + cost_of(a, MISSING, i, j) : INFINITY,
                [EXTRA] = j ? a->costs[j - 1] + cost_of(a, EXTRA, i, j) : INFINITY,
            };
            /* In a tie a run of missing or extra letters goes on, so that it stays in one place. */
            edit best = PAIRED;
            if (ways[MISSING] < ways[best] ||
                (i && ways[MISSING] == ways[best] && a->edits[(i - 1) * width + j] == MISSING))
                best = MISSING;
            if (ways[EXTRA] < ways[best] ||
                (j && ways[EXTRA] == ways[best] && a->edits[i * width + j - 1] == EXTRA))
                best = EXTRA;
            diagonal = a->costs[j];
            a->costs[j] = ways[best];
            a->edits[i * width + j] = (uint8_t)best;
        }
        if (!is_opening || a->costs[width - 1] <= least) least = a->costs[width - 1], covered = i;
    }
    return covered;
}

static bool has_words(letter_list letters)
{
    for (size_t i = 0; i < letters.count; i++)
        if (letters.at[i].weight > ASIDE_WEIGHT) return true;
    return false;
}

static comparison trace_back(const alignment *a, size_t covered, size_t *places)
{
    comparison c = { .letters = covered,
                     .is_unheard =
                         has_words((letter_list){ a->said.at, covered }) && !has_words(a->heard) };
    double stretch = 0;
    double gap = 0; /* of the run of errors in hand; -infinity if it has a changed letter */
    for (size_t i = covered, j = a->heard.count; i || j;) {
        const edit e = !i ? EXTRA : !j ? MISSING : a->edits[i * (a->heard.count + 1) + j];
        const float cost = cost_of(a, e, i, j);
        c.errors += cost;
        stretch = MAX(0, stretch + (cost > 0 ? cost : -0.5));
        c.worst_stretch = MAX(c.worst_stretch, stretch);
        if (cost == 0) c.worst_gap = MAX(c.worst_gap, gap);
        gap = cost == 0 ? 0 : e == PAIRED ? -INFINITY : gap + cost;
        j -= e != MISSING;
        i -= e != EXTRA;
        if (places && e != EXTRA) places[i] = j;
    }
    c.worst_gap = MAX(c.worst_gap, gap);
    return c;
}

utter_status compare_letters(letter_list said, letter_list heard, bool is_opening, comparison *out,
                             size_t *places)
{
    const alignment a = { said, heard, calloc(said.count + 1, heard.count + 1),
                          calloc(heard.count + 1, sizeof(float)) };
    const bool has_memory = a.edits && a.costs;
    if (has_memory) *out = trace_back(&a, fill_table(&a, is_opening), places);
    free(a.edits);
    free(a.costs);
    return has_memory ? UTTER_OK : fail_memory();
}

utter_status compare_texts(const char *said, const char *heard, const char *locale, comparison *out)
{
    buffer a = { 0 }, b = { 0 };
    utter_status status = letters_append(&a, said, locale);
    if (status == UTTER_OK) status = letters_append(&b, heard, locale);
    if (status == UTTER_OK)
        status = compare_letters(letters_in(&a), letters_in(&b), false, out, NULL);
    buffer_free(&a);
    buffer_free(&b);
    return status;
}

bool comparison_passes(comparison c)
{
    return !c.is_unheard && c.worst_stretch <= LONGEST_SLIP && c.worst_gap <= LONGEST_GAP &&
           c.errors <= SPARE_ERRORS + MOST_ERROR_RATE * (double)c.letters;
}
