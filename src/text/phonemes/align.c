/* The fewest insertions, deletions and changes that turn one run of symbols into the other. */
#include "text/phonemes/align.h"

#include <stdlib.h>
#include <string.h>

/* The path keeps this close to the diagonal, which makes the work linear. */
enum { REACH = 64, BAND = 2 * REACH + 1, FAR = 1 << 28 };
enum { SKIP_COST = 2, CHANGE_COST = 3 };
typedef enum { MOVE_BOTH, MOVE_ALONE, MOVE_SPOKEN } move;

typedef struct {
    UChar32 c;
    int word; /* -1 for the space after one */
} symbol;

typedef struct {
    const symbol *alone;
    size_t rows;
    code_points spoken;
    uint8_t *moves; /* [rows + 1][BAND]: the last move of the best path to each cell */
} table;

static bool is_sound(UChar32 c)
{
    return unicode_is(c, U_GC_L_MASK | U_GC_M_MASK | U_GC_N_MASK);
}

static utter_status list_symbols(const buffer *words, buffer *symbols, int *count)
{
    *count = 0;
    for (const char *word = NULL; (word = next_name(words, word)); ++*count) {
        if (*count) TRY(buffer_append(symbols, &(symbol){ ' ', -1 }, sizeof(symbol)));
        for (const char *p = word; *p;) {
            const symbol s = { u_tolower(unicode_next(&p)), *count };
            TRY(buffer_append(symbols, &s, sizeof s));
        }
    }
    return UTTER_OK;
}

/* The column of a row's first cell, which may be negative. */
static ptrdiff_t band_start(const table *t, size_t row)
{
    return (ptrdiff_t)((uint64_t)row * t->spoken.length / t->rows) - REACH;
}

static int cost_at(const int *costs, ptrdiff_t cell)
{
    return cell >= 0 && cell < BAND ? costs[cell] : FAR;
}

static int change_cost(UChar32 a, UChar32 b)
{
    if (a == u_tolower(b)) return 0;
    return is_sound(a) == is_sound(b) ? CHANGE_COST : 2 * SKIP_COST + 1;
}

static void fill_row(const table *t, size_t row, const int *above, int *costs)
{
    const ptrdiff_t start = band_start(t, row), shift = row ? start - band_start(t, row - 1) : 0;
    for (ptrdiff_t cell = 0; cell < BAND; cell++) {
        const ptrdiff_t column = start + cell;
        int best = row == 0 && column == 0 ? 0 : FAR;
        move last = row ? MOVE_ALONE : MOVE_SPOKEN;
        if (row && column >= 0) best = cost_at(above, cell + shift) + SKIP_COST;
        if (column > 0 && (size_t)column <= t->spoken.length) {
            const int beside = cost_at(costs, cell - 1) + SKIP_COST;
            if (beside < best) best = beside, last = MOVE_SPOKEN;
            const int both = row ? cost_at(above, cell + shift - 1) +
                                       change_cost(t->alone[row - 1].c, t->spoken.at[column - 1])
                                 : FAR;
            if (both < best) best = both, last = MOVE_BOTH;
        }
        costs[cell] = MIN(best, FAR);
        t->moves[row * BAND + cell] = (uint8_t)last;
    }
}

/* A sound that matches nothing belongs to the word before it, or after a space to the next. */
static void trace_back(const table *t, span *ranges)
{
    for (size_t row = t->rows, column = t->spoken.length; row && column;) {
        const ptrdiff_t cell = (ptrdiff_t)column - band_start(t, row);
        const move last = cell < 0       ? MOVE_ALONE
                          : cell >= BAND ? MOVE_SPOKEN
                                         : t->moves[row * BAND + cell];
        int word = t->alone[row - 1].word;
        if (word < 0 && row < t->rows) word = t->alone[row].word;
        if (last != MOVE_ALONE && word >= 0 && is_sound(t->spoken.at[column - 1]))
            ranges[word] = (span){ column - 1, MAX(ranges[word].end, column) };
        row -= last != MOVE_SPOKEN;
        column -= last != MOVE_ALONE;
    }
}

static utter_status align(table t, span *ranges)
{
    t.moves = malloc((t.rows + 1) * BAND);
    if (!t.moves) return fail_memory();
    int costs[2][BAND] = { { 0 } };
    for (size_t row = 0; row <= t.rows; row++)
        fill_row(&t, row, costs[(row + 1) % 2], costs[row % 2]);
    trace_back(&t, ranges);
    free(t.moves);
    return UTTER_OK;
}

utter_status align_words(const buffer *words, code_points spoken, span *ranges)
{
    buffer symbols = { 0 };
    int count;
    utter_status status = list_symbols(words, &symbols, &count);
    memset(ranges, 0, count * sizeof *ranges);
    const table t = { (symbol *)symbols.data, symbols.size / sizeof(symbol), .spoken = spoken };
    if (status == UTTER_OK && t.rows) status = align(t, ranges);
    buffer_free(&symbols);
    for (int i = 1; i < count; i++)
        if (ranges[i].end == 0) ranges[i] = (span){ ranges[i - 1].end, ranges[i - 1].end };
    return status;
}
