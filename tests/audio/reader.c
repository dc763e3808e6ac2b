/* Audio files as people really save them, and as they should not. */
#include "audio/files/reader.h"

#include <fcntl.h>
#include <math.h>
#include <sndfile.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "audio/decoded.h"
#include "audio/inputs.h"

enum {
    RATE = 24000,
    WAV = SF_FORMAT_WAV | SF_FORMAT_PCM_16,
    FLOAT_WAV = SF_FORMAT_WAV | SF_FORMAT_FLOAT,
    AIFF = SF_FORMAT_AIFF | SF_FORMAT_PCM_16,
    FLAC = SF_FORMAT_FLAC | SF_FORMAT_PCM_16,
    VORBIS = SF_FORMAT_OGG | SF_FORMAT_VORBIS,
    OPUS = SF_FORMAT_OGG | SF_FORMAT_OPUS,
    MP3 = SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III,
};
enum { RIFF_SIZE_AT = 4, RATE_AT = 24, DATA_SIZE_AT = 40, WAV_HEADER = 44 };

/* 440 Hz in the last channel, and silence in any other. Valid until the next call. */
static float *tone(int rate, int channels)
{
    static float samples[2 * 48000];
    memset(samples, 0, sizeof samples);
    for (int i = 0; i < rate; i++)
        samples[(i + 1) * channels - 1] = (float)(0.5 * sin(2 * M_PI * 440 * i / rate));
    return samples;
}

static buffer encoded(int format, int rate, int channels, const float *samples, int frames)
{
    const char *path = scratch_path("encoded");
    SF_INFO info = { .samplerate = rate, .channels = channels, .format = format };
    SNDFILE *file = sf_open(path, SFM_WRITE, &info);
    if (!file) fail_test("format %x: %s", format, sf_strerror(NULL));
    require(sf_writef_float(file, samples, frames) == frames && sf_close(file) == 0);
    return read_file(path);
}

static buffer one_second(int format)
{
    return encoded(format, RATE, 1, tone(RATE, 1), RATE);
}

static const char *saved(const char *name, const buffer *bytes)
{
    const char *path = scratch_path("%s", name);
    unlink(path); /* Truncating would wait for the disk. */
    write_file(path, bytes->data, bytes->size);
    return path;
}

static void set_u32(buffer *b, size_t offset, uint32_t value)
{
    for (int i = 0; i < 4; i++)
        b->data[offset + i] = (char)(value >> 8 * i);
}

static buffer last_rows;
static uint64_t last_expected;

static size_t last_count(void)
{
    return last_rows.size / sizeof(float);
}

static utter_status load_as(const char *path, uint32_t rate, int channels, buffer *rows)
{
    input_file *file;
    flow *chain = NULL;
    buffer_set_size(&last_rows, 0);
    TRY(input_file_open(path, NULL, &file));
    utter_status status = flow_from_audio(&chain, file, rate, channels, &last_expected);
    if (status == UTTER_OK) status = drain_flow(chain, 1000, rows);
    flow_free(chain);
    input_file_free(file);
    return status;
}

static utter_status load(const char *path)
{
    return load_as(path, RATE, 1, &last_rows);
}

/* From a file and from a pipe, which must agree. Frees the bytes. */
static void check_tone(const char *name, buffer bytes, double least_db)
{
    buffer piped = { 0 };
    assert_ok(load_as(fifo_of(bytes.data, bytes.size), RATE, 1, &piped));
    assert_ok(load(saved(name, &bytes)));
    assert_int_equal(last_count(), RATE);
    assert_int_equal(last_expected, RATE);
    assert_int_equal(piped.size, last_rows.size);
    assert_memory_equal(piped.data, last_rows.data, piped.size);
    const double db = snr_db(tone(RATE, 1), (float *)last_rows.data, RATE);
    if (!(db >= least_db)) fail_test("%s has %g dB", name, db);
    buffer_free(&bytes), buffer_free(&piped);
}

static void memory_does_not_grow_with_the_file(void **state)
{
    (void)state;
    buffer header = encoded(WAV, 48000, 2, tone(48000, 2), 0);
    const char *path = saved("long.wav", &header);
    require(truncate(path, WAV_HEADER + 300 * 48000 * 4) == 0);
    const long before = peak_kib();
    assert_ok(load_as(path, 44100, 1, NULL));
    assert_int_equal(last_expected, 300 * 44100);
    assert_in_range(peak_kib() - before, 0, 8 << 10);
    buffer_free(&header);
}

