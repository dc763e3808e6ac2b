#include "load/locate.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "load/families.h"
#include "load/file_names.h"
#include "load/identify.h"
#include "load/location.h"
#include "load/route.h"

typedef struct {
    model_files *files;
    const char *name;
    const utter_model_options *options;
    unsigned how; /* LOCATE_* */
    const locate_checks *checks;
    location at;
    bool stands_alone; /* The main file told its own family, so it need not lie among others. */
    bool has_foreign_config;
} search;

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

/* ---- Fetching -------------------------------------------------------------------------------- */

static utter_status fetch_shards(location *at, const char *index_path)
{
    buffer names = { 0 };
    utter_status status = weights_shard_names(index_path, &names);
    for (const char *shard = NULL; status == UTTER_OK && (shard = next_name(&names, shard));) {
        char *file = path_beside(at->main_file, shard), *path = NULL;
        status = file ? location_fetch(at, file, &path) : fail_memory();
        free(path);
        free(file);
    }
    buffer_free(&names);
    return status;
}

static utter_status fetch_main_file(search *s)
{
    char **path = &s->files->paths[0];
    const utter_status status = location_fetch(&s->at, s->at.main_file, path);
    TRY(location_explain(&s->at, s->name, status));
    return s->at.repo && string_ends_with(s->at.main_file, ".index.json")
               ? fetch_shards(&s->at, *path)
               : UTTER_OK;
}

/* Leaves *path NULL if there is no such file. */
static utter_status fetch_if_there(location *at, const char *file, char **path)
{
    if (at->repo ? strncmp(file, "../", 3) == 0 : !location_holds(at, file)) return UTTER_OK;
    const utter_status status = location_fetch(at, file, path);
    return status == UTTER_ENOTFOUND ? UTTER_OK : status;
}

/* Small files are fetched before the main one. So if only that is cached, the hub had no such file,
 * and asking again would need the network. */
static bool is_known_absent(const location *at, const char *file)
{
    return !at->hub->refresh && location_holds(at, at->main_file) && !location_holds(at, file);
}

/* ---- The family ------------------------------------------------------------------------------ */

static utter_status require_part(const char *part, const char *path)
{
    if (access(path, F_OK) == 0) return UTTER_OK;
    return fail(errno == ENOENT ? UTTER_ENOTFOUND : UTTER_EIO,
                "cannot open %s (%s); check the path given as %s=PATH", path, strerror(errno),
                part);
}

/* Sets *path, for the caller to free, if there is a configuration. */
static utter_status consult_config(search *s, const char *file, bool ask_hub, char **path)
{
    const char *given = part_replacement(s->options, "config");
    if (given) {
        TRY(require_part("config", given));
        if (!(*path = strdup(given))) return fail_memory();
    } else if (ask_hub || !is_known_absent(&s->at, file)) {
        TRY(location_explain(&s->at, s->name, fetch_if_there(&s->at, file, path)));
    }
    return *path ? family_of_config(*path, &s->files->family) : UTTER_OK;
}

/* A codec's file often lies in the folder of the model that uses it. */
static utter_status look_past_config(search *s)
{
    TRY(family_of_tensors(s->at.main_file, &s->files->family));
    s->has_foreign_config = true;
    return s->files->family ? UTTER_OK : UTTER_EUNSUPPORTED;
}

/* VALL-E's export, for one, has Llama's model_type. */
static void look_past_lent_type(search *s)
{
    const family *other = NULL;
    (void)family_of_tensors(s->at.main_file, &other); /* Opening reports a damaged file. */
    if (!other) return;
    s->files->family = other;
    s->has_foreign_config = true;
}

/* The configuration comes first, so that a model that cannot be run is not downloaded. */
static utter_status identify_checkpoint(search *s, const char *config_file, char **config)
{
    model_files *files = s->files;
    const utter_status status = consult_config(s, config_file, s->at.config_is_enough, config);
    const bool may_be_foreign = !s->at.repo && !part_replacement(s->options, "config");
    if (status == UTTER_EUNSUPPORTED && may_be_foreign) return look_past_config(s);
    TRY(status);
    if (may_be_foreign && files->family && files->family->lends_model_type) look_past_lent_type(s);
    if (!files->family && !s->at.config_is_enough) {
        TRY(fetch_main_file(s));
        TRY(family_of_tensors(files->paths[0], &files->family));
        s->stands_alone = files->family;
    }
    /* Another program may have cached the weights alone. */
    if (!files->family && !*config) TRY(consult_config(s, config_file, true, config));
    if (files->family) return UTTER_OK;
    if (*config)
        return fail(UTTER_EFORMAT, "%s names no model_type; check that it is a model", *config);
    return fail(UTTER_ENOTFOUND,
                "%s, which tells what model the weights are, is missing; put the file there, or "
                "name it as the part config=PATH",
                config_file);
}

