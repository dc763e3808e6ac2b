/* The encoder gives an Ogg stream a random serial number, the one thing in a reply that a seed
 * would not fix. This replaces it. */
#ifndef UTTER_SERVER_OGG_H
#define UTTER_SERVER_OGG_H

#include "server/bytes.h"

/* It differs between replies, since Ogg streams can be joined only if their numbers do. */
uint32_t ogg_serial_of(const char *text, uint64_t seed);

void ogg_set_serial(bytes *whole_pages, uint32_t serial);

#endif
