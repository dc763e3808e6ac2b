#include "server/voices.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "server/handlers.h"
#include "server/names.h"
#include "server/voice_folder.h"

static bool keeps_voices(const service *s, const served_model *m)
{
    return s->config->voices && model_can(m, UTTER_CAN_CLONE);
}

static voice_folder folder_of(const service *s, const served_model *m)
{
    return (voice_folder){ s->config, utter_model_family(m->model) };
}

static bool find_cloned(const service *s, const served_model *m, const char *name, voice_file *file)
{
    const spelling bare = trimmed(name);
    return keeps_voices(s, m) && voice_folder_find(folder_of(s, m), bare.text, file);
}

static json_t *describe(const served_model *m, const char *name, bool is_cloned, time_t made)
{
    return json_pack("{ss ss ss ss ss sI}", "id", name, "object", "audio.voice", "name", name,
                     "model", m->name, "type", is_cloned ? "audio_sample" : "built_in",
                     "created_at", (json_int_t)made);
}

/* ---- Names in requests ----------------------------------------------------------------------- */

/* In the model's own spelling; NULL if it has no such voice. */
static const char *find_built_in(const served_model *m, const char *name)
{
    const char *own, *alike = NULL;
    const spelling bare = trimmed(name);
    for (size_t i = 0; (own = utter_model_voice_at(m->model, i)); i++) {
        if (is_same_name(own, name)) return own;
        if (!alike && (strcasecmp(own, bare.text) == 0 || is_same_name(own, bare.text)))
            alike = own;
    }
    return alike;
}

/* A model's name stands for its default voice. */
static bool has_voice(const service *s, const served_model *m, const char *name)
{
    return model_can(m, UTTER_CAN_SPEAK) &&
           (is_like_name(m->name, name) || find_built_in(m, name) ||
            find_cloned(s, m, name, &(voice_file){ 0 }));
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

bool voices_set_fields(const service *s, const char *name, const fields *f)
{
    if (models_named(&s->models, name)) return field_set_text(f, "model", name);
    const char *slash = strrchr(name, '/');
    spelling model;
    snprintf(model.text, sizeof model.text, "%.*s", slash ? (int)(slash - name) : 0, name);
    if (!slash || !models_named(&s->models, model.text)) return field_set_text(f, "voice", name);
    return field_set_text(f, "model", model.text) && field_set_text(f, "voice", slash + 1);
}

/* Each of OpenAI's voices is the model's namesake, such as "af_nova", or else the next in turn. */
static bool find_stock_voice(const served_model *m, const char *name, const char **voice)
{
    static const char *const stock[] = { "alloy", "ash",   "ballad", "coral", "echo",
                                         "fable", "onyx",  "nova",   "sage",  "shimmer",
                                         "verse", "marin", "cedar" };
    size_t index = 0, count = 0;
    while (index < COUNT_OF(stock) && !is_like_name(stock[index], name))
        index++;
    if (index == COUNT_OF(stock)) return false;
    for (; (*voice = utter_model_voice_at(m->model, count)); count++) {
        const char *last_word = strrchr(*voice, '_');
        if (last_word && strcmp(last_word + 1, stock[index]) == 0) return true;
    }
    if (count) *voice = utter_model_voice_at(m->model, index % count);
    return true;
}

static bool open_cloned(const served_model *m, const char *path, utter_voice **cloned, problem *p)
{
    const char *const files[] = { path, NULL };
    if (succeeds(p, "voice", utter_voice_open(m->model, files, NULL, cloned))) return true;
    problem_hide_path(p, path, "the saved voice");
    return false;
}

static bool is_default(const served_model *m, const char *name)
{
    return is_like_name("default", name) || is_like_name(m->name, name);
}

bool voices_find(const service *s, const served_model *m, const char *name,
                 utter_speak_options *options, utter_voice **cloned, problem *p)
{
    name = name ? models_unalias(&s->models, name) : "";
    if ((options->voice = find_built_in(m, name))) return true;
    voice_file file;
    if (find_cloned(s, m, name, &file)) {
        const bool ok = open_cloned(m, file.path, cloned, p);
        options->cloned = *cloned;
        return ok;
    }
    if (!*name || is_default(m, name) || find_stock_voice(m, name, &options->voice)) return true;
    if (!utter_model_voice_at(m->model, 0) || strpbrk(name, "/\\"))
        return refuse(p, BAD_REQUEST, "voice", "voice_not_found",
                      "%s has no voice \"%.100s\"; GET /v1/audio/voices lists the voices", m->name,
                      name);
    options->voice = name; /* The library also knows them by number, and mixes them. */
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
    if (find_built_in(m, name) || is_default(m, name))
        return refuse(p, BAD_REQUEST, "name", "voice_exists",
                      "\"%s\" is the model's own voice; choose another name", name);
    return voice_folder_check(folder_of(s, m), name, replaces, p);
}

json_t *voices_save(const service *s, const served_model *m, const char *name, bool replaces,
                    const utter_voice *voice, problem *p)
{
    if (!voice_folder_save(folder_of(s, m), name, replaces, voice, p)) return NULL;
    const spelling id = composed(name);
    json_t *description = describe(m, id.text, true, time(NULL));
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

typedef struct {
    const served_model *model;
    json_t *list;
} listing;

static void list_cloned(void *user, const char *name, time_t made)
{
    const listing *l = user;
    json_array_append_new(l->list, describe(l->model, name, true, made));
}

json_t *voices_list(const service *s, const served_model *m)
{
    json_t *list = json_array();
    const char *own;
    for (size_t i = 0; (own = utter_model_voice_at(m->model, i)) || i == 0; i++) {
        json_t *voice = describe(m, own ? own : m->name, false, s->models.opened);
        const char *language = utter_model_voice_language(m->model, i);
        if (language) json_object_set_new(voice, "language", json_string(language));
        json_array_append_new(list, voice);
    }
    if (keeps_voices(s, m)) voice_folder_list(folder_of(s, m), list_cloned, &(listing){ m, list });
    return list;
}

bool handle_voice_list(exchange *x)
{
    const model_list *models = &x->service->models;
    const served_model *only;
    if (!find_filter(x, UTTER_CAN_SPEAK, &only)) return false;
    json_t *list = json_array();
    for (const served_model *m = models->items; m < models->items + models->count; m++) {
        if (only ? m != only : !model_can(m, UTTER_CAN_SPEAK)) continue;
        json_t *own = voices_list(x->service, m);
        json_array_extend(list, own);
        json_decref(own);
    }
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
        if ((only && m != only) || !find_cloned(s, m, x->id, &(voice_file){ 0 })) continue;
        const spelling name = trimmed(x->id);
        if (!voice_folder_delete(folder_of(s, m), name.text, &x->problem)) return false;
        return reply_json(x, json_pack("{ss ss sb}", "id", x->id, "object", "audio.voice.deleted",
                                       "deleted", true));
    }
    return refuse(&x->problem, NOT_FOUND, NULL, "voice_not_found",
                  "there is no cloned voice \"%.100s\"; GET /v1/audio/voices lists them", x->id);
}
