/* The kernel levels, and which of them this machine runs. */
#ifndef UTTER_CPU_LEVELS_H
#define UTTER_CPU_LEVELS_H

#include "backends/cpu/kernels/kernels.h"

typedef struct {
    const char *name;
    const char *variant; /* the name with the extensions that this entry adds */
    bool (*supported)(void);
    void (*init)(kernels *k);        /* overwrites entries of the level before */
    number_type fastest[TYPE_COUNT]; /* the types, best first */
} cpu_level;

/* The levels of this architecture from generic upwards, each needing the one before; NULL past
 * the last that this machine runs. */
const cpu_level *cpu_level_at(int index);

/* The highest level that UTTER_CPU allows, with its kernels. If that variable names no level, the
 * result is an error and the generic level. */
utter_status cpu_level_choose(const cpu_level **level, kernels *k);

#endif
