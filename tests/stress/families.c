/* What every family that speaks must stand: odd input, NaN from its networks, and cancelling. */
#include <math.h>
#include <string.h>

#include "backends/cpu/cpu.h"
#include "load/model.h"
#include "stress/speakers.h"

static speaker speakers[SPEAKERS];
static utter_model *models[SPEAKERS];

static const speaker_id FAMILIES[] = { PIPER, KOKORO, DIA, VALLE, TORTOISE };
static const speaker_id CLONERS[] = { DIA, VALLE, TORTOISE };

/* ---- Text and recordings that are hardly speech ---------------------------------------------- */

static utter_status say(speaker_id id, const char *text, const utter_voice *voice, size_t *count)
{
    sound_digest sound = { 0 };
    const utter_status status =
        try_saying(&speakers[id], models[id], text, SPEAKING(.cloned = voice), &sound);
    *count = sound.count;
    return status;
}

TEST(text_without_words_gives_a_message_or_a_moment_of_silence)
{
    for (const speaker_id *id = FAMILIES; id < FAMILIES + COUNT_OF(FAMILIES); id++) {
        size_t count;
        assert_fails(say(*id, "", NULL, &count), UTTER_EEMPTY, "; ");
        assert_fails(say(*id, "\uFEFF \r\n\t", NULL, &count), UTTER_EEMPTY, "; ");
        for (const char *const *bad = LIST("caf\xE9", "a\xED\xA0\x80", "\xC0\x80"); *bad; bad++)
            assert_fails(say(*id, *bad, NULL, &count), UTTER_EFORMAT, "UTF-8");
        assert_ok(say(*id, "?! … — (\"*\") ,,,", NULL, &count));
        assert_int_equal(count, utter_model_sample_rate(models[*id]) / 10);
    }
}

TEST(mixed_scripts_are_spoken)
{
    for (const speaker_id *id = FAMILIES; id < FAMILIES + COUNT_OF(FAMILIES); id++) {
        size_t count;
        assert_ok(say(*id, "a да ع 中 🍲 e\u0301\u200D\u202E", NULL, &count));
        require(count > 0);
    }
}

/* The front end cuts it alike throughout, so the first sound stands for the rest. */
TEST(a_word_of_10000_letters_is_spoken_in_parts)
{
    const char *word = repeated("w", 10000);
    for (const speaker_id *id = FAMILIES; id < FAMILIES + COUNT_OF(FAMILIES); id++) {
        utter_stream *stream;
        size_t count;
        assert_ok(start_saying(&speakers[*id], models[*id], word, SPEAKING(), &stream));
        assert_ok(utter_stream_read(stream, (float[256]){ 0 }, 256, &count));
        require(count > 0);
        utter_stream_free(stream);

        utter_reader *reader;
        assert_ok(utter_reader_open(models[*id], NULL, &reader));
        assert_ok(utter_reader_write(reader, word, strlen(word)));
        assert_ok(utter_reader_end(reader));
        size_t letters = 0;
        for (const char *part = ""; part;) {
            letters += count_of_words(part, "w");
            require(strlen(part) <= 400);
            assert_ok(utter_reader_read(reader, &part));
        }
        assert_int_equal(letters, 10000);
        utter_reader_free(reader);
    }
}

static utter_status clone_and_say(speaker_id id, const char *path)
{
    utter_voice *voice;
    size_t count;
    TRY(utter_voice_open(models[id], LIST(path), "Ah.", &voice));
    const utter_status status = say(id, "Hi.", voice, &count);
    utter_voice_free(voice);
    require(status != UTTER_OK || count > 0);
    return status;
}

static const char *recording_of(const char *name, size_t count, float scale)
{
    const char *path = scratch_path("%s", name);
    save_audio(path, random_rows(1, count, 1, scale), 16000);
    return path;
}

TEST(a_recording_is_cloned_or_refused)
{
    const char *cut = recording_of("cut.wav", 100, 0.5f);
    buffer whole = read_file(cut);
    write_file(cut, whole.data, whole.size - 200);
    buffer_free(&whole);
    for (const speaker_id *id = CLONERS; id < CLONERS + COUNT_OF(CLONERS); id++) {
        assert_fails(clone_and_say(*id, write_text("empty.wav", "")), UTTER_EEMPTY, "empty");
        assert_fails(clone_and_say(*id, recording_of("none.wav", 0, 1)), UTTER_EEMPTY, "; ");
        assert_fails(clone_and_say(*id, recording_of("silent.wav", 100, 0)), UTTER_EEMPTY,
                     "silent");
        assert_fails(clone_and_say(*id, cut), UTTER_EFORMAT, "cut.wav");
        assert_ok(clone_and_say(*id, recording_of("clipped.wav", 100, 1000)));
        assert_ok(clone_and_say(*id, recording_of("click.wav", 3, 1)));
        const utter_status status = clone_and_say(*id, recording_of("huge.wav", 100, 3e38f));
        if (status != UTTER_OK) assert_fails(status, UTTER_EFORMAT, "; ");
    }
}

/* ---- NaN ------------------------------------------------------------------------------------- */

enum { MOST_OUTPUTS = 64 };

static backend real;
static const tensor *last_op, *outputs[MOST_OUTPUTS];
static int output_count, spoiled;
static bool is_prefill; /* which fills a cache, and whose one row of output nobody reads */

static utter_status run_and_note(backend *b, const op_job *jobs, int count, const atomic_bool *flag)
{
    const op_job *last = &jobs[count - 1];
    last_op = last->op;
    is_prefill = last_op->op == OP_LAYER_NORM && last->sequences.count == 1 &&
                 last->sequences.items->unread == last->rows - 1;
    return (real.run)(b, jobs, count, flag);
}

