/* What each format holds, in a file and on a sink. */
#include <errno.h>
#include <sndfile.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "audio/decoded.h"
#include "audio/files/encoder.h"

enum { RATE = 22050, LONGEST = 48000 };

static const struct {
    const char *name;
    utter_format format;
    int container, rate;
    double delay; /* seconds that a streamed one may add: MP3 has no header to trim by */
} containers[] = {
    { "a.wav", UTTER_FORMAT_WAV, SF_FORMAT_WAV, RATE, 0 },
    { "a.FLAC", UTTER_FORMAT_FLAC, SF_FORMAT_FLAC, RATE, 0 },
    { "a.Mp3", UTTER_FORMAT_MP3, SF_FORMAT_MPEG, RATE, 0.1 },
    { "a.opus", UTTER_FORMAT_OPUS, SF_FORMAT_OGG, 24000, 0 },
    { "a.ogg", UTTER_FORMAT_OPUS, SF_FORMAT_OGG, 24000, 0 },
};

/* 440 Hz, valid until the next call. */
static float *tone(int rate, double level)
{
    static float samples[LONGEST];
    for (int i = 0; i < LONGEST; i++)
        samples[i] = (float)(level * sin(2 * M_PI * 440 * i / rate));
    return samples;
}

static double rms(const float *samples, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += samples[i] * samples[i];
    return sqrt(sum / (double)count);
}

static uint32_t u32_at(const buffer *b, size_t offset)
{
    require(offset + 4 <= b->size);
    const uint8_t *p = (const uint8_t *)b->data + offset;
    return p[0] | p[1] << 8 | p[2] << 16 | (uint32_t)p[3] << 24;
}

static int collect(void *user, const void *bytes, size_t size)
{
    return buffer_append(user, bytes, size) == UTTER_OK ? 0 : ENOMEM;
}

#define OPTIONS(...) (&(utter_writer_options){ .size = sizeof(utter_writer_options), __VA_ARGS__ })

static void write_and_free(utter_writer *w, const utter_writer_options *options,
                           const float *samples, size_t count, size_t step)
{
    const size_t channels = options ? MAX(options->channels, 1) : 1;
    for (size_t done = 0; done < count; done += step)
        assert_ok(utter_writer_write(w, samples + done * channels, MIN(step, count - done)));
    assert_ok(utter_writer_finish(w));
    utter_writer_free(w);
}

static const char *to_file(const char *name, int rate, const utter_writer_options *options,
                           const float *samples, size_t count)
{
    const char *path = scratch_path("%s", name);
    utter_writer *w;
    assert_ok(utter_writer_open_file(path, rate, options, &w));
    write_and_free(w, options, samples, count, LONGEST);
    return path;
}

static buffer to_sink(int rate, const utter_writer_options *options, const float *samples,
                      size_t count, size_t step)
{
    buffer bytes = { 0 };
    utter_writer *w;
    assert_ok(utter_writer_open_sink(collect, &bytes, rate, options, &w));
    write_and_free(w, options, samples, count, step);
    return bytes;
}

static decoded decode_and_free(buffer bytes, const char *name)
{
    const char *path = scratch_path("streamed-%s", name);
    write_file(path, bytes.data, bytes.size);
    buffer_free(&bytes);
    return decode_file(path);
}

static void files_hold_the_whole_tone(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(containers); i++) {
        decoded got = decode_file(to_file(containers[i].name, RATE, NULL, tone(RATE, 0.5), RATE));
        assert_int_equal(got.format & SF_FORMAT_TYPEMASK, containers[i].container);
        assert_int_equal(got.rate, containers[i].rate);
        assert_int_equal(got.channels, 1);
        assert_int_equal(got.count, got.rate);
        assert_true(snr_db(tone(got.rate, 0.5), got.samples, got.count) > 20);
        free(got.samples);
    }
}

