#include "hub/names.h"

#include <string.h>

enum { MAX_REPO_PART = HUB_REPO_BYTES / 2 - 1, MAX_PATH_PART = 255 };

static bool is_repo_part(const char *text, size_t length)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    return length > 0 && length <= MAX_REPO_PART && strspn(text, allowed) == length &&
           !strchr("-.", text[0]) && !strchr("-.", text[length - 1]);
}

/* The hub forbids "--", which stands for the slash in the cache. */
bool hub_is_repo_name(const char *text)
{
    const char *slash = strchr(text, '/');
    return slash && is_repo_part(text, (size_t)(slash - text)) &&
           is_repo_part(slash + 1, strlen(slash + 1)) && !strstr(text, "--") &&
           !strstr(text, "..") && !string_ends_with(text, ".git");
}

bool hub_is_file_name(const char *text)
{
    if (strlen(text) > HUB_MAX_FILE_NAME) return false;
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if (*c < 0x20 || *c == 0x7F || *c == '\\') return false;

    for (const char *part = text;; part++) {
        const size_t length = strcspn(part, "/");
        const bool empty_or_dots = length <= 2 && strspn(part, ".") == length;
        if (empty_or_dots || length > MAX_PATH_PART) return false;
        part += length;
        if (!*part) return true;
    }
}

static bool is_hex(const char *text, size_t digits)
{
    return strspn(text, "0123456789abcdef") == digits && !text[digits];
}

bool hub_is_commit(const char *text)
{
    return is_hex(text, SHA1_DIGITS);
}

bool hub_is_etag(const char *text)
{
    return is_hex(text, SHA1_DIGITS) || is_hex(text, SHA256_DIGITS);
}
