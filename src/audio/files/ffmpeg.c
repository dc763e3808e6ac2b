/* AAC out, and M4A, AAC and WebM in, through the program ffmpeg. Its libraries would double the
 * start-up of every command, so it runs only for such a file.
 *
 * Nothing of the user's is among its arguments. Files arrive as descriptors and tags as ID3, and
 * each format is named, so FFmpeg never guesses one that could lead it to another file or a URL. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "audio/files/decoder.h"
#include "audio/files/encoder.h"
#include "base/process.h"

static const installed_program ffmpeg = { "ffmpeg", "ffmpeg", "ffmpeg" };

#define ONLY_ERRORS "-nostdin", "-loglevel", "error"

/* The complaint's first line, without the "[aac @ 0x55d0] " or "/dev/fd/3: " before it. */
static byte_string first_complaint(const process *p)
{
    const char *line = p->complaint;
    while (*line == '[' || *line == '/')
        line += MIN(strcspn(line, *line == '[' ? "]" : ":") + 2, strlen(line));
    if (!*line) line = "it was stopped";
    return (byte_string){ line, MIN(strcspn(line, "\n"), 120) };
}

/* ---- Encoding -------------------------------------------------------------------------------- */

/* Versions 5 to 9 of FFmpeg keep up to three frames until more samples come. */
enum { AAC_FRAME = 1024, ADTS_HEADER = 7, USUAL_LAG = 3, MOST_CATCH_UP_MS = 5000 };

typedef struct {
    compressor compressor;
    encoding *encoding;
    encoding feed; /* raw samples, to FFmpeg */
    int original;  /* the descriptor of an M4A whose sound is copied, with no feed; or 0 */
    process child;
    buffer encoded;           /* ADTS that is yet to be passed on */
    uint64_t samples_in;      /* for each channel */
    uint64_t frames_out, lag; /* AAC frames */
    first_failure failure;    /* of the feed's sink */
} aac_encoder;

static utter_status pass_frames(aac_encoder *a, uint64_t until)
{
    size_t end = 0; /* of the whole frames */
    while (a->frames_out < until && end + ADTS_HEADER <= a->encoded.size) {
        const uint8_t *header = (const uint8_t *)a->encoded.data + end;
        const size_t size = (size_t)((header[3] & 3) << 11 | header[4] << 3 | header[5] >> 5);
        if (end + size > a->encoded.size) break;
        end += MAX(size, ADTS_HEADER);
        a->frames_out++;
    }
    if (end == 0) return UTTER_OK;
    TRY(destination_append(&a->encoding->to, a->encoded.data, end));
    buffer_drop_first(&a->encoded, end);
    return UTTER_OK;
}

/* Sends just the frames that the samples so far must have made. So a listener does not wait for the
 * next write, which may be a sentence away, and load does not change what each write sends. */
static utter_status catch_up(aac_encoder *a)
{
    const uint64_t frames_in = a->samples_in / AAC_FRAME, due = frames_in - MIN(frames_in, a->lag);
    for (;;) {
        TRY(pass_frames(a, due));
        if (a->frames_out >= due) return UTTER_OK;
        const size_t before = a->encoded.size;
        TRY(process_collect(&a->child, MOST_CATCH_UP_MS, &a->encoded));
        if (a->encoded.size == before) break;
    }
    a->lag = 2 * (frames_in - a->frames_out); /* This FFmpeg keeps more. */
    return UTTER_OK;
}

static utter_status finish_encoder(compressor *c)
{
    aac_encoder *a = (aac_encoder *)c;
    char block[1 << 14];
    for (size_t count = sizeof block; count == sizeof block;) {
        TRY(process_read(&a->child, block, sizeof block, &count));
        TRY(buffer_append(&a->encoded, block, count));
        TRY(pass_frames(a, UINT64_MAX));
    }
    int exit_status;
    TRY(process_wait(&a->child, &exit_status));
    static const int disk_errors[] = { ENOSPC, EDQUOT, EFBIG };
    for (size_t i = 0; i < COUNT_OF(disk_errors); i++)
        if (strstr(a->child.complaint, strerror(disk_errors[i])))
            return output_failure("the audio", disk_errors[i]);
    /* FFmpeg before version 6 ends with 0 although it could not write the index. */
    if (exit_status == 0 && !strstr(a->child.complaint, "Error")) return UTTER_OK;
    const byte_string cause = first_complaint(&a->child);
    return fail(UTTER_EIO, "FFmpeg could not write AAC (%.*s); write Opus or MP3 instead",
                (int)cause.size, cause.data);
}

static int feed_child(void *user, const void *bytes, size_t size)
{
    aac_encoder *a = user;
    utter_status status = process_write(&a->child, bytes, size, &a->encoded);
    if (status == UTTER_OK && !a->child.input) { /* FFmpeg has ended early, and may say why. */
        status = finish_encoder(&a->compressor);
        if (status == UTTER_OK) status = output_failure("the audio", EPIPE);
    }
    keep_failure(&a->failure, status);
    return 0;
}

