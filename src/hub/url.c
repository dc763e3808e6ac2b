#include "hub/url.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static CURLUcode read_url(CURLU *parsed, hub_url *url)
{
    char *text = NULL, *scheme = NULL, *host = NULL, *port = NULL;
    CURLUcode code = curl_url_get(parsed, CURLUPART_SCHEME, &scheme, 0);
    if (!code && strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0)
        code = CURLUE_UNSUPPORTED_SCHEME;
    if (!code) code = curl_url_get(parsed, CURLUPART_URL, &text, 0);
    if (!code) code = curl_url_get(parsed, CURLUPART_HOST, &host, 0);
    if (!code) code = curl_url_get(parsed, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT);
    if (!code) {
        const bool usual = strcmp(port, strcmp(scheme, "https") == 0 ? "443" : "80") == 0;
        hub_url_free(url);
        url->text = strdup(text);
        url->origin =
            string_printf("%s://%s%s%s", scheme, host, usual ? "" : ":", usual ? "" : port);
        if (!url->text || !url->origin) code = CURLUE_OUT_OF_MEMORY;
    }
    curl_free(text);
    curl_free(scheme);
    curl_free(host);
    curl_free(port);
    return code;
}

utter_status hub_url_move(hub_url *url, const char *address)
{
    CURLU *parsed = curl_url();
    if (!parsed) return fail_memory();
    CURLUcode code = url->text ? curl_url_set(parsed, CURLUPART_URL, url->text, 0) : CURLUE_OK;
    if (!code) code = curl_url_set(parsed, CURLUPART_URL, address, 0);
    if (!code) code = read_url(parsed, url);
    curl_url_cleanup(parsed);
    if (code == CURLUE_OUT_OF_MEMORY) return fail_memory();
    return code ? fail(UTTER_EFORMAT, "an address is malformed; check HF_ENDPOINT") : UTTER_OK;
}

static utter_status append_escaped(buffer *text, const char *path)
{
    while (*path) {
        const int length = (int)strcspn(path, "/");
        char *part = curl_easy_escape(NULL, path, length);
        const utter_status status = part ? buffer_printf(text, "/%s", part) : fail_memory();
        curl_free(part);
        TRY(status);
        path += length + (path[length] == '/');
    }
    return UTTER_OK;
}

utter_status hub_url_join(hub_url *url, const char *base, const char *path)
{
    size_t length = strlen(base);
    while (length > 0 && base[length - 1] == '/')
        length--;
    hub_url_free(url);
    buffer text = { 0 };
    utter_status status = buffer_append(&text, base, length);
    if (status == UTTER_OK) status = append_escaped(&text, path);
    if (status == UTTER_OK) status = hub_url_move(url, text.data);
    buffer_free(&text);
    return status;
}

bool hub_url_same_origin(const hub_url *a, const hub_url *b)
{
    return strcasecmp(a->origin, b->origin) == 0;
}

bool hub_url_is_https(const hub_url *url)
{
    return strncmp(url->origin, "https:", 6) == 0;
}

void hub_url_free(hub_url *url)
{
    free(url->text);
    free(url->origin);
    url->text = url->origin = NULL;
}
