#include "server/logprobs.h"

#include <math.h>
#include <string.h>

void logprobs_skip(logprobs *l, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        l->offset += (text[i] & 0xC0) != 0x80;
}

static json_t *object_of(logprobs *l)
{
    if (!l->object)
        l->object = json_pack("{s[] s[] s[] s[]}", "tokens", "token_logprobs", "top_logprobs",
                              "text_offset");
    return l->object;
}

/* OpenAI writes a token that is not whole characters as "bytes:\xe2\x80". */
static json_t *token_name(const utter_model *model, int32_t id)
{
    size_t size;
    const char *text = utter_token_bytes(model, id, &size);
    json_t *name = memchr(text, 0, size) ? NULL : json_stringn(text, size);
    if (name) return name;

    bytes escaped = { 0 };
    bytes_print(&escaped, "bytes:");
    for (size_t i = 0; i < size; i++)
        bytes_print(&escaped, "\\x%02x", (unsigned char)text[i]);
    name = escaped.failed ? NULL : json_string(escaped.data);
    bytes_free(&escaped);
    return name;
}

/* Of two tokens with one name, the likelier comes first and stays. */
static bool add_rival(json_t *top, const utter_model *model, utter_token_value token)
{
    json_t *name = token_name(model, token.id);
    const char *key = json_string_value(name);
    const bool is_added = key && (json_object_get(top, key) ||
                                  !json_object_set_new(top, key, json_real(token.value)));
    json_decref(name);
    return is_added;
}

/* The token itself is always among them. */
static json_t *top_logprobs(const utter_model *model, const utter_scored_token *token)
{
    json_t *top = json_object();
    bool is_whole = true;
    for (uint32_t i = 0; i < token->top_count; i++)
        is_whole &= add_rival(top, model, token->top[i]);
    if (is_whole && add_rival(top, model, (utter_token_value){ token->id, token->log_probability }))
        return top;
    json_decref(top);
    return NULL;
}

static bool append(logprobs *l, const char *list, json_t *value)
{
    return json_array_append_new(json_object_get(object_of(l), list), value) == 0;
}

bool logprobs_add(logprobs *l, const utter_model *model, utter_completion *completion)
{
    for (const utter_scored_token *token; (token = utter_completion_token(completion));) {
        const bool is_first = isnan(token->log_probability);
        if (!append(l, "tokens", token_name(model, token->id)) ||
            !append(l, "token_logprobs",
                    is_first ? json_null() : json_real(token->log_probability)) ||
            !append(l, "top_logprobs", is_first ? json_null() : top_logprobs(model, token)) ||
            !append(l, "text_offset", json_integer(l->offset)))
            return false;
        size_t size;
        const char *text = utter_token_bytes(model, token->id, &size);
        logprobs_skip(l, text, size);
    }
    return true;
}

json_t *logprobs_take(logprobs *l)
{
    json_t *taken = object_of(l);
    l->object = NULL;
    return taken;
}