/* At half scale, rounding to 16 bits leaves 92 dB, and libsndfile's scale of 32767 leaves 87. */
static void every_flavour_loads_whatever_its_name(void **state)
{
    (void)state;
    static const int containers[] = {
        SF_FORMAT_WAV,  SF_FORMAT_WAVEX, SF_FORMAT_WAV | SF_ENDIAN_BIG,
        SF_FORMAT_RF64, SF_FORMAT_W64,   SF_FORMAT_AIFF,
        SF_FORMAT_CAF,  SF_FORMAT_AU
    };
    static const int samples[] = { SF_FORMAT_PCM_16, SF_FORMAT_PCM_24, SF_FORMAT_PCM_32,
                                   SF_FORMAT_FLOAT, SF_FORMAT_DOUBLE };
    for (size_t c = 0; c < COUNT_OF(containers); c++)
        for (size_t s = 0; s < COUNT_OF(samples); s++)
            check_tone("été.MP3", one_second(containers[c] | samples[s]), 85);
    check_tone("float.wav", one_second(FLOAT_WAV), INFINITY);
    check_tone("midi.wav", one_second(SF_FORMAT_SDS | SF_FORMAT_PCM_16), 85);
    check_tone("flac.wav", one_second(FLAC), 85);
}

static void lossy_files_give_libsndfiles_own_samples(void **state)
{
    (void)state;
    static const int formats[] = { VORBIS, OPUS, MP3 };
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        buffer bytes = encoded(formats[i], 48000, 2, tone(48000, 2), 48000);
        const char *path = saved("lossy.wav", &bytes);
        decoded want = decode_file(path);
        assert_int_equal(want.count, 48000);
        for (int piped = 0; piped < 2; piped++) {
            assert_ok(
                load_as(piped ? fifo_of(bytes.data, bytes.size) : path, 48000, 2, &last_rows));
            assert_int_equal(last_expected, 48000);
            assert_int_equal(last_count(), 2 * 48000);
            assert_memory_equal(last_rows.data, want.samples, last_rows.size);
        }
        free(want.samples), buffer_free(&bytes);
    }
}

#define APPEND(b, literal) assert_ok(buffer_append(b, literal, sizeof(literal) - 1))

static void append_chunk(buffer *b, const char *tag, const void *bytes, size_t size)
{
    assert_ok(buffer_printf(b, "%ssize", tag));
    set_u32(b, b->size - 4, (uint32_t)size);
    assert_ok(buffer_append(b, bytes, size));
    if (size % 2) APPEND(b, "\0");
    set_u32(b, RIFF_SIZE_AT, (uint32_t)b->size - 8);
}

/* Mono at RATE, with an editor's chunks on both sides of the data. */
static buffer edited_wav(char encoding, const void *data, size_t size)
{
    const char format[18] = { encoding, 0, 1, 0, '\xC0', 0x5D, 0, 0, 0, 0x77, 1, 0, 4, 0, 32 };
    buffer b = { 0 };
    APPEND(&b, "RIFFsizeWAVE");
    append_chunk(&b, "fmt ", format, sizeof format);
    append_chunk(&b, "fact", "\xC0\x5D\0\0", 4);
    append_chunk(&b, "note", "hello", 5);
    append_chunk(&b, "data", data, size);
    append_chunk(&b, "LIST", "INFOISFT\4\0\0\0abc\0", 16);
    return b;
}

static void an_editors_chunks_are_passed_over(void **state)
{
    (void)state;
    check_tone("edited.wav", edited_wav(3, tone(RATE, 1), RATE * sizeof(float)), INFINITY);
    buffer mp3 = one_second(MP3), empty = edited_wav(3, "", 0);
    check_tone("wrapped.wav", edited_wav(0x55, mp3.data, mp3.size), 20);
    assert_fails(load(saved("empty.wav", &empty)), UTTER_EEMPTY, "holds no audio");
    buffer_free(&mp3), buffer_free(&empty);
}

