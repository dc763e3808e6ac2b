/* Limits on text, recordings and options. */
#include <stdlib.h>

#include "arrays/arrays.h"
#include "limits/checks.h"
#include "load/model.h"
#include "tasks/speech/voice.h"

static speaker current;
static utter_model *model;

static void use(speaker_id id)
{
    utter_model_close(model);
    current = speaker_at(id);
    assert_ok(try_open_speaker(&current, &model));
}

static const char *run_of(const char *unit, int times)
{
    return text_of_size("", unit, "", times * strlen(unit));
}

/* ---- With no model --------------------------------------------------------------------------- */

static utter_status read_as(utter_markup markup, const char *text)
{
    return failure_of(text, SPEAKING(.markup = markup));
}

static utter_status phoneme_block(int characters)
{
    return read_as(UTTER_MARKUP_NONE, text_of_size("[[", "abc ", "a]]", characters));
}

static utter_status nested_html(int depth)
{
    return read_as(UTTER_MARKUP_HTML, KEPT("<html><body>%sa", run_of("<div>", depth - 2)));
}

static utter_status ssml_attribute(int bytes)
{
    return read_as(UTTER_MARKUP_SSML,
                   KEPT("<speak><sub alias='%s'>a</sub></speak>", run_of("b", bytes)));
}

static utter_status ssml_break(int milliseconds)
{
    return read_as(UTTER_MARKUP_SSML, KEPT("<speak>a<break time='%dms'/></speak>", milliseconds));
}

static utter_status open_lexicon(const char *text)
{
    utter_lexicon *lexicon;
    TRY(utter_lexicon_open(write_text("lexicon", text), &lexicon));
    utter_lexicon_free(lexicon);
    return UTTER_OK;
}

static utter_status lexicon_word(int bytes)
{
    return open_lexicon(KEPT("%s = b", run_of("a", bytes)));
}

static utter_status lexicon_reading(int bytes)
{
    return open_lexicon(KEPT("a = %s", run_of("b", bytes)));
}

static utter_status voice_text(int characters)
{
    utter_voice voice = { 0 };
    const utter_status status = voice_set_text(&voice, run_of("é", characters));
    buffer_free(&voice.text);
    return status;
}

static utter_status tag(int bytes)
{
    const utter_writer_options options = { sizeof options,
                                           .tags = LIST(KEPT("title=%s", run_of("a", bytes))) };
    utter_writer *writer;
    TRY(utter_writer_open_file(scratch_path("a.wav"), 8000, &options, &writer));
    utter_writer_free(writer);
    return UTTER_OK;
}

static utter_status open_array(int width, int header_bytes)
{
    const char *path = scratch_path("wide.npy");
    const char *header = KEPT("{'descr': '|u1', 'fortran_order': False, 'shape': (%d, 1)}", width);
    char *bytes = string_printf("\x93NUMPY\1???%-*s%*s", header_bytes, header, width, "");
    const size_t size = strlen(bytes);
    bytes[7] = 0;
    memcpy(bytes + 8, &(uint16_t){ header_bytes }, sizeof(uint16_t));
    write_file(path, keep_until_exit(bytes), size);

    input_file *file;
    flow *chain = NULL;
    assert_ok(input_file_open(path, NULL, &file));
    const utter_status status = flow_from_array_file(&chain, file, 0, 0, &(array_shape){ 0 });
    flow_free(chain);
    input_file_free(file);
    return status;
}

static utter_status array_width(int width)
{
    return open_array(width, 100);
}

static utter_status array_header(int bytes)
{
    return open_array(1, bytes);
}

static int accents_kept(int count)
{
    return count_of_words(words_of(KEPT("q%s", run_of("\u0301", count)), SPEAKING()), "\u0301");
}

TEST(text_and_options)
{
    assert_int_equal(accents_kept(30), 30);
    assert_int_equal(accents_kept(31), 30);
    assert_limit(phoneme_block, 400, UTTER_ELIMIT, "400 characters");
    assert_ok(nested_html(256));
    assert_fails(nested_html(258), UTTER_ELIMIT, "256 deep"); /* Some libxml2 take one more. */
    assert_limit(ssml_attribute, 400, UTTER_EFORMAT, "400 bytes");
    assert_limit(ssml_break, 60000, UTTER_EFORMAT, "60s");
    assert_limit(lexicon_word, 100, UTTER_ELIMIT, "100 bytes");
    assert_limit(lexicon_reading, 200, UTTER_ELIMIT, "200 of reading");
    assert_limit(voice_text, 65536, UTTER_ELIMIT, "65536 characters");
    assert_limit(tag, 255, UTTER_EINVAL, "255 bytes");
    assert_limit(array_width, 65536, UTTER_EFORMAT, "65537");
    assert_limit(array_header, 10000, UTTER_EFORMAT, "10000 bytes");
}

/* ---- With a model, whose networks need not run ----------------------------------------------- */

static utter_status (*real_run)(backend *, const op_job *, int, const atomic_bool *);

static utter_status refuse_to_run(backend *b, const op_job *jobs, int count,
                                  const atomic_bool *flag)
{
    (void)b, (void)jobs, (void)count, (void)flag;
    return UTTER_ECANCELLED;
}

static void stop_networks(void)
{
    real_run = model->backend->run;
    model->backend->run = refuse_to_run;
}

/* Input that reached a network has passed. */
static utter_status restart_networks(utter_status status)
{
    model->backend->run = real_run;
    return status == UTTER_ECANCELLED ? UTTER_OK : status;
}

static utter_status start_raw(const char *text, uint64_t flags)
{
    utter_stream *stream;
    TRY(start_saying(&current, model, text, SPEAKING(.flags = UTTER_SPEAK_RAW | flags), &stream));
    stop_networks();
    const utter_status status = restart_networks(digest_stream(stream, &(sound_digest){ 0 }));
    utter_stream_free(stream);
    return status;
}

