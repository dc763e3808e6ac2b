#include "load/identify.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "load/families.h"
#include "weights/json.h"

/* A family's name in a GGUF file, or its names in a config.json. */
typedef struct {
    const char *at[2];
} family_names;

static family_names names_of(const family *f, bool gguf)
{
    return gguf ? (family_names){ { f->architecture } }
                : (family_names){ { f->model_type, f->other_model_type } };
}

static const family *family_named(bool gguf, const char *wanted)
{
    for (const family *const *f = FAMILIES; *f; f++) {
        const family_names names = names_of(*f, gguf);
        for (size_t i = 0; i < COUNT_OF(names.at) && names.at[i]; i++)
            if (strcmp(names.at[i], wanted) == 0) return *f;
    }
    return NULL;
}

static utter_status refuse_name(const char *path, bool gguf, const char *wanted)
{
    const char *key = gguf ? "architecture" : "model_type";
    if (!*wanted) return fail(UTTER_EFORMAT, "%s names no %s; check that it is a model", path, key);
    buffer known = { 0 };
    for (const family *const *f = FAMILIES; *f; f++) {
        const family_names names = names_of(*f, gguf);
        for (size_t i = 0; i < COUNT_OF(names.at) && names.at[i]; i++)
            buffer_printf(&known, "%s%s", known.size ? " or " : "", names.at[i]);
    }
    error_set("%s has the %s \"%.64s\", which utter cannot run; use a model that is %s", path, key,
              wanted, buffer_text(&known));
    buffer_free(&known);
    return UTTER_EUNSUPPORTED;
}

static bool recognises(const family *f, const weight_file *file)
{
    return f && f->recognises && f->recognises(file);
}

static const family *family_recognising(const weight_file *file, const family *except)
{
    const family *const *f = FAMILIES;
    while (*f && (*f == except || !recognises(*f, file)))
        f++;
    return *f;
}

/* ---- GGUF files ------------------------------------------------------------------------------ */

static utter_status identify_gguf(const weight_file *file, bool as_codec, const family **out)
{
    double version = FORMAT_VERSION;
    weights_number(file, FORMAT_VERSION_KEY, &version);
    if (!(version <= FORMAT_VERSION))
        return fail(UTTER_EUNSUPPORTED,
                    "%s is from a later utter (format %g); upgrade, or convert the model again",
                    weights_path(file), version);
    const char *architecture = weights_string(file, "general.architecture");
    if (!architecture) architecture = "";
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

/* ---- Other files ----------------------------------------------------------------------------- */

/* Replaces out->family, which a config or an extension has claimed and which may be NULL, if the
 * tensors are another family's. A codec often lies beside the config of the model that uses it,
 * VALL-E's export has Llama's model_type, and Kokoro's file has Piper's extension. */
static utter_status check_tensors(location *at, identity *out)
{
    TRY(location_fetch_main(at, &out->main_path));
    weight_file *file;
    const utter_status status = weights_open(out->main_path, &file);
    const family *other =
        file && !recognises(out->family, file) ? family_recognising(file, NULL) : NULL;
    weights_close(file);
    if (other) {
        out->family = other;
        return UTTER_OK;
    }
    free(out->main_path);
    out->main_path = NULL;
    return out->family && status != UTTER_ENOMEM ? UTTER_OK : status; /* Opening reports damage. */
}

/* A voice that has its config is not read twice. */
static utter_status identify_by_extension(location *at, const char *given_config, identity *out)
{
    if (at->repo || given_config || !out->family->part_file) return UTTER_OK;
    char *config = out->family->part_file(at->main_file, 1);
    if (!config) return fail_memory();
    const bool has_config = location_holds(at, config);
    free(config);
    return has_config ? UTTER_OK : check_tensors(at, out);
}

typedef struct {
    char *file;          /* beside the main file */
    char *path;          /* on this machine; NULL if there is no config */
    char model_type[65]; /* empty if the config has none */
} config_file;

static utter_status read_config(location *at, config_file *config, identity *out)
{
    if (!config->path) TRY(location_fetch_optional(at, config->file, &config->path));
    if (!config->path) return UTTER_OK;
    json_t *root;
    TRY(json_file_read(config->path, &root));
    const char *type = json_string_value(json_object_get(root, "model_type"));
    snprintf(config->model_type, sizeof config->model_type, "%s", type ? type : "");
    json_decref(root);
    out->family = family_named(false, config->model_type);
    return UTTER_OK;
}

static utter_status identify_checkpoint(location *at, config_file *config, identity *out)
{
    const bool reads_first =
        config->path || at->tokenizer_only || !location_lacks(at, config->file);
    if (reads_first) TRY(read_config(at, config, out));
    if (!at->tokenizer_only && !(at->repo && *config->model_type)) {
        TRY(check_tensors(at, out));
        out->config_is_foreign = out->main_path && *config->model_type;
    }
    /* Another program may have cached the weights alone. */
    if (!out->family && !reads_first) TRY(read_config(at, config, out));
    if (out->family) return UTTER_OK;
    if (config->path) return refuse_name(config->path, false, config->model_type);
    return fail(UTTER_ENOTFOUND,
                "%s, which tells what model the weights are, is missing; put the file there, or "
                "name it as the part config=PATH",
                config->file);
}

utter_status identify(location *at, const char *given_config, bool as_codec, identity *out)
{
    if (is_gguf(at->main_file)) {
        TRY(location_fetch_main(at, &out->main_path));
        return family_of_gguf(out->main_path, as_codec, &out->family);
    }
    if ((out->family = at->family)) return UTTER_OK;
    if ((out->family = pattern_of(at->main_file)->family))
        return identify_by_extension(at, given_config, out);

    config_file config = { .file = path_beside(at->main_file, CONFIG_FILE),
                           .path = given_config ? strdup(given_config) : NULL };
    const utter_status status = config.file && (config.path || !given_config)
                                    ? identify_checkpoint(at, &config, out)
                                    : fail_memory();
    free(config.file);
    free(config.path);
    return status;
}
