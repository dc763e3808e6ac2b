/* The public option structs, which carry their size so that they can grow. */
#ifndef UTTER_BASE_OPTIONS_H
#define UTTER_BASE_OPTIONS_H

#include "utter.h"

/* Copies the caller's struct, which may be NULL or of another version, into ours. */
utter_status options_read(void *ours, size_t our_size, const void *theirs, const char *type_name);

#endif