/* The lengths fall on both sides of every encoder's frame boundaries. */
static void sinks_keep_the_ending(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(containers); i++)
        for (size_t count = 4000; count < 5300; count += 96) {
            const utter_writer_options *options = OPTIONS(.format = containers[i].format);
            decoded got = decode_and_free(to_sink(RATE, options, tone(RATE, 0.5), count, 1000),
                                          containers[i].name);
            const double seconds = (double)count / RATE,
                         extra = (double)got.count / got.rate - seconds;
            if (fabs(extra) > containers[i].delay + 1.0 / got.rate)
                fail_test("%s of %zu samples is %g s too long", containers[i].name, count, extra);
            const double energy = pow(rms(got.samples, got.count), 2) * (seconds + extra);
            assert_float_equal(energy / (0.125 * seconds), 1, 0.12); /* half a decibel */
            free(got.samples);
        }
}

static void no_samples_make_a_valid_file(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(containers); i++) {
        decoded got = decode_file(to_file(containers[i].name, RATE, NULL, NULL, 0));
        assert_in_range(got.count, 0, 1);
        free(got.samples);
    }
}

static void wav_sizes_are_exact_in_a_file_and_unknown_on_a_sink(void **state)
{
    (void)state;
    for (uint32_t floats = 0; floats < 2; floats++) {
        const utter_writer_options *options = OPTIONS(.sample_format = floats);
        const size_t header = floats ? 58 : 44, data = RATE * (floats ? 4 : 2);
        buffer file = read_file(to_file("a.wav", RATE, options, tone(RATE, 0.5), RATE));
        buffer sink = to_sink(RATE, options, tone(RATE, 0.5), RATE, 777);
        buffer raw = read_file(to_file("a.RAW", RATE, options, tone(RATE, 0.5), RATE));

        assert_int_equal(file.size, header + data);
        assert_int_equal(u32_at(&file, 4), file.size - 8);
        assert_int_equal(u32_at(&file, header - 4), data);
        assert_int_equal(sink.size, file.size);
        assert_int_equal(u32_at(&sink, 4), 0xFFFFFFFF);
        assert_int_equal(u32_at(&sink, header - 4), 0xFFFFFFFF);
        assert_int_equal(raw.size, data);
        assert_memory_equal(file.data + header, raw.data, data);
        assert_memory_equal(sink.data + header, raw.data, data);
        buffer_free(&file), buffer_free(&sink), buffer_free(&raw);
    }
}

static void floats_are_kept_as_they_are(void **state)
{
    (void)state;
    const float *loud = tone(RATE, 3);
    decoded got =
        decode_file(to_file("a.wav", RATE, OPTIONS(.sample_format = UTTER_SAMPLE_F32), loud, RATE));
    assert_int_equal(got.count, RATE);
    assert_memory_equal(got.samples, loud, RATE * sizeof *loud);
    free(got.samples);
}

static void loud_samples_clip(void **state)
{
    (void)state;
    const float loud[] = { 1, -1, 1.5f, -1.5f, 3e38f, -3e38f, 0.5f, 0 }, top = 32767.0f / 32768;
    const float want[] = { top, -1, top, -1, top, -1, 0.5f, 0 };
    for (size_t i = 0; i < 2; i++) { /* WAV and FLAC */
        decoded got = decode_file(to_file(containers[i].name, RATE, NULL, loud, COUNT_OF(loud)));
        assert_int_equal(got.count, COUNT_OF(want));
        assert_memory_equal(got.samples, want, sizeof want);
        free(got.samples);
    }
}

static void resampling_keeps_length_and_pitch(void **state)
{
    (void)state;
    static const int rates[] = { 8000, 16000, 44100, 47999 };
    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        const utter_writer_options *options = OPTIONS(.output_rate = rates[i]);
        decoded got = decode_file(to_file("a.wav", RATE, options, tone(RATE, 0.5), RATE));
        assert_int_equal(got.rate, rates[i]);
        assert_int_equal(got.count, rates[i]);
        /* The tone's abrupt ends ring. Between them, 16 bits at half scale allow 92 dB. */
        assert_true(snr_db(tone(got.rate, 0.5) + 500, got.samples + 500, got.count - 1000) > 85);
        free(got.samples);
    }
}

/* The amplitude of one channel at a pitch, over one second. */
static double amplitude(const decoded *d, int channel, double hertz)
{
    double real = 0, imaginary = 0;
    for (size_t i = 0; i < d->count; i++) {
        const double sample = d->samples[2 * i + channel], angle = 2 * M_PI * hertz * i / d->rate;
        real += sample * cos(angle);
        imaginary += sample * sin(angle);
    }
    return 2 * hypot(real, imaginary) / d->rate;
}

