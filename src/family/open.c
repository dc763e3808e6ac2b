#include "family/open.h"

utter_status family_check_precision(const family *f, utter_precision precision)
{
    if (precision < UTTER_PRECISION_Q8 || !(f->lacks_blocks || f->codec)) return UTTER_OK;
    return fail(UTTER_EUNSUPPORTED,
                "%s has no 8-bit or 4-bit form; use the precision auto, f32, q16 or bf16", f->name);
}

/* The model stays open until its tensors have been read. */
static utter_status open_and_write(const family *f, const model_source *from)
{
    speech_model *speech = NULL;
    text_model *text = NULL;
    codec *coder = NULL;
    utter_status status = f->speech ? f->speech->open(from, &speech)
                          : f->text ? f->text->open(from, &text)
                                    : f->codec->open(from, &coder);
    if (status == UTTER_OK) {
        converter_put_found(from->converter, f->stored_type, from->precision);
        status = converter_finish(from->converter);
    }
    if (speech) f->speech->close(speech);
    if (text) f->text->close(text);
    if (coder) f->codec->close(coder);
    return status;
}

utter_status family_convert(const family *f, const model_source *from, gguf_writer *out)
{
    if (!f->architecture)
        return fail(UTTER_EUNSUPPORTED, "utter cannot convert %s models; use the model as it is",
                    f->name);
    TRY(family_check_precision(f, from->precision));
    gguf_put_string(out, "general.architecture", f->architecture);
    gguf_put_u32(out, FORMAT_VERSION_KEY, FORMAT_VERSION);

    converter c;
    model_source converting = *from;
    converting.converter = &c;
    utter_status status = converter_init(&c, out, from->precision);
    if (status == UTTER_OK) status = open_and_write(f, &converting);
    converter_free(&c);
    return status;
}

utter_status source_load_file(const model_source *from, weight_file *file, model_loader *load,
                              void *model)
{
    net n = source_net(from, file);
    const utter_status status = model ? load(model, &n, from) : fail_memory();
    net_finish(&n);
    converter_close_file(from->converter, file);
    return status;
}

utter_status source_load(const model_source *from, model_loader *load, void *model)
{
    weight_file *file;
    TRY(weights_open(from->paths[0], &file));
    return source_load_file(from, file, load, model);
}
