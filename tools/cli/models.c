/* utter models: lists the models, or describes one. */
#include <stdio.h>
#include <string.h>

#include "measures.h"
#include "settings.h"
#include "terminal.h"

typedef struct {
    const char *filter;
    size_t shown;
} listing;

static void print_entry(void *user, const utter_model_entry *entry)
{
    listing *l = user;
    if (!strcasestr(entry->name, l->filter) && !strcasestr(entry->family, l->filter) &&
        !strcasestr(entry->language, l->filter))
        return;
    if (l->shown++ == 0)
        printf("%-40s %-6s %-8s %6s %7s\n", "NAME", "FAMILY", "LANGUAGE", "VOICES", "SIZE");
    char voices[16] = "?";
    if (entry->voices) snprintf(voices, sizeof voices, "%u", entry->voices);
    printf("%-40s %-6s %-8s %6s %4.0f MB%s\n", entry->name, entry->family, entry->language, voices,
           (double)entry->bytes / 1e6, entry->downloaded ? "  downloaded" : "");
}

static int list(const request *r)
{
    listing l = { .filter = r->words[0] ? r->words[0] : "" };
    bool downloaded_only = r->downloaded;
    if (!downloaded_only) {
        const utter_status status = utter_list_models(0, print_entry, &l);
        downloaded_only = status == UTTER_ENETWORK;
        if (!downloaded_only) TRY(check(status));
        if (downloaded_only) note("showing only downloaded models: %s", utter_last_error());
    }
    if (downloaded_only) TRY(check(utter_list_models(UTTER_LIST_DOWNLOADED, print_entry, &l)));

    if (l.shown == 0 && *l.filter)
        note("no %smodel matches \"%s\"", downloaded_only ? "downloaded " : "", l.filter);
    else if (l.shown == 0 && downloaded_only)
        note("no model is downloaded; `utter pull " UTTER_DEFAULT_MODEL "` gets one");
    return DONE;
}

static int describe(const request *r)
{
    utter_model *model;
    TRY(load_model(r, &model, &(measures){ 0 }));
    printf("model        %s\nfamily       %s\nsample rate  %u Hz\nprecision    %s\n", r->model,
           utter_model_family(model), utter_model_sample_rate(model), utter_model_precision(model));
    printf(utter_model_voice_at(model, 0) ? "\nVoices, for --voice:\n" : "voices       1\n");
    for (size_t i = 0; utter_model_voice_at(model, i); i++)
        printf("%5zu  %s\n", i, utter_model_voice_at(model, i));
    settings_print(utter_model_family(model));
    utter_model_close(model);
    return DONE;
}

static int models(const request *r)
{
    if (r->model && (r->words[0] || r->downloaded))
        return misuse("-m describes one model; leave out the filter and --downloaded");
    if (r->words[0] && r->words[1]) return misuse("models takes one filter, such as en_GB");
    return r->model ? describe(r) : list(r);
}

const command models_command = {
    .name = "models",
    .arguments = "[FILTER | -m MODEL] [OPTION]...",
    .summary = "list the models, or show one model's voices and settings",
    .details = "Lists the models whose name, family or language holds FILTER. With -m, loads\n"
               "one model and shows its voices, sample rate and settings.\n",
    .takes = TAKES_MODEL | TAKES_LISTING,
    .run = models,
};