static void check_two_tones(decoded got, double delay)
{
    assert_int_equal(got.channels, 2);
    assert_in_range(got.count, got.rate, got.rate * (1 + delay));
    assert_float_equal(amplitude(&got, 0, 440), 0.5, 0.03); /* half a decibel */
    assert_float_equal(amplitude(&got, 1, 1000), 0.25, 0.015);
    assert_true(amplitude(&got, 0, 1000) < 0.005 && amplitude(&got, 1, 440) < 0.005);
    free(got.samples);
}

static void stereo_keeps_its_sides_apart(void **state)
{
    (void)state;
    static float frames[RATE][2];
    for (int i = 0; i < RATE; i++) {
        frames[i][0] = (float)(0.5 * sin(2 * M_PI * 440 * i / RATE));
        frames[i][1] = (float)(0.25 * sin(2 * M_PI * 1000 * i / RATE));
    }
    for (size_t i = 0; i < COUNT_OF(containers); i++)
        for (uint32_t rate = 0; rate <= 48000; rate += 48000) {
            const char *name = containers[i].name;
            const utter_writer_options *options =
                OPTIONS(.format = containers[i].format, .output_rate = rate, .channels = 2);
            check_two_tones(decode_file(to_file(name, RATE, options, *frames, RATE)), 0);
            check_two_tones(decode_and_free(to_sink(RATE, options, *frames, RATE, 777), name),
                            containers[i].delay);
            decoded none = decode_file(to_file(name, RATE, options, NULL, 0));
            assert_in_range(none.count, 0, 1);
            free(none.samples);
        }

    const utter_writer_options *floats = OPTIONS(.sample_format = UTTER_SAMPLE_F32, .channels = 2);
    buffer wav = read_file(to_file("a.wav", RATE, floats, *frames, RATE));
    buffer raw = read_file(to_file("a.pcm", RATE, floats, *frames, RATE));
    assert_int_equal(u32_at(&wav, 28), RATE * sizeof *frames); /* bytes a second */
    assert_int_equal(u32_at(&wav, 46), RATE);                  /* frames, in "fact" */
    assert_int_equal(raw.size, sizeof frames);
    assert_memory_equal(raw.data, frames, sizeof frames);
    buffer_free(&wav), buffer_free(&raw);
}

static void options_from_before_stereo_mean_mono(void **state)
{
    (void)state;
    utter_writer_options options = { offsetof(utter_writer_options, channels), .channels = 2 };
    decoded got = decode_file(to_file("a.wav", RATE, &options, tone(RATE, 0.5), RATE));
    assert_int_equal(got.channels, 1);
    assert_int_equal(got.count, RATE);
    free(got.samples);

    utter_writer *w;
    assert_fails(utter_writer_open_file(scratch_path("a.wav"), RATE, OPTIONS(.channels = 3), &w),
                 UTTER_EINVAL, "use 1 or 2");
}

static void write_sizes_do_not_change_the_bytes(void **state)
{
    (void)state;
    static const uint32_t rates[] = { 0, 8000, 24000, 47999, 192000 };
    static const size_t steps[] = { 1, 63, 4097 };
    uint64_t seed = 1;
    float noise[9000];
    for (size_t i = 0; i < COUNT_OF(noise); i++)
        noise[i] = test_random_float(&seed);

    for (size_t r = 0; r < COUNT_OF(rates); r++) {
        const utter_writer_options *options =
            OPTIONS(.sample_format = UTTER_SAMPLE_F32, .output_rate = rates[r]);
        buffer whole = to_sink(RATE, options, noise, COUNT_OF(noise), LONGEST);
        for (size_t s = 0; s < COUNT_OF(steps); s++) {
            buffer pieces = to_sink(RATE, options, noise, COUNT_OF(noise), steps[s]);
            assert_int_equal(pieces.size, whole.size);
            assert_true(memcmp(pieces.data, whole.data, whole.size) == 0);
            buffer_free(&pieces);
        }
        buffer_free(&whole);
    }
}

