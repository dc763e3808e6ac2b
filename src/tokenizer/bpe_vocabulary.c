#include "tokenizer/bpe_vocabulary.h"

#include <stdlib.h>
#include <string.h>

#include "base/random.h"

static bool table_init(index_table *t, size_t entries)
{
    size_t size = 1;
    while (size < 2 * entries)
        size *= 2;
    t->mask = size - 1;
    t->slots = malloc(size * sizeof *t->slots);
    if (t->slots) memset(t->slots, -1, size * sizeof *t->slots);
    return t->slots != NULL;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9E3779B97F4A7C15u;
    return hash ^ hash >> 32;
}

/* The slot that holds the ordinary token with these bytes, or the empty one where it belongs. */
static int32_t *token_slot(const bpe *b, byte_string bytes)
{
    uint64_t hash = b->salt;
    for (size_t i = 0; i < bytes.size; i++)
        hash = mix(hash, (uint8_t)bytes.data[i]);
    for (;; hash++) {
        int32_t *slot = &b->id_by_bytes.slots[hash & b->id_by_bytes.mask];
        if (*slot == NO_TOKEN) return slot;
        const byte_string token = vocabulary_token(b, *slot);
        if (token.size == bytes.size && memcmp(token.data, bytes.data, bytes.size) == 0)
            return slot;
    }
}

static int32_t *merge_slot(const bpe *b, int32_t left, int32_t right)
{
    for (uint64_t hash = mix(mix(b->salt, (uint32_t)left), (uint32_t)right);; hash++) {
        int32_t *slot = &b->rank_by_pair.slots[hash & b->rank_by_pair.mask];
        if (*slot == NO_MERGE) return slot;
        if (b->merges[*slot].left == left && b->merges[*slot].right == right) return slot;
    }
}

utter_status vocabulary_new(size_t tokens, size_t bytes, size_t merges, bpe **out)
{
    bpe *b = *out = calloc(1, sizeof *b);
    if (!b) return fail_memory();
    b->salt = random_seed();
    b->begin_token = NO_TOKEN;
    b->bytes = malloc(bytes + 1);
    b->starts = calloc(tokens + 1, sizeof *b->starts);
    b->types = malloc(tokens + 1);
    b->merges = malloc((merges + 1) * sizeof *b->merges);
    if (b->bytes && b->starts && b->types && b->merges && table_init(&b->id_by_bytes, tokens) &&
        table_init(&b->rank_by_pair, merges))
        return UTTER_OK;
    bpe_free(b);
    *out = NULL;
    return fail_memory();
}

void bpe_free(bpe *b)
{
    if (!b) return;
    free(b->bytes);
    free(b->starts);
    free(b->types);
    free(b->merges);
    free(b->id_by_bytes.slots);
    free(b->rank_by_pair.slots);
    free(b->special.at);
    free(b->added.at);
    uregex_close(b->pattern);
    free(b);
}

char *vocabulary_next_bytes(bpe *b)
{
    return b->bytes + b->starts[b->token_count];
}

void vocabulary_add_token(bpe *b, int32_t type, size_t size)
{
    const size_t id = b->token_count++;
    b->types[id] = (uint8_t)type;
    b->starts[id + 1] = b->starts[id] + (uint32_t)size;
}

static int compare_whole(const void *first, const void *second)
{
    const whole_token *a = first, *b = second;
    const int order = memcmp(a->text.data, b->text.data, MIN(a->text.size, b->text.size));
    if (order) return order;
    if (a->text.size != b->text.size) return a->text.size < b->text.size ? -1 : 1;
    return a->id - b->id;
}

static utter_status gather_whole(const bpe *b, int32_t type, whole_tokens *set)
{
    size_t count = 0;
    for (size_t id = 0; id < b->token_count; id++)
        count += b->types[id] == type;
    set->at = malloc((count + 1) * sizeof *set->at);
    if (!set->at) return fail_memory();

    for (int32_t id = 0; (size_t)id < b->token_count; id++) {
        if (b->types[id] != type) continue;
        const byte_string text = vocabulary_token(b, id);
        set->at[set->count++] = (whole_token){ text, id };
        set->starts_with[(uint8_t)text.data[0]] = true;
    }
    qsort(set->at, set->count, sizeof *set->at, compare_whole);
    return UTTER_OK;
}

