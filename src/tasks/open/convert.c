#include "base/output_file.h"
#include "load/model_files.h"
#include "tasks/open/open.h"
#include "tasks/open/plan.h"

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
    if (status == UTTER_OK) status = write_model(&files, &o, file);
    model_files_free(&files);
    output_file_free(file);
    return status;
}