/* Checks that whole Ogg pages fill the bytes, and returns where the last one starts. */
static size_t last_ogg_page(const buffer *b)
{
    const uint8_t *bytes = (const uint8_t *)b->data;
    size_t last = 0, at = 0;
    while (at < b->size) {
        assert_memory_equal(bytes + at, "OggS", 4);
        last = at;
        at += 27 + bytes[last + 26];
        for (size_t i = 0; i < bytes[last + 26]; i++)
            at += bytes[last + 27 + i];
    }
    require(at == b->size && at > 0);
    return last;
}

static void opus_ends_with_an_end_of_stream_page(void **state)
{
    (void)state;
    const float *samples = tone(24000, 0.5);
    for (size_t count = 0; count <= 3000; count += 12) { /* A frame is 480 and the delay 156. */
        buffer bytes = to_sink(24000, OPTIONS(.format = UTTER_FORMAT_OPUS), samples, count, 480);
        assert_true(bytes.data[last_ogg_page(&bytes) + 5] & 4);
        buffer_free(&bytes);
    }
}

static void opus_pages_leave_promptly(void **state)
{
    (void)state;
    buffer bytes = { 0 };
    utter_writer *w;
    assert_ok(
        utter_writer_open_sink(collect, &bytes, 24000, OPTIONS(.format = UTTER_FORMAT_OPUS), &w));
    assert_ok(utter_writer_write(w, tone(24000, 0.5), 12000));
    const double sent = u32_at(&bytes, last_ogg_page(&bytes) + 6) / 48000.0;
    assert_true(sent >= 0.4);
    utter_writer_free(w);
    buffer_free(&bytes);
}

/* A file is encoded on another thread, through a ring that this much sound fills twice. */
static void a_long_file_has_the_sound_of_a_stream(void **state)
{
    (void)state;
    enum { FRAMES = 300001, SAMPLE_RATE = 48000 };
    static float frames[FRAMES][2];
    for (int i = 0; i < FRAMES; i++) /* a rising pitch, so that no two blocks are alike */
        frames[i][0] = -(frames[i][1] = (float)(0.3 * sin(i * (0.02 + i * 1e-7))));
    const utter_writer_options *options = OPTIONS(.format = UTTER_FORMAT_OPUS, .channels = 2);
    const char *path = scratch_path("long.opus");
    utter_writer *w;
    assert_ok(utter_writer_open_file(path, SAMPLE_RATE, options, &w));
    write_and_free(w, options, *frames, FRAMES, 1234);
    decoded file = decode_file(path);
    decoded stream = decode_and_free(to_sink(SAMPLE_RATE, options, *frames, FRAMES, 999), "a.opus");
    assert_int_equal(file.count, FRAMES);
    assert_int_equal(stream.count, FRAMES);
    assert_memory_equal(file.samples, stream.samples, sizeof frames);
    free(file.samples), free(stream.samples);

    const char *folder = fresh_folder(); /* A writer may be freed while its thread is at work. */
    assert_ok(utter_writer_open_file(path_in(folder, "a.mp3"), SAMPLE_RATE, NULL, &w));
    assert_ok(utter_writer_write(w, *frames, FRAMES / 2));
    utter_writer_free(w);
    assert_int_equal(count_entries(folder), 0);
}

static void a_failure_in_the_encoder_s_thread_reaches_the_caller(void **state)
{
    (void)state;
    struct rlimit before;
    require(getrlimit(RLIMIT_FSIZE, &before) == 0);
    static const char *const names[] = { "a.mp3", "a.opus" };
    for (size_t i = 0; i < 2 * COUNT_OF(names); i++) {
        const char *folder = fresh_folder();
        const float *samples = tone(24000, 0.5);
        utter_writer *w;
        assert_ok(utter_writer_open_file(path_in(folder, names[i / 2]), 24000, NULL, &w));
        require(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 1000, before.rlim_max }) == 0);
        for (int writes = i % 2 ? 1000 : 1; writes-- > 0;) /* The many would fill the ring. */
            if (utter_writer_write(w, samples, LONGEST) != UTTER_OK) break;
        const utter_status status = utter_writer_finish(w);
        require(setrlimit(RLIMIT_FSIZE, &before) == 0);
        assert_fails(status, UTTER_EIO, names[i / 2]);
        utter_writer_free(w);
        assert_int_equal(count_entries(folder), 0);
    }
}

