/* The public model handle. */
#ifndef UTTER_LOAD_MODEL_H
#define UTTER_LOAD_MODEL_H

#include "family/listening.h"
#include "load/file_identity.h"
#include "load/model_files.h"
#include "load/packed_cache.h"
#include "nn/precision.h"

struct utter_model {
    const family *family;
    speech_model *speech; /* Exactly one of these four is set. */
    text_model *text;
    listening_model *listening;
    codec *codec;
    step_set wanted_steps; /* The codec may lack some. */
    utter_codec_facts codec_facts;
    model_settings settings;
    backend *backend;
    packed_cache packed;
    verdict_list verdicts;
    uint32_t threads;
    buffer precision;
    buffer files; /* the paths of its files, as a list of names */
    utter_precision asked_precision;
    held_files held; /* of a speech model */
};

/* Beside the flags of utter.h, for model_load(): the model is to leave nothing in the cache. */
enum { MODEL_UNCACHED = 1 << 30 };

#define fail_flag()                                                                                \
    fail(UTTER_EINVAL, "utter %s does not know that flag; see utter.h", UTTER_VERSION)

/* Copies and checks the caller's options. */
utter_status model_options_read(utter_model_options *o, const utter_model_options *theirs);

/* The back end that the options ask for, and the most threads that it uses. */
utter_status model_backend_open(const utter_model_options *o, uint32_t *threads, backend **out);

/* `o` comes from model_options_read(). `checks` may be NULL. The caller closes *out in any case. */
utter_status model_load(const char *name, const utter_model_options *o, const locate_checks *checks,
                        utter_model **out);

/* A request's values, from NULL or a list of "KEY=VALUE", and the model's defaults. */
utter_status model_read_settings(const utter_model *model, const char *const *assignments,
                                 setting_values *values);

/* Fails unless the model has this UTTER_CAN_* bit. */
utter_status model_require(const utter_model *model, uint32_t ability);

#endif
