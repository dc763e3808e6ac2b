/* The names of a repository's files, from the hub's API. */
#include <jansson.h>
#include <string.h>

#include "hub/download.h"

typedef struct {
    const char *repo;
    const hub_options *options;
    buffer text;
} listing;

static utter_status receive(void *user, uint64_t offset, const char *bytes, size_t size)
{
    listing *l = user;
    if (offset + size > HUB_MAX_LISTING_BYTES)
        return fail(UTTER_ELIMIT,
                    "the list of files in %s is over %d MiB; download the model yourself and give "
                    "its path",
                    l->repo, HUB_MAX_LISTING_BYTES >> 20);
    buffer_set_size(&l->text, (size_t)offset);
    return buffer_append(&l->text, bytes, size);
}

static utter_status report_waiting(void *user)
{
    const listing *l = user;
    return http_report(l->options, l->repo, l->repo, 0, 0);
}

static utter_status fail_listing(const char *repo)
{
    return fail(UTTER_ENETWORK,
                "the hub gave no valid list of the files in %s; check HF_ENDPOINT and any proxy",
                repo);
}

static utter_status append_siblings(const json_t *siblings, const char *repo, buffer *names)
{
    if (!json_is_array(siblings)) return fail_listing(repo);
    for (size_t i = 0; i < json_array_size(siblings); i++) {
        const json_t *sibling = json_array_get(siblings, i);
        const char *name = json_string_value(json_object_get(sibling, "rfilename"));
        if (!name) return fail_listing(repo);
        TRY(buffer_append(names, name, strlen(name) + 1));
    }
    return UTTER_OK;
}

static utter_status parse(const listing *l, buffer *names)
{
    if (json_count_values((byte_string){ l->text.data, l->text.size }) > HUB_MAX_LISTING_VALUES)
        return fail(UTTER_ELIMIT,
                    "the list of files in %s has over %d values; download the model yourself and "
                    "give its path",
                    l->repo, HUB_MAX_LISTING_VALUES);
    json_t *root = json_loadb(buffer_text(&l->text), l->text.size, JSON_REJECT_DUPLICATES, NULL);
    const utter_status status = append_siblings(json_object_get(root, "siblings"), l->repo, names);
    json_decref(root);
    return status;
}

utter_status hub_download_listing(http_client *http, const char *repo, const hub_options *options,
                                  buffer *names)
{
    char path[PATH_MAX];
    TRY(path_printf(path, "api/models/%s", repo));
    listing l = { .repo = repo, .options = options };
    http_request request = { path,           repo, receive,
                             report_waiting, &l,   .impatient = options->impatient };
    utter_status status = http_perform(http, &request);
    if (status == UTTER_OK) status = parse(&l, names);
    buffer_free(&l.text);
    return status;
}
