#include "load/model_files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "load/families.h"
#include "load/identify.h"
#include "load/route.h"

typedef struct {
    model_files *files;
    const utter_model_options *options;
    unsigned how; /* LOCATE_* */
    const locate_checks *checks;
    location at;
    bool is_lone_codec; /* Its main file told its family, so no other part need lie near it. */
    bool config_is_foreign;
} search;

/* ---- Parts that the user replaces ------------------------------------------------------------ */

const char *part_assigned(const char *replacement, const char *part)
{
    const size_t length = strlen(part);
    return strncmp(replacement, part, length) == 0 && replacement[length] == '='
               ? replacement + length + 1
               : NULL;
}

const char *part_replacement(const utter_model_options *o, const char *part)
{
    const char *path = NULL;
    for (const char *const *r = o->parts; r && *r; r++)
        if (part_assigned(*r, part)) path = part_assigned(*r, part);
    return path;
}

static utter_status require_part(const char *part, const char *path)
{
    if (access(path, F_OK) == 0) return UTTER_OK;
    return fail(errno == ENOENT ? UTTER_ENOTFOUND : UTTER_EIO,
                "cannot open %s (%s); check the path given as %s=PATH", path, strerror(errno),
                part);
}

/* The usual file of a part, for the caller to free; NULL when out of memory. */
static char *file_of_part(const search *s, int part)
{
    return part ? s->files->family->part_file(s->at.main_file, part) : strdup(s->at.main_file);
}

/* A folder stands for the file in it that has the part's usual name. */
static utter_status take_replacement(search *s, int part, const char *given)
{
    char **path = &s->files->paths[part], *usual = file_of_part(s, part);
    if (!usual) return fail_memory();
    struct stat info;
    const bool is_folder = stat(given, &info) == 0 && S_ISDIR(info.st_mode);
    free(*path);
    *path = is_folder ? string_printf("%s/%s", given, base_name(usual)) : strdup(given);
    free(usual);
    return *path ? require_part(s->files->family->parts[part], *path) : fail_memory();
}

static utter_status replace_part(search *s, const char *replacement)
{
    const family *f = s->files->family;
    for (int i = 0; f->parts[i]; i++) {
        const char *given = part_assigned(replacement, f->parts[i]);
        if (given) return part_is_model(f, i) ? UTTER_OK : take_replacement(s, i, given);
    }
    buffer known = { 0 };
    for (int i = 0; f->parts[i]; i++)
        buffer_printf(&known, "%s%s=PATH", i ? " or " : "", f->parts[i]);
    error_set("\"%s\" names no part of a %s model; use %s", replacement, f->name,
              buffer_text(&known));
    buffer_free(&known);
    return UTTER_EINVAL;
}

/* ---- Fetching the other parts ---------------------------------------------------------------- */

static bool is_wanted(const model_files *files, int part)
{
    const step_set *needed_by = files->family->part_steps;
    return !files->paths[part] && !part_is_model(files->family, part) &&
           (!needed_by || needed_by[part] & files->steps);
}

static bool main_file_needs_download(const search *s)
{
    return s->at.repo && is_wanted(s->files, 0) && !s->at.tokenizer_only &&
           !location_holds(&s->at, s->at.main_file);
}

/* A model whose main file is at hand opens without the network, with the parts that it has. A lazy
 * part may be missing only because nothing has needed it yet. */
static utter_status fetch_optional_part(search *s, int part, const char *file, char **path)
{
    location *at = &s->at;
    const bool is_small = !pattern_of(file) && !(s->files->family->lazy_parts & PART_BIT(part));
    if (at->tokenizer_only || (is_small && location_lacks(at, file))) return UTTER_OK;
    const utter_status status = location_fetch_optional(at, file, path);
    if (!hub_is_unreachable(status) || main_file_needs_download(s)) return status;
    const bool can_go_on = is_small || s->is_lone_codec
                               ? !at->hub->refresh
                               : s->how == LOCATE_TO_OPEN && !s->files->family->codec;
    return can_go_on ? UTTER_OK : status;
}

/* All of a codec's later parts are optional: a missing network costs only its steps. But the
 * maker's own repository must have every network. */
static utter_status fetch_part(search *s, int part, const char *file)
{
    const family *f = s->files->family;
    char **path = &s->files->paths[part];
    const bool is_config = strcmp(f->parts[part], "config") == 0;
    if (f->codec && is_config && s->config_is_foreign) return UTTER_OK;
    const bool is_optional = f->optional_parts & PART_BIT(part) ||
                             (f->codec && (is_config || !s->at.repo || !s->at.family));
    return is_optional ? fetch_optional_part(s, part, file, path)
                       : location_fetch(&s->at, file, path);
}

/* `parts` has a PART_BIT() for each part to fetch. */
static utter_status fetch_parts(search *s, unsigned parts)
{
    if (is_gguf(s->at.main_file)) parts &= s->files->family->gguf_parts;
    for (int i = 1; s->files->family->parts[i]; i++) {
        if (!(parts & PART_BIT(i)) || !is_wanted(s->files, i)) continue;
        char *file = file_of_part(s, i);
        const utter_status status = file ? fetch_part(s, i, file) : fail_memory();
        free(file);
        TRY(status);
    }
    return UTTER_OK;
}

/* ---- The stages of a search ------------------------------------------------------------------ */