/* An extension that a family has taken, such as Piper's, may be on another's file. That file then
 * lacks the family's second part. */
static utter_status look_past_extension(search *s)
{
    const family *f = s->files->family, *other = NULL;
    if (s->at.repo || !f->part_file || part_replacement(s->options, f->parts[1])) return UTTER_OK;
    char *part = f->part_file(s->at.main_file, 1);
    if (!part) return fail_memory();
    if (!location_holds(&s->at, part)) (void)family_of_tensors(s->at.main_file, &other);
    if (other) s->files->family = other;
    free(part);
    return UTTER_OK;
}

static utter_status identify(search *s)
{
    model_files *files = s->files;
    const char *main_file = s->at.main_file;
    if (file_kind_of(main_file) == FILE_GGUF) {
        TRY(fetch_main_file(s));
        return family_of_gguf(files->paths[0], s->options->from || s->options->to, &files->family);
    }
    files->family = s->at.family ? s->at.family : family_of_extension(main_file);
    if (files->family) return s->at.family ? UTTER_OK : look_past_extension(s);

    char *config_file = path_beside(main_file, CONFIG_FILE), *config = NULL;
    const utter_status status =
        config_file ? identify_checkpoint(s, config_file, &config) : fail_memory();
    free(config);
    free(config_file);
    return status;
}

/* ---- The parts ------------------------------------------------------------------------------- */

