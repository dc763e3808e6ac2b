#include "hub/environment.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { DEFAULT_TIMEOUT_SECONDS = 10 };

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* Of a variable and its older name, which the hub's client also reads, the name that decides. */
static const char *either(const char *name, const char *older)
{
    return variable(name) ? name : older;
}

static bool is_true(const char *name)
{
    static const char *const words[] = { "1", "on", "yes", "true" };
    const char *value = variable(name);
    for (size_t i = 0; value && i < COUNT_OF(words); i++)
        if (strcasecmp(value, words[i]) == 0) return true;
    return false;
}

/* Joins two parts of a path. A leading "~" is the home folder, since only shells expand it. */
static utter_status expand(char path[PATH_MAX], const char *folder, const char *rest)
{
    if (strcmp(folder, "~") != 0 && strncmp(folder, "~/", 2) != 0)
        return path_printf(path, "%s%s", folder, rest);

    const char *home = variable("HOME");
    char strings[4096];
    struct passwd entry, *user = NULL;
    if (!home && getpwuid_r(getuid(), &entry, strings, sizeof strings, &user) == 0 && user)
        home = user->pw_dir;
    if (!home) return fail(UTTER_EIO, "there is no home folder for the cache; set HF_HOME");
    return path_printf(path, "%s%s%s", home, folder + 1, rest);
}

/* The path that a variable gives, or else `usual` inside the client's home folder. */
static utter_status locate(char path[PATH_MAX], const char *name, const char *usual)
{
    const char *given = variable(name), *home = variable("HF_HOME");
    if (given) return expand(path, given, "");
    if (home) return expand(path, home, usual);

    const char *caches = variable("XDG_CACHE_HOME");
    char rest[32];
    snprintf(rest, sizeof rest, "/huggingface%s", usual);
    return expand(path, caches ? caches : "~/.cache", rest);
}

utter_status hub_cache_folder(char path[PATH_MAX])
{
    return locate(path, either("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"), "/hub");
}

utter_status own_cache_folder(char path[PATH_MAX])
{
    const char *given = variable("UTTER_CACHE"), *caches = variable("XDG_CACHE_HOME");
    if (given) return expand(path, strcmp(given, "off") == 0 ? "" : given, "");
    return expand(path, caches ? caches : "~/.cache", "/utter");
}

/* Takes the one word of `text`. The token goes into a header, so it must not hold a line break. */
static utter_status take_token(char token[HUB_TOKEN_BYTES], const char *text, const char *source)
{
    static const char spaces[] = " \t\r\n", byte_order_mark[] = "\xEF\xBB\xBF";
    if (strncmp(text, byte_order_mark, 3) == 0) text += 3;
    text += strspn(text, spaces);
    size_t length = 0;
    while (text[length] > ' ' && text[length] <= '~')
        length++;
    if (length >= HUB_TOKEN_BYTES || text[length + strspn(text + length, spaces)])
        return fail(UTTER_EINVAL,
                    "%s is not an access token; copy one from huggingface.co/settings/tokens",
                    source);
    memcpy(token, text, length);
    token[length] = '\0';
    return UTTER_OK;
}

utter_status hub_token(char token[HUB_TOKEN_BYTES])
{
    token[0] = '\0';
    if (is_true("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return UTTER_OK;
    const char *name = either("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"), *given = variable(name);
    if (given) return take_token(token, given, name);

    char path[PATH_MAX], text[2 * HUB_TOKEN_BYTES];
    if (locate(path, "HF_TOKEN_PATH", "/token") != UTTER_OK) return UTTER_OK; /* no such file */
    read_short_file(path, text, sizeof text);
    return take_token(token, text, path);
}

const char *hub_endpoint(void)
{
    const char *endpoint = variable("HF_ENDPOINT");
    return endpoint ? endpoint : "https://huggingface.co";
}

const char *hub_certificates(void)
{
    return variable("SSL_CERT_FILE");
}

const char *hub_offline_variable(void)
{
    const char *name = either("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE");
    return is_true(name) ? name : NULL;
}

static long timeout(const char *name)
{
    const char *value = variable(name);
    const long seconds = value ? strtol(value, NULL, 10) : 0;
    return seconds > 0 ? seconds : DEFAULT_TIMEOUT_SECONDS;
}

long hub_head_timeout(void)
{
    return timeout("HF_HUB_ETAG_TIMEOUT");
}

long hub_body_timeout(void)
{
    return timeout("HF_HUB_DOWNLOAD_TIMEOUT");
}
