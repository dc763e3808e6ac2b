/* A model's first request, which no client should wait for. It opens the phonemizer and its tables,
 * brings mapped weights into memory, and measures how fast the model speaks on this machine. */
#ifndef UTTER_SERVER_WARM_UP_H
#define UTTER_SERVER_WARM_UP_H

#include "server/scheduler.h"

/* A failure is left for a request to meet and report, and the speed is then unknown. */
model_profile warm_up(const utter_model *model);

#endif
