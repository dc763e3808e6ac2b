#include "codecs/encodec/config.h"

#include <string.h>

#include "weights/json.h"

#define REMEDY "use the 24 kHz model, facebook/encodec_24khz"

utter_status encodec_refuse_rate(const char *path, double rate)
{
    return fail(UTTER_EUNSUPPORTED,
                "%s is of EnCodec's %g kHz model, which utter cannot run; " REMEDY, path,
                rate / 1000);
}

/* JSON may write the same number as 1 or as 1.0. */
static bool are_equal(const json_t *a, const json_t *b)
{
    if (json_is_number(a) && json_is_number(b)) return json_number_value(a) == json_number_value(b);
    return json_equal(a, b);
}

/* An absent key has its default, which is the 24 kHz model's. */
static utter_status check(const char *path, const json_t *config, json_t *needed)
{
    if (!json_is_object(config))
        return fail(UTTER_EFORMAT, "%s is not a model's settings; check the path", path);
    const double rate = json_number_value(json_object_get(config, "sampling_rate"));
    const char *key;
    const json_t *value;
    json_object_foreach(needed, key, value) {
        const json_t *stated = json_object_get(config, key);
        if (!stated || are_equal(stated, value)) continue;
        if (rate > 0 && strcmp(key, "sampling_rate") == 0) return encodec_refuse_rate(path, rate);
        return fail(UTTER_EUNSUPPORTED, "%s has a \"%s\" that utter's EnCodec cannot run; " REMEDY,
                    path, key);
    }
    return UTTER_OK;
}

utter_status encodec_check_config(const char *path)
{
    json_t *config;
    TRY(json_file_read(path, &config));
    /* clang-format off */
    json_t *needed = json_pack("{ss si si ss sb ss si si sb sb sn}",
                               "model_type", "encodec",
                               "sampling_rate", ENCODEC_RATE,
                               "audio_channels", 1,
                               "norm_type", "weight_norm",
                               "use_causal_conv", true,
                               "pad_mode", "reflect",
                               "trim_right_ratio", 1,
                               "num_residual_layers", 1,
                               "use_conv_shortcut", true,
                               "normalize", false,
                               "chunk_length_s");
    /* clang-format on */
    const utter_status status = needed ? check(path, config, needed) : fail_memory();
    json_decref(needed);
    json_decref(config);
    return status;
}
