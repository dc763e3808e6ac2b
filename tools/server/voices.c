#include "server/voices.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>
#include <unistd.h>

#include "server/handlers.h"

#define EXTENSION ".voice"
enum { LONGEST_NAME = 100 };

/* ---- The folder ------------------------------------------------------------------------------ */

typedef struct {
    char text[PATH_MAX];
} path;

/* Only such a name ever becomes part of a path. */
static bool is_voice_name(const char *name)
{
    const size_t size = strlen(name);
    if (size == 0 || size > LONGEST_NAME || name[size - 1] == ' ') return false;
    for (int32_t at = 0; at < (int32_t)size;) {
        const bool is_first = at == 0;
        UChar32 c;
        U8_NEXT((const uint8_t *)name, at, (int32_t)size, c);
        if (c < 0) return false;
        const bool is_letter = U_GET_GC_MASK(c) & (U_GC_L_MASK | U_GC_M_MASK | U_GC_N_MASK);
        if (!is_letter && (is_first || c > 0x7F || !strchr(" -_.", c))) return false;
    }
    return true;
}

static bool keeps_voices(const service *s, const served_model *m)
{
    return s->config->voices && model_can(m, UTTER_CAN_CLONE);
}

/* With no name, the family's folder. */
static path path_of(const service *s, const served_model *m, const char *name)
{
    path p;
    snprintf(p.text, sizeof p.text, "%s/%s/%s%s", s->config->voices, utter_model_family(m->model),
             name ? name : "", name ? EXTENSION : "");
    return p;
}

static bool find_cloned(const service *s, const served_model *m, const char *name, time_t *made)
{
    if (!keeps_voices(s, m) || !is_voice_name(name)) return false;
    const path file = path_of(s, m, name);
    struct stat facts;
    if (stat(file.text, &facts) != 0 || !S_ISREG(facts.st_mode)) return false;
    if (made) *made = facts.st_mtime;
    return true;
}

static json_t *describe(const served_model *m, const char *name, bool is_cloned, time_t made)
{
    return json_pack("{ss ss ss ss ss sI}", "id", name, "object", "audio.voice", "name", name,
                     "model", m->name, "type", is_cloned ? "audio_sample" : "built_in",
                     "created_at", (json_int_t)made);
}

static void list_cloned(const service *s, const served_model *m, json_t *list)
{
    if (!keeps_voices(s, m)) return;
    const path folder = path_of(s, m, NULL);
    struct dirent **entries;
    const int count = scandir(folder.text, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        char *name = entries[i]->d_name, *extension = strrchr(name, '.');
        time_t made;
        if (extension && strcmp(extension, EXTENSION) == 0) {
            *extension = '\0';
            if (find_cloned(s, m, name, &made))
                json_array_append_new(list, describe(m, name, true, made));
        }
        free(entries[i]);
    }
    if (count >= 0) free(entries);
}

/* ---- Names in requests ----------------------------------------------------------------------- */

static bool is_built_in(const served_model *m, const char *name)
{
    const char *own;
    for (size_t i = 0; (own = utter_model_voice_at(m->model, i)); i++)
        if (strcmp(own, name) == 0) return true;
    return false;
}

/* A model's name stands for its default voice. */
static bool has_voice(const service *s, const served_model *m, const char *name)
{
    return model_can(m, UTTER_CAN_SPEAK) &&
           (strcmp(name, m->name) == 0 || is_built_in(m, name) || find_cloned(s, m, name, NULL));
}

served_model *voices_choose_model(const service *s, const char *model, const char *voice,
                                  problem *p)
{
    served_model *chosen = models_choose(&s->models, model, UTTER_CAN_SPEAK, p);
    if (!chosen || !voice || (model && models_named(&s->models, model))) return chosen;
    for (size_t i = 0; i < s->models.count; i++)
        if (has_voice(s, &s->models.items[i], models_unalias(&s->models, voice)))
            return &s->models.items[i];
    return chosen;
}

/* Each of OpenAI's voices is the model's namesake, such as "af_nova", or else the next in turn. */
static bool find_stock_voice(const served_model *m, const char *name, const char **voice)
{
    static const char *const stock[] = { "alloy", "ash",   "ballad", "coral", "echo",
                                         "fable", "onyx",  "nova",   "sage",  "shimmer",
                                         "verse", "marin", "cedar" };
    size_t index = 0, count = 0;
    while (index < COUNT_OF(stock) && strcmp(stock[index], name) != 0)
        index++;
    if (index == COUNT_OF(stock)) return false;
    for (; (*voice = utter_model_voice_at(m->model, count)); count++) {
        const char *last_word = strrchr(*voice, '_');
        if (last_word && strcmp(last_word + 1, name) == 0) return true;
    }
    if (count) *voice = utter_model_voice_at(m->model, index % count);
    return true;
}

static bool open_cloned(const service *s, const served_model *m, const char *name,
                        utter_voice **cloned, problem *p)
{
    const path file = path_of(s, m, name);
    const char *const files[] = { file.text, NULL };
    if (succeeds(p, "voice", utter_voice_open(m->model, files, NULL, cloned))) return true;
    problem_hide_path(p, file.text, "the saved voice");
    return false;
}