/* `tags` is the descriptor of an M4A's carrier of tags. */
static utter_status start_child(aac_encoder *a, int tags)
{
    const encoding *e = a->encoding;
    const bool is_book = e->tags.chapter_count > 0;
    char rate[16], channels[16];
    snprintf(rate, sizeof rate, "%u", e->rate);
    snprintf(channels, sizeof channels, "%u", e->channels);
    /* clang-format off */
#define FROM_SAMPLES "-probesize", "32", "-f", "s16le", "-ar", rate, "-ac", channels, "-i", "pipe:0"
    /* The default search for quantisers takes four times as long, and pays only at lower rates. */
#define AS_AAC "-c:a", "aac", "-aac_coder", "fast", "-b:a", e->channels == 1 ? "64k" : "160k"
    const char *const adts[] = {
        ONLY_ERRORS, FROM_SAMPLES, AS_AAC, "-bitexact",
        "-flush_packets", "1", "-f", "adts", "pipe:1", NULL };
#define WITH_TAGS "-f", "aac", "-i", "/dev/fd/4", \
    "-map", "0:a", "-map", "1:v?", "-map_metadata", "1", "-map_chapters", "1", "-c:v", "copy"
#define TO_M4A "-bitexact", "-brand", is_book ? "M4B " : "M4A ", \
    "-metadata", is_book ? "media_type=2" : "media_type=", "-f", "ipod", "-y", "/dev/fd/3"
    const char *const m4a[] = { ONLY_ERRORS, FROM_SAMPLES, WITH_TAGS, AS_AAC, TO_M4A, NULL };
    const char *const copy[] = {
        ONLY_ERRORS, "-f", "mov", "-i", "/dev/fd/5", WITH_TAGS, "-c:a", "copy", TO_M4A, NULL };
    /* clang-format on */
    process_options options = { .arguments = adts };
    if (e->format == UTTER_FORMAT_M4A)
        options =
            (process_options){ a->original ? copy : m4a,
                               .files = { output_file_descriptor(e->to.file), tags, a->original } };
    return process_start(&a->child, &ffmpeg, &options);
}

/* The tags, cover and chapters come from a second input, whose own sound is not used. FFmpeg's text
 * format for tags would lose a backslash at the end of a title. */
static utter_status start_m4a(aac_encoder *a, buffer *id3)
{
    static const char silent_frame[] = "\xFF\xF1\x50\x40\x01\x7F\xFC\x01\x18\x20\x07";
    TRY(buffer_append(id3, silent_frame, sizeof silent_frame - 1));
    input_file *carrier;
    output_file *writer;
    utter_status status = input_file_temporary("the tags", &carrier, &writer);
    if (status == UTTER_OK && output_file_append(writer, id3->data, id3->size) != UTTER_OK)
        status = input_file_no_room(carrier);
    if (status == UTTER_OK) {
        lseek(carrier->fd, 0, SEEK_SET); /* On macOS, /dev/fd shares the position. */
        status = start_child(a, carrier->fd);
    }
    output_file_free(writer);
    input_file_free(carrier);
    return status;
}

/* ADTS has no tags of its own, and players look for ID3 before it. */
static utter_status start_adts(aac_encoder *a, const buffer *id3)
{
    if (id3->size) TRY(destination_append(&a->encoding->to, id3->data, id3->size));
    return a->child.name ? UTTER_OK : start_child(a, 0);
}

static utter_status start_output(aac_encoder *a)
{
    buffer id3 = { 0 };
    utter_status status = tags_as_id3(&a->encoding->tags, &id3);
    if (status == UTTER_OK)
        status = a->encoding->format == UTTER_FORMAT_M4A ? start_m4a(a, &id3) : start_adts(a, &id3);
    buffer_free(&id3);
    return status;
}

static utter_status write_encoder(compressor *c, const float *samples, size_t count)
{
    aac_encoder *a = (aac_encoder *)c;
    if (a->samples_in == 0) TRY(start_output(a));
    a->samples_in += count / a->feed.channels;
    TRY(pcm_write(&a->feed, samples, count));
    TRY(kept_failure(&a->failure));
    return destination_is_stream(&a->encoding->to) ? catch_up(a) : pass_frames(a, UINT64_MAX);
}

static void free_encoder(compressor *c)
{
    aac_encoder *a = (aac_encoder *)c;
    process_stop(&a->child);
    buffer_free(&a->encoded);
    free(a);
}

utter_status ffmpeg_compressor_open(encoding *e, compressor **out)
{
    const bool is_m4a = e->format == UTTER_FORMAT_M4A;
    if (is_m4a && destination_is_stream(&e->to))
        return fail(UTTER_EINVAL, "M4A cannot go down a pipe; name a file, or ask for aac");
    TRY(program_require(&ffmpeg, "write", is_m4a ? "M4A or M4B" : "AAC"));
    aac_encoder *a = calloc(1, sizeof *a);
    if (!a) return fail_memory();
    a->compressor = (compressor){ write_encoder, finish_encoder, free_encoder };
    a->encoding = e;
    a->feed = (encoding){ .to = { .sink = feed_child, .user = a },
                          .format = UTTER_FORMAT_PCM,
                          .rate = e->rate,
                          .channels = e->channels };
    a->lag = USUAL_LAG;
    *out = &a->compressor;
    /* A sink has a listener waiting. A file is often opened only to see whether it can be. */
    return e->to.sink ? start_child(a, 0) : UTTER_OK;
}

