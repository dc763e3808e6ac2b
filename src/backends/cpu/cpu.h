/* The CPU back end. */
#ifndef UTTER_CPU_CPU_H
#define UTTER_CPU_CPU_H

#include "graph/backend.h"

utter_status cpu_backend_open(int threads, backend **out);

#endif