bool voices_find(const service *s, const served_model *m, const char *name,
                 utter_speak_options *options, utter_voice **cloned, problem *p)
{
    name = name ? models_unalias(&s->models, name) : "";
    if (!is_built_in(m, name)) {
        if (find_cloned(s, m, name, NULL)) {
            const bool ok = open_cloned(s, m, name, cloned, p);
            options->cloned = *cloned;
            return ok;
        }
        if (!*name || strcmp(name, "default") == 0 || strcmp(name, m->name) == 0) return true;
        if (find_stock_voice(m, name, &options->voice)) return true;
        if (!utter_model_voice_at(m->model, 0) || strpbrk(name, "/\\"))
            return refuse(p, BAD_REQUEST, "voice", "voice_not_found",
                          "%s has no voice \"%.100s\"; GET /v1/audio/voices lists the voices",
                          m->name, name);
    }
    options->voice = name; /* The library also knows them by number. */
    return true;
}

/* ---- Adding ---------------------------------------------------------------------------------- */

bool voices_check_writable(const service *s, problem *p)
{
    if (s->config->voices && s->config->limits.uploads) return true;
    return refuse(p, FORBIDDEN, NULL, "voices_read_only",
                  "this server's voices cannot be changed; start it with --voices FOLDER, and the "
                  "limit uploads above 0");
}

bool voices_check_new(const service *s, const served_model *m, const char *name, bool replaces,
                      problem *p)
{
    if (!is_voice_name(name))
        return invalid(p, "name",
                       "name must be up to %d bytes of letters and digits, with spaces, hyphens, "
                       "underscores and dots among them",
                       LONGEST_NAME);
    if (is_built_in(m, name) || strcmp(name, "default") == 0 || strcmp(name, m->name) == 0)
        return refuse(p, BAD_REQUEST, "name", "voice_exists",
                      "\"%s\" is the model's own voice; choose another name", name);
    if (find_cloned(s, m, name, NULL))
        return replaces ||
               refuse(p, BAD_REQUEST, "name", "voice_exists",
                      "there is a voice \"%s\"; choose another name, or send replace=true", name);

    json_t *list = json_array();
    list_cloned(s, m, list);
    const size_t count = json_array_size(list);
    json_decref(list);
    return count < s->config->limits.voices ||
           refuse(p, BAD_REQUEST, NULL, "too_many_voices",
                  "there are %zu cloned voices; delete one, or raise the server's limit voices",
                  count);
}

/* A folder that cannot be made is reported by the write that follows. */
static void make_folders(path file)
{
    for (char *slash = file.text; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(file.text, 0777);
    }
}

json_t *voices_save(const service *s, const served_model *m, const char *name,
                    const utter_voice *voice, problem *p)
{
    const path file = path_of(s, m, name);
    make_folders(file);
    if (utter_voice_save(voice, file.text) != UTTER_OK) {
        s->config->log("%s", utter_last_error());
        (void)fault(p, "the voice could not be saved; the server's log says why");
        return NULL;
    }
    json_t *description = describe(m, name, true, time(NULL));
    if (!description) (void)no_memory(p);
    return description;
}

/* ---- GET and DELETE /v1/audio/voices --------------------------------------------------------- */

/* The model in the query, or NULL for all. */
static bool find_filter(exchange *x, uint32_t ability, const served_model **only)
{
    const char *name = exchange_parameter(x, "model");
    *only = name ? models_choose(&x->service->models, name, ability, &x->problem) : NULL;
    return !name || *only;
}

static void list_voices(const service *s, const served_model *m, json_t *list)
{
    const char *own = utter_model_voice_at(m->model, 0);
    if (!own) json_array_append_new(list, describe(m, m->name, false, s->models.opened));
    for (size_t i = 0; (own = utter_model_voice_at(m->model, i)); i++)
        json_array_append_new(list, describe(m, own, false, s->models.opened));
    list_cloned(s, m, list);
}

bool handle_voice_list(exchange *x)
{
    const model_list *models = &x->service->models;
    const served_model *only;
    if (!find_filter(x, UTTER_CAN_SPEAK, &only)) return false;
    json_t *list = json_array();
    for (const served_model *m = models->items; m < models->items + models->count; m++)
        if (only ? m == only : model_can(m, UTTER_CAN_SPEAK)) list_voices(x->service, m, list);
    /* Front ends for local servers look under "voices". */
    return reply_json(x, json_pack("{ss sO so}", "object", "list", "data", list, "voices", list));
}

bool handle_voice_removal(exchange *x)
{
    const service *s = x->service;
    const served_model *only;
    if (!voices_check_writable(s, &x->problem) || !find_filter(x, UTTER_CAN_CLONE, &only))
        return false;
    for (const served_model *m = s->models.items; m < s->models.items + s->models.count; m++) {
        if ((only && m != only) || !find_cloned(s, m, x->id, NULL)) continue;
        const path file = path_of(s, m, x->id);
        if (unlink(file.text) != 0)
            return fault(&x->problem, "the voice could not be deleted (%s); check its folder",
                         strerror(errno));
        return reply_json(x, json_pack("{ss ss sb}", "id", x->id, "object", "audio.voice.deleted",
                                       "deleted", true));
    }
    return refuse(&x->problem, NOT_FOUND, NULL, "voice_not_found",
                  "there is no cloned voice \"%.100s\"; GET /v1/audio/voices lists them", x->id);
}
