/* A text model's tokens, to and from text. */
#include <string.h>

#include "generate/language_model.h"
#include "load/model.h"

uint32_t utter_model_context_length(const utter_model *model)
{
    return model->text ? model->text->context : 0;
}

uint32_t utter_model_vocabulary_size(const utter_model *model)
{
    return model->text ? model->text->vocabulary : 0;
}

uint64_t utter_model_cache_bytes(const utter_model *model, uint32_t tokens)
{
    if (!utter_model_context_length(model)) return 0;
    const transformer *t = &lm_of(model->text)->decoder.body;
    const uint64_t values = (uint64_t)2 * t->shape.layers * t->shape.kv_heads * t->shape.head_dim;
    return ROUND_UP((uint64_t)tokens, CACHE_STEP) * values * (t->fp16_cache ? 2 : 4);
}

utter_status utter_tokenize(const utter_model *model, const char *text, size_t bytes,
                            uint32_t flags, int32_t *ids, size_t capacity, size_t *count)
{
    if (count) *count = 0;
    if (!model || (!text && bytes) || (!ids && capacity) || !count)
        return fail_null("utter_tokenize");
    if (flags & ~(uint32_t)UTTER_TEXT_PLAIN) return fail_flag();
    TRY(model_require(model, UTTER_CAN_TOKENIZE));

    buffer all = { 0 };
    const utter_status status =
        bpe_encode_start(model->text->tokenizer, text ? text : "", bytes, !flags, &all);
    *count = all.size / sizeof *ids;
    if (*count && capacity) memcpy(ids, all.data, MIN(*count, capacity) * sizeof *ids);
    buffer_free(&all);
    return status;
}

const char *utter_token_bytes(const utter_model *model, int32_t id, size_t *bytes)
{
    *bytes = 0;
    return model->text ? bpe_token_bytes(model->text->tokenizer, id, bytes) : "";
}

static utter_status decode(const bpe *tokenizer, const int32_t *ids, size_t count, buffer *text)
{
    bpe_stream characters = { 0 };
    for (size_t i = 0, size; i < count; i++) {
        const char *bytes = bpe_token_bytes(tokenizer, ids[i], &size);
        TRY(bpe_stream_add(&characters, bytes, size, text));
    }
    return bpe_stream_end(&characters, text);
}

utter_status utter_detokenize(const utter_model *model, const int32_t *ids, size_t count,
                              char *text, size_t capacity, size_t *bytes)
{
    if (bytes) *bytes = 0;
    if (!model || (!ids && count) || (!text && capacity) || !bytes)
        return fail_null("utter_detokenize");
    TRY(model_require(model, UTTER_CAN_TOKENIZE));

    buffer all = { 0 };
    const utter_status status = decode(model->text->tokenizer, ids, count, &all);
    *bytes = all.size;
    if (all.size && capacity) memcpy(text, all.data, MIN(all.size, capacity));
    buffer_free(&all);
    return status;
}
