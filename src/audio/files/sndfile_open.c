#include "audio/files/sndfile_open.h"

#include <pthread.h>

#include "audio/files/encoding.h"

utter_status audio_files_require(const char *verb, const char *object)
{
    (void)verb, (void)object;
    return UTTER_OK;
}

int sndfile_open(SF_VIRTUAL_IO *io, int mode, SF_INFO *info, void *user, SNDFILE **out)
{
    /* Opening uses a global for the last error. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    *out = io ? sf_open_virtual(io, mode, info, user) : sf_open(user, mode, info);
    const int error = *out ? 0 : sf_error(NULL);
    pthread_mutex_unlock(&lock);
    return error || *out ? error : SF_ERR_MALFORMED_FILE;
}
