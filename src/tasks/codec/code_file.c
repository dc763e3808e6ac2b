/* A codec between two files. */
#include "audio/files/reader.h"
#include "tasks/codec/coding.h"
#include "tasks/codec/file_forms.h"
#include "tasks/common/outputs.h"

typedef struct {
    const char *input_path, *output_path;
    file_forms forms;
    input_file *input;
    coding coding;
    uint64_t done, total; /* as utter_file_options.progress counts */
} file_job;

/* ---- Progress -------------------------------------------------------------------------------- */

static uint64_t row_length(const codec *c, uint32_t form)
{
    if (form == UTTER_AUDIO) return 1;
    return (uint64_t)MAX(1, c->hop) * (form == UTTER_CODES ? c->frames_per_code : 1);
}

/* The total may be an estimate, and the work goes on after the last row has passed. */
static utter_status report(const file_job *j)
{
    const utter_file_options *o = &j->forms.options;
    const uint64_t done = j->total ? MIN(j->done, j->total - 1) : j->done;
    if (!o->progress || o->progress(o->user, j->input_path, done, j->total) == 0) return UTTER_OK;
    return fail(UTTER_ECANCELLED, "stopped by the progress callback");
}

typedef struct {
    flow flow;
    file_job *job;
    uint64_t row_length;
} meter;

static utter_status read_metered(flow *f, void *rows, size_t wanted, size_t *count)
{
    const meter *m = (meter *)f;
    TRY(f->input->read(f->input, rows, wanted, count));
    m->job->done += *count * m->row_length;
    return report(m->job);
}

static utter_status append_meter(file_job *j, uint32_t form)
{
    flow **chain = &j->coding.chain;
    meter *m = flow_append(chain, sizeof *m, (flow){ (*chain)->width, .read = read_metered });
    if (!m) return fail_memory();
    m->job = j;
    m->row_length = row_length(j->coding.model->codec, form);
    return UTTER_OK;
}

/* ---- The chain ------------------------------------------------------------------------------- */

static utter_status build_chain(file_job *j, const utter_model *model)
{
    const codec *m = model->codec;
    const file_forms *forms = &j->forms;
    coding *c = &j->coding;
    uint64_t rows = 0;
    TRY(forms_of_input(&j->forms, j->input, m->latent_width, &c->chain, &rows));
    uint32_t to = forms->to;
    if (to == (UTTER_LATENTS | UTTER_HINTS))
        to = model->family->codec->gives_hints ? UTTER_HINTS : UTTER_LATENTS;
    TRY(coding_begin(c, model,
                     &(utter_coder_options){ .from = forms->from,
                                             .to = to,
                                             .seed = forms->options.seed,
                                             .settings = forms->options.settings }));

    const bool from_audio = c->from == UTTER_AUDIO;
    if (from_audio) TRY(flow_from_audio(&c->chain, j->input, m->sample_rate, m->channels, &rows));
    TRY(coding_check_width(c, c->chain->width, j->input->name, UTTER_EFORMAT));
    j->total = rows * row_length(m, c->from);

    /* Frames are read far ahead of the work, so the meter goes at the audio's end. */
    if (from_audio) TRY(append_meter(j, c->from));
    TRY(coding_connect(c, j->input->name));
    return from_audio ? UTTER_OK : append_meter(j, c->to);
}

static utter_status run(file_job *j, const utter_model *model, const utter_file_options *options)
{
    TRY(model_require(model, UTTER_CAN_ENCODE | UTTER_CAN_DECODE));
    TRY(output_check(j->output_path, &model->files, j->input_path));
    TRY(forms_of_output(&j->forms, j->output_path, options));
    TRY(input_file_open(j->input_path, NULL, &j->input));
    TRY(build_chain(j, model));
    TRY(report(j));
    TRY(forms_write(&j->forms, j->output_path, j->coding.to, model->codec->sample_rate,
                    j->coding.chain));
    const utter_file_options *o = &j->forms.options;
    if (o->progress) o->progress(o->user, j->input_path, j->done, j->done);
    return UTTER_OK;
}

utter_status utter_code_file(const utter_model *model, const char *input, const char *output,
                             const utter_file_options *options)
{
    if (!model || !input || !output) return fail_null("utter_code_file");
    file_job j = { .input_path = input, .output_path = output };
    const utter_status status = run(&j, model, options);
    flow_free(j.coding.chain);
    input_file_free(j.input);
    return status;
}