static void tags_around_a_file_are_passed_over(void **state)
{
    (void)state;
    static const char zeros[3000];
    static const int formats[] = { MP3, FLAC, WAV };
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        for (size_t padding = 0; padding <= (formats[i] == MP3 ? 500 : 0); padding += 500) {
            buffer plain = one_second(formats[i]), tagged = { 0 };
            APPEND(&tagged, "ID3\3\0\0\0\0\1\0");
            assert_ok(buffer_append(&tagged, zeros, 128 + padding));
            assert_ok(buffer_append(&tagged, plain.data, plain.size));
            if (formats[i] == MP3) assert_ok(buffer_append(&tagged, zeros, sizeof zeros));
            APPEND(&tagged, "TAG");
            assert_ok(buffer_append(&tagged, zeros, 125));
            check_tone("tagged", tagged, 20);
            buffer_free(&plain);
        }
}

static void stereo_is_mixed_and_resampled(void **state)
{
    (void)state;
    static const int formats[] = { FLOAT_WAV, MP3 };
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        buffer bytes = encoded(formats[i], 48000, 2, tone(48000, 2), 48000);
        assert_ok(load(saved("stereo", &bytes)));
        assert_int_equal(last_count(), RATE);
        assert_int_equal(last_expected, RATE);
        float *want = tone(RATE, 1);
        for (int j = 0; j < RATE; j++)
            want[j] /= 2;
        const double db = snr_db(want + 500, (float *)last_rows.data + 500, RATE - 1000);
        assert_true(db > (formats[i] == MP3 ? 20 : 120)); /* soxr keeps 20 bits. */
        buffer_free(&bytes);
    }
}

static void blank_wav_sizes_mean_to_the_end(void **state)
{
    (void)state;
    static const uint32_t sizes[][2] = {
        { 0xFFFFFFFF, 0xFFFFFFFF },
        { 0, 0 },
        { 36, 0 },
        { 0x7FFFF024, 0x7FFFF000 },
        { 0x80000024, 0x80000000 },
        { 36 + 2 * RATE, 0xFFFFFFFF },
        { 36 + 2 * RATE, 44 + 2 * RATE },
    };
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        buffer bytes = one_second(WAV);
        set_u32(&bytes, RIFF_SIZE_AT, sizes[i][0]);
        set_u32(&bytes, DATA_SIZE_AT, sizes[i][1]);
        set_u32(&bytes, WAV_HEADER, 0x0A0D001A); /* what a text mode would spoil */
        assert_ok(load(fifo_of(bytes.data, bytes.size)));
        assert_int_equal(last_count(), RATE);
        const float *got = (float *)last_rows.data;
        require(got[0] == 0x1A / 32768.0f && got[1] == 0x0A0D / 32768.0f);
        assert_true(snr_db(tone(RATE, 1) + 2, got + 2, RATE - 2) > 85);
        buffer_free(&bytes);
    }
}

static void the_rarer_wav_headers_may_be_blank_too(void **state)
{
    (void)state;
    buffer wide = one_second(SF_FORMAT_RF64 | SF_FORMAT_PCM_16),
           big = one_second(WAV | SF_ENDIAN_BIG);
    memset(wide.data + 20, 0, 24); /* the three sizes in "ds64" */
    check_tone("wide.wav", wide, 85);
    set_u32(&big, RIFF_SIZE_AT, 0xFFFFFFFF);
    set_u32(&big, DATA_SIZE_AT, 0xFFFFFFFF);
    check_tone("big.wav", big, 85);
}

static void a_blank_size_reaches_past_4_gib(void **state)
{
    (void)state;
    buffer bytes = one_second(WAV);
    set_u32(&bytes, DATA_SIZE_AT, 0xFFFFFFFF);
    const char *path = saved("sparse.wav", &bytes);
    buffer_free(&bytes);
    require(truncate(path, WAV_HEADER + (5LL << 30)) == 0);

    input_file *file;
    flow *chain = NULL;
    assert_ok(input_file_open(path, NULL, &file));
    assert_ok(flow_from_audio(&chain, file, RATE, 1, &last_expected));
    assert_int_equal(last_expected, 5LL << 29);
    flow_free(chain);
    input_file_free(file);
}

static int collect(void *user, const void *bytes, size_t size)
{
    return buffer_append(user, bytes, size) != UTTER_OK;
}

static buffer streamed(utter_format format)
{
    buffer bytes = { 0 };
    utter_writer *w;
    const utter_writer_options options = { sizeof options, .format = format };
    assert_ok(utter_writer_open_sink(collect, &bytes, RATE, &options, &w));
    assert_ok(utter_writer_write(w, tone(RATE, 1), RATE));
    assert_ok(utter_writer_finish(w));
    utter_writer_free(w);
    return bytes;
}