utter_status m4a_copy(encoding *e, const input_file *from)
{
    aac_encoder *a = calloc(1, sizeof *a);
    if (!a) return fail_memory();
    a->encoding = e;
    a->original = from->fd;
    utter_status status = start_output(a);
    if (status == UTTER_OK) status = finish_encoder(&a->compressor);
    free_encoder(&a->compressor);
    return status;
}

/* ---- Decoding -------------------------------------------------------------------------------- */

/* FFmpeg answers in Sun's AU format: big-endian words of 32 bits, first these and then floats. */
enum { AU_MAGIC, AU_OFFSET, AU_SIZE, AU_ENCODING, AU_RATE, AU_CHANNELS, AU_WORDS };
enum { MOST_CHANNELS = 64, MOST_SILENT_MS = 60000 };

typedef struct {
    flow flow;
    const input_file *file;
    process child;
} decoder;

static utter_status check_ending(decoder *d)
{
    int exit_status;
    TRY(process_wait(&d->child, &exit_status));
    const char *complaint = d->child.complaint;
    if (strstr(complaint, "ended prematurely")) return input_file_cut_short(d->file);
    if (exit_status == 0) return UTTER_OK;
    if (strstr(complaint, "matches no streams"))
        return fail(UTTER_EEMPTY, "%s holds no audio; check the program that wrote it",
                    d->file->name);
    const byte_string cause = first_complaint(&d->child);
    return fail(UTTER_EFORMAT,
                "%s is damaged, encrypted or in a rare encoding (%.*s); save it again as WAV",
                d->file->name, (int)cause.size, cause.data);
}

/* *count is less than `wanted` only at the end. */
static utter_status read_words(decoder *d, void *words, size_t wanted, size_t *count)
{
    size_t size = 0;
    if (d->child.pid) TRY(process_read(&d->child, words, wanted * sizeof(uint32_t), &size));
    *count = size / sizeof(uint32_t);
    for (uint8_t *at = words; at < (uint8_t *)words + *count * sizeof(uint32_t); at += 4) {
        const uint32_t word = (uint32_t)at[0] << 24 | at[1] << 16 | at[2] << 8 | at[3];
        memcpy(at, &word, sizeof word);
    }
    return *count < wanted && d->child.pid ? check_ending(d) : UTTER_OK;
}

static utter_status read_samples(flow *f, void *rows, size_t wanted, size_t *count)
{
    TRY(read_words((decoder *)f, rows, wanted * f->width, count));
    *count /= f->width;
    return UTTER_OK;
}

static void close_decoder(flow *f)
{
    process_stop(&((decoder *)f)->child);
}

static utter_status start_decoder(decoder *d, const char *demuxer)
{
    /* Timestamps are replaced, since those of a browser's recording may step back. */
    /* clang-format off */
    const char *const arguments[] = {
        ONLY_ERRORS, "-xerror", "-max_alloc", "268435456",
        "-protocol_whitelist", "file", "-format_whitelist", demuxer, "-codec_whitelist",
        "aac,alac,opus,vorbis,flac,mp3float,amrnb,amrwb,pcm_s16le,pcm_s16be,pcm_s24le,pcm_f32le",
        "-threads", "1", "-f", demuxer, "-i", "/dev/fd/3",
        "-map", "0:a:0", "-map_metadata", "-1", "-af", "asetpts=N/SR/TB",
        "-c:a", "pcm_f32be", "-f", "au", "pipe:1", NULL };
    /* clang-format on */
    const process_options options = { arguments, .files = { d->file->fd },
                                      .most_silent_ms = MOST_SILENT_MS };
    return process_start(&d->child, &ffmpeg, &options);
}

utter_status ffmpeg_require_for(const input_file *file)
{
    return program_require(&ffmpeg, "read", file->name);
}

utter_status flow_from_ffmpeg(flow **chain, const input_file *file, const char *demuxer,
                              audio_facts *facts)
{
    TRY(ffmpeg_require_for(file));
    decoder *d =
        flow_append(chain, sizeof *d, (flow){ .read = read_samples, .close = close_decoder });
    if (!d) return fail_memory();
    d->file = file;
    TRY(start_decoder(d, demuxer));

    uint32_t header[AU_WORDS] = { 0 }, note;
    size_t count;
    TRY(read_words(d, header, AU_WORDS, &count));
    for (size_t at = sizeof header; count && at < header[AU_OFFSET]; at += sizeof note)
        TRY(read_words(d, &note, 1, &count));
    d->flow.width = (int)MIN(header[AU_CHANNELS], MOST_CHANNELS + 1);
    const bool is_audio = d->flow.width > 0 && d->flow.width <= MOST_CHANNELS;
    *facts = (audio_facts){ .rate = is_audio ? header[AU_RATE] : 0 };
    return UTTER_OK;
}
