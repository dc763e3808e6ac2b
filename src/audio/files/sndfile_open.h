#ifndef UTTER_AUDIO_SNDFILE_OPEN_H
#define UTTER_AUDIO_SNDFILE_OPEN_H

#include <sndfile.h>

/* sf_open_virtual() for any thread; with no `io`, sf_open() of the path in `user`. Returns 0 or
 * libsndfile's error number. */
int sndfile_open(SF_VIRTUAL_IO *io, int mode, SF_INFO *info, void *user, SNDFILE **out);

#endif
