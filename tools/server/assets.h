/* The files of assets/, which embed.cmake builds into the program. */
#ifndef UTTER_SERVER_ASSETS_H
#define UTTER_SERVER_ASSETS_H

#include <stddef.h>

typedef struct {
    const char *name;
    const unsigned char *data;
    size_t size;
} asset;

extern const asset embedded_assets[]; /* ends with a NULL name */

#endif
