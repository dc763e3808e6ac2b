/* From text to ids, and from tokens back to text. In encoding, each stage hands what it does not
 * take to the next:
 *
 *     special tokens -> NFC -> added tokens -> the file's pattern -> words -> merges */
#include "tokenizer/bpe.h"

#include <string.h>

#include "text/unicode.h"
#include "tokenizer/bpe_vocabulary.h"

/* ---- Words, which no merge crosses ----------------------------------------------------------- */

typedef enum { LETTER, NUMBER, SPACE, OTHER } kind;

static kind next_kind(const char **at)
{
    const UChar32 c = unicode_next(at);
    const uint32_t category = U_GET_GC_MASK(c);
    if (category & U_GC_L_MASK) return LETTER;
    if (category & U_GC_N_MASK) return NUMBER;
    return u_isUWhiteSpace(c) ? SPACE : OTHER;
}

static size_t contraction_size(byte_string text)
{
    static const char *const contractions[] = { "'s", "'t", "'re", "'ve", "'m", "'ll", "'d" };
    if (text.data[0] != '\'') return 0;
    for (size_t i = 0; i < COUNT_OF(contractions); i++) {
        const size_t size = strlen(contractions[i]);
        if (size <= text.size && memcmp(text.data, contractions[i], size) == 0) return size;
    }
    return 0;
}

/* The bytes in the first word of a text that is valid UTF-8 and not empty, by GPT-2's pattern:
 *
 *     's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+ */
static size_t word_size(byte_string text)
{
    const size_t contraction = contraction_size(text);
    if (contraction) return contraction;

    /* A leading space goes with whatever follows it. */
    const char *const end = text.data + text.size;
    const char *last = text.data + (text.data[0] == ' ' && text.size > 1), *at = last;
    const kind run = next_kind(&at);
    for (const char *next = at; at < end && next_kind(&next) == run; at = next)
        last = at;

    /* White space leaves its last character to the next word. */
    if (run == SPACE && at < end && last > text.data) at = last;
    return (size_t)(at - text.data);
}

static kind next_plain_kind(const char **at)
{
    const UChar32 c = unicode_next(at);
    if (unicode_is(c, U_GC_L_MASK | U_GC_M_MASK | U_GC_ND_MASK | U_GC_PC_MASK)) return LETTER;
    return u_isUWhiteSpace(c) ? SPACE : OTHER;
}

/* word_size() for the pattern \w+|[^\w\s]+|\s+, which also tells whether the word is white
 * space. */
static size_t plain_word_size(byte_string text, bool *is_space)
{
    const char *at = text.data;
    const kind run = next_plain_kind(&at);
    for (const char *next = at; at < text.data + text.size && next_plain_kind(&next) == run;)
        at = next;
    *is_space = run == SPACE;
    return (size_t)(at - text.data);
}

/* ---- Merges ---------------------------------------------------------------------------------- */

enum { NO_SYMBOL = -1 };

/* A token so far, stored in the place of its first byte or letter. */
typedef struct {
    int32_t id; /* NO_TOKEN once it is merged into the symbol before */
    int32_t previous, next;
} symbol;

