/* Reading back what was written, with libsndfile as the judge. */
#ifndef UTTER_TESTS_AUDIO_DECODED_H
#define UTTER_TESTS_AUDIO_DECODED_H

#include "support/support.h"

typedef struct {
    float *samples; /* for the caller to free */
    size_t count;   /* of frames */
    int rate, channels;
    int format; /* libsndfile's SF_FORMAT_* */
} decoded;

/* Reads a file to its end, whatever length its header claims. */
decoded decode_file(const char *path);

/* How many names a folder holds, hidden ones included. */
int count_entries(const char *folder);

/* A new, empty folder in the scratch folder. */
const char *fresh_folder(void);

/* folder/name, for a folder from fresh_folder(). */
const char *path_in(const char *folder, const char *name);

#endif
