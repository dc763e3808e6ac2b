/* The telephone's two codes of 8 bits a sample: ITU-T G.711. */
#ifndef UTTER_SERVER_G711_H
#define UTTER_SERVER_G711_H

#include <stdint.h>

enum { G711_RATE = 8000 };

uint8_t g711_mu_law(int16_t sample);
uint8_t g711_a_law(int16_t sample);

#endif
