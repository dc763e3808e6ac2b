/* Numbers in the English words that Tortoise was trained on, which are those of inflect. */
#ifndef UTTER_TORTOISE_NUMBERS_H
#define UTTER_TORTOISE_NUMBERS_H

#include "base/buffer.h"

/* Each takes one or more digits. From 1001 to 2999, a cardinal is read as a year. */
utter_status append_cardinal(buffer *out, byte_string digits);
utter_status append_ordinal(buffer *out, byte_string digits);

byte_string without_leading_zeros(byte_string digits); /* None are left of 0. */

#endif
