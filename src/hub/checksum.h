/* The hashes that the hub uses as etags. */
#ifndef UTTER_HUB_CHECKSUM_H
#define UTTER_HUB_CHECKSUM_H

#include "hub/cache.h"

/* Whether the open file holds exactly the bytes that the etag stands for. */
utter_status hub_check_file(int fd, const hub_file *file, bool *intact);

#endif