static void a_sink_hears_nothing_at_open_or_free(void **state)
{
    (void)state;
    for (uint32_t format = UTTER_FORMAT_WAV; format <= UTTER_FORMAT_PCM; format++) {
        buffer bytes = { 0 };
        utter_writer *w;
        assert_ok(utter_writer_open_sink(collect, &bytes, RATE, OPTIONS(.format = format), &w));
        assert_int_equal(bytes.size, 0);
        assert_ok(utter_writer_write(w, tone(RATE, 0.5), RATE / 2));
        const size_t sent = bytes.size;
        assert_true(sent > 1000);
        utter_writer_free(w);
        assert_int_equal(bytes.size, sent);
        buffer_free(&bytes);
    }
}

static int refuse_once(void *user, const void *bytes, size_t size)
{
    (void)bytes, (void)size;
    int *calls_before_failure = user;
    return (*calls_before_failure)-- == 0 ? EPIPE : 0;
}

static void any_failed_write_fails_the_writer_for_good(void **state)
{
    (void)state;
    for (uint32_t format = UTTER_FORMAT_WAV; format <= UTTER_FORMAT_PCM; format++)
        for (int nth = 0, left = -1; left < 0; nth++) {
            left = nth;
            utter_writer *w;
            assert_ok(
                utter_writer_open_sink(refuse_once, &left, RATE, OPTIONS(.format = format), &w));
            utter_writer_write(w, tone(RATE, 0.5), 5000);
            error_set("some other failure");
            const utter_status status = utter_writer_finish(w);
            utter_writer_free(w);
            if (left >= 0) continue;
            assert_fails(status, UTTER_EIO, "the pipe was closed");
            assert_int_equal(left, -1);
        }
}

static void a_wav_file_past_4_gib_is_kept_as_rf64(void **state)
{
    (void)state;
    enum { COUNT = 20 * ENCODER_BLOCK };
    static float samples[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        samples[i] = (float)(i % 30011) / 32768;
    const char *path = scratch_path("huge.wav");
    for (utter_sample_format f = UTTER_SAMPLE_S16; f <= UTTER_SAMPLE_F32; f++) {
        encoding e = { .format = UTTER_FORMAT_WAV, f, RATE, 2, { .values = { "Long" } } };
        assert_ok(output_file_open(path, &e.to.file));
        for (size_t i = 0; i < COUNT; i += ENCODER_BLOCK)
            assert_ok(pcm_write(&e, samples + i, ENCODER_BLOCK));
        assert_ok(pcm_finish(&e, COUNT)); /* in place of 4 GiB */
        assert_ok(output_file_commit(e.to.file));
        output_file_free(e.to.file);
        const decoded got = decode_file(path);
        assert_int_equal(got.format & SF_FORMAT_TYPEMASK, SF_FORMAT_RF64);
        assert_int_equal(got.count, COUNT / 2);
        assert_memory_equal(got.samples, samples, sizeof samples);
        free(got.samples);

        e.to.size = UINT32_MAX - 1;
        assert_ok(output_file_open(path, &e.to.file));
        assert_ok(pcm_write(&e, samples, 2));
        output_file_free(e.to.file);
    }
}

static void rates_move_to_one_that_the_format_has(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        int given, want;
    } cases[] = {
        { "a.mp3", 20000, 22050 },  { "a.mp3", 192000, 48000 },  { "a.opus", 8000, 8000 },
        { "a.opus", 24001, 48000 }, { "a.flac", 65535, 65535 },  { "a.flac", 65536, 65540 },
        { "a.flac", 8001, 8001 },   { "a.wav", 192000, 192000 },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        decoded got =
            decode_file(to_file(cases[i].name, cases[i].given, NULL, tone(RATE, 0.5), 9000));
        assert_int_equal(got.rate, cases[i].want);
        free(got.samples);
    }
}