/* The first token from `low` to `high` whose byte at `depth` is at least `least`. The tokens share
 * their earlier bytes, so those that end at `depth` come first. */
static size_t first_from(const whole_tokens *set, size_t low, size_t high, size_t depth, int least)
{
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        const byte_string text = set->at[middle].text;
        if (text.size > depth && (uint8_t)text.data[depth] >= least)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

const whole_token *whole_tokens_match(const whole_tokens *set, byte_string text)
{
    const whole_token *longest = NULL;
    size_t low = 0, high = set->count;
    for (size_t depth = 0; depth < text.size && low < high; depth++) {
        const int byte = (uint8_t)text.data[depth];
        low = first_from(set, low, high, depth, byte);
        high = first_from(set, low, high, depth, byte + 1);
        if (low < high && set->at[low].text.size == depth + 1) longest = &set->at[low];
    }
    return longest;
}

static int32_t find_whole(const bpe *b, byte_string text)
{
    const whole_token *token = whole_tokens_match(&b->special, text);
    if (!token || token->text.size < text.size) token = whole_tokens_match(&b->added, text);
    return token && token->text.size == text.size ? token->id : NO_TOKEN;
}

/* Pythia has both an ordinary and an added token for two spaces, and its merges mean the first.
 * But a word that was added to a vocabulary which already had it keeps its place in the merges. */
static int32_t find_for_merging(const bpe *b, byte_string bytes)
{
    const int32_t id = *token_slot(b, bytes);
    return id != NO_TOKEN ? id : find_whole(b, bytes);
}

utter_status vocabulary_index(bpe *b)
{
    TRY(gather_whole(b, BPE_SPECIAL, &b->special));
    TRY(gather_whole(b, BPE_ADDED, &b->added));
    for (int32_t id = (int32_t)b->token_count; id-- > 0;) /* Of two equal tokens, the first wins. */
        if (b->types[id] == BPE_ORDINARY) *token_slot(b, vocabulary_token(b, id)) = id;
    for (size_t i = 0; i < COUNT_OF(b->id_by_byte); i++)
        b->id_by_byte[i] = find_for_merging(b, (byte_string){ &(char){ (char)i }, 1 });
    return UTTER_OK;
}

bool vocabulary_add_merge(bpe *b, byte_string joined, size_t left_size)
{
    const bpe_merge m = {
        find_for_merging(b, (byte_string){ joined.data, left_size }),
        find_for_merging(b, (byte_string){ joined.data + left_size, joined.size - left_size }),
        find_for_merging(b, joined),
    };
    if (m.left == NO_TOKEN || m.right == NO_TOKEN || m.joined == NO_TOKEN) return false;
    b->merges[b->merge_count] = m;
    /* A repeated merge takes its later rank, as in the tokenizers package. */
    *merge_slot(b, m.left, m.right) = (int32_t)b->merge_count;
    b->merge_count++;
    return true;
}

byte_string vocabulary_token(const bpe *b, int32_t id)
{
    return (byte_string){ b->bytes + b->starts[id], b->starts[id + 1] - b->starts[id] };
}

int32_t vocabulary_rank(const bpe *b, int32_t left, int32_t right)
{
    return *merge_slot(b, left, right);
}

size_t bpe_size(const bpe *b)
{
    return b->token_count;
}

const char *bpe_token_bytes(const bpe *b, int32_t id, size_t *size)
{
    const byte_string token =
        (size_t)id < b->token_count ? vocabulary_token(b, id) : (byte_string){ "", 0 };
    *size = token.size;
    return token.data;
}

bool bpe_is_special(const bpe *b, int32_t id)
{
    return (size_t)id < b->token_count && b->types[id] == BPE_SPECIAL;
}

int32_t bpe_find(const bpe *b, const char *text, size_t size)
{
    const byte_string bytes = { text, size };
    const int32_t id = find_whole(b, bytes); /* first, as in bpe_encode() */
    return id != NO_TOKEN ? id : *token_slot(b, bytes);
}
