/* The slow way from takes to sound: CLVP's choice, its latents, diffusion and UnivNet. */
#ifndef UTTER_TORTOISE_QUALITY_H
#define UTTER_TORTOISE_QUALITY_H

#include "models/tortoise/diffusion.h"
#include "models/tortoise/takes.h"

/* Starts zeroed, but for the first three fields. */
typedef struct {
    const tortoise *model;
    const speech_request *request;
    const buffer *voice; /* the latent for diffusion */
    diffusion diffusion;
    buffer text, text_vector, speech_vector, mel;
} quality_path;

void quality_free(quality_path *q);

/* Pads the ended takes, and gives the one that best fits the text. Any that stopped beats the rest.
 */
utter_status quality_choose(quality_path *q, take_batch *b, id_list text, const take **best);

/* Leaves the latents of a padded take in the batch's pass. */
utter_status quality_latents(take_batch *b, const take *t, int *rows);

/* Starts a chain with the take's sound. */
utter_status quality_sound(quality_path *q, take_batch *b, const take *t, uint64_t piece,
                           flow **chain);

#endif
