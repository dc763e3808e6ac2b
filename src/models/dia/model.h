/* An open Dia, as the files of its folder share it. */
#ifndef UTTER_DIA_MODEL_H
#define UTTER_DIA_MODEL_H

#include "family/family.h"
#include "models/dia/network.h"

enum {
    DIA_CFG_SCALE = SPEECH_SETTING_COUNT,
    DIA_TEMPERATURE,
    DIA_TOP_P,
    DIA_TOP_K,
    DIA_REPETITION_PENALTY,
    DIA_MAX_TOKENS,
    DIA_BATCH_SIZE,
};

typedef struct {
    speech_model shared; /* first, so that the two pointers convert */
    dia_network network;
    codec_part dac;
} dia;

static inline const dia_config *dia_config_of(const dia *m)
{
    return &m->network.checkpoint.config;
}

static inline double dia_frame_rate(const dia *m)
{
    return (double)m->dac.codec->sample_rate / m->dac.codec->hop;
}

extern const synthesis DIA_SYNTHESIS;

#endif
