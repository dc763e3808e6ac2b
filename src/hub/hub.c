#include "hub/hub.h"

#include <stdlib.h>
#include <string.h>

#include "hub/download.h"
#include "hub/environment.h"
#include "hub/listing.h"
#include "hub/signals.h"

static utter_status check_repo(const char *repo)
{
    if (hub_is_repo_name(repo)) return UTTER_OK;
    return fail(UTTER_EINVAL, "\"%.200s\" is not a repository's name; write it as owner/repo",
                repo);
}

static utter_status check_file(const char *file)
{
    if (hub_is_file_name(file)) return UTTER_OK;
    return fail(UTTER_EINVAL,
                "\"%.200s\" is not a file's name in a repository; give a plain relative path of at "
                "most %d bytes",
                file, HUB_MAX_FILE_NAME);
}

static utter_status download(const hub_cache *cache, const char *repo, const char *file,
                             const hub_options *options, char path[PATH_MAX])
{
    http_client *http;
    TRY(http_open(&http));
    const sigset_t signals = hold_write_signals();
    const utter_status status = hub_download(http, cache, repo, file, options, path);
    http_close(http);
    drop_write_signals(&signals);
    return status;
}

static utter_status find_or_download(const char *repo, const char *file, const hub_options *options,
                                     char path[PATH_MAX])
{
    hub_cache cache;
    TRY(hub_cache_locate(&cache, repo));
    TRY(hub_cache_find(&cache, file, path));
    const char *offline = hub_offline_variable();
    if (path[0] && (offline || !options->refresh)) return UTTER_OK;
    if (offline)
        return fail(UTTER_ENETWORK,
                    "%s/%s is not in the cache %s, and %s is set; unset it to download", repo, file,
                    cache.root, offline);
    return download(&cache, repo, file, options, path);
}

utter_status hub_fetch(const char *repo, const char *file, const hub_options *options, char **path)
{
    static const hub_options defaults = { 0 };
    *path = NULL;
    TRY(check_repo(repo));
    TRY(check_file(file));
    char found[PATH_MAX];
    TRY(find_or_download(repo, file, options ? options : &defaults, found));
    *path = strdup(found);
    return *path ? UTTER_OK : fail_memory();
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Appends, once each, the names that hub_fetch() accepts. On failure `sorted` is unchanged. */
static utter_status append_sorted(buffer *sorted, const buffer *names)
{
    size_t count = 0;
    for (const char *name = NULL; (name = next_name(names, name));)
        count++;
    if (count == 0) return UTTER_OK;
    TRY(buffer_reserve(sorted, names->size)); /* The appends below then cannot fail. */
    const char **order = calloc(count, sizeof *order);
    if (!order) return fail_memory();

    const char *name = names->data;
    for (size_t i = 0; i < count; i++, name += strlen(name) + 1)
        order[i] = name;
    qsort(order, count, sizeof *order, compare_names);
    for (size_t i = 0; i < count; i++)
        if (hub_is_file_name(order[i]) && (i == 0 || strcmp(order[i], order[i - 1]) != 0))
            buffer_append(sorted, order[i], strlen(order[i]) + 1);
    free(order);
    return UTTER_OK;
}

utter_status hub_list(const char *repo, buffer *names)
{
    TRY(check_repo(repo));
    const char *offline = hub_offline_variable();
    if (offline)
        return fail(UTTER_ENETWORK, "cannot list the files in %s, since %s is set; unset it", repo,
                    offline);
    http_client *http;
    TRY(http_open(&http));
    const sigset_t signals = hold_write_signals();
    buffer found = { 0 };
    utter_status status = hub_download_listing(http, repo, &found);
    http_close(http);
    drop_write_signals(&signals);

    if (status == UTTER_OK) status = append_sorted(names, &found);
    buffer_free(&found);
    return status;
}

utter_status hub_list_cached(const char *repo, buffer *names)
{
    TRY(check_repo(repo));
    hub_cache cache;
    TRY(hub_cache_locate(&cache, repo));
    buffer found = { 0 };
    utter_status status = hub_cache_list(&cache, &found);
    if (status == UTTER_OK) status = append_sorted(names, &found);
    buffer_free(&found);
    return status;
}
