#include "server/models.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "server/handlers.h"
#include "server/names.h"
#include "server/warm_up.h"

/* ---- Opening --------------------------------------------------------------------------------- */

/* A file or folder goes by its last name, less the extension. */
static void name_after_path(served_model *m, const char *path)
{
    static const char *const extensions[] = { ".onnx", ".gguf", ".safetensors", ".pth", ".bin" };
    size_t end = strlen(path), start;
    while (end > 1 && path[end - 1] == '/')
        end--;
    for (start = end; start > 0 && path[start - 1] != '/';)
        start--;
    for (size_t i = 0; i < COUNT_OF(extensions); i++) {
        const size_t length = strlen(extensions[i]);
        if (end - start > length && strncasecmp(path + end - length, extensions[i], length) == 0)
            end -= length;
    }
    snprintf(m->name, sizeof m->name, "%.*s", (int)(end - start), path + start);
}

static bool give_name(model_list *list, served_model *m, const model_source *source, problem *p)
{
    if (!source->name && access(source->source, F_OK) == 0)
        name_after_path(m, source->source);
    else
        snprintf(m->name, sizeof m->name, "%s", source->name ? source->name : source->source);
    mend_utf8(m->name);
    for (char *c = m->name; *c; c++)
        if ((unsigned char)*c < ' ' || strchr("\"\\\x7F", *c)) *c = '_';

    for (const served_model *other = list->items; other < m; other++)
        if (is_same_name(other->name, m->name))
            return invalid(p, NULL, "two models are named \"%s\"; give one as -m NAME=MODEL",
                           m->name);
    return true;
}

static bool load(served_model *m, const model_source *source, problem *p)
{
    const utter_status status = utter_model_open(source->source, &source->options, &m->model);
    if (status != UTTER_OK)
        return refuse(p, status == UTTER_EINVAL ? BAD_REQUEST : SERVER_FAULT, NULL, NULL, "%s",
                      utter_last_error());
    if (!model_can(m, UTTER_CAN_SPEAK | UTTER_CAN_COMPLETE | UTTER_CAN_LISTEN))
        return invalid(p, NULL,
                       "%s neither speaks nor writes; serve a voice, a text model or Whisper",
                       m->name);
    m->profile = warm_up(m->model);
    return true;
}

bool models_open(model_list *list, const server_config *config, problem *p)
{
    served_model *items = calloc(config->model_count, sizeof *items);
    if (!items) return no_memory(p);
    *list = (model_list){ items, config->model_count, config->aliases, time(NULL) };
    for (size_t i = 0; i < list->count; i++)
        if (!give_name(list, &items[i], &config->models[i], p)) return false;
    for (size_t i = 0; i < list->count; i++)
        if (!load(&items[i], &config->models[i], p)) return false;
    return true;
}

void models_close(model_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        utter_model_close(list->items[i].model);
    free(list->items);
}

/* ---- Names in requests ----------------------------------------------------------------------- */

const char *models_unalias(const model_list *list, const char *name)
{
    for (const char *const *alias = list->aliases; *alias; alias++) {
        const size_t length = strcspn(*alias, "=");
        spelling first;
        snprintf(first.text, sizeof first.text, "%.*s", (int)length, *alias);
        if (is_like_name(first.text, name)) return *alias + length + 1;
    }
    return name;
}

served_model *models_named(const model_list *list, const char *name)
{
    name = models_unalias(list, name);
    served_model *alike = NULL, *of_family = NULL;
    for (served_model *m = list->items; m < list->items + list->count; m++) {
        if (!of_family && is_like_name(utter_model_family(m->model), name)) of_family = m;
        if (!alike && is_like_name(m->name, name)) alike = m;
        if (is_same_name(m->name, name)) return m;
    }
    return alike ? alike : of_family;
}

static bool is_stock_name(const char *name)
{
    static const char *const starts[] = { "tts-1",    "gpt-4o", "gpt-3.5", "davinci-",
                                          "babbage-", "local",  "default", "whisper-1" };
    const spelling bare = trimmed(name);
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strncasecmp(bare.text, starts[i], strlen(starts[i])) == 0) return true;
    return !*name;
}

/* A path, a URL or a family's name asks for one model, which no other can stand in for. */
static bool is_particular(const char *name)
{
    for (size_t i = 0; utter_family_at(i); i++)
        if (is_like_name(utter_family_at(i), name)) return true;
    return strpbrk(name, "/\\");
}

static served_model *refuse_name(const char *name, problem *p)
{
    problem_set(p, NOT_FOUND, "model", "model_not_found",
                "this server has no model \"%.100s\"; GET /v1/models lists its models", name);
    return NULL;
}

/* Clients send whatever name they were written for. That is harmless where only one model could
 * be meant. */
