/* Which family a model's main file belongs to.
 *
 * A short name or a layout tells the family, and so does the architecture in a GGUF file.
 * Otherwise the tensors do, and failing those the model_type in config.json, or the extension. On
 * the hub those last two come first, so that a model that cannot run is not downloaded. */
#ifndef UTTER_LOAD_IDENTIFY_H
#define UTTER_LOAD_IDENTIFY_H

#include "load/location.h"

typedef struct {
    const family *family;
    char *main_path;        /* set if only the main file could tell; for the caller to free */
    bool config_is_foreign; /* The config.json beside the main file is another model's. */
} identity;

/* `given_config` is the path that replaces the config, or NULL. `as_codec` asks for the codec
 * inside a speech model's GGUF file, if there is one. `out` starts zeroed. */
utter_status identify(location *at, const char *given_config, bool as_codec, identity *out);

utter_status family_of_gguf(const char *path, bool as_codec, const family **out);

#endif
