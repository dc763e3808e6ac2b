/* An open VALL-E, as the files of its folder share it. */
#ifndef UTTER_VALLE_MODEL_H
#define UTTER_VALLE_MODEL_H

#include "models/valle/network.h"
#include "models/valle/script.h"

enum {
    VALLE_MODALITY = SPEECH_SETTING_COUNT,
    VALLE_AR_TEMPERATURE,
    VALLE_NAR_TEMPERATURE,
    VALLE_CFG_STRENGTH,
    VALLE_CFG_RESCALE,
    VALLE_TOP_K,
    VALLE_TOP_P,
    VALLE_MIN_P,
    VALLE_TOP_NO,
    VALLE_MAX_DURATION,
    VALLE_INPUT_PROMPT_LENGTH,
    VALLE_REPETITION_PENALTY, /* These three are for ar+nar, ... */
    VALLE_REPETITION_PENALTY_DECAY,
    VALLE_LENGTH_PENALTY,
    VALLE_MAX_STEPS, /* ... these for nar-len, ... */
    VALLE_MINIMUM_CFG_STRENGTH,
    VALLE_DURATION_PADDING,
    VALLE_SCORES_MASKED_ONLY,
    VALLE_SCORES_REMASK,
    VALLE_TASK, /* ... and this for denoising. */
};

extern const utter_setting VALLE_SETTINGS[]; /* in that order */

enum { VALLE_LONGEST_SECONDS = 30, VALLE_MOST_FRAMES = VALLE_LONGEST_SECONDS * VALLE_FRAME_RATE };

typedef struct {
    speech_model shared; /* first, so that the two pointers convert */
    valle_network network;
    codec_part codec, vocoder;
    const char *languages[VALLE_LANGUAGE_COUNT + 1];
} valle;

extern const synthesis VALLE_SYNTHESIS;

utter_status valle_phonemise(const speech_model *model, const speech_request *r, const char *text,
                             buffer *ipa);
utter_status valle_transcribe(const speech_model *model, const speech_request *request,
                              buffer *phonemes);

#endif