served_model *models_choose(const model_list *list, const char *name, uint32_t ability, problem *p)
{
    const char *verb = ability == UTTER_CAN_SPEAK    ? "speak"
                       : ability == UTTER_CAN_CLONE  ? "clone voices"
                       : ability == UTTER_CAN_LISTEN ? "transcribe"
                                                     : "complete text";
    served_model *named = name ? models_named(list, name) : NULL, *first = NULL;
    if (named && model_can(named, ability)) return named;
    size_t able = 0;
    for (size_t i = 0; i < list->count; i++)
        if (model_can(&list->items[i], ability) && able++ == 0) first = &list->items[i];

    if (named || !first) {
        problem_set(p, BAD_REQUEST, "model", "model_not_supported", "%s cannot %s; %s%s",
                    named ? named->name : "this server's models", verb,
                    first ? "ask for " : "start the server with one that can",
                    first ? first->name : "");
        return NULL;
    }
    if (!name) return first;
    const char *meant = models_unalias(list, name);
    if (meant != name || is_particular(name)) return refuse_name(meant, p);
    return able == 1 || is_stock_name(name) ? first : refuse_name(name, p);
}

/* ---- GET /v1/models -------------------------------------------------------------------------- */

static json_t *split_choices(const char *choices)
{
    json_t *list = json_array();
    for (size_t length; *choices; choices += length + (choices[length] == '|'))
        json_array_append_new(list, json_stringn(choices, length = strcspn(choices, "|")));
    return list;
}

static json_t *describe_setting(const utter_setting *s)
{
    const bool has_default = !isnan(s->default_value);
    if (!s->choices)
        return json_pack("{ss ss sf sf sb so*}", "name", s->name, "description", s->help, "minimum",
                         s->min, "maximum", s->max, "whole", s->whole, "default",
                         has_default ? json_real(s->default_value) : NULL);
    json_t *choices = split_choices(s->choices);
    return json_pack("{ss ss sO* so}", "name", s->name, "description", s->help, "default",
                     has_default ? json_array_get(choices, (size_t)s->default_value) : NULL,
                     "choices", choices);
}

static json_t *describe(const model_list *list, const served_model *m)
{
    const char *family = utter_model_family(m->model);
    json_t *abilities = json_array(), *languages = json_array(), *settings = json_array();
    if (model_can(m, UTTER_CAN_SPEAK)) json_array_append_new(abilities, json_string("speak"));
    if (model_can(m, UTTER_CAN_CLONE)) json_array_append_new(abilities, json_string("clone"));
    if (model_can(m, UTTER_CAN_COMPLETE)) json_array_append_new(abilities, json_string("complete"));
    if (model_can(m, UTTER_CAN_LISTEN)) json_array_append_new(abilities, json_string("listen"));
    for (size_t i = 0; utter_model_language_at(m->model, i); i++)
        json_array_append_new(languages, json_string(utter_model_language_at(m->model, i)));
    for (size_t i = 0; utter_model_setting_at(m->model, i); i++)
        json_array_append_new(settings, describe_setting(utter_model_setting_at(m->model, i)));
    return json_pack("{ss ss sI ss ss so si si so so}", "id", m->name, "object", "model", "created",
                     (json_int_t)list->opened, "owned_by", "utter", "family", family, "abilities",
                     abilities, "sample_rate", (int)utter_model_sample_rate(m->model),
                     "context_length", (int)utter_model_context_length(m->model), "languages",
                     languages, "settings", settings);
}

bool handle_model_list(exchange *x)
{
    const model_list *list = &x->service->models;
    json_t *data = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(data, describe(list, &list->items[i]));
    return reply_json(x, json_pack("{ss so}", "object", "list", "data", data));
}

/* Open WebUI asks here for the models that speak. */
bool handle_speech_model_list(exchange *x)
{
    const model_list *list = &x->service->models;
    json_t *models = json_array();
    for (const served_model *m = list->items; m < list->items + list->count; m++)
        if (model_can(m, UTTER_CAN_SPEAK)) json_array_append_new(models, describe(list, m));
    return reply_json(x, json_pack("{so}", "models", models));
}

bool handle_model(exchange *x)
{
    const model_list *list = &x->service->models;
    const served_model *m = models_named(list, x->id);
    if (!m && is_stock_name(x->id)) {
        const bool speaks = strstr(x->id, "tts") || !strchr(x->id, '-');
        const bool listens = strstr(x->id, "whisper") || strstr(x->id, "transcribe");
        const uint32_t ability = listens  ? UTTER_CAN_LISTEN
                                 : speaks ? UTTER_CAN_SPEAK
                                          : UTTER_CAN_COMPLETE;
        m = models_choose(list, NULL, ability, &(problem){ 0 });
    }
    if (!m) m = refuse_name(x->id, &x->problem);
    return m && reply_json(x, describe(list, m));
}