static void streams_that_state_no_length_are_read_whole(void **state)
{
    (void)state;
    check_tone("streamed", streamed(UTTER_FORMAT_WAV), 85);
    check_tone("streamed", streamed(UTTER_FORMAT_OPUS), 20);
    for (utter_format format = UTTER_FORMAT_FLAC; format <= UTTER_FORMAT_MP3; format++) {
        buffer bytes = streamed(format);
        assert_ok(load(fifo_of(bytes.data, bytes.size)));
        assert_in_range(last_count(), RATE, format == UTTER_FORMAT_MP3 ? 1.1 * RATE : RATE);
        assert_int_equal(last_expected, 0);
        buffer_free(&bytes);
    }
}

static void mp3_is_not_ended_by_a_guess_or_a_join(void **state)
{
    (void)state;
    float *samples = tone(RATE, 1); /* The first frames are then much the largest. */
    uint64_t seed = 1;
    for (int i = 0; i < RATE / 8; i++)
        samples[i] = test_random_float(&seed) / 2;
    buffer bytes = encoded(MP3, RATE, 1, samples, RATE), joined = { 0 };
    char *length_tag = memmem(bytes.data, bytes.size, "Xing", 4);
    require(length_tag);

    for (int i = 0; i < 2; i++)
        assert_ok(buffer_append(&joined, bytes.data, bytes.size));
    assert_ok(load(saved("joined.mp3", &joined)));
    assert_in_range(last_count(), 2 * RATE, 2.2 * RATE);

    *length_tag = 0;
    assert_ok(load(saved("untagged.mp3", &bytes)));
    assert_in_range(last_count(), RATE, 1.15 * RATE);

    buffer other = encoded(MP3, 48000, 2, tone(48000, 2), 48000);
    assert_ok(buffer_append(&bytes, other.data, other.size));
    assert_fails(load(saved("mixed.mp3", &bytes)), UTTER_EFORMAT, "changes its rate or channels");
    buffer_free(&bytes), buffer_free(&joined), buffer_free(&other);
}

static void joined_ogg_streams_are_not_taken_for_the_first(void **state)
{
    (void)state;
    buffer bytes = one_second(VORBIS), second = one_second(VORBIS);
    assert_ok(buffer_append(&bytes, second.data, second.size));
    assert_fails(load(saved("joined.ogg", &bytes)), UTTER_EFORMAT, "several Ogg streams");
    buffer_free(&bytes), buffer_free(&second);
}

static void files_shorter_than_they_state_are_refused(void **state)
{
    (void)state;
    static const int formats[] = { WAV, WAV | SF_ENDIAN_BIG, FLOAT_WAV, AIFF, FLAC, VORBIS, OPUS,
                                   MP3 };
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        buffer bytes = one_second(formats[i]);
        const size_t whole = bytes.size;
        for (size_t tenths = 8; tenths >= 3; tenths--) {
            bytes.size = whole * tenths / 10;
            assert_fails(load(saved("cut", &bytes)), UTTER_EFORMAT, "cut short");
        }
        buffer_free(&bytes);
    }
}

static void bad_samples_and_rates_are_refused(void **state)
{
    (void)state;
    static const float faults[] = { NAN, INFINITY, -INFINITY };
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        for (int at = 0; at < 2 * RATE; at += 2 * RATE - 1) {
            float *samples = tone(RATE, 2);
            samples[at] = faults[i];
            buffer bytes = encoded(FLOAT_WAV, RATE, 2, samples, RATE);
            const char *path = saved("bad.wav", &bytes);
            assert_fails(load_as(path, RATE, 2, NULL), UTTER_EFORMAT, "NaN or infinite");
            assert_fails(load_as(path, 16000, 1, NULL), UTTER_EFORMAT, "NaN or infinite");
            buffer_free(&bytes);
        }
    buffer bytes = encoded(WAV, RATE, 1, tone(RATE, 1), 0);
    assert_fails(load_as(saved("no.wav", &bytes), 8000, 2, NULL), UTTER_EEMPTY, "holds no audio");
    set_u32(&bytes, RATE_AT, 1);
    assert_fails(load(saved("slow.wav", &bytes)), UTTER_ELIMIT, "rate of 1 Hz");
    set_u32(&bytes, RATE_AT, 2000000000);
    assert_fails(load(saved("fast.wav", &bytes)), UTTER_ELIMIT, "rate of 2000000000 Hz");
    buffer_free(&bytes);
}

