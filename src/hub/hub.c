#include "hub/hub.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "hub/download.h"
#include "hub/environment.h"

/* curl can let TLS raise SIGPIPE, and a write past the file size limit raises SIGXFSZ. Either would
 * end the program, and both also come back as errors. */
static const int write_signals[] = { SIGPIPE, SIGXFSZ };

/* Blocks the signals in this thread, and returns the previous mask. */
static sigset_t hold_write_signals(void)
{
    sigset_t held, before;
    sigemptyset(&held);
    for (size_t i = 0; i < COUNT_OF(write_signals); i++)
        sigaddset(&held, write_signals[i]);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    return before;
}

/* Discards the signals that came meanwhile, and restores the mask. */
static void drop_write_signals(const sigset_t *before)
{
    sigset_t pending, one;
    sigpending(&pending);
    for (size_t i = 0; i < COUNT_OF(write_signals); i++) {
        int number = write_signals[i];
        if (!sigismember(&pending, number) || sigismember(before, number)) continue;
        sigemptyset(&one);
        sigaddset(&one, number);
        sigwait(&one, &number);
    }
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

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

static const hub_options *or_defaults(const hub_options *options)
{
    static const hub_options defaults = { 0 };
    return options ? options : &defaults;
}

/* The reason why the network may not be used, or NULL. */
static const char *offline_reason(const hub_options *options)
{
    return options->cache_only ? "cache_only" : hub_offline_variable();
}

static utter_status download(const hub_cache *cache, const hub_request *request,
                             char path[PATH_MAX])
{
    http_client *http;
    TRY(http_open(&http));
    const sigset_t signals = hold_write_signals();
    const utter_status status = hub_download(http, cache, request, path);
    http_close(http);
    drop_write_signals(&signals);
    return status;
}

/* The path is empty if there is nothing to open. */
static utter_status find_or_download(const hub_request *request, char path[PATH_MAX])
{
    const hub_options *o = request->options;
    TRY(check_repo(request->repo));
    TRY(check_file(request->name));
    hub_cache cache;
    TRY(hub_cache_locate(&cache, request->repo));
    TRY(hub_cache_find(&cache, o->commit, request->name, path));
    const bool is_known =
        path[0] || (request->is_optional && hub_cache_is_absent(&cache, o->commit, request->name));
    const char *offline = offline_reason(o);
    if (is_known && (offline || !o->refresh || request->is_probe)) return UTTER_OK;
    if (offline)
        return fail(UTTER_ENETWORK,
                    "%s/%s is not in the cache %s, and %s is set; unset it to download",
                    request->repo, request->name, cache.root, offline);
    return download(&cache, request, path);
}

static utter_status fetch(const hub_request *request, char **path)
{
    *path = NULL;
    char found[PATH_MAX];
    TRY(find_or_download(request, found));
    return !found[0] || (*path = strdup(found)) ? UTTER_OK : fail_memory();
}

utter_status hub_fetch(const char *repo, const char *file, const hub_options *options, char **path)
{
    return fetch(&(hub_request){ repo, file, .options = or_defaults(options) }, path);
}

utter_status hub_fetch_optional(const char *repo, const char *file, const hub_options *options,
                                char **path)
{
    return fetch(&(hub_request){ repo, file, or_defaults(options), .is_optional = true }, path);
}

utter_status hub_probe(const char *repo, const char *file, const hub_options *options)
{
    char path[PATH_MAX];
    return find_or_download(&(hub_request){ repo, file, or_defaults(options), .is_probe = true },
                            path);
}

/* The path ends with "/COMMIT/FILE". */
void hub_commit_of(const char *file, const char *path, char commit[HUB_COMMIT_BYTES])
{
    memcpy(commit, path + strlen(path) - strlen(file) - HUB_COMMIT_BYTES, SHA1_DIGITS);
    commit[SHA1_DIGITS] = '\0';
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

utter_status hub_list(const char *repo, const hub_options *options, buffer *names)
{
    TRY(check_repo(repo));
    options = or_defaults(options);
    const char *offline = offline_reason(options);
    if (offline)
        return fail(UTTER_ENETWORK, "cannot list the files in %s, since %s is set; unset it", repo,
                    offline);
    http_client *http;
    TRY(http_open(&http));
    const sigset_t signals = hold_write_signals();
    buffer found = { 0 };
    utter_status status = hub_download_listing(http, repo, options, &found);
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