static void wrong_options_are_refused(void **state)
{
    (void)state;
    const struct {
        const char *name;
        uint32_t rate;
        const utter_writer_options *options;
        const char *words;
    } cases[] = {
        { "a.wma", RATE, NULL, ".wav, .flac, .mp3, .opus, .ogg, .m4a" },
        { "wav", RATE, NULL, "no audio format" },
        { "a.wav", 7999, NULL, "7999 Hz" },
        { "a.wav", RATE, OPTIONS(.output_rate = 192001), "192001 Hz" },
        { "a.opus", RATE, OPTIONS(.output_rate = 44100), "use 48000" },
        { "a.flac", RATE, OPTIONS(.sample_format = UTTER_SAMPLE_F32), "f32" },
        { "a.wav", RATE, OPTIONS(.sample_format = 2), "sample format 2" },
        { "a.wav", RATE, OPTIONS(.format = 8), "format 8" },
        { "a.wav", RATE, &(utter_writer_options){ 0 }, "_INIT" },
    };
    const char *folder = fresh_folder();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        utter_writer *w;
        const char *path = path_in(folder, cases[i].name);
        assert_fails(utter_writer_open_file(path, cases[i].rate, cases[i].options, &w),
                     UTTER_EINVAL, cases[i].words);
        assert_null(w);
    }
    assert_int_equal(count_entries(folder), 0);
}

static void wrong_calls_are_refused(void **state)
{
    (void)state;
    utter_writer *w;
    assert_fails(utter_writer_open_file(NULL, RATE, NULL, &w), UTTER_EINVAL, "NULL");
    assert_fails(utter_writer_open_file("/dev/null", RATE, NULL, NULL), UTTER_EINVAL, "NULL");
    assert_fails(utter_writer_open_sink(NULL, NULL, RATE, NULL, &w), UTTER_EINVAL, "NULL");
    assert_fails(utter_writer_finish(NULL), UTTER_EINVAL, "NULL");

    assert_ok(utter_writer_open_file("/dev/null", RATE, NULL, &w));
    assert_ok(utter_writer_write(w, NULL, 0));
    assert_ok(utter_writer_finish(w));
    assert_fails(utter_writer_write(w, &(float){ 0 }, 1), UTTER_EINVAL, "finished");
    assert_fails(utter_writer_finish(w), UTTER_EINVAL, "finished");
    utter_writer_free(w);

    const char *folder = fresh_folder();
    assert_ok(utter_writer_open_file(path_in(folder, "a.wav"), RATE, NULL, &w));
    assert_fails(utter_writer_write(w, &(float){ NAN }, 1), UTTER_EINVAL, "not a number");
    assert_fails(utter_writer_finish(w), UTTER_EINVAL, "not a number");
    utter_writer_free(w);
    assert_int_equal(count_entries(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_hold_the_whole_tone),
        cmocka_unit_test(sinks_keep_the_ending),
        cmocka_unit_test(no_samples_make_a_valid_file),
        cmocka_unit_test(wav_sizes_are_exact_in_a_file_and_unknown_on_a_sink),
        cmocka_unit_test(floats_are_kept_as_they_are),
        cmocka_unit_test(loud_samples_clip),
        cmocka_unit_test(resampling_keeps_length_and_pitch),
        cmocka_unit_test(stereo_keeps_its_sides_apart),
        cmocka_unit_test(options_from_before_stereo_mean_mono),
        cmocka_unit_test(write_sizes_do_not_change_the_bytes),
        cmocka_unit_test(opus_ends_with_an_end_of_stream_page),
        cmocka_unit_test(opus_pages_leave_promptly),
        cmocka_unit_test(a_long_file_has_the_sound_of_a_stream),
        cmocka_unit_test(a_failure_in_the_encoder_s_thread_reaches_the_caller),
        cmocka_unit_test(a_sink_hears_nothing_at_open_or_free),
        cmocka_unit_test(any_failed_write_fails_the_writer_for_good),
        cmocka_unit_test(a_wav_file_past_4_gib_is_kept_as_rf64),
        cmocka_unit_test(rates_move_to_one_that_the_format_has),
        cmocka_unit_test(wrong_options_are_refused),
        cmocka_unit_test(wrong_calls_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