static void text_is_not_audio(void **state)
{
    (void)state;
    buffer plain = { 0 }, wide = { 0 };
    APPEND(&wide, "\xFF\xFE"); /* The mark of UTF-16 starts as an MPEG frame does. */
    for (int i = 0; i < 1000; i++) {
        APPEND(&plain, "Hello, world.\n");
        APPEND(&wide, "H\0i\0\n\0");
    }
    assert_fails(load(saved("text.wav", &plain)), UTTER_EFORMAT, "text.wav is not audio");
    assert_fails(load(saved("text.mp3", &plain)), UTTER_EFORMAT, "text.mp3 is not audio");
    assert_fails(load(saved("wide.txt", &wide)), UTTER_EFORMAT, "wide.txt is not audio");
    buffer_free(&plain), buffer_free(&wide);
}

/* Gives what the decoders printed, while the standard output and error both went to a file. */
static buffer printed_by_loading(const char *path, utter_status *status)
{
    const char *log = scratch_path("printed");
    fflush(NULL);
    const int out = dup(STDOUT_FILENO), err = dup(STDERR_FILENO), fd = creat(log, 0600);
    require(dup2(fd, STDOUT_FILENO) >= 0 && dup2(fd, STDERR_FILENO) >= 0);
    *status = load_as(path, RATE, 1, NULL);
    fflush(NULL);
    require(dup2(out, STDOUT_FILENO) >= 0 && dup2(err, STDERR_FILENO) >= 0);
    close(out), close(err), close(fd);
    return read_file(log);
}

/* libsndfile 1.2 loses this when a Vorbis header is damaged, and gives no handle to close. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:vorbis_info_init";
}

static void damage_is_met_in_silence(void **state)
{
    (void)state;
    static const int formats[] = { WAV,
                                   FLOAT_WAV,
                                   SF_FORMAT_WAV | SF_FORMAT_MS_ADPCM,
                                   AIFF,
                                   FLAC,
                                   SF_FORMAT_CAF | SF_FORMAT_ALAC_16,
                                   VORBIS,
                                   OPUS,
                                   MP3,
                                   SF_FORMAT_SDS | SF_FORMAT_PCM_16 };
    uint64_t seed = 1;
    for (size_t f = 0; f < COUNT_OF(formats); f++) {
        buffer whole = encoded(formats[f], RATE, 1, tone(RATE, 1), RATE / 4), bytes = { 0 };
        for (size_t trial = 0; trial < 200; trial++) {
            buffer_set_size(&bytes, 0);
            assert_ok(buffer_append(&bytes, whole.data, trial < 60 ? trial + 1 : whole.size));
            if (trial >= 60) mutate(&bytes, trial % 2 ? 64 : SIZE_MAX, &seed);
            utter_status status;
            buffer printed = printed_by_loading(saved("damaged", &bytes), &status);
            if (printed.size) fail_test("format %x printed: %s", formats[f], printed.data);
            if (status != UTTER_OK) assert_fails(status, status, "/damaged ");
            require(status != UTTER_ENOMEM && status != UTTER_EIO);
            buffer_free(&printed);
        }
        buffer_free(&whole), buffer_free(&bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_does_not_grow_with_the_file), /* first, while the peak is low */
        cmocka_unit_test(every_flavour_loads_whatever_its_name),
        cmocka_unit_test(lossy_files_give_libsndfiles_own_samples),
        cmocka_unit_test(an_editors_chunks_are_passed_over),
        cmocka_unit_test(tags_around_a_file_are_passed_over),
        cmocka_unit_test(stereo_is_mixed_and_resampled),
        cmocka_unit_test(blank_wav_sizes_mean_to_the_end),
        cmocka_unit_test(the_rarer_wav_headers_may_be_blank_too),
        cmocka_unit_test(a_blank_size_reaches_past_4_gib),
        cmocka_unit_test(streams_that_state_no_length_are_read_whole),
        cmocka_unit_test(mp3_is_not_ended_by_a_guess_or_a_join),
        cmocka_unit_test(joined_ogg_streams_are_not_taken_for_the_first),
        cmocka_unit_test(files_shorter_than_they_state_are_refused),
        cmocka_unit_test(bad_samples_and_rates_are_refused),
        cmocka_unit_test(text_is_not_audio),
        cmocka_unit_test(damage_is_met_in_silence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
