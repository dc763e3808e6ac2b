#include "help.h"

#include <stdio.h>
#include <string.h>

#include "measures.h"
#include "options.h"
#include "settings.h"
#include "terminal.h"

enum { HELP_COLUMN = 30, SCREEN_COLUMNS = 80, SHORT_LIST = 14 };

/* A long list of options only names these. */
static const char RARE_OPTIONS[] =
    "alias|allow-host|allow-origin|batch-size|codes|device|dialogue-voice|encoding|gpu-layers|"
    "help-all|interactive-port|json|listen-with|loudness|markup|no-verify|noise|notes|part|"
    "phonemes|plain|precision|qkv-order|quiet|rate|raw|read-code|repeat-last-n|repeat-penalty|"
    "sample-format|threads|token-test|top-k|top-p|verify|voice-text";

static bool is_rare(const option_row *row)
{
    return choice_index(RARE_OPTIONS, row->name) >= 0;
}

static void print_row(const option_row *row)
{
    int width = row->letter    ? printf("  -%c, ", row->letter)
                : row->letters ? printf("  %s, ", row->letters)
                               : printf("      ");
    width += printf("--%s", row->name);
    if (row->alias) width += printf(", --%s", row->alias);
    if (row->value) width += printf(" %s", row->value);
    if (width >= HELP_COLUMN) {
        printf("\n");
        width = 0;
    }
    printf("%*s%s\n", HELP_COLUMN - width, "", row->help);
}

static void name_rare_options(const command *c)
{
    int width = printf("\n--help-all also explains");
    for (const option_row *row = NULL; (row = options_next(c, row));) {
        if (!is_rare(row) || strcmp(row->name, "help-all") == 0) continue;
        if (width + (int)strlen(row->name) + 3 >= SCREEN_COLUMNS) width = printf("\n ");
        width += printf(" --%s", row->name);
    }
    printf("\n");
}

static void print_options(const command *c, bool shows_all)
{
    int count = 0;
    for (const option_row *row = NULL; (row = options_next(c, row));)
        count++;
    shows_all |= count <= SHORT_LIST;
    printf("Usage: utter %s %s\n%s\nOptions:\n", c->name, c->arguments, c->details);
    for (const option_row *row = NULL; (row = options_next(c, row));)
        if (shows_all || !is_rare(row)) print_row(row);
    if (!shows_all) name_rare_options(c);
}

/* ---- Settings -------------------------------------------------------------------------------- */

typedef struct {
    const char *name;
    char family[32];
} family_search;

static void note_family(void *user, const utter_model_entry *entry)
{
    family_search *search = user;
    if (strcmp(entry->name, search->name) == 0)
        snprintf(search->family, sizeof search->family, "%s", entry->family);
}

static int refuse_download(void *user, const char *file, uint64_t done, uint64_t total)
{
    (void)file, (void)done, (void)total;
    note("%s is not downloaded; give its family to -m, such as piper or neox", (char *)user);
    return 1;
}

/* A name tells its family, so only a path or a repository has to be loaded. */
static int print_model_settings(const request *r)
{
    family_search search = { r->model, "" };
    if (utter_family_abilities(r->model))
        snprintf(search.family, sizeof search.family, "%s", r->model);
    else if (!strpbrk(r->model, "/\\"))
        utter_list_models(UTTER_LIST_DOWNLOADED, note_family, &search);
    if (!*search.family && !strpbrk(r->model, "/\\")) utter_list_models(0, note_family, &search);
    if (*search.family) {
        settings_print(search.family, NULL);
        printf("A model's files may set other defaults, which `utter models -m MODEL` shows.\n");
        return DONE;
    }
    request own = *r;
    own.model_options.progress = refuse_download;
    own.model_options.user = (void *)r->model;
    utter_model *model;
    fflush(stdout);
    TRY(load_model(&own, &model, &(measures){ 0 }));
    settings_print(utter_model_family(model), model);
    utter_model_close(model);
    return DONE;
}

int help_print(const command *c, const request *r)
{
    print_options(c, r->help_all);
    if (r->model && c->settings_of) return print_model_settings(r);
    for (size_t i = 0; r->help_all && utter_family_at(i); i++)
        if (settings_apply(c, utter_family_at(i))) settings_print(utter_family_at(i), NULL);
    return DONE;
}
