#include "base/output_file.h"
#include "load/model_files.h"
#include "tasks/open/open.h"
#include "tasks/open/plan.h"

/* Rounding to blocks cannot be undone, so `auto` first measures whether 8 bits are enough. Any
 * fault but a lack of memory is left for converting to report. */
static utter_status choose_precision(const model_files *files, const char *name,
                                     utter_model_options *o)
{
    const family *f = files->family;
    if (o->precision != UTTER_PRECISION_AUTO || !f->architecture || f->lacks_blocks || f->codec)
        return UTTER_OK;
    utter_model_options measuring = *o;
    measuring.flags |= MODEL_UNCACHED;
    measuring.device = "cpu";
    utter_model *model;
    const utter_status status = model_load(name, &measuring, NULL, &model);
    if (status == UTTER_OK) o->precision = model->verdicts.for_converting;
    utter_model_close(model);
    return status == UTTER_ENOMEM ? status : UTTER_OK;
}

static utter_status write_model(const model_files *files, const utter_model_options *o,
                                output_file *file)
{
    gguf_writer *writer = gguf_writer_new(output_file_sink, file);
    if (!writer) return fail_memory();
    const model_source from = { files->paths, NULL,         o->precision,
                                o->flags,     files->steps, .models = files->models };
    const utter_status status = family_convert(files->family, &from, writer);
    gguf_writer_free(writer);
    return status == UTTER_OK ? output_file_commit(file) : status;
}

utter_status utter_convert(const char *name, const utter_model_options *options, const char *path)
{
    if (!name || !path) return fail_null("utter_convert");
    utter_model_options o;
    TRY(model_options_read(&o, options));
    o.flags &= ~UTTER_TOKENIZER_ONLY;
    o.plan = &(utter_plan){ sizeof(utter_plan), .outputs = (const char *const[]){ path, NULL } };

    output_file *file; /* first, so that a wrong path costs no download */
    TRY(output_file_open(path, &file));
    model_files files;
    utter_status status = model_files_locate(&files, name, &o, LOCATE_ALL_PARTS, &PLAN_CHECKS);
    if (status == UTTER_OK) status = qkv_order_find(&files, name, &o);
    if (status == UTTER_OK) status = choose_precision(&files, name, &o);
    if (status == UTTER_OK) status = write_model(&files, &o, file);
    model_files_free(&files);
    output_file_free(file);
    return status;
}
