/* The CPU back end. */
#ifndef UTTER_CPU_CPU_H
#define UTTER_CPU_CPU_H

#include "graph/backend.h"

/* At most `threads` threads of the process's pool work for the back end at once. */
utter_status cpu_backend_open(int threads, backend **out);

#endif
