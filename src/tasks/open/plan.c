/* utter_plan: each mistake in what a model is wanted for is told as early as it can be known. */
#include "tasks/open/plan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "audio/files/encoding.h"
#include "base/error.h"
#include "documents/subtitles.h"
#include "load/families.h"
#include "load/file_identity.h"
#include "load/near_names.h"
#include "tasks/common/outputs.h"
#include "tasks/speech/request.h"
#include "tasks/speech/voice.h"

static utter_status read_plan(utter_plan *plan, const utter_model_options *o)
{
    return options_read(plan, sizeof *plan, o->plan, "utter_plan");
}

static utter_status add_name(buffer *names, const char *name)
{
    return buffer_append(names, name, strlen(name) + 1);
}

/* Passes on the status of listing the inputs, and frees them. */
static utter_status check_against(const utter_plan *plan, utter_status status, buffer *inputs)
{
    if (status == UTTER_OK) status = outputs_check(plan->outputs, inputs);
    buffer_free(inputs);
    return status;
}

/* ---- With no model --------------------------------------------------------------------------- */

static utter_status require_file(const char *path)
{
    if (access(path, R_OK) == 0) return UTTER_OK;
    return fail(errno == ENOENT ? UTTER_ENOTFOUND : UTTER_EIO,
                "cannot read %s (%s); check the path", path, strerror(errno));
}

/* No model has such a name for a voice, and a comma would make it a mix. */
static bool voice_is_a_file(const utter_plan *plan)
{
    static const char *const endings[] = { ".voice", ".bin", ".pt", ".pth" };
    for (size_t i = 0; plan->voice && !strchr(plan->voice, ',') && i < COUNT_OF(endings); i++)
        if (string_ends_with(plan->voice, endings[i]) || has_recording_extension(plan->voice))
            return true;
    return plan->voice && plan->voice_text;
}

/* The value of "NAME=VALUE" if the family has that part and it is of this kind, or else NULL. */
static const char *part_value(const family *f, const char *replacement, bool is_model)
{
    for (int i = 0; f->parts[i]; i++) {
        const char *value = part_assigned(replacement, f->parts[i]);
        if (value) return part_is_model(f, i) == is_model ? value : NULL;
    }
    return NULL;
}

/* The path of a part that no family takes for a model's name, or else NULL. */
static const char *part_path(const char *replacement)
{
    const char *path = NULL;
    for (const family *const *f = FAMILIES; *f; f++) {
        if (part_value(*f, replacement, true)) return NULL;
        if (!path) path = part_value(*f, replacement, false);
    }
    return path;
}

static utter_status list_inputs(const utter_plan *plan, const utter_model_options *o, buffer *names)
{
    for (const char *const *path = plan->inputs; path && *path; path++)
        TRY(add_name(names, *path));
    for (const char *const *path = plan->recordings; path && *path; path++) {
        TRY(require_file(*path));
        TRY(voice_list_files(*path, names));
    }
    if (voice_is_a_file(plan)) TRY(require_file(plan->voice));
    if (plan->voice) TRY(voice_list_files(plan->voice, names));
    for (const char *const *part = o->parts; part && *part; part++) {
        if (part_path(*part)) TRY(require_file(part_path(*part)));
        if (strchr(*part, '=')) TRY(add_name(names, strchr(*part, '=') + 1));
    }
    return UTTER_OK;
}

static utter_status try_audio(const utter_plan *plan)
{
    utter_writer *writer;
    const utter_status status = utter_writer_open_file(output_file_path_to_try(plan->audio_file),
                                                       48000, plan->audio, &writer);
    utter_writer_free(writer);
    return status;
}

static utter_status try_outputs(const utter_plan *plan)
{
    if (plan->audio_file) TRY(try_audio(plan));
    if (plan->subtitles_file) TRY(subtitles_try(plan->subtitles_file));
    for (const char *const *path = plan->outputs; plan->saves_voice && path && *path; path++)
        TRY(voice_try_output(*path));
    if (!plan->codes_file) return UTTER_OK;
    output_file *file;
    const utter_status status = codes_file_open(output_file_path_to_try(plan->codes_file), &file);
    output_file_free(file);
    return status;
}

static utter_status plan_check(const utter_model_options *o)
{
    if (!o->plan) return UTTER_OK;
    utter_plan plan;
    TRY(read_plan(&plan, o));
    buffer inputs = { 0 };
    TRY(check_against(&plan, list_inputs(&plan, o, &inputs), &inputs));
    return try_outputs(&plan);
}