/* A short name tells its family even if the hub cannot be reached, so the checks run either way. */
static utter_status find_family(search *s)
{
    const utter_model_options *o = s->options;
    first_failure lost = { 0 };
    if (keep_failure(&lost, location_find(&s->at)) != UTTER_OK && s->at.family && s->checks)
        TRY(s->checks->before_download(o, &s->at, s->at.family));
    TRY(kept_failure(&lost));

    const char *config = part_replacement(o, "config");
    if (config) TRY(require_part("config", config));
    identity found = { 0 };
    const utter_status status = identify(&s->at, config, o->from || o->to, &found);
    s->files->family = found.family;
    s->files->paths[0] = found.main_path;
    s->is_lone_codec = found.main_path && found.family && found.family->codec;
    s->config_is_foreign = found.config_is_foreign;
    return status;
}

/* The main file is downloaded last, but the hub is asked for it first, so that no other part is
 * downloaded in vain. */
static utter_status gather_small_parts(search *s)
{
    const utter_model_options *o = s->options;
    TRY(find_family(s));
    for (const char *const *r = o->parts; r && *r; r++)
        TRY(replace_part(s, *r));
    const family *f = s->files->family;
    if (s->checks) TRY(s->checks->before_download(o, &s->at, f));
    if (!f->text && s->at.tokenizer_only) return fail_ability(f, UTTER_CAN_TOKENIZE);
    s->files->steps = ALL_STEPS;
    if (o->from || o->to) TRY(steps_for_forms(f, o->from, o->to, &s->files->steps));

    if (main_file_needs_download(s)) TRY(location_probe_main(&s->at));
    return fetch_parts(s, s->at.repo ? ~f->lazy_parts : ~0u);
}

static utter_status gather_main_file(search *s)
{
    const bool is_missing = !s->at.repo && !location_holds(&s->at, s->at.main_file);
    if (is_missing || !is_wanted(s->files, 0) || s->at.tokenizer_only) return UTTER_OK;
    return location_fetch_main(&s->at, &s->files->paths[0]);
}

/* Lazy parts come from the revision of the main file, however much later they are fetched. */
static utter_status gather_lazy_parts(search *s)
{
    location *at = &s->at;
    hub_parts *left = &s->files->on_hub;
    const family *f = s->files->family;
    if (!at->repo || (is_gguf(at->main_file) && !f->gguf_parts)) return UTTER_OK;
    snprintf(left->repo, sizeof left->repo, "%s", at->repo);
    snprintf(left->main_file, sizeof left->main_file, "%s", at->main_file);
    memcpy(left->commit, at->commit, sizeof left->commit);
    if (!(s->how & LOCATE_ALL_PARTS)) {
        for (int i = 1; f->parts[i]; i++)
            if (is_wanted(s->files, i)) left->parts |= f->lazy_parts & PART_BIT(i);
        return UTTER_OK;
    }

    const hub_options *usual = at->hub;
    hub_options pinned = *usual;
    pinned.commit = *left->commit ? left->commit : NULL;
    at->hub = &pinned;
    const utter_status status = fetch_parts(s, f->lazy_parts);
    at->hub = usual;
    return status;
}

/* A part that is a model is a codec, which has no such parts itself. `given` is any name of a
 * model, or NULL for the family's usual codec. */
static utter_status gather_codec(const search *outer, int part, const char *given)
{
    const family *f = outer->files->family;
    model_files *files = outer->files->models[part] = calloc(1, sizeof *files);
    if (!files) return fail_memory();
    const utter_model_options both_ways = { .from = UTTER_AUDIO | UTTER_CODES };
    search s = { files, &both_ways, outer->how,
                 .at = { given ? given : f->part_models[part], outer->at.hub,
                         .is_short_name = !given } };
    utter_status status = gather_small_parts(&s);
    if (status == UTTER_OK) status = gather_main_file(&s);
    location_free(&s.at);
    if (status == UTTER_OK) return UTTER_OK;
    return fail(status, "for the part %s, %s", f->parts[part], utter_last_error());
}

/* A GGUF file that holds a codec holds every codec that its model needs. */
static utter_status gather_codecs(const search *s)
{
    const family *f = s->files->family, *inside = f;
    if (f->part_models && is_gguf(s->at.main_file))
        TRY(family_of_gguf(s->files->paths[0], true, &inside));
    for (int i = 0; f->parts[i]; i++) {
        if (!part_is_model(f, i)) continue;
        const char *given = part_replacement(s->options, f->parts[i]);
        if (given || !inside->codec) TRY(gather_codec(s, i, given));
    }
    return UTTER_OK;
}

utter_status model_files_locate(model_files *files, const char *name, const utter_model_options *o,
                                unsigned how, const locate_checks *checks)
{
    *files = (model_files){ 0 };
    if (checks) TRY(checks->before_search(o));
    const hub_options hub = locate_hub_options(o, how);
    search s = { files, o, how, checks,
                 .at = { name, &hub, .tokenizer_only = o->flags & UTTER_TOKENIZER_ONLY,
                         .is_short_name = how & LOCATE_IN_CACHE } };
    utter_status status = gather_small_parts(&s);
    if (status == UTTER_OK) status = gather_codecs(&s);
    if (status == UTTER_OK) status = gather_main_file(&s);
    if (status == UTTER_OK) status = gather_lazy_parts(&s);
    location_free(&s.at);
    return status == UTTER_OK && checks ? checks->before_reading(o, files) : status;
}

static void free_paths(const model_files *files)
{
    for (int i = 0; files && i < MAX_PARTS; i++)
        free(files->paths[i]);
}

void model_files_free(model_files *files)
{
    free_paths(files);
    for (int i = 0; i < MAX_PARTS; i++) {
        free_paths(files->models[i]);
        free(files->models[i]);
    }
}
