#include "text/normalise/dialect.h"

#include <string.h>

const char *find_key(const char *entries, byte_string key)
{
    if (key.size == 0 || key.size > LONGEST_KEY) return NULL;
    char wanted[LONGEST_KEY + 2] = "|";
    memcpy(wanted + 1, key.data, key.size);
    for (const char *p = entries; (p = strstr(p, wanted)); p++)
        if (strchr("|=", p[key.size + 1])) return p + key.size + 1;
    return NULL;
}

const word_list *find_list(const rule_book *book, const char *name, size_t length)
{
    for (const word_list *l = book->lists; l < book->lists + book->list_count; l++)
        if (strlen(l->name) == length && memcmp(l->name, name, length) == 0) return l;
    return NULL;
}

static const char *find_capitalised_key(const char *entries, byte_string key)
{
    char capitalised[LONGEST_KEY];
    if (key.size < 3 || key.size > LONGEST_KEY) return NULL;
    for (size_t i = 0; i < key.size; i++) {
        const uint8_t c = (uint8_t)key.data[i];
        capitalised[i] = (char)(c > 'z' ? c : i ? u_tolower(c) : u_toupper(c));
    }
    return find_key(entries, (byte_string){ capitalised, key.size });
}

utter_status list_word(const dialect *d, const char *list, byte_string key, byte_string count,
                       buffer *words)
{
    const word_list *l = find_list(d->book, list, strlen(list));
    const char *word = l ? find_key(l->entries, key) : NULL;
    if (l && !word) word = find_capitalised_key(l->entries, key);
    if (word) word = strchr(word, '=');
    if (!word) return buffer_append(words, key.data, key.size);
    word++;

    const int length = (int)strcspn(word, ",|");
    const bool is_one = count.size == 0 || (count.size == 1 && *count.data == '1');
    if (is_one || word[length] != ',')
        return buffer_printf(words, "%.*s%s", length, word, is_one ? "" : "s");
    return buffer_append(words, word + length + 1, strcspn(word + length + 1, "|"));
}

size_t token_end(byte_string text, size_t at)
{
    const bool is_word = is_letter(character_at(text, at));
    do
        at += utf8_length(text.data[at]);
    while (is_word && at < text.size &&
           is_letter(character_at(text, at + (text.data[at] == '\''))));
    return at;
}
