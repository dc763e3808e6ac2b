/* From text to ids. Each stage hands what it does not take to the next:
 *
 *     special tokens -> NFC -> added tokens -> words -> merges */
#include "tokenizer/bpe_compose.h"
#include "tokenizer/bpe_merge.h"
#include "tokenizer/bpe_split.h"
#include "tokenizer/bpe_vocabulary.h"

typedef struct {
    const bpe *b;
    buffer *ids;
    buffer composed, scratch;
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
        const size_t size =
            e->b->of_letters ? bpe_plain_word_size(text, &is_dropped) : bpe_word_size(text);
        if (!is_dropped)
            TRY(bpe_merge_word(e->b, (byte_string){ text.data, size }, &e->scratch, e->ids));
        text.data += size;
        text.size -= size;
    }
    return UTTER_OK;
}

static utter_status encode_plain(encoder *e, byte_string text)
{
    if (e->b->nfc) {
        buffer_set_size(&e->composed, 0);
        TRY(bpe_compose(text, &e->composed));
        text = (byte_string){ buffer_text(&e->composed), e->composed.size };
    }
    return cut_out(e, &e->b->added, text, encode_words);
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
    return status;
}
