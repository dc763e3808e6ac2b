/* CLVP, which tells how well codes fit a text. A tower for each gives a unit vector, and the score
 * is their product. */
#ifndef UTTER_TORTOISE_CLVP_H
#define UTTER_TORTOISE_CLVP_H

#include "models/tortoise/lazy.h"

extern const lazy_network CLVP;

typedef enum { TOWER_TEXT, TOWER_SPEECH } clvp_tower;

/* The text ends with a 0, and the codes are padded to the most that a candidate may have. */
utter_status clvp_vector(const tortoise *m, clvp_tower tower, id_list ids,
                         const atomic_bool *cancel, buffer *vector);

/* The maker multiplies it by a constant, which changes no rank. */
float clvp_score(const buffer *text, const buffer *speech);

#endif
