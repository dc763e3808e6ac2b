#include "api/identify.h"

#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "api/families.h"
#include "weights/json_file.h"

const family *family_of_extension(const char *file)
{
    const family *const *f = FAMILIES;
    while (*f && !((*f)->extension && string_ends_with(file, (*f)->extension)))
        f++;
    return *f;
}

file_kind file_kind_of(const char *file)
{
    static const char *const checkpoints[] = { ".safetensors", ".index.json", ".bin", ".pt",
                                               ".pth" };
    for (size_t i = 0; i < COUNT_OF(checkpoints); i++)
        if (string_ends_with(file, checkpoints[i])) return FILE_CHECKPOINT;
    if (string_ends_with(file, ".gguf")) return FILE_GGUF;
    return family_of_extension(file) ? FILE_OF_FAMILY : FILE_UNKNOWN;
}

/* The maker's own files come before anyone's conversion of them. */
int file_preference(const char *file)
{
    static const char *const rising[] = { "pytorch_model.bin.index.json", "pytorch_model.bin",
                                          "model.safetensors.index.json", "model.safetensors" };
    for (int i = 0; i < (int)COUNT_OF(rising); i++)
        if (strcasecmp(base_name(file), rising[i]) == 0) return 3 + i;
    const file_kind kind = file_kind_of(file);
    return kind == FILE_OF_FAMILY ? 2 : kind == FILE_GGUF;
}

static const char *name_in(const family *f, bool gguf)
{
    return gguf ? f->architecture : f->model_type;
}

static utter_status find_family(const char *path, bool gguf, const char *wanted, const family **out)
{
    const char *key = gguf ? "architecture" : "model_type";
    if (!wanted) return fail(UTTER_EFORMAT, "%s names no %s; check that it is a model", path, key);
    for (const family *const *f = FAMILIES; (*out = *f); f++)
        if (name_in(*f, gguf) && strcmp(name_in(*f, gguf), wanted) == 0) return UTTER_OK;

    buffer known = { 0 };
    for (const family *const *f = FAMILIES; *f; f++)
        if (name_in(*f, gguf))
            buffer_printf(&known, "%s%s", known.size ? " or " : "", name_in(*f, gguf));
    error_set("%s has the %s \"%.64s\", which utter cannot run; use a model that is %s", path, key,
              wanted, buffer_text(&known));
    buffer_free(&known);
    return UTTER_EUNSUPPORTED;
}

utter_status family_of_config(const char *path, const family **out)
{
    if (access(path, F_OK) != 0)
        return fail(UTTER_ENOTFOUND,
                    "%s, which tells what model the weights are, is missing; put the file there, "
                    "or name it as the part config=PATH",
                    path);
    json_t *config;
    TRY(json_file_read(path, &config));
    const char *type = json_string_value(json_object_get(config, "model_type"));
    const utter_status status = find_family(path, false, type, out);
    json_decref(config);
    return status;
}

utter_status family_of_gguf(const char *path, const family **out)
{
    weight_file *file;
    TRY(weights_open(path, &file));
    double version = FORMAT_VERSION;
    weights_number(file, FORMAT_VERSION_KEY, &version);
    const utter_status status =
        version <= FORMAT_VERSION
            ? find_family(path, true, weights_string(file, "general.architecture"), out)
            : fail(UTTER_EUNSUPPORTED,
                   "%s is from a later utter (format %g); upgrade, or convert the model again",
                   path, version);
    weights_close(file);
    return status;
}
