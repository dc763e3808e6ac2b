#include "hub/failures.h"

#include <string.h>

static const char *explain_refusal(long code, bool gated, bool sent_token)
{
    if (gated)
        return "the repository is gated; accept its terms on its web page, and set HF_TOKEN to a "
               "token of that account";
    switch (code) {
    case 401: /* The hub does not tell strangers which private repositories exist. */
        return sent_token ? "the token was refused; correct or remove HF_TOKEN or the token file"
                          : "the repository is private or does not exist; check the name, or set "
                            "HF_TOKEN";
    case 403:
        return "access is denied; set HF_TOKEN to a token that may read this repository, or check "
               "any "
               "proxy";
    case 404: return "it does not exist; check the name";
    case 429: return "too many requests; wait a few minutes, or set HF_TOKEN for a higher limit";
    default:
        return code >= 500 ? "the server has a fault; try again later"
                           : "a hub would not answer so; check HF_ENDPOINT and any proxy";
    }
}

utter_status fail_refusal(const char *subject, const char *origin, long code,
                          const char *error_code, bool sent_token)
{
    const bool gated = error_code && strcmp(error_code, "GatedRepo") == 0;
    const bool missing = code == 404 || (code == 401 && !gated && !sent_token);
    return fail(missing ? UTTER_ENOTFOUND : UTTER_ENETWORK, "cannot get %s from %s (HTTP %ld): %s",
                subject, origin, code, explain_refusal(code, gated, sent_token));
}

utter_status fail_store(const char *subject, const char *origin, long code)
{
    return fail(UTTER_ENETWORK,
                "cannot get %s from %s (HTTP %ld): the hub's file store keeps refusing; try again "
                "later, or let that host through any proxy or firewall",
                subject, origin, code);
}

utter_status fail_busy(const char *subject, const char *origin, long code, double seconds)
{
    return fail(UTTER_ENETWORK, "cannot get %s from %s (HTTP %ld): %s; try again in %.0f s%s",
                subject, origin, code, code == 429 ? "too many requests" : "the server is busy",
                seconds, code == 429 ? ", or set HF_TOKEN for a higher limit" : "");
}

bool transfer_broke(CURLcode result)
{
    return result == CURLE_PARTIAL_FILE || result == CURLE_GOT_NOTHING ||
           result == CURLE_RECV_ERROR || result == CURLE_SEND_ERROR || result == CURLE_HTTP2 ||
           result == CURLE_HTTP2_STREAM;
}

static const char *remedy(CURLcode result)
{
    if (transfer_broke(result)) return "the connection keeps breaking, so try again to resume";
    if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE)
        return "install the system's CA certificates, or set SSL_CERT_FILE to those you trust";
    return "check the network, and any proxy or HF_ENDPOINT setting";
}

utter_status fail_transfer(const char *subject, const char *origin, CURLcode result)
{
    if (result == CURLE_OUT_OF_MEMORY) return fail_memory();
    return fail(UTTER_ENETWORK, "cannot get %s from %s: %s; %s", subject, origin,
                curl_easy_strerror(result), remedy(result));
}