static bool is_late(const search *s, int part)
{
    return s->at.repo && s->files->family->late_parts & PART_BIT(part);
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

static bool is_wanted(const model_files *files, int part)
{
    const step_set *needed_by = files->family->part_steps;
    return !files->paths[part] && !part_is_model(files->family, part) &&
           (!needed_by || needed_by[part] & files->steps);
}

static bool main_file_needs_download(const search *s)
{
    return s->at.repo && is_wanted(s->files, 0) && !s->at.config_is_enough &&
           !location_holds(&s->at, s->at.main_file);
}

/* A model whose main file is at hand opens with no network, and does with the parts that it has. */
static utter_status fetch_optional_part(search *s, const char *file, char **path)
{
    location *at = &s->at;
    const bool is_small = file_kind_of(file) == FILE_UNKNOWN;
    if (at->config_is_enough || (is_small && is_known_absent(at, file))) return UTTER_OK;
    const utter_status status = location_fetch_optional(at, file, path);
    const bool can_go_on = is_small ? !at->hub->refresh : s->how == LOCATE_TO_OPEN;
    return hub_is_unreachable(status) && can_go_on && !main_file_needs_download(s) ? UTTER_OK
                                                                                   : status;
}

/* A codec does without a configuration, and without another missing part loses the steps that need
 * it. Only its maker's own repository is sure to have them. */
static utter_status fetch_part(search *s, int part, const char *file)
{
    location *at = &s->at;
    const family *f = s->files->family;
    char **path = &s->files->paths[part];
    if (f->optional_parts & PART_BIT(part)) return fetch_optional_part(s, file, path);
    if (!f->codec) return location_explain(at, s->name, location_fetch(at, file, path));

    const bool is_config = strcmp(f->parts[part], "config") == 0;
    if (is_config && (s->has_foreign_config || is_known_absent(at, file))) return UTTER_OK;
    if (!is_config && at->repo && at->family) return location_fetch(at, file, path);
    const utter_status status = fetch_if_there(at, file, path);
    const bool is_a_guess = s->stands_alone || (is_config && !is_wanted(s->files, 0));
    return hub_is_unreachable(status) && is_a_guess && !at->hub->refresh ? UTTER_OK : status;
}

/* A short name tells its family even if the hub cannot be reached. */
static utter_status find(search *s)
{
    if (s->checks) TRY(s->checks->before_search(s->options));
    first_failure lost = { 0 };
    if (keep_failure(&lost, location_find(&s->at, s->name)) != UTTER_OK && s->at.family &&
        s->checks)
        TRY(s->checks->before_download(s->options, &s->at, s->at.family));
    return location_explain(&s->at, s->name, kept_failure(&lost));
}

/* Either the parts that a request may fetch, or the others. */
static utter_status fetch_parts(search *s, bool late)
{
    if (file_kind_of(s->at.main_file) == FILE_GGUF) return UTTER_OK;
    for (int i = 1; s->files->family->parts[i]; i++) {
        if (!is_wanted(s->files, i) || is_late(s, i) != late) continue;
        if (late && !(s->how & LOCATE_ALL_PARTS)) {
            s->files->on_hub.parts |= PART_BIT(i);
            continue;
        }
        char *file = file_of_part(s, i);
        const utter_status status = file ? fetch_part(s, i, file) : fail_memory();
        free(file);
        TRY(status);
    }
    return UTTER_OK;
}

/* The main file comes last, but the hub is asked for it first, so that no other part is downloaded
 * in vain. */
static utter_status gather_small_parts(search *s)
{
    model_files *files = s->files;
    TRY(find(s));
    TRY(identify(s));
    for (const char *const *r = s->options->parts; r && *r; r++)
        TRY(replace_part(s, *r));
    const family *f = files->family;
    if (s->checks) TRY(s->checks->before_download(s->options, &s->at, f));
    files->steps = ALL_STEPS;
    if (!f->text && s->at.config_is_enough) return fail_ability(f, UTTER_CAN_TOKENIZE);
    if (s->options->from || s->options->to)
        TRY(steps_for_forms(f, s->options->from, s->options->to, &files->steps));

    if (main_file_needs_download(s))
        TRY(location_explain(&s->at, s->name, hub_probe(s->at.repo, s->at.main_file, s->at.hub)));
    return fetch_parts(s, false);
}

static utter_status gather_main_file(search *s)
{
    const bool is_missing = !s->at.repo && !location_holds(&s->at, s->at.main_file);
    const bool is_spared = !is_wanted(s->files, 0) || s->at.config_is_enough;
    return is_missing || is_spared ? UTTER_OK : fetch_main_file(s);
}

/* They come from the revision of the main file, however much later that is. */
static utter_status gather_late_parts(search *s)
{
    location *at = &s->at;
    hub_parts *left = &s->files->on_hub;
    if (!at->repo) return UTTER_OK;
    snprintf(left->repo, sizeof left->repo, "%s", at->repo);
    snprintf(left->main_file, sizeof left->main_file, "%s", at->main_file);
    memcpy(left->commit, at->commit, sizeof left->commit);

    const hub_options *usual = at->hub;
    hub_options pinned = *usual;
    pinned.commit = *left->commit ? left->commit : NULL;
    at->hub = &pinned;
    const utter_status status = fetch_parts(s, true);
    at->hub = usual;
    return status;
}

/* Such a part is a codec, which has none of its own. It may be `given` by any name of a model. */
static utter_status gather_model(const search *outer, int part, const char *given)
{
    model_files *files = outer->files->models[part] = calloc(1, sizeof *files);
    if (!files) return fail_memory();
    const utter_model_options both_ways = { .from = UTTER_AUDIO | UTTER_CODES };
    const char *name = given ? given : outer->files->family->part_models[part];
    search s = { files, name, &both_ways, outer->how,
                 .at = { outer->at.hub, .is_short_name = !given } };
    utter_status status = gather_small_parts(&s);
    if (status == UTTER_OK) status = gather_main_file(&s);
    location_free(&s.at);
    if (status == UTTER_OK) return UTTER_OK;
    return fail(status, "for the part %s, %s", outer->files->family->parts[part],
                utter_last_error());
}

/* A GGUF file that holds a codec holds all that its model needs. */
static utter_status gather_models(const search *s)
{
    const family *f = s->files->family, *inside = f;
    if (f->part_models && file_kind_of(s->at.main_file) == FILE_GGUF)
        TRY(family_of_gguf(s->files->paths[0], true, &inside));
    for (int i = 0; f->parts[i]; i++) {
        if (!part_is_model(f, i)) continue;
        const char *given = part_replacement(s->options, f->parts[i]);
        if (given || !inside->codec) TRY(gather_model(s, i, given));
    }
    return UTTER_OK;
}

utter_status model_files_locate(model_files *files, const char *name, const utter_model_options *o,
                                unsigned how, const locate_checks *checks)
{
    *files = (model_files){ 0 };
    const hub_options hub = locate_hub_options(o, how);
    search s = { files,
                 name,
                 o,
                 how,
                 checks,
                 .at = { &hub, .config_is_enough = o->flags & UTTER_TOKENIZER_ONLY,
                         .is_short_name = how & LOCATE_IN_CACHE } };
    utter_status status = gather_small_parts(&s);
    if (status == UTTER_OK) status = gather_models(&s);
    if (status == UTTER_OK) status = gather_main_file(&s);
    if (status == UTTER_OK) status = gather_late_parts(&s);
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
