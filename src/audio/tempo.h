/* A change of speed that keeps the pitch. */
#ifndef UTTER_AUDIO_TEMPO_H
#define UTTER_AUDIO_TEMPO_H

#include "base/flow.h"

/* For mono speech from -1 to 1, which it rounds to 16 bits. */
utter_status flow_tempo(flow **chain, uint32_t rate, float speed);

#endif
