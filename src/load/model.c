#include "load/model.h"

#include <stdlib.h>

#include "backends/devices.h"
#include "base/error.h"
#include "base/machine.h"
#include "load/families.h"
#include "load/route.h"

/* A short op takes only some of the threads. More cores than this span several memory buses. */
enum { DEFAULT_THREAD_LIMIT = 64 };

const char *utter_version(void)
{
    return UTTER_VERSION;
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
    TRY(forms_check(o->from | o->to));
    return device_check(o->device);
}

static utter_status describe_precision(utter_model *m)
{
    const type_set used = m->speech      ? m->speech->types
                          : m->text      ? m->text->types
                          : m->listening ? m->listening->types
                                         : m->codec->types;
    return types_describe(used, &m->precision);
}

static utter_status open_files(utter_model *m, const model_files *files,
                               const utter_model_options *o)
{
    const family *f = m->family = files->family;
    const model_source from = { files->paths,
                                m->backend,
                                o->precision,
                                o->flags,
                                files->steps,
                                files->models,
                                .on_hub = &files->on_hub,
                                .verdicts = &m->verdicts };
    TRY(family_check_precision(f, o->precision));
    if (f->speech) return f->speech->open(&from, &m->speech);
    if (f->text) return f->text->open(&from, &m->text);
    if (f->listening) return f->listening->open(&from, &m->listening);

    TRY(f->codec->open(&from, &m->codec));
    const codec *c = m->codec;
    m->wanted_steps = files->steps;
    m->codec_facts = (utter_codec_facts){ c->sample_rate,    c->channels,  c->hop,
                                          c->latent_width,   c->codebooks, c->entries,
                                          c->frames_per_code };
    return route_require(m, o->from, o->to);
}

static const setting_values *own_defaults(const utter_model *m)
{
    return m->speech ? &m->speech->defaults : NULL;
}

utter_status model_backend_open(const utter_model_options *o, uint32_t *threads, backend **out)
{
    const int cores = o->threads ? 0 : cores_available();
    *threads = o->threads ? o->threads : (uint32_t)MIN(cores, DEFAULT_THREAD_LIMIT);
    return backend_open(o->device, (int)*threads, out);
}

static utter_status load(utter_model *m, const char *name, const utter_model_options *o,
                         const locate_checks *checks)
{
    m->asked_precision = o->precision;
    TRY(model_backend_open(o, &m->threads, &m->backend));

    model_files files;
    utter_status status = model_files_locate(&files, name, o, LOCATE_TO_OPEN, checks);
    if (status == UTTER_OK && files.family->speech) status = held_files_open(&m->held, &files);
    if (status == UTTER_OK && !(o->flags & MODEL_UNCACHED))
        m->backend->store = packed_cache_open(&m->packed, &files, o, m->backend->name);
    if (status == UTTER_OK) status = open_files(m, &files, o);
    if (status == UTTER_OK) status = model_files_list_cached(&files, &m->files);
    m->backend->store = NULL;
    status = packed_cache_finish(&m->packed, &files, status);
    model_files_free(&files);
    TRY(status);
    TRY(model_settings_init(&m->settings, m->family->settings, own_defaults(m)));
    return describe_precision(m);
}

utter_status model_load(const char *name, const utter_model_options *o, const locate_checks *checks,
                        utter_model **out)
{
    *out = calloc(1, sizeof **out);
    return *out ? load(*out, name, o, checks) : fail_memory();
}

void utter_model_close(utter_model *model)
{
    if (!model) return;
    if (model->speech) model->family->speech->close(model->speech);
    if (model->text) model->family->text->close(model->text);
    if (model->listening) model->family->listening->close(model->listening);
    if (model->codec) model->family->codec->close(model->codec);
    if (model->backend) model->backend->close(model->backend);
    model_settings_free(&model->settings);
    verdict_list_free(&model->verdicts);
    buffer_free(&model->precision);
    buffer_free(&model->files);
    held_files_close(&model->held);
    free(model);
}

uint32_t utter_model_abilities(const utter_model *model)
{
    if (model->speech) return utter_family_abilities(model->family->name) & ~model->speech->lacks;
    if (model->listening) return UTTER_CAN_LISTEN;
    if (model->codec)
        return (model->codec->steps & ENCODING_STEPS ? UTTER_CAN_ENCODE : 0) |
               (model->codec->steps & ~ENCODING_STEPS ? UTTER_CAN_DECODE : 0);
    return UTTER_CAN_TOKENIZE | (model->text->context ? UTTER_CAN_COMPLETE : 0);
}

utter_status model_require(const utter_model *model, uint32_t ability)
{
    if (utter_model_abilities(model) & ability) return UTTER_OK;
    if (model->text && ability == UTTER_CAN_COMPLETE)
        return fail(UTTER_EUNSUPPORTED,
                    "the model has no weights; open it without UTTER_TOKENIZER_ONLY");
    return fail_ability(model->family, ability);
}

utter_status model_read_settings(const utter_model *model, const char *const *assignments,
                                 setting_values *values)
{
    const family *f = model->family;
    return settings_read(values, f->name, f->settings, own_defaults(model), assignments);
}

const char *utter_model_voice_language(const utter_model *model, size_t index)
{
    const speech_model *m = model->speech;
    if (!m || index >= (size_t)MAX(1, m->voice_count)) return NULL;
    const int language = m->language_of_mix ? m->language_of_mix(m->voices[index]) : 0;
    return utter_model_language_at(model, (size_t)language);
}

const utter_setting *utter_model_setting_at(const utter_model *model, size_t index)
{
    const utter_setting *rows = model->settings.rows;
    return index < MAX_SETTINGS && rows[index].name ? &rows[index] : NULL;
}

const char *utter_model_family(const utter_model *model)
{
    return model->family->name;
}

uint32_t utter_model_sample_rate(const utter_model *model)
{
    if (model->listening) return model->listening->sample_rate;
    return model->speech ? model->speech->sample_rate : model->codec_facts.sample_rate;
}

const utter_codec_facts *utter_model_codec(const utter_model *model)
{
    return model->codec ? &model->codec_facts : NULL;
}

uint32_t utter_model_threads(const utter_model *model)
{
    return model->threads;
}

const char *utter_model_precision(const utter_model *model)
{
    return buffer_text(&model->precision);
}

const utter_mix *utter_model_mix_at(const utter_model *model, size_t index)
{
    return index < (size_t)model->verdicts.count ? &model->verdicts.items[index] : NULL;
}

const char *utter_model_device(const utter_model *model)
{
    return model->backend->name;
}

utter_status utter_model_device_status(const utter_model *model)
{
    if (!model) return fail_null("utter_model_device_status");
    return model->backend->check ? model->backend->check(model->backend) : UTTER_OK;
}

const char *utter_model_cpu_op_at(const utter_model *model, size_t index)
{
    unsigned ops = model->backend->ops_on_cpu;
    for (op_kind kind = 0; ops; kind++, ops >>= 1)
        if (ops & 1 && index-- == 0) return op_name(kind);
    return NULL;
}

const char *utter_model_voice_at(const utter_model *model, size_t index)
{
    const speech_model *m = model->speech;
    return m && index < (size_t)m->voice_count ? m->voices[index] : NULL;
}

const char *utter_model_language_at(const utter_model *model, size_t index)
{
    const speech_model *m = model->speech;
    if (!m && !model->listening) return NULL;
    if (m && !m->languages) return index == 0 && *m->locale ? m->locale : NULL;
    for (const char *const *language = m ? m->languages : model->listening->languages; *language;
         language++)
        if (index-- == 0) return *language;
    return NULL;
}
