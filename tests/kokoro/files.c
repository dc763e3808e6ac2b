/* The layouts of Kokoro's files, the hub, conversion and the command. */
#include <string.h>

#include "cli/shell.h"
#include "documents/epubs.h"
#include "kokoro/run.h"
#include "support/mock_hub.h"
#include "support/onnx_writer.h"

static rows sound_of(const char *path)
{
    tiny_kokoro();
    utter_model *model = open_model(path, 1, UTTER_PRECISION_F32);
    const utter_speak_options o = SPEAKING(.seed = 1, .speed = 4, .flags = UTTER_SPEAK_PHONEMES);
    const rows sound = speak_whole(model, "hˈI", o).samples;
    utter_model_close(model);
    return sound;
}

static const char *save_beside_voices(tensor_set all, const char *file)
{
    tiny_kokoro();
    return save_tensors(all, KEPT("tiny/%s", file));
}

static tensor_set with_prefixes(const char *format)
{
    tensor_set all = tensors_renamed(tiny_tensors("kokoro", "tiny"), "", "");
    for (checkpoint_tensor *t = all.items; t < all.items + all.count; t++) {
        const int length = (int)strcspn(t->name, ".");
        const bool is_decoder = strstr(t->name, "decoder.") == t->name;
        t->name = format ? KEPT("%.*s%s%s", length, t->name, format, t->name + length)
                         : KEPT("%s.%s", is_decoder ? "decoder" : "encoder", t->name);
    }
    return all;
}

/* The names of onnx-community's file. weights.onnx and kokoro.real have its nodes. */
static const char *tiny_onnx(void)
{
    tiny_kokoro();
    const tensor_set all = with_prefixes(NULL);
    buffer body = { 0 };
    for (const checkpoint_tensor *t = all.items; t < all.items + all.count; t++) {
        onnx_tensor stored = { t->name, ONNX_FLOAT, t->rank, .data = t->values,
                               .size = checkpoint_values(t) * sizeof(float) };
        memcpy(stored.dims, t->shape, sizeof stored.dims);
        onnx_add_tensor(&body, &stored);
    }
    const char *path = scratch_path("tiny/model.onnx");
    onnx_save(path, &body);
    return path;
}

static void every_layout_is_the_same_model(void **state)
{
    (void)state;
    const rows want = sound_of(tiny_kokoro());
    const char *wrapped = save_beside_voices(with_prefixes(".module"), "kokoro-v1_0.pth");
    assert_true(rows_equal(want, sound_of(wrapped)));
    assert_true(rows_equal(want, sound_of(scratch_path("tiny"))));
    assert_true(rows_equal(want, sound_of(tiny_onnx())));

    const char *converted = scratch_path("tiny/converted.gguf");
    const utter_model_options options = { sizeof options, .precision = UTTER_PRECISION_F32 };
    assert_ok(utter_convert(tiny_kokoro(), &options, converted));
    assert_true(rows_equal(want, sound_of(converted)));
}

/* The sample was converted from this file, in f32. */
static void a_file_of_version_1_opens(void **state)
{
    (void)state;
    const tensor_set plain = tensors_renamed(
        tensors_without(tiny_tensors("kokoro", "tiny"), "weight_g"), "weight_v", "weight");
    const char *from = save_beside_voices(tensors_periodic(plain), "periodic.pth");
    const char *sample = scratch_path("tiny/sample.gguf");
    run_ok("gzip -d < '" TESTS_DIR "/data/kokoro/tiny.v1.gguf.gz' > '%s'", sample);
    assert_true(rows_equal(sound_of(from), sound_of(sample)));
}

static void a_missing_or_misshapen_tensor_is_refused(void **state)
{
    (void)state;
    const tensor_set all = tiny_tensors("kokoro", "tiny");
    uint64_t random = 1;
    for (int i = 0; i < 16; i++) {
        const checkpoint_tensor *t = &all.items[test_random(&random) % all.count];
        if (strstr(t->name, ".norm.weight")) continue; /* It is optional. */
        const tensor_set damaged = i % 2 ? tensors_but(all, t - all.items)
                                         : tensors_resized(all, t->name, 0, t->shape[0] + 1);
        utter_model *model;
        assert_fails(utter_model_open(save_tensors(damaged, "bad.safetensors"), NULL, &model),
                     UTTER_EFORMAT, "check that");
    }
    static const char *const tables[] = { "bert.embeddings.position_embeddings.weight",
                                          "text_encoder.embedding.weight" };
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        const char *path = save_tensors(tensors_cut(all, tables[i], 0, 1), "bad.safetensors");
        assert_fails(utter_model_open(path, NULL, &(utter_model *){ 0 }), UTTER_EFORMAT,
                     "too few rows");
    }
}

static void publish(mock_hub *hub, const char *file, const char *path)
{
    buffer bytes = read_file(path);
    mock_hub_add(hub, KOKORO_REPO, file, bytes.data, bytes.size, true);
    buffer_free(&bytes);
}

#define SAY "utter say -m kokoro --seed 1 --speed 4 Go. "

static int stop_at_bella(void *user, const char *file, uint64_t done, uint64_t total)
{
    (void)user, (void)done, (void)total;
    return strcmp(file, "voices/af_bella.bin") == 0;
}

static void the_command_fetches_the_model_and_its_voices(void **state)
{
    (void)state;
    mock_hub *hub = mock_hub_start();
    publish(hub, "onnx/model.onnx", tiny_onnx());
    publish(hub, "voices/af_heart.bin", scratch_path("tiny/voices/af_heart.bin"));
    publish(hub, "voices/af_bella.bin", scratch_path("tiny/voices/af_bella.bin"));
    run_ok(SAY "-o heart.wav && utter models --downloaded | grep 'kokoro.*partly downloaded'");
    utter_model *model = open_model("kokoro", 1, UTTER_PRECISION_F32);
    utter_stream *stream;
    assert_fails(utter_stream_open(model, &SPEAKING(.voice = "af_bella", .progress = stop_at_bella),
                                   &stream),
                 UTTER_ECANCELLED, "af_bella.bin");
    utter_model_close(model);
    run_ok("utter pull kokoro");
    run_ok("HF_HUB_OFFLINE=1 " SAY "--voice af_bella -o bella.wav && ! cmp heart.wav bella.wav");
    run_ok(SAY "--voice '%s' -o file.wav && cmp file.wav bella.wav",
           scratch_path("tiny/voices/af_bella.bin"));
    assert_one_line(run(SAY "--voice am_adam -o a.wav"), 1, "am_adam.bin");
    assert_one_line(run(SAY "--precision q4 -o a.wav"), 1, "use the precision auto");
    mock_hub_stop(hub);
}

static void a_book_is_made_again_when_its_voice_s_file_changes(void **state)
{
    (void)state;
    write_book("book.epub", LIST("<p>Go.</p>"));
    for (int i = 0; i < 3; i++) {
        const process *p =
            run_ok("utter say -m '%s' --voice '%s' --speed 4 -f book.epub -o out --json",
                   tiny_kokoro(), save_voice("mine.bin", drawn_voice(i / 2, 0.5f)));
        assert_contains(&p->errors, i == 1 ? "\"chapters_kept\":1" : "\"chapters_kept\":0");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        shell_test(every_layout_is_the_same_model),
        shell_test(a_file_of_version_1_opens),
        shell_test(a_missing_or_misshapen_tensor_is_refused),
        shell_test(the_command_fetches_the_model_and_its_voices),
        shell_test(a_book_is_made_again_when_its_voice_s_file_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
