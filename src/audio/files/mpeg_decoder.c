/* MP3 and its older layers, through mpg123. libsndfile has the same decoder, but lets it print, and
 * stops at a guess of the length where a file states none. */
#include <mpg123.h>

#include "audio/files/decoder.h"

/* Encoders disagree about whether a stated length counts the frame that states it. */
enum { FEED_BYTES = 4096, LENGTH_SLACK = 2 * 1152 };

typedef struct {
    flow flow;
    const input_file *file;
    mpg123_handle *mpeg;
    uint64_t offset, rows, stated_rows;
} decoder;

/* Gives mpg123's first answer that more of the file would not change. */
static utter_status decode(decoder *d, void *samples, size_t size, size_t *done, int *answer)
{
    for (*done = 0;;) {
        size_t made = 0;
        *answer = mpg123_read(d->mpeg, (uint8_t *)samples + *done, size - *done, &made);
        *done += made;
        const size_t count = input_file_part(d->file, d->offset, FEED_BYTES);
        if (*answer != MPG123_NEED_MORE || count == 0) return UTTER_OK;

        uint8_t bytes[FEED_BYTES];
        TRY(input_file_read(d->file, d->offset, bytes, count));
        if (mpg123_feed(d->mpeg, bytes, count) != MPG123_OK) return fail_memory();
        d->offset += count;
    }
}

static utter_status read_samples(flow *f, void *rows, size_t wanted, size_t *count)
{
    decoder *d = (decoder *)f;
    const size_t row_size = sizeof(float) * f->width;
    size_t size;
    int answer;
    TRY(decode(d, rows, wanted * row_size, &size, &answer));
    *count = size / row_size;
    d->rows += *count;

    if (answer == MPG123_NEW_FORMAT)
        return fail(UTTER_EFORMAT,
                    "%s is damaged, or changes its rate or channels midway; save it again as WAV",
                    d->file->name);
    if (answer == MPG123_ERR)
        return fail(UTTER_EFORMAT, "%s is damaged; copy or save it again", d->file->name);
    if (*count < wanted && d->rows + LENGTH_SLACK < d->stated_rows)
        return input_file_cut_short(d->file);
    return UTTER_OK;
}

static void close_decoder(flow *f)
{
    mpg123_delete(((decoder *)f)->mpeg);
}

static utter_status start_mpg123(decoder *d)
{
    d->mpeg = mpg123_new(NULL, NULL);
    if (!d->mpeg) return fail_memory();
    const long flags = MPG123_QUIET | MPG123_FORCE_FLOAT | MPG123_GAPLESS | MPG123_SKIP_ID3V2;
    if (mpg123_param(d->mpeg, MPG123_FLAGS, flags, 0) != MPG123_OK ||
        mpg123_param(d->mpeg, MPG123_RESYNC_LIMIT, -1, 0) != MPG123_OK || /* past closing tags */
        mpg123_open_feed(d->mpeg) != MPG123_OK)
        return fail(UTTER_EUNSUPPORTED, "mpg123 cannot start (%s); save %s as WAV",
                    mpg123_strerror(d->mpeg), d->file->name);
    return UTTER_OK;
}

utter_status flow_from_mpeg(flow **chain, const input_file *file, uint64_t start,
                            audio_facts *facts)
{
    decoder *d =
        flow_append(chain, sizeof *d, (flow){ .read = read_samples, .close = close_decoder });
    if (!d) return fail_memory();
    d->file = file;
    d->offset = start;
    TRY(start_mpg123(d));

    float first;
    size_t size;
    int answer, encoding;
    long rate;
    *facts = (audio_facts){ 0 };
    TRY(decode(d, &first, sizeof first, &size, &answer)); /* The format comes before any sample. */
    if (answer != MPG123_NEW_FORMAT) return UTTER_OK;
    mpg123_getformat(d->mpeg, &rate, &d->flow.width, &encoding);

    const int64_t length = mpg123_length(d->mpeg); /* never a guess, as it lacks the file's size */
    d->stated_rows = (uint64_t)MAX(length, 0);
    *facts = (audio_facts){ (uint32_t)rate, d->stated_rows };
    return UTTER_OK;
}
