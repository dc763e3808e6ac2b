#include "audio/files/sndfile_open.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "audio/files/encoding.h"
#include "base/input_file.h"

utter_status audio_files_require(const char *verb, const char *object)
{
    (void)verb, (void)object;
    return UTTER_OK;
}

int sndfile_open(SF_VIRTUAL_IO *io, int mode, SF_INFO *info, void *user, SNDFILE **out)
{
    /* Opening uses globals: the last error, and the generator of Ogg serial numbers. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    *out = io ? sf_open_virtual(io, mode, info, user) : sf_open(user, mode, info);
    const int error = *out ? 0 : sf_error(NULL);
    pthread_mutex_unlock(&lock);
    return error || *out ? error : SF_ERR_MALFORMED_FILE;
}

static const int string_ids[TAG_COUNT] = { SF_STR_TITLE, SF_STR_ARTIST, SF_STR_ALBUM,
                                           SF_STR_TRACKNUMBER };

/* Only Opus has padding, which hides a new tag from the file's size. 0 for another format. */
static size_t count_opus_comments(const char *path)
{
    uint8_t start[EDGE_BYTES] = { 0 };
    input_file *file;
    if (input_file_open(path, NULL, &file) != UTTER_OK) return SIZE_MAX;
    const utter_status status = input_file_peek(file, 0, start, sizeof start);
    input_file_free(file);
    if (status != UTTER_OK) return SIZE_MAX;
    if (memcmp(start, "OggS", 4) != 0) return 0;
    const uint8_t *vendor =
        start + SECOND_PAGE + OGG_HEADER + start[SECOND_PAGE + OGG_HEADER - 1] + 8;
    return vendor[4 +
                  *vendor]; /* the low bytes of the vendor's length, and of the count after it */
}

bool tags_of_file(const char *path, audio_tags *tags)
{
    SNDFILE *file;
    if (sndfile_open(NULL, SFM_READ, &(SF_INFO){ 0 }, (void *)path, &file) != 0) return false;
    size_t count = 0;
    for (int tag = 0; tag < TAG_COUNT; tag++) {
        const char *value = sf_get_string(file, string_ids[tag]);
        snprintf(tags->values[tag], sizeof *tags->values, "%s", value ? value : "");
        count += value != NULL;
    }
    sf_close(file);
    return count_opus_comments(path) <= count;
}

void tags_give_to_sndfile(const audio_tags *tags, SNDFILE *file)
{
    for (int tag = 0; tag < TAG_COUNT; tag++)
        if (*tags->values[tag]) sf_set_string(file, string_ids[tag], tags->values[tag]);
}
