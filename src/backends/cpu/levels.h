/* The kernel levels, and which of them this machine runs. */
#ifndef UTTER_CPU_LEVELS_H
#define UTTER_CPU_LEVELS_H

#include "backends/cpu/kernels/kernels.h"

typedef struct {
    const char *name;
    const char *variant;      /* the name with the extensions that this entry adds */
    unsigned features;        /* the set of cpu_feature that the kernels need */
    void (*init)(kernels *k); /* overwrites entries of the generic level */
    int bf16_inputs;          /* bf16 beats f32 and q16 in layers with up to so many inputs */
    bool fast_q16;            /* whether q16 beats f32 */
    bool fast_bytes;          /* whether int8 beats q8 and q16 */
} cpu_level;

/* The levels that this machine runs, from generic to the fastest; NULL past the last. */
const cpu_level *cpu_level_at(int index);

void cpu_level_kernels(const cpu_level *level, kernels *k);

/* The fastest of the allowed types, for a layer with so many inputs. */
number_type cpu_fastest_type(const cpu_level *level, type_set allowed, int inputs);

/* The fastest level that this machine runs and UTTER_CPU allows, with its kernels. If that variable
 * names no level, the result is an error and the generic level. */
utter_status cpu_level_choose(const cpu_level **level, kernels *k);
const cpu_level *cpu_level_in_use(void);

#endif
