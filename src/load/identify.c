#include "load/identify.h"

#include <string.h>

#include "load/families.h"
#include "weights/json.h"

static const char *name_in(const family *f, bool gguf)
{
    return gguf ? f->architecture : f->model_type;
}

static const char *other_name_in(const family *f, bool gguf)
{
    return gguf ? NULL : f->other_model_type;
}

static bool is_name(const char *name, const char *wanted)
{
    return name && strcmp(name, wanted) == 0;
}

static const family *family_named(bool gguf, const char *wanted)
{
    for (const family *const *f = FAMILIES; wanted && *f; f++)
        if (is_name(name_in(*f, gguf), wanted) || is_name(other_name_in(*f, gguf), wanted))
            return *f;
    return NULL;
}

static const family *family_recognising(const weight_file *file, const family *except)
{
    const family *const *f = FAMILIES;
    while (*f && !(*f != except && (*f)->recognises && (*f)->recognises(file)))
        f++;
    return *f;
}

static utter_status refuse_name(const char *path, bool gguf, const char *wanted)
{
    const char *key = gguf ? "architecture" : "model_type";
    if (!wanted) return fail(UTTER_EFORMAT, "%s names no %s; check that it is a model", path, key);
    buffer known = { 0 };
    for (const family *const *f = FAMILIES; *f; f++) {
        if (name_in(*f, gguf))
            buffer_printf(&known, "%s%s", known.size ? " or " : "", name_in(*f, gguf));
        if (other_name_in(*f, gguf)) buffer_printf(&known, " or %s", other_name_in(*f, gguf));
    }
    error_set("%s has the %s \"%.64s\", which utter cannot run; use a model that is %s", path, key,
              wanted, buffer_text(&known));
    buffer_free(&known);
    return UTTER_EUNSUPPORTED;
}

utter_status family_of_config(const char *path, const family **out)
{
    json_t *config;
    TRY(json_file_read(path, &config));
    const char *type = json_string_value(json_object_get(config, "model_type"));
    *out = family_named(false, type);
    const utter_status status = *out || !type ? UTTER_OK : refuse_name(path, false, type);
    json_decref(config);
    return status;
}

utter_status family_of_tensors(const char *path, const family **out)
{
    weight_file *file;
    TRY(weights_open(path, &file));
    *out = family_recognising(file, NULL);
    weights_close(file);
    return UTTER_OK;
}

static utter_status identify_gguf(const weight_file *file, bool as_codec, const family **out)
{
    double version = FORMAT_VERSION;
    weights_number(file, FORMAT_VERSION_KEY, &version);
    if (!(version <= FORMAT_VERSION))
        return fail(UTTER_EUNSUPPORTED,
                    "%s is from a later utter (format %g); upgrade, or convert the model again",
                    weights_path(file), version);
    const char *architecture = weights_string(file, "general.architecture");
    *out = family_named(true, architecture);
    const family *inside =
        !*out || (as_codec && !(*out)->codec) ? family_recognising(file, *out) : NULL;
    if (inside) *out = inside;
    return *out ? UTTER_OK : refuse_name(weights_path(file), true, architecture);
}

utter_status family_of_gguf(const char *path, bool as_codec, const family **out)
{
    weight_file *file;
    TRY(weights_open(path, &file));
    const utter_status status = identify_gguf(file, as_codec, out);
    weights_close(file);
    return status;
}
