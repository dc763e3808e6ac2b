/* The build without UTTER_HUB, which finds files in the cache and downloads none. */
#include "hub/download.h"

#define REMEDY "give the path of a local copy, or build utter with -DUTTER_HUB=ON"

/* This succeeds, so that the failure comes from a call that can name the file. */
utter_status http_open(http_client **out)
{
    *out = NULL;
    return UTTER_OK;
}

void http_close(http_client *client)
{
    (void)client;
}

utter_status hub_download(http_client *http, const hub_cache *cache, const hub_request *request,
                          char path[PATH_MAX])
{
    (void)http, (void)cache;
    path[0] = '\0';
    return fail(UTTER_EUNSUPPORTED, "this build cannot download %s/%s; " REMEDY, request->repo,
                request->name);
}

utter_status hub_download_listing(http_client *http, const char *repo, const hub_options *options,
                                  buffer *names)
{
    (void)http, (void)options, (void)names;
    return fail(UTTER_EUNSUPPORTED, "this build cannot download %s; " REMEDY, repo);
}

utter_status hub_verify(const char *path, hub_integrity *integrity)
{
    (void)path;
    *integrity = HUB_HASH_UNKNOWN;
    return UTTER_OK;
}

bool hub_is_unreachable(utter_status status)
{
    return status == UTTER_EUNSUPPORTED || status == UTTER_ENETWORK; /* the latter when offline */
}
