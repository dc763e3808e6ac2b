/* Most formats, through libsndfile. It sees the file from the end of any ID3 tags. */
#include <stdio.h>
#include <string.h>

#include "audio/files/decoder.h"
#include "audio/files/reader.h"
#include "audio/files/sndfile_open.h"

typedef struct {
    flow flow;
    const input_file *file;
    audio_probe probe;
    SNDFILE *sound;
    sf_count_t position;
    uint64_t rows, least_rows;
    bool ended;
    first_failure failure; /* of a read, which libsndfile takes for the end */
} decoder;

static sf_count_t on_length(void *user)
{
    const decoder *d = user;
    return (sf_count_t)input_file_part(d->file, d->probe.start, SIZE_MAX);
}

static sf_count_t on_tell(void *user)
{
    const decoder *d = user;
    return d->position;
}

static sf_count_t on_seek(sf_count_t offset, int whence, void *user)
{
    decoder *d = user;
    const sf_count_t from = whence == SEEK_CUR   ? d->position
                            : whence == SEEK_END ? on_length(d)
                                                 : 0;
    if (offset < -from || offset > SF_COUNT_MAX - from) return -1;
    return d->position = from + offset;
}

/* Makes four bytes of the file read as `value`, among `count` that came from `offset`. */
static void replace(uint8_t *bytes, uint64_t offset, size_t count, uint64_t field,
                    const char value[4])
{
    for (uint64_t at = MAX(field, offset); at < MIN(field + 4, offset + count); at++)
        bytes[at - offset] = (uint8_t)value[at - field];
}

static sf_count_t on_read(void *bytes, sf_count_t size, void *user)
{
    decoder *d = user;
    const uint64_t offset = d->probe.start + (uint64_t)d->position;
    const size_t count = input_file_part(d->file, offset, (size_t)MAX(size, 0));
    if (keep_failure(&d->failure, input_file_read(d->file, offset, bytes, count))) return 0;
    if (d->probe.blank_size_at) { /* With these sizes, libsndfile reads to the end. */
        replace(bytes, offset, count, d->probe.start, "RIFF");
        replace(bytes, offset, count, d->probe.start + 4, "\x08\0\0\0");
        replace(bytes, offset, count, d->probe.blank_size_at, "\0\0\0\0");
    }
    d->position += (sf_count_t)count;
    return (sf_count_t)count;
}

static utter_status check(const decoder *d, int error)
{
    TRY(kept_failure(&d->failure));
    if (!error) return UTTER_OK;
    const char *reason = sf_error_number(error);
    const int length = (int)strlen(reason);
    return fail(UTTER_EFORMAT,
                "%s is damaged, cut short or in a rare encoding (%.*s); save it again as WAV",
                d->file->name, length - (reason[length - 1] == '.'), reason);
}

static utter_status read_samples(flow *f, void *rows, size_t wanted, size_t *count)
{
    decoder *d = (decoder *)f;
    *count = 0;
    if (d->ended || wanted == 0) return UTTER_OK;
    const sf_count_t got = sf_readf_float(d->sound, rows, (sf_count_t)wanted);
    TRY(check(d, sf_error(d->sound)));
    *count = (size_t)MAX(got, 0);
    d->rows += *count;
    d->ended = *count < wanted;
    return d->ended && d->rows < d->least_rows ? input_file_cut_short(d->file) : UTTER_OK;
}

static void close_decoder(flow *f)
{
    const decoder *d = (decoder *)f;
    if (d->sound) sf_close(d->sound);
}

utter_status flow_from_sndfile(flow **chain, const input_file *file, const audio_probe *probe,
                               audio_facts *facts)
{
    decoder *d =
        flow_append(chain, sizeof *d, (flow){ .read = read_samples, .close = close_decoder });
    if (!d) return fail_memory();
    d->file = file;
    d->probe = *probe;

    SF_VIRTUAL_IO io = { on_length, on_seek, on_read, NULL, on_tell };
    SF_INFO info = { 0 };
    const int error = sndfile_open(&io, SFM_READ, &info, d, &d->sound);
    TRY(check(d, error == SF_ERR_UNRECOGNISED_FORMAT ? 0 : error));
    d->flow.width = info.channels;
    facts->rate = error ? 0 : (uint32_t)info.samplerate;
    facts->rows = info.frames == SF_COUNT_MAX ? 0 : (uint64_t)info.frames;

    /* Other lengths are worked out from the file's size or its last page, and prove nothing. */
    if ((info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_FLAC) d->least_rows = facts->rows;
    return UTTER_OK;
}

/* ---- Tags ------------------------------------------------------------------------------------ */

static const int string_ids[PUBLIC_TAGS] = { SF_STR_TITLE, SF_STR_ARTIST, SF_STR_ALBUM,
                                             SF_STR_TRACKNUMBER };

/* Only Opus has padding, which hides a new tag from the file's size. 0 for another format. */
static size_t count_opus_comments(const char *path)
{
    enum { OGG_HEADER = 27, SECOND_PAGE = OGG_HEADER + 1 + 19 }; /* after Opus's header */
    uint8_t start[4096] = { 0 };
    input_file *file;
    if (input_file_open(path, NULL, &file) != UTTER_OK) return SIZE_MAX;
    const utter_status status = input_file_peek(file, 0, start, sizeof start);
    input_file_free(file);
    if (status != UTTER_OK) return SIZE_MAX;
    if (memcmp(start, "OggS", 4) != 0) return 0;
    const uint8_t *vendor =
        start + SECOND_PAGE + OGG_HEADER + start[SECOND_PAGE + OGG_HEADER - 1] + 8;
    /* the low bytes of the vendor's length, and of the count after it */
    return vendor[4 + *vendor];
}

bool tags_of_file(const char *path, tag_texts *tags)
{
    SNDFILE *file;
    if (sndfile_open(NULL, SFM_READ, &(SF_INFO){ 0 }, (void *)path, &file) != 0) return false;
    size_t count = 0;
    for (int tag = 0; tag < PUBLIC_TAGS; tag++) {
        const char *value = sf_get_string(file, string_ids[tag]);
        snprintf(tags->values[tag], sizeof *tags->values, "%s", value ? value : "");
        count += value != NULL;
    }
    sf_close(file);
    return count_opus_comments(path) <= count;
}
