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

enum { DIA_MAX_BATCH = 8 };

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

/* Dia's side of a speech_family, once the model is open. */
utter_status dia_clone(const speech_model *model, const float *samples, size_t count,
                       utter_voice *voice);

utter_status dia_begin(const speech_model *model, const speech_request *request,
                       speech_state **out);
utter_status dia_say(speech_state *s, text_piece *piece);
utter_status dia_read(speech_state *s, float *samples, size_t wanted, size_t *count);
void dia_end(speech_state *s);

#endif