typedef struct {
    const bpe *b;
    symbol *symbols;
    uint64_t *heap; /* A pair is its rank above its offset, so the least pair merges first. */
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

/* Merges a pair, unless either side has changed since the pair was queued. */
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

/* Appends a word's tokens to `ids`. The pair of lowest rank merges, leftmost first, until no pair
 * has a rank. A heap of the pairs keeps the time at n log n. `scratch` may serve word after word.
 */
static utter_status merge_word(const bpe *b, byte_string word, buffer *scratch, buffer *ids)
{
    const int32_t whole = b->ignore_merges ? bpe_find(b, word.data, word.size) : NO_TOKEN;
    if (whole != NO_TOKEN && !bpe_is_special(b, whole))
        return buffer_append(ids, &whole, sizeof whole);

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

/* ---- Encoding -------------------------------------------------------------------------------- */

typedef struct {
    const bpe *b;
    buffer *ids;
    buffer composed, scratch;
    URegularExpression *matcher; /* a copy of b->pattern, since matching changes it */
} encoder;

typedef utter_status (*stage)(encoder *e, byte_string text);

/* Takes the set's tokens, leftmost and then longest first. */
static utter_status cut_out(encoder *e, const whole_tokens *set, byte_string text, stage next)
{
    size_t start = 0;
    for (size_t at = 0; at < text.size;) {
        const whole_token *token = NULL;
        if (set->starts_with[(uint8_t)text.data[at]])
            token = whole_tokens_match(set, (byte_string){ text.data + at, text.size - at });
        if (!token) {
            at++;
            continue;
        }
        TRY(next(e, (byte_string){ text.data + start, at - start }));
        TRY(buffer_append(e->ids, &token->id, sizeof token->id));
        start = at += token->text.size;
    }
    return next(e, (byte_string){ text.data + start, text.size - start });
}

static utter_status encode_words(encoder *e, byte_string text)
{
    while (text.size) {
        bool is_dropped = false;
        const size_t size = e->b->of_letters     ? plain_word_size(text, &is_dropped)
                            : e->b->pattern_only ? text.size
                                                 : word_size(text);
        if (!is_dropped)
            TRY(merge_word(e->b, (byte_string){ text.data, size }, &e->scratch, e->ids));
        text.data += size;
        text.size -= size;
    }
    return UTTER_OK;
}

/* Encodes each match, and each gap between matches, on its own. */
static utter_status encode_matches(encoder *e, byte_string text, UErrorCode *error)
{
    size_t done = 0;
    while (uregex_findNext(e->matcher, error)) {
        const size_t start = (size_t)uregex_start64(e->matcher, 0, error);
        const size_t end = (size_t)uregex_end64(e->matcher, 0, error);
        TRY(encode_words(e, (byte_string){ text.data + done, start - done }));
        TRY(encode_words(e, (byte_string){ text.data + start, end - start }));
        done = end;
    }
    if (*error == U_REGEX_TIME_OUT || *error == U_REGEX_STACK_OVERFLOW)
        return fail(UTTER_ELIMIT, "the tokenizer's pattern takes too long over this text; shorten "
                                  "its runs of one kind of character");
    if (U_FAILURE(*error)) return unicode_fail(*error);
    return encode_words(e, (byte_string){ text.data + done, text.size - done });
}

static utter_status encode_pieces(encoder *e, byte_string text)
{
    if (!e->b->pattern || !text.size) return encode_words(e, text);
    UErrorCode error = U_ZERO_ERROR;
    if (!e->matcher) e->matcher = uregex_clone(e->b->pattern, &error);
    UText utf8 = UTEXT_INITIALIZER;
    utext_openUTF8(&utf8, text.data, (int64_t)text.size, &error);
    uregex_setUText(e->matcher, &utf8, &error);
    /* ICU's unit is 10,000 steps. 100 steps a byte stop only a pattern that backtracks badly. */
    uregex_setTimeLimit(e->matcher, (int32_t)(1 + text.size / 100), &error);
    const utter_status status = encode_matches(e, text, &error);
    utext_close(&utf8);
    return status;
}

static utter_status encode_plain(encoder *e, byte_string text)
{
    if (e->b->nfc) {
        buffer_set_size(&e->composed, 0);
        TRY(bpe_compose(text, &e->composed));
        text = (byte_string){ buffer_text(&e->composed), e->composed.size };
    }
    return cut_out(e, &e->b->added, text, encode_pieces);
}

utter_status bpe_encode(const bpe *b, const char *text, size_t size, bool allow_special,
                        buffer *ids)
{
    if (size == 0) return UTTER_OK;
    if (size > BPE_MAX_TEXT)
        return fail(UTTER_ELIMIT, "the text is over %d MiB; split it", BPE_MAX_TEXT >> 20);
    const byte_string all = { text, size };
    const size_t valid = bpe_valid_size(all);
    if (valid < size)
        return fail(UTTER_EFORMAT,
                    "the text is not valid UTF-8 at byte offset %zu; save it as UTF-8, or convert "
                    "it with iconv",
                    valid);

    encoder e = { .b = b, .ids = ids };
    const size_t before = ids->size;
    const utter_status status =
        allow_special ? cut_out(&e, &b->special, all, encode_plain) : encode_plain(&e, all);
    if (status != UTTER_OK) buffer_set_size(ids, before);
    buffer_free(&e.composed);
    buffer_free(&e.scratch);
    uregex_close(e.matcher);
    return status;
}

utter_status bpe_encode_start(const bpe *b, const char *text, size_t size, bool allow_special,
                              buffer *ids)
{
    const size_t before = ids->size;
    if (b->begin_token != NO_TOKEN) TRY(buffer_append(ids, &b->begin_token, sizeof b->begin_token));
    const utter_status status = bpe_encode(b, text, size, allow_special, ids);
    if (status != UTTER_OK) buffer_set_size(ids, before);
    return status;
}

/* ---- Decoding -------------------------------------------------------------------------------- */

/* As Unicode advises, one U+FFFD replaces each longest run of bytes that could have started a
 * character. */
enum { REPLACEMENT = 0xFFFD };

/* ICU stops at the first byte that does not fit. */
static bool continues(const bpe_stream *s, char byte)
{
    bpe_stream longer = *s;
    longer.held[longer.held_size++] = byte;
    size_t read = 0;
    U8_FWD_1(longer.held, read, longer.held_size);
    return read == longer.held_size;
}

static utter_status add_byte(bpe_stream *s, char byte, buffer *text)
{
    if (s->held_size && !continues(s, byte)) TRY(bpe_stream_end(s, text));
    if (!s->held_size && !U8_IS_SINGLE(byte) && !U8_IS_LEAD(byte))
        return unicode_append(text, REPLACEMENT);

    s->held[s->held_size++] = byte;
    const size_t size = utf8_length(s->held[0]);
    if (s->held_size < size) return UTTER_OK;
    s->held_size = 0;
    return buffer_append(text, s->held, size);
}

utter_status bpe_stream_add(bpe_stream *s, const char *bytes, size_t size, buffer *text)
{
    for (size_t i = 0; i < size; i++)
        TRY(add_byte(s, bytes[i], text));
    return UTTER_OK;
}

utter_status bpe_stream_end(bpe_stream *s, buffer *text)
{
    if (!s->held_size) return UTTER_OK;
    s->held_size = 0;
    return unicode_append(text, REPLACEMENT);
}
