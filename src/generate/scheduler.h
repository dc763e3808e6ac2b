/* Runs a decoder's steps for all requests, so that they share each pass over the weights.
 *
 * The scheduler has no thread. A reader that lacks output runs the next step itself, for every
 * generation that is ready, and other readers then find their output made. A generation runs only
 * a few steps ahead of its reader, so a request that has paused soon costs the others nothing.
 *
 * Whatever is long or can be refused happens on the reader's own thread, outside the shared steps:
 * reading a prompt, and growing a cache. So one request's cancellation, failure or wait for memory
 * never touches another. A result does not depend on which generations share its steps. */
#ifndef UTTER_GENERATE_SCHEDULER_H
#define UTTER_GENERATE_SCHEDULER_H

#include "base/flow.h"
#include "generate/decoder.h"

/* Caches grow by this many positions. It is a page of the CPU's cache, so a prefix of a multiple of
 * it changes no bit. */
enum { CACHE_STEP = 64 };

enum { MOST_BRANCHES = 2, USUAL_PREFILL_CHUNK = 240 };

typedef struct scheduler scheduler;

/* The decoder must outlive the scheduler, and the scheduler its generators. */
utter_status scheduler_new(const decoder *d, scheduler **out);
void scheduler_free(scheduler *s); /* Accepts NULL. */

/* How many shared steps it has run. */
uint64_t scheduler_steps(scheduler *s);

typedef struct generation generation;

/* The generations of one request. Only one thread at a time, the reader, calls the functions below
 * on a generator and its generations. */
typedef struct {
    scheduler *scheduler;
    decoder_pass pass;  /* for prompts, and for any other pass that the request runs alone */
    int most_running;   /* Later generations start as earlier ones end. */
    int prefill_chunk;  /* rows of a prompt in one pass */
    generation *first;  /* of those that are not over, in order */
    atomic_int running; /* of those, how many its reader last kept in the queue */
    bool is_waiting;    /* for a step; under the scheduler's lock */
} generator;

/* `cancel` may be NULL. */
generator generator_of(scheduler *s, const atomic_bool *cancel, int most_running);
void generator_free(generator *r); /* after its generations */

typedef enum {
    GENERATION_NEW,
    GENERATION_PARKED, /* until its reader comes back */
    GENERATION_QUEUED,
    GENERATION_RUNNING,
    GENERATION_ENDED
} generation_state;

/* A sequence that is written a step at a time. It starts a model's own struct, and is zeroed but
 * for the first seven fields. Between generation_add() and `is_over`, the rest of that struct
 * belongs to the two functions. */
struct generation {
    generator *owner;
    /* Gives each branch its prompt, on the reader's thread. NULL if they have them already. */
    utter_status (*start)(generation *g);
    /* Turns the results for the last row of each branch, [branches][width] and [branches][V], into
     * each branch's next row. Adding no row ends the generation. It runs on any thread. */
    utter_status (*advance)(generation *g, const float *states, float *logits);
    int branch_count; /* Guidance has a second branch, which lacks the condition. */
    int head;
    int output_width;  /* 32-bit values in a row of the output */
    bool keeps_caches; /* once it is over */

    branch branches[MOST_BRANCHES];
    bool is_over;  /* The reader has seen its end. */
    buffer output; /* all rows; the reader may use it directly once it is over */

    /* The scheduler's own. */
    generation_state state;
    generation *next, *next_queued;
    int reserved[MOST_BRANCHES]; /* positions in each cache */
    int credit;                  /* steps left before it is parked */
    uint64_t steps;
    size_t rows_read;
    first_failure failure;
};

/* Puts a new or stopped generation after its owner's others. It may not move. */
void generation_add(generation *g);

/* For advance(): adds a row to the output. */
utter_status generation_emit(generation *g, const void *row);

/* Starts a generation and lets it join other readers' steps, without waiting for a step. */
utter_status generation_resume(generation *g);

/* Returns after a step of the generation, or when it is over. A failure is the generation's. */
utter_status generation_wait(generation *g);

/* Copies the next rows of the output: fewer than `wanted` only at the end. A failure of the
 * generation is returned only when the rows that came before it are too few. */
utter_status generation_read(generation *g, void *rows, size_t wanted, size_t *count);

/* Starts a chain of flows with generation_read(). */
utter_status flow_from_generation(flow **chain, generation *g);

/* Takes a generation out of the steps, and empties its output. */
void generation_stop(generation *g);

void generation_free(generation *g); /* Accepts a zeroed generation. */

#endif
