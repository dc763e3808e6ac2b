#include "tokenizer/bpe_merge.h"

#include "text/unicode.h"
#include "tokenizer/bpe_vocabulary.h"

enum { NO_SYMBOL = -1 };

/* A token so far, stored in the place of its first byte or letter. */
typedef struct {
    int32_t id; /* NO_TOKEN once it is part of the one before */
    int32_t previous, next;
} symbol;

typedef struct {
    const bpe *b;
    symbol *symbols;
    uint64_t *heap; /* A pair is its rank above its offset, so the least one merges first. */
    size_t heap_size;
} merger;

static void push(merger *m, uint64_t pair)
{
    size_t at = m->heap_size++;
    for (; at > 0 && pair < m->heap[(at - 1) / 2]; at = (at - 1) / 2)
        m->heap[at] = m->heap[(at - 1) / 2];
    m->heap[at] = pair;
}

static uint64_t pop(merger *m)
{
    const uint64_t least = m->heap[0], last = m->heap[--m->heap_size];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < m->heap_size; at = child) {
        child += child + 1 < m->heap_size && m->heap[child + 1] < m->heap[child];
        if (last <= m->heap[child]) break;
        m->heap[at] = m->heap[child];
    }
    m->heap[at] = last;
    return least;
}

/* Queues the pair that starts at this symbol, if there is one and it has a rank. */
static void offer(merger *m, int32_t at)
{
    if (at == NO_SYMBOL || m->symbols[at].next == NO_SYMBOL) return;
    const symbol left = m->symbols[at];
    const int32_t rank = vocabulary_rank(m->b, left.id, m->symbols[left.next].id);
    if (rank != NO_MERGE) push(m, (uint64_t)rank << 32 | (uint32_t)at);
}

/* Does nothing if either side has changed since the pair was queued. */
static void join(merger *m, int32_t at, bpe_merge merge)
{
    symbol *left = &m->symbols[at];
    if (left->id != merge.left || left->next == NO_SYMBOL) return;
    symbol *right = &m->symbols[left->next];
    if (right->id != merge.right) return;

    left->id = merge.joined;
    right->id = NO_TOKEN;
    left->next = right->next;
    if (left->next != NO_SYMBOL) m->symbols[left->next].previous = at;
    offer(m, left->previous);
    offer(m, at);
}

/* Takes a byte or a letter from the word. */
static int32_t next_id(const bpe *b, const char **at)
{
    if (!b->of_letters) return b->id_by_byte[(uint8_t) * (*at)++];
    const size_t size = utf8_length(**at);
    const int32_t id = bpe_find(b, *at, size);
    *at += size;
    return id != NO_TOKEN ? id : b->unknown;
}

utter_status bpe_merge_word(const bpe *b, byte_string word, buffer *scratch, buffer *ids)
{
    /* The heap starts with under one pair a byte, and each join adds at most one more. */
    const size_t most_pairs = 2 * word.size;
    TRY(buffer_reserve(scratch, most_pairs * sizeof(uint64_t) + word.size * sizeof(symbol)));
    merger m = { .b = b, .heap = (uint64_t *)scratch->data };
    m.symbols = (symbol *)(m.heap + most_pairs);

    int32_t count = 0;
    for (const char *at = word.data, *end = at + word.size; at < end; count++) {
        const int32_t id = next_id(b, &at);
        if (id == NO_TOKEN)
            return fail(UTTER_EUNSUPPORTED,
                        "the tokenizer has no token for byte 0x%02X; remove that character",
                        (uint8_t)at[-1]);
        m.symbols[count] = (symbol){ id, count - 1, at < end ? count + 1 : NO_SYMBOL };
    }
    for (int32_t i = 0; i < count; i++)
        offer(&m, i);
    while (m.heap_size) {
        const uint64_t pair = pop(&m);
        join(&m, (int32_t)(uint32_t)pair, b->merges[pair >> 32]);
    }

    for (int32_t i = 0; i != NO_SYMBOL; i = m.symbols[i].next)
        TRY(buffer_append(ids, &m.symbols[i].id, sizeof(int32_t)));
    return UTTER_OK;
}
