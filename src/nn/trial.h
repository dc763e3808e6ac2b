/* A network whose types can still change, for verdict.c.
 *
 * The graphs are recorded once, with no weights in the layers of their stages. The trial lends each
 * op its weights as it is about to run, and packs them when they are first needed. Weights in the
 * mix on trial stay, so the mix that passes is not packed again. Weights in f32, for comparison,
 * pass through a small space, so a large model is never held twice. */
#ifndef UTTER_NN_TRIAL_H
#define UTTER_NN_TRIAL_H

#include "base/arena.h"
#include "nn/net.h"

enum { MOST_STAGES = 24, STAGE_NAME_BYTES = 28 };

typedef unsigned stage_set;
#define STAGE_BIT(stage) (1u << (stage))
#define ALL_STAGES (STAGE_BIT(MOST_STAGES) - 1)

/* The types that each stage allows, in the order of recording. */
typedef struct {
    struct {
        char name[STAGE_NAME_BYTES];
        type_set allowed;
    } stages[MOST_STAGES];
    int count;
} mix;

typedef enum { TRIAL_OPEN, TRIAL_AS_GIVEN, TRIAL_FASTEST } trial_mode;

struct trial {
    lender lender; /* first, so that the two pointers convert */
    trial_mode mode;
    mix given; /* for TRIAL_AS_GIVEN; a stage that it lacks is in f32 */
    mix mix;
    type_set used[MOST_STAGES];
    stage_set switches;  /* the stages of net_switch() */
    stage_set in_blocks; /* those whose usual type is q8, */
    stage_set heads;     /* and those of net_mark_head() */

    /* The rest serves an open trial. */
    net loader;
    arena memory;
    buffer layers, ops, flags;
    buffer lent;             /* the ops of the present run, which may be copies of those */
    stage_set exact;         /* the stages that run in f32 for now */
    int groups[MOST_STAGES]; /* the back end's groups of weights: each stage's, ... */
    int passing_group;       /* ... and that of the weights in f32 */
    double passing_bytes;
};

/* The trial starts zeroed, but for `mode` and `given`. Call trial_free() in any case. */
utter_status trial_init(trial *t, backend *b);
void trial_free(trial *t);

/* A copy that lasts as long as the trial; NULL when out of memory. */
void *trial_copy(trial *t, const void *bytes, size_t size);

/* Makes these stages run in f32, and the others in the mix. */
void trial_set_exact(trial *t, stage_set exact);

/* The types that a stage's layers have in the mix. */
type_set trial_types(const trial *t, int stage);

/* The next safer set of types that would change a stage's layers on this back end; 0 if none. */
type_set trial_safer(const trial *t, int stage);

/* The time that such a step would add to a run, in a unit that serves only to compare stages. */
double trial_step_cost(const trial *t, int stage);

/* Takes that step, and drops the stage's weights. */
void trial_step_back(trial *t, int stage);

/* The memory that the network's weights take in the mix. */
double trial_bytes(const trial *t);

/* Gives every op its weights in the mix for good, and offers them to the store, which may be NULL,
 * in the order of recording. */
utter_status trial_settle(trial *t, weight_store *store);

#endif
