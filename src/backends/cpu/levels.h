/* The kernel levels, and which of them this machine runs. */
#ifndef UTTER_CPU_LEVELS_H
#define UTTER_CPU_LEVELS_H

#include "backends/cpu/kernels/kernels.h"

typedef struct {
    const char *name;
    const char *variant; /* the name with the extensions that this entry adds */
    bool (*supported)(void);
    void (*init)(kernels *k); /* overwrites entries of the level before */
    int bf16_inputs;          /* bf16 beats f32 and q16 in layers with up to so many inputs */
    bool fast_q16;            /* whether q16 beats f32 */
    bool fast_bytes;          /* whether q8x8 and int8 beat q8 and q16 */
} cpu_level;

/* The levels of this architecture from generic upwards, each needing the one before; NULL past
 * the last that this machine runs. */
const cpu_level *cpu_level_at(int index);

/* The fastest of the allowed types, for a layer with so many inputs. */
number_type cpu_fastest_type(const cpu_level *level, type_set allowed, int inputs);

/* The highest level that UTTER_CPU allows, with its kernels. If that variable names no level, the
 * result is an error and the generic level. */
utter_status cpu_level_choose(const cpu_level **level, kernels *k);

#endif
