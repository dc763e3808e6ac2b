/* The public model handle. */
#ifndef UTTER_API_MODEL_H
#define UTTER_API_MODEL_H

#include "models/family.h"

struct utter_model {
    const family *family;
    speech_model *speech;
    backend *backend;
    uint32_t threads;
    buffer precision;
};

#define fail_null(function) fail(UTTER_EINVAL, function "() got a null pointer; see utter.h")

#endif