static utter_status raw_characters(int count) /* of which few are spoken */
{
    return start_raw(text_of_size("a", " ", "a", count), 0);
}

static utter_status raw_phonemes(int count)
{
    return start_raw(run_of("a", count), UTTER_SPEAK_PHONEMES);
}

static utter_status raw_decomposed_phonemes(int count)
{
    return start_raw(KEPT("ç%s", run_of("a", count - 2)), UTTER_SPEAK_PHONEMES);
}

static utter_status raw_tokens(int count)
{
    return start_raw(run_of("q", count), 0);
}

static utter_status mixed_voices(int count)
{
    utter_stream *stream;
    const char *mix = KEPT("%saf_bella", run_of("af_heart,", count - 1));
    TRY(utter_stream_open(model, &SPEAKING(.voice = mix), &stream));
    utter_stream_free(stream);
    return UTTER_OK;
}

static utter_status clone_at(int samples, int rate)
{
    float *sound = calloc(samples, sizeof *sound);
    require(sound);
    *sound = 1;
    utter_voice *voice;
    stop_networks();
    const utter_status status = utter_voice_from_samples(model, sound, samples, rate, NULL, &voice);
    utter_voice_free(voice);
    free(sound);
    return restart_networks(status);
}

static utter_status clip_at_22050(int samples)
{
    return clone_at(samples, 22050);
}

static utter_status clip_at_24000(int samples)
{
    return clone_at(samples, 24000);
}

static utter_status input_rate(int hertz) /* negative for the lower limit */
{
    return clone_at(1000, abs(hertz));
}

static utter_status threads(int count)
{
    utter_model_options read;
    return model_options_read(&read, &(utter_model_options){ sizeof read, .threads = count });
}

static int pieces_of_sentence(int characters)
{
    utter_reader *reader;
    assert_ok(utter_reader_open(model, NULL, &reader));
    assert_ok(utter_reader_write(reader, text_of_size("So", " on", "o.", characters), characters));
    assert_ok(utter_reader_end(reader));
    int count = -1;
    for (const char *words = ""; words; count++)
        assert_ok(utter_reader_read(reader, &words));
    utter_reader_free(reader);
    return count;
}

static void assert_split_past(int characters)
{
    assert_int_equal(pieces_of_sentence(characters), 1);
    assert_int_equal(pieces_of_sentence(characters + 3), 2);
}

/* Kokoro's first network decides the durations. With all its results high, each of the tiny one's
 * ids lasts 6 frames at a speed of 1, so only a pace that is not allowed reaches the limit. */
static void (*real_copy)(backend *, void *, const void *, size_t, copy_direction);

static void copy_high(backend *b, void *to, const void *from, size_t bytes, copy_direction way)
{
    real_copy(b, to, from, bytes, way);
    if (way != COPY_OUT) return;
    for (size_t i = 0; i < bytes / sizeof(float); i++)
        ((float *)to)[i] = 100;
    b->run = refuse_to_run;
}

static utter_status ids_of_24_frames(int count)
{
    utter_stream *stream;
    const utter_speak_options options =
        SPEAKING(.speed = 0.25f, .flags = UTTER_SPEAK_RAW | UTTER_SPEAK_PHONEMES);
    model->speech->slowest_pace = options.speed;
    assert_ok(utter_speak(model, run_of("a", count - 2), &options, &stream));
    real_run = model->backend->run, real_copy = model->backend->copy;
    model->backend->copy = copy_high;
    const utter_status status = restart_networks(digest_stream(stream, &(sound_digest){ 0 }));
    model->backend->copy = real_copy;
    utter_stream_free(stream);
    return status;
}

TEST(piper)
{
    use(PIPER);
    assert_split_past(400);
    assert_limit(raw_characters, 4000, UTTER_ELIMIT, "4000 characters");
    assert_limit(raw_decomposed_phonemes, 4000, UTTER_ELIMIT, "4000 phonemes");
    assert_limit(threads, 256, UTTER_EINVAL, "256");
}

TEST(kokoro)
{
    use(KOKORO);
    assert_split_past(400);
    assert_limit(raw_characters, 1020, UTTER_ELIMIT, "1020 characters");
    assert_limit(raw_phonemes, 510, UTTER_ELIMIT, "510 phonemes");
    assert_limit(ids_of_24_frames, 8192 / 24, UTTER_ELIMIT, "over 204 s");
    assert_limit(mixed_voices, 64, UTTER_ELIMIT, "64 voices");
}

TEST(valle)
{
    use(VALLE);
    assert_split_past(160);
    assert_limit(raw_phonemes, 1000, UTTER_ELIMIT, "1000 characters");
    assert_limit(clip_at_24000, 30 * 24000, UTTER_ELIMIT, "at most 30.0 s");
    assert_limit(input_rate, 768000, UTTER_EINVAL, "768000");
    assert_limit(input_rate, -1000, UTTER_EINVAL, "1000 to");
}

TEST(tortoise)
{
    use(TORTOISE);
    assert_split_past(200);
    assert_limit(raw_characters, 2000, UTTER_ELIMIT, "2000 characters");
    assert_limit(raw_tokens, 398, UTTER_ELIMIT, "398 at once");
    assert_limit(clip_at_22050, 120 * 22050, UTTER_ELIMIT, "at most 120.0 s");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_and_options), cmocka_unit_test(piper),
        cmocka_unit_test(kokoro),           cmocka_unit_test(valle),
        cmocka_unit_test(tortoise),
    };
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    utter_model_close(model);
    return failed;
}
