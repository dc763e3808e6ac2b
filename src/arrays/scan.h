/* Steps through text that ends with a zero byte, in any locale. */
#ifndef UTTER_ARRAYS_SCAN_H
#define UTTER_ARRAYS_SCAN_H

#include <string.h>

#include "base/common.h"

static inline void skip_space(const char **at)
{
    *at += strspn(*at, " \t\r\n");
}

/* Steps over the word if it comes next. */
static inline bool skip_word(const char **at, const char *word)
{
    const size_t length = strlen(word);
    if (strncmp(*at, word, length) != 0) return false;
    *at += length;
    return true;
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Decimal digits, if any come next. The number stops growing before it can overflow. */
static inline bool scan_number(const char **at, uint64_t *number)
{
    const char *start = *at;
    for (*number = 0; is_digit(**at); ++*at)
        if (*number < UINT64_MAX / 16) *number = *number * 10 + (uint64_t)(**at - '0');
    return *at > start;
}

#endif
