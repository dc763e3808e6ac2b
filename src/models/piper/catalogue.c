#include "models/piper/piper.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "hub/hub.h"
#include "weights/json.h"

#define REPO "rhasspy/piper-voices"

typedef struct {
    char language[4], locale[8], speaker[64], quality[8];
} voice_name;

static bool parse_name(const char *name, voice_name *v)
{
    char region[4];
    int end = 0;
    if (sscanf(name, "%3[a-z]_%3[A-Z]-%63[^-/.]-%7[a-z_]%n", v->language, region, v->speaker,
               v->quality, &end) != 4)
        return false;
    snprintf(v->locale, sizeof v->locale, "%s_%s", v->language, region);
    return name[end] == '\0';
}

/* A name spells its own path, so finding a voice needs no index and no network. */
utter_status piper_find_name(const char *name, char **repo, char **main_file)
{
    voice_name v;
    if (!parse_name(name, &v)) return UTTER_OK;
    *repo = strdup(REPO);
    *main_file =
        string_printf("%s/%s/%s/%s/%s.onnx", v.language, v.locale, v.speaker, v.quality, name);
    return *repo && *main_file ? UTTER_OK : fail_memory();
}

/* Sets found[name] to the size of a cached file that is a voice's weights. */
static utter_status add_if_voice(const char *file, json_t *found)
{
    if (!string_ends_with(file, ".onnx")) return UTTER_OK;
    char *path;
    TRY(hub_fetch(REPO, file, &(hub_options){ .cache_only = true }, &path));
    struct stat info;
    const json_int_t bytes = stat(path, &info) == 0 ? info.st_size : 0;
    free(path);
    const char *name = base_name(file);
    return json_object_setn_new(found, name, strlen(name) - strlen(".onnx"), json_integer(bytes))
               ? fail_memory()
               : UTTER_OK;
}

static utter_status find_downloaded(json_t *found)
{
    buffer cached = { 0 };
    utter_status status = hub_list_cached(REPO, &cached);
    for (const char *file = NULL; status == UTTER_OK && (file = next_name(&cached, file));)
        status = add_if_voice(file, found);
    buffer_free(&cached);
    return status;
}

static utter_status read_index(json_t **index)
{
    char *path;
    TRY(hub_fetch(REPO, "voices.json", &(hub_options){ .refresh = true, .impatient = true },
                  &path));
    const utter_status status = json_file_read(path, index);
    free(path);
    return status;
}

static void report(const char *name, const json_t *published, const json_t *downloaded,
                   utter_model_entry_fn each, void *user)
{
    voice_name v;
    if (!parse_name(name, &v)) return;
    utter_model_entry entry = {
        .name = name,
        .family = "piper",
        .language = v.locale,
        .bytes = published ? 0 : json_integer_value(downloaded),
        .voices = (uint32_t)json_integer_value(json_object_get(published, "num_speakers")),
        .downloaded = downloaded != NULL,
    };
    const char *file;
    const json_t *facts;
    json_object_foreach(json_object_get(published, "files"), file, facts)
        entry.bytes += json_integer_value(json_object_get(facts, "size_bytes"));
    each(user, &entry);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Reports the keys of the index, or without one those of `downloaded`. */
static utter_status report_sorted(json_t *index, json_t *downloaded, utter_model_entry_fn each,
                                  void *user)
{
    json_t *listed = index ? index : downloaded, *unused;
    const char **names = calloc(json_object_size(listed) + 1, sizeof *names), *name;
    if (!names) return fail_memory();
    size_t count = 0;
    json_object_foreach(listed, name, unused)
        names[count++] = name;
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 0; i < count; i++)
        report(names[i], json_object_get(index, names[i]), json_object_get(downloaded, names[i]),
               each, user);
    free(names);
    return UTTER_OK;
}

utter_status piper_list(uint32_t flags, utter_model_entry_fn each, void *user)
{
    json_t *downloaded = json_object(), *index = NULL;
    utter_status status = downloaded ? find_downloaded(downloaded) : fail_memory();
    if (status == UTTER_OK && !(flags & UTTER_LIST_DOWNLOADED)) status = read_index(&index);
    if (status == UTTER_OK) status = report_sorted(index, downloaded, each, user);
    json_decref(index);
    json_decref(downloaded);
    return status;
}
