#include "api/model.h"

#include <stdlib.h>
#include <string.h>

#include "api/locate.h"
#include "backends/cpu/cpu.h"
#include "base/machine.h"
#include "base/options.h"

/* The ops of a small voice are too short to keep more threads busy, and this many fill the memory
 * bus of a desktop when decoding. */
enum { DEFAULT_THREAD_LIMIT = 8 };

const char *utter_version(void)
{
    return UTTER_VERSION;
}

utter_status utter_pull(const char *name, utter_progress_fn progress, void *user)
{
    model_files files;
    const utter_status status =
        model_files_locate(&files, name ? name : UTTER_DEFAULT_MODEL, NULL,
                           &(hub_options){ progress, user, .refresh = true });
    model_files_free(&files);
    return status;
}

utter_status model_options_read(utter_model_options *o, const utter_model_options *theirs)
{
    TRY(options_read(o, sizeof *o, theirs, "utter_model_options"));
    if (o->threads > UTTER_MAX_THREADS)
        return fail(UTTER_EINVAL, "%u threads are too many; ask for at most %d", o->threads,
                    UTTER_MAX_THREADS);
    if (o->precision > UTTER_PRECISION_Q4 || (o->flags & ~UTTER_TOKENIZER_ONLY) > UTTER_QKV_GROUPED)
        return fail(UTTER_EINVAL, "utter %s does not know that precision or flag; see utter.h",
                    UTTER_VERSION);
    if (o->device && strcmp(o->device, "cpu") != 0)
        return fail(UTTER_EUNSUPPORTED, "this build has no device \"%s\"; use cpu", o->device);
    return UTTER_OK;
}

static utter_status describe_precision(utter_model *m)
{
    static const char *const names[TYPE_COUNT] = { "f32", "q16", "bf16", "q8", "q4" };
    const type_set used = m->speech ? m->speech->types : m->text->types;
    for (int type = 0; type < TYPE_COUNT; type++)
        if (used & TYPE_BIT(type))
            TRY(buffer_printf(&m->precision, "%s%s", m->precision.size ? "+" : "", names[type]));
    return UTTER_OK;
}

static utter_status load(utter_model *m, const char *name, const utter_model_options *o)
{
    const int cores = o->threads ? 0 : cores_available();
    m->threads = o->threads ? o->threads : (uint32_t)MIN(cores, DEFAULT_THREAD_LIMIT);
    TRY(cpu_backend_open((int)m->threads, &m->backend));

    model_files files;
    const hub_options hub = { o->progress, o->user, false };
    utter_status status = o->flags & UTTER_TOKENIZER_ONLY
                              ? model_files_locate_light(&files, name, o->parts, &hub)
                              : model_files_locate(&files, name, o->parts, &hub);
    m->family = files.family;
    const model_source from = { files.paths, m->backend, o->precision, o->flags, ALL_STEPS };
    if (status == UTTER_OK)
        status = m->family->speech ? m->family->speech->open(&from, &m->speech)
                                   : m->family->text->open(&from, &m->text);
    model_files_free(&files);
    return status == UTTER_OK ? describe_precision(m) : status;
}

utter_status utter_model_open(const char *name, const utter_model_options *options,
                              utter_model **out)
{
    if (!out) return fail_null("utter_model_open");
    *out = NULL;
    utter_model_options o;
    TRY(model_options_read(&o, options));

    utter_model *m = calloc(1, sizeof *m);
    if (!m) return fail_memory();
    const utter_status status = load(m, name ? name : UTTER_DEFAULT_MODEL, &o);
    if (status == UTTER_OK)
        *out = m;
    else
        utter_model_close(m);
    return status;
}

void utter_model_close(utter_model *model)
{
    if (!model) return;
    if (model->speech) model->family->speech->close(model->speech);
    if (model->text) model->family->text->close(model->text);
    if (model->backend) model->backend->close(model->backend);
    buffer_free(&model->precision);
    free(model);
}

uint32_t utter_model_abilities(const utter_model *model)
{
    if (model->speech) return UTTER_CAN_SPEAK;
    return UTTER_CAN_TOKENIZE | (model->text->context ? UTTER_CAN_COMPLETE : 0);
}

utter_status model_require(const utter_model *model, uint32_t ability)
{
    if (utter_model_abilities(model) & ability) return UTTER_OK;
    const bool speech = ability == UTTER_CAN_SPEAK;
    if (model->text && !speech)
        return fail(UTTER_EUNSUPPORTED,
                    "the model has no weights; open it without UTTER_TOKENIZER_ONLY");
    return fail(UTTER_EUNSUPPORTED, "%s models do not %s; choose one such as %s",
                model->family->name, speech ? "speak" : "work on text",
                speech ? UTTER_DEFAULT_MODEL : "pythia-160m");
}

const char *utter_model_family(const utter_model *model)
{
    return model->family->name;
}

uint32_t utter_model_sample_rate(const utter_model *model)
{
    return model->speech ? model->speech->sample_rate : 0;
}

uint32_t utter_model_threads(const utter_model *model)
{
    return model->threads;
}

const char *utter_model_precision(const utter_model *model)
{
    return buffer_text(&model->precision);
}

const char *utter_model_voice_at(const utter_model *model, size_t index)
{
    const speech_model *m = model->speech;
    return m && index < (size_t)m->voice_count ? m->voices[index] : NULL;
}
