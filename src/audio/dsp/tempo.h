/* A change of speed that keeps the pitch. */
#ifndef UTTER_AUDIO_TEMPO_H
#define UTTER_AUDIO_TEMPO_H

#include "base/flow.h"

enum { TEMPO_LOOKAHEAD = 2048 }; /* samples that it may take beyond those that it has given */

/* For mono speech from -2 to 2, which it rounds to 16 bits of that range. */
utter_status flow_tempo(flow **chain, uint32_t rate, float speed);

#endif