utter_status utter_check_plan(const utter_model_options *options)
{
    utter_model_options o;
    TRY(options_read(&o, sizeof o, options, "utter_model_options"));
    return plan_check(&o);
}

/* ---- With the family ------------------------------------------------------------------------- */

static utter_status check_voice(const utter_plan *plan, const family *f, bool is_published)
{
    const bool clones = utter_family_abilities(f->name) & UTTER_CAN_CLONE;
    const double most = clones && is_published ? f->speech->longest_clip_seconds : INFINITY;
    if (clones && plan->recordings) TRY(voice_check_files(f, plan->recordings, plan, most));
    if (!plan->voice || !f->speech) return UTTER_OK;
    if (!clones && (plan->voice_text || (voice_is_a_file(plan) && !f->speech->list_voice_files)))
        return fail_ability(f, UTTER_CAN_CLONE);
    if (!clones) return UTTER_OK;
    TRY(require_file(plan->voice));
    return voice_check_files(f, (const char *const[]){ plan->voice, NULL }, plan, most);
}

/* What the family's descriptor rules out, which is known before a download. */
static utter_status check_limits(const utter_plan *plan, const family *f, utter_precision precision)
{
    TRY(family_check_precision(f, precision));
    if (!f->speech) return UTTER_OK;
    if (plan->speak_flags & UTTER_SPEAK_PHONEMES && f->speech->lacks_phonemes)
        return fail(UTTER_EUNSUPPORTED, "%s reads letters, and not phonemes; give it plain text",
                    f->name);
    if (!plan->language || !f->speech->languages) return UTTER_OK;
    return language_find(f->speech->languages, plan->language, &(int){ 0 });
}

static utter_status find_model_parts(const utter_model_options *o, const location *at,
                                     const family *f)
{
    for (const char *const *part = o->parts; part && *part; part++) {
        const char *name = part_value(f, *part, true), *path = part_value(f, *part, false);
        if (path) TRY(require_file(path));
        if (!name) continue;
        location inner = { name, .hub = at->hub };
        const utter_status status = location_find(&inner);
        location_free(&inner);
        if (status != UTTER_OK && !hub_is_unreachable(status)) /* The fetch will tell that. */
            return fail(status, "for the part %.*s, %s", (int)(name - 1 - *part), *part,
                        utter_last_error());
    }
    return UTTER_OK;
}

/* With the parts that this job does not load. `main_file` is NULL for a model on the hub. */
static utter_status list_usual_files(const utter_plan *plan, const family *f, const char *main_file,
                                     buffer *names)
{
    if (f->speech && f->speech->list_voice_files)
        TRY(f->speech->list_voice_files(main_file, plan->voice, names));
    if (!main_file) return UTTER_OK;
    TRY(add_name(names, main_file));
    for (int i = 1; f->part_file && f->parts[i]; i++) {
        if (part_is_model(f, i)) continue;
        char *path = f->part_file(main_file, i);
        const utter_status status = path ? add_name(names, path) : fail_memory();
        free(path);
        TRY(status);
    }
    return UTTER_OK;
}

static utter_status plan_check_family(const utter_model_options *o, const location *at,
                                      const family *f)
{
    if (!o->plan) return UTTER_OK;
    utter_plan plan;
    TRY(read_plan(&plan, o));
    if (plan.ability && !(utter_family_abilities(f->name) & plan.ability))
        return fail_ability(f, plan.ability);
    TRY(settings_read(&(setting_values){ 0 }, f->name, f->settings, NULL, plan.settings));
    const bool is_short_name = at->repo && !strchr(at->name, '/'); /* Others may have any voice. */
    if (is_short_name && plan.voice && access(plan.voice, F_OK) != 0)
        TRY(refuse_foreign_voice(f, plan.voice));
    TRY(check_voice(&plan, f, at->family && !part_replacement(o, "config")));
    if (at->repo || at->family) TRY(check_limits(&plan, f, o->precision));
    TRY(find_model_parts(o, at, f));
    buffer inputs = { 0 };
    return check_against(
        &plan, list_usual_files(&plan, f, at->repo ? NULL : at->main_file, &inputs), &inputs);
}

static utter_status plan_check_files(const utter_model_options *o, const model_files *files)
{
    if (!o->plan) return UTTER_OK;
    utter_plan plan;
    TRY(read_plan(&plan, o));
    buffer inputs = { 0 };
    return check_against(&plan, model_files_list_cached(files, &inputs), &inputs);
}

const locate_checks PLAN_CHECKS = { plan_check, plan_check_family, plan_check_files };