/* An output is known by the op that ran last before it was read. */
static void copy_and_spoil(backend *b, void *to, const void *from, size_t bytes, copy_direction way)
{
    real.copy(b, to, from, bytes, way);
    if (way != COPY_OUT || is_prefill || last_op->op == OP_STORE_KV || last_op->op == OP_ARGMAX)
        return;
    int index = 0;
    while (index < output_count && outputs[index] != last_op)
        index++;
    require(index < MOST_OUTPUTS);
    if (index == output_count) outputs[output_count++] = last_op;
    for (size_t i = 0; index == spoiled && i < bytes / sizeof(float); i++)
        ((float *)to)[i] = NAN;
}

/* NaN in a file is refused as it is read, but finite weights can still overflow. */
TEST(nan_from_any_network_is_an_error)
{
    for (speaker_id id = 0; id < SPEAKERS; id++) {
        const speaker s = speakers[id];
        const utter_model *model = models[id];
        real.run = model->backend->run, real.copy = model->backend->copy;
        model->backend->run = run_and_note, model->backend->copy = copy_and_spoil;

        output_count = 0, spoiled = -1;
        sound_digest sound;
        assert_ok(try_saying(&s, model, "Hi.", SPEAKING(), &sound));
        require(output_count >= 2);
        for (spoiled = 0; spoiled < output_count; spoiled++) {
            const utter_status status = try_saying(&s, model, "Hi.", SPEAKING(), &sound);
            if (status != UTTER_EFORMAT)
                fail_test("%s, output %d: status %d", s.name, spoiled, status);
        }
        model->backend->run = real.run, model->backend->copy = real.copy;
    }
}

/* ---- Cancelling ------------------------------------------------------------------------------ */

static utter_stream *watched;
static int steps, last_step;

static utter_status run_and_cancel(backend *b, const op_job *jobs, int count,
                                   const atomic_bool *flag)
{
    if (!watched) return (real.run)(b, jobs, count, flag); /* It is being opened. */
    if (++steps == last_step) utter_stream_cancel(watched);
    require(flag && (!last_step || steps <= last_step));
    return (real.run)(b, jobs, count, flag);
}

static utter_status say_until(const speaker *s, const utter_model *model, int step,
                              sound_digest *sound)
{
    utter_stream *opened;
    assert_ok(start_saying(s, model, "Hi.", SPEAKING(), &opened));
    watched = opened, steps = 0, last_step = step;
    const utter_status status = digest_stream(watched, sound);
    if (step) assert_fails(digest_stream(watched, sound), UTTER_ECANCELLED, "cancelled");
    utter_stream_free(watched);
    watched = NULL;
    return status;
}

/* How soon work stops is counted, not timed: the stream's flag must reach every step. */
TEST(any_step_of_any_model_is_the_last)
{
    enum { TRIALS = 5 };
    for (speaker_id id = 0; id < SPEAKERS; id++) {
        const speaker s = speakers[id];
        const utter_model *model = models[id];
        real.run = model->backend->run;
        model->backend->run = run_and_cancel;

        sound_digest want, got;
        assert_ok(say_until(&s, model, 0, &want));
        const int all = steps;
        for (int trial = 0; trial < TRIALS; trial++)
            assert_fails(say_until(&s, model, 1 + (all - 1) * trial / (TRIALS - 1), &got),
                         UTTER_ECANCELLED, "cancelled");
        assert_ok(say_until(&s, model, 0, &got));
        require(digests_equal(want, got));
        model->backend->run = real.run;
    }
}

/* One product of a large model can take a second. Here an op's first task sets the flag, by way of
 * the history that it restores. */
TEST(a_product_stops_between_its_tasks)
{
    enum { ROWS = 2000, WIDTH = 64 };
    backend *b;
    assert_ok(cpu_backend_open(1, &b));
    conv_layer layer = {
        .shape = { .inputs = WIDTH, .outputs = WIDTH, .taps = 1, .dilation = 1, .stride = 1 }
    };
    assert_ok(
        b->load_conv(b, &layer, TYPE_BIT(TYPE_F32), random_rows(1, WIDTH, WIDTH, 1).values, NULL));
    graph *g = graph_new();
    const tensor *product = op_conv(g, &layer, op_input(g, WIDTH), (conv_extras){ 0 });
    assert_ok(graph_status(g));

    atomic_bool flag = false;
    float *out = kept_rows(ROWS, WIDTH), *in = (float *)random_rows(2, ROWS, WIDTH, 1).values;
    const op_job j = { product, .rows = ROWS,
                       .out = { .data = out, .length = ROWS, .stride = WIDTH },
                       .in = { { .data = in, .length = ROWS, .stride = WIDTH } },
                       .restore = { &flag, &(bool){ true }, sizeof flag } };
    assert_fails((b->run)(b, &j, 1, &flag), UTTER_ECANCELLED, "cancelled");
    require(out[0] != 0 && out[ROWS / 4 * WIDTH] == 0);
    graph_free(g);
    b->close(b);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_without_words_gives_a_message_or_a_moment_of_silence),
        cmocka_unit_test(mixed_scripts_are_spoken),
        cmocka_unit_test(a_word_of_10000_letters_is_spoken_in_parts),
        cmocka_unit_test(a_recording_is_cloned_or_refused),
        cmocka_unit_test(nan_from_any_network_is_an_error),
        cmocka_unit_test(any_step_of_any_model_is_the_last),
        cmocka_unit_test(a_product_stops_between_its_tasks),
    };
    for (speaker_id id = 0; id < SPEAKERS; id++) {
        speakers[id] = speaker_at(id);
        assert_ok(try_open_speaker(&speakers[id], &models[id]));
    }
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    for (speaker_id id = 0; id < SPEAKERS; id++)
        utter_model_close(models[id]);
    return failed;
}
