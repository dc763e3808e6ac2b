#include "voices.h"

#include <string.h>
#include <strings.h>

enum { MOST_LOADED = 3 }; /* A screen reader may change among a few voices all the time. */

int language_likeness(const char *a, const char *b)
{
    const size_t length = strcspn(a, "-_");
    if (length == 0 || length != strcspn(b, "-_") || strncasecmp(a, b, length) != 0) return 0;
    return a[length] && b[length] && strcasecmp(a + length + 1, b + length + 1) == 0 ? 2 : 1;
}

/* ---- Models ---------------------------------------------------------------------------------- */

static utter_model *open_model(const char *source)
{
    const utter_plan plan = { sizeof plan, .ability = UTTER_CAN_SPEAK };
    const utter_model_options options = { sizeof options, .plan = &plan };
    utter_model *model;
    if (utter_model_open(source, &options, &model) != UTTER_OK) log_line("%s", utter_last_error());
    return model;
}

const utter_model *voices_load(voice_list *l, size_t model)
{
    voice_model *wanted = &l->models[model], *oldest = NULL;
    wanted->last_use = ++l->uses;
    if (wanted->loaded) return wanted->loaded;
    size_t loaded = 0;
    for (voice_model *m = l->models; m < l->models + l->model_count; m++)
        if (m->loaded && (loaded++ == 0 || m->last_use < oldest->last_use)) oldest = m;
    if (loaded == MOST_LOADED) {
        utter_model_close(oldest->loaded);
        oldest->loaded = NULL;
    }
    return wanted->loaded = open_model(wanted->source.text);
}

void voices_close(voice_list *l)
{
    for (size_t i = 0; i < l->model_count; i++)
        utter_model_close(l->models[i].loaded);
    free(l->models);
    free(l->voices);
}

/* ---- Listing --------------------------------------------------------------------------------- */

/* SSIP ends a name at white space. */
static void add_voice(voice_list *l, size_t model, const char *own_name, const char *language)
{
    const char *source = l->models[model].source.text, *slash = strrchr(source, '/');
    const char *name = slash && slash[1] ? slash + 1 : source, *extension = strrchr(name, '.');
    const size_t length = slash && extension ? (size_t)(extension - name) : strlen(name);
    voice *v = APPEND(l->voices, l->voice_count);
    v->model = model;
    snprintf(v->name, sizeof v->name, "%.*s%s%s", (int)length, name, *own_name ? ":" : "",
             own_name);
    snprintf(v->own_name, sizeof v->own_name, "%s", own_name);
    snprintf(v->language, sizeof v->language, "%s", language && *language ? language : "und");
    for (char *c = v->name; *c; c++)
        if ((uint8_t)*c <= ' ') *c = '_';
}

/* False if the list has the model already. */
static bool add_model(voice_list *l, const char *source)
{
    for (size_t i = 0; i < l->model_count; i++)
        if (strcmp(l->models[i].source.text, source) == 0) return false;
    voice_model *m = APPEND(l->models, l->model_count);
    snprintf(m->source.text, sizeof m->source.text, "%s", source);
    return true;
}

/* The models that clone are too slow for a screen reader. */
static void add_downloaded(void *user, const utter_model_entry *entry)
{
    voice_list *l = user;
    const uint32_t abilities = utter_family_abilities(entry->family);
    if (!(abilities & UTTER_CAN_SPEAK) || abilities & UTTER_CAN_CLONE || !add_model(l, entry->name))
        return;
    add_voice(l, l->model_count - 1, "", entry->language);
    if (l->config->model_count || strcmp(entry->name, UTTER_DEFAULT_MODEL) != 0) return;
    const voice first = l->voices[l->voice_count - 1];
    memmove(l->voices + 1, l->voices, (l->voice_count - 1) * sizeof first);
    l->voices[0] = first;
}

void voices_open(voice_list *l, const config *c)
{
    l->config = c;
    for (size_t i = 0; i < c->model_count; i++) {
        if (!add_model(l, c->models[i].text)) continue;
        const utter_model *model = voices_load(l, l->model_count - 1);
        if (model) add_voice(l, l->model_count - 1, "", utter_model_language_at(model, 0));
    }
    if (utter_list_models(UTTER_LIST_DOWNLOADED, add_downloaded, l) != UTTER_OK)
        log_line("%s", utter_last_error());
}

bool voice_is_at_hand(const utter_model *model, const char *name)
{
    const utter_speak_options options = { sizeof options, .voice = name };
    utter_stream *trial;
    const utter_status status = utter_stream_open(model, &options, &trial);
    utter_stream_free(trial);
    return status == UTTER_OK;
}

void voices_expand(voice_list *l)
{
    for (size_t i = 0; !l->is_expanded && i < l->model_count; i++) {
        const voice_model *m = &l->models[i];
        utter_model *model = m->loaded ? m->loaded : open_model(m->source.text);
        const char *name;
        for (size_t v = 0; model && (name = utter_model_voice_at(model, v)); v++)
            if (voice_is_at_hand(model, name))
                add_voice(l, i, name, utter_model_voice_language(model, v));
        if (!m->loaded) utter_model_close(model);
    }
    l->is_expanded = true;
}

/* ---- Choosing -------------------------------------------------------------------------------- */

/* "" if neither the client nor the configuration names one. */
static const char *wanted_name(const config *c, const speech_settings *s)
{
    const char *name = s->voice_name;
    int best = 0;
    for (size_t i = 0; !*s->voice_name && i < c->choice_count; i++) {
        const voice_choice *choice = &c->choices[i];
        const int likeness = language_likeness(choice->language.text, s->language);
        if (likeness <= best || strcasecmp(choice->type.text, s->voice_type) != 0) continue;
        best = likeness;
        name = choice->name.text;
    }
    return name;
}

static const voice *find_named(const voice_list *l, const char *name)
{
    for (size_t i = 0; i < l->voice_count; i++)
        if (strcasecmp(l->voices[i].name, name) == 0) return &l->voices[i];
    return NULL;
}

/* A model that the configuration names serves its whole language, whatever the region. */
static const voice *find_speaker_of(const voice_list *l, const char *language)
{
    const voice *found = NULL;
    int best = 0;
    for (const voice *v = l->voices; v < l->voices + l->voice_count; v++) {
        const int likeness = language_likeness(v->language, language);
        const int rank = likeness + (likeness && v->model < l->config->model_count ? 2 : 0);
        if (rank > best) best = rank, found = v;
    }
    return found;
}

voice voices_choose(voice_list *l, const speech_settings *settings)
{
    const char *name = wanted_name(l->config, settings);
    const bool has_language = strcspn(settings->language, "-_") > 1; /* not "", nor the locale C */
    if (*name ? strchr(name, ':') != NULL : has_language && !find_speaker_of(l, settings->language))
        voices_expand(l);
    const voice *v = find_named(l, name);
    if (!v) v = find_speaker_of(l, settings->language);
    return v ? *v : l->voices[0];
}
