/* No output replaces an input, and a mistake costs no download. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/text_models.h"
#include "dia/tiny_dia.h"
#include "documents/epubs.h"
#include "support/mock_hub.h"
#include "support/tiny_voice.h"

#define SAY "say -m v.onnx "
#define DIA "-m dia --part codec=dac "
#define SUMS "find . -type f -exec cksum {} + | sort"
#define REPLACES "would replace the input"
#define SHARED "would both be written"

typedef struct {
    const char *arguments, *words;
    int status;
} mistake;

static void assert_refused(const mistake *cases, size_t count)
{
    const char *before = KEPT("%s", run_ok(SUMS)->output.data);
    for (const mistake *m = cases; m < cases + count; m++) {
        assert_one_line(run("utter %s", m->arguments), m->status, m->words);
        assert_string_equal(run_ok(SUMS)->output.data, before);
    }
}

static void save_inputs(void)
{
    save_audio("me.wav", dac_audio(), 44100);
    write_book("a.epub", LIST("Hi"));
    run_ok("echo Hi. > in.txt; echo 'a = b' > words.json; cp me.wav me2.wav; mkdir clips; "
           "cp me.wav clips; cp \"$PIPER\" v.onnx; cp \"$PIPER.json\" v.onnx.json; "
           "cp '" TESTS_DIR "/data/dia/hello.v1.voice' me.voice; chmod u+w me.voice");
}

static void copy_models(void)
{
    run_ok("cp -r \"$DIA\" dia; cp -r \"$DAC\" dac; cp -r \"$PARALLEL\" neox; "
           "utter convert v.onnx -o v.gguf");
}

TEST(no_command_writes_over_what_it_reads)
{
    static const mistake cases[] = {
        { "convert v.gguf -o v.gguf", REPLACES, 2 },
        { "convert v.gguf -o soft.gguf", REPLACES, 2 },
        { "convert soft.gguf -o hard.gguf", REPLACES, 2 },
        { "convert v.gguf -o - >> v.gguf", REPLACES, 2 },
        { "convert shards -o shard.gguf", REPLACES, 2 },
        { SAY "-f in.txt -o in.txt --format wav", REPLACES, 2 },
        { SAY "-o in.txt --format wav < in.txt", REPLACES, 2 },
        { SAY "-f in.txt >> in.txt", REPLACES, 2 },
        { SAY "-f words.json -o a.wav --subtitles words.json", REPLACES, 2 },
        { SAY "Hi --lexicon words.json -o a.wav --subtitles ./words.json", REPLACES, 2 },
        { SAY "Hi -o a.wav --subtitles v.onnx.json", REPLACES, 2 },
        { SAY "Hi --part config=words.json -o a.wav --subtitles words.json", REPLACES, 2 },
        { SAY "-f a.epub -o a.epub --format wav", REPLACES, 2 },
        { SAY "-f a.epub --chapters list >> a.epub", REPLACES, 2 },
        { SAY "Hi -o a.srt --format wav --subtitles clips/../a.srt", SHARED, 2 },
        { SAY "Hi -o dangling.wav --subtitles a.srt", SHARED, 2 },
        { SAY "Hi --subtitles words.json >> words.json", SHARED, 2 },
        { "say Hi " DIA "-o a.npy --format wav --codes a.npy", SHARED, 2 },
        { "say Hi " DIA "--codes /dev/stdout", SHARED, 2 },
        { "say Hi " DIA "-o a.wav --codes codec.npy", REPLACES, 2 },
        { "say Hi " DIA "-o a.wav --subtitles dac/config.json", REPLACES, 2 },
        { "say Hi " DIA "--voice me.voice -o me.voice --format wav", REPLACES, 2 },
        { "say Hi -m tortoise --voice clips -o clips/me.wav", REPLACES, 2 },
        { "say Hi -m kokoro --voice af_sky,in.txt:2 -o in.txt --format wav", REPLACES, 2 },
        { "say -f a.epub -m tortoise --voice 'book/001 Hi.mp3' -o book", REPLACES, 2 },
        { "denoise me.wav -m vall-e -o me.wav", REPLACES, 2 },
        { "transcribe me.wav -m vall-e >> me.wav", REPLACES, 2 },
        { "voice me.voice " DIA "-o me.voice", REPLACES, 2 },
        { "voice me.wav -m v.gguf -o v.gguf", "not a saved voice", 2 },
        { "voice -o me.wav me2.wav " DIA "--voice-text Ah.", "not a saved voice", 2 },
        { "encode me.wav -m dac -o codec.npy", REPLACES, 2 },
        { "encode - -m dac -o me.wav --format npy < me.wav", REPLACES, 2 },
        { "encode me.wav -m dac >> me.wav", REPLACES, 2 },
        { "text -f in.txt >> in.txt", REPLACES, 2 },
        { "tokenize -m neox Hi >> neox/tokenizer.json", REPLACES, 2 },
        { "complete -m neox -i < in.txt >> in.txt", REPLACES, 2 },
    };
    save_inputs();
    copy_models();
    run_ok("ln -s v.gguf soft.gguf; ln v.gguf hard.gguf; ln -s a.srt dangling.wav; "
           "ln -s dac/model.safetensors codec.npy; cp -r neox shards; cd shards; "
           "mv model.safetensors one.safetensors; ln one.safetensors ../shard.gguf; "
           "echo '{\"weight_map\": {\"a\": \"one.safetensors\"}}' > model.safetensors.index.json");
    run_ok("utter " SAY "-f a.epub -o book");
    assert_refused(cases, COUNT_OF(cases));
}

TEST(what_loses_nothing_is_allowed)
{
    save_inputs();
    copy_models();
    run_ok("utter complete -m neox -n 3 -f in.txt >> in.txt && test $(wc -c < in.txt) -gt 4");
    run_ok("utter say Hi " DIA "--set max_tokens=20 -o /dev/null --codes /dev/null");
    run_ok("utter " SAY "Hi -o in.txt --format wav < in.txt");
    run_ok("truncate -s 99 me.voice; touch new; for f in me.voice new; do "
           "utter voice me.wav " DIA "--voice-text Ah. -o $f || exit; done; cmp me.voice new");
}

TEST(a_fifo_is_opened_once)
{
    save_inputs();
    run_ok("mkfifo a.srt; { timeout 20 cat a.srt > got & } ; "
           "timeout 20 utter " SAY "Hi -o a.wav --subtitles a.srt && wait $! && grep Hi got");
}

TEST(only_the_values_in_a_generation_config_remake_a_book)
{
    static const char *const configs[] = { NULL, "{\"top_k\": 50}", "{\"top_k\": 5}" };
    save_inputs();
    copy_models();
    const char *manifests[COUNT_OF(configs)];
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        if (configs[i]) write_file("dia/generation_config.json", configs[i], strlen(configs[i]));
        run_ok("utter say -f a.epub -m ./dia --part codec=./dac --set max_tokens=20 -o book");
        manifests[i] = KEPT("%s", run_ok("cat book/.utter-book.json")->output.data);
    }
    assert_string_equal(manifests[0], manifests[1]);
    assert_string_not_equal(manifests[1], manifests[2]);
}

TEST(the_files_of_the_hubs_cache_are_inputs)
{
    static const mistake cases[] = {
        { "say Hi -m a/b -o a.wav --subtitles hub/*/snapshots/*/v.onnx.json", "downloaded", 2 },
        { "say Hi -m a/b -o a.wav --subtitles hard.json", REPLACES, 2 },
        { SAY "Hi -o a.wav --subtitles hub/*/snapshots/*/v.onnx.json", "downloaded", 2 },
    };
    save_inputs();
    mock_hub *hub = mock_hub_start();
    for (const char *const *name = LIST("v.onnx", "v.onnx.json"); *name; name++) {
        buffer bytes = read_file(*name);
        mock_hub_add(hub, "a/b", *name, bytes.data, bytes.size, false);
        buffer_free(&bytes);
    }
    setenv("HF_HUB_CACHE", "hub", 1);
    run_ok("utter pull a/b && ln -L hub/*/snapshots/*/v.onnx.json hard.json");
    assert_refused(cases, COUNT_OF(cases));
    mock_hub_stop(hub);
}

TEST(the_library_keeps_its_callers_inputs)
{
    save_inputs();
    copy_models();
    run_ok("ln -s dac/model.safetensors codec.npy; ln me.wav me.npy");
    const char *before = KEPT("%s", run_ok(SUMS)->output.data);
    assert_fails(utter_convert("v.gguf", NULL, "./v.gguf"), UTTER_EINVAL, REPLACES);

    utter_model *model;
    uint32_t forms = 0;
    assert_ok(utter_model_open("dac", NULL, &model));
    assert_fails(utter_code_file(model, "me.wav", "me.npy", NULL), UTTER_EINVAL, REPLACES);
    assert_fails(utter_check_file("me.wav", "me.npy", NULL, &forms, &forms), UTTER_EINVAL,
                 REPLACES);
    require(chdir("clips") == 0);
    assert_fails(utter_code_file(model, "me.wav", "../codec.npy", NULL), UTTER_EINVAL, REPLACES);
    require(chdir("..") == 0);
    utter_model_close(model);

    utter_stream *stream;
    utter_voice *voice;
    assert_ok(try_open_dia("dia", "codec=dac", 1, UTTER_PRECISION_AUTO, &model));
    assert_fails(utter_stream_open(model, &SPEAKING(.codes_file = "codec.npy"), &stream),
                 UTTER_EINVAL, REPLACES);
    assert_ok(utter_voice_open(model, LIST("me.voice"), NULL, &voice));
    for (const char *const *path = LIST("me.wav", "v.gguf", "in.txt", "codec.npy"); *path; path++)
        assert_fails(utter_voice_save(voice, *path), UTTER_EINVAL, "not a saved voice");
    utter_voice_free(voice);
    utter_model_close(model);
    assert_string_equal(run_ok(SUMS)->output.data, before);
}

/* The hub is off, so a mistake that waited for a download would be reported as that. */
TEST(a_mistake_is_told_before_any_download)
{
    static const mistake cases[] = {
        { "say Hi -m tortoise --voice nope.wav", "cannot read nope.wav", 1 },
        { "say Hi -m tortoise --voice nope", "cannot read nope", 1 },
        { "say Hi -m some/model.v2 --voice nope.wav", "cannot read nope.wav", 1 },
        { "say Hi -m vall-e --voice in.txt", "in.txt", 1 },
        { "say Hi -m vall-e --voice clips", "clips", 1 },
        { "say Hi -m vall-e --voice me.voice", "a voice for dia models", 1 },
        { "say Hi -m dia --voice me.wav --voice-text ''", "--voice-text", 2 },
        { "say Hi -m dia --voice me.voice --voice-text Ah", "give it alone", 2 },
        { "say Hi --voice me.wav", "do not clone", 1 },
        { "say Hi -m kokoro --voice af_hart", "\"af_heart\"", 1 },
        { "say Hi -m kokoro --voice af_sky,nope.pt:2", "cannot read nope.pt", 1 },
        { "say Hi -m dia --lexicon nope", "nope", 1 },
        { "say Hi -m dia --raw --lexicon words.json", "no markup or lexicon", 2 },
        { "say -m dia -f empty", "empty is empty", 1 },
        { "say Hi -m dia --set noise_w=1", "no setting \"noise_w\"", 2 },
        { "say Hi -m dia --codes no/a.npy", "cannot write no/a.npy", 1 },
        { "say Hi -m dia --codes a.txt", "end it with .npy", 2 },
        { "say Hi -m dia --part codec=nope.safetensors", "for the part codec", 1 },
        { "say Hi -m vall-e --part codec=encodec --part vocoder=./nope", "nope", 1 },
        { "say Hi -m a/b/c.gguf --part config=nope", "nope", 1 },
        { "say Hi -m dia --voice long.wav --voice-text Ah", "at most 25.0 s", 1 },
        { "say Hi -m vall-e --voice long.wav", "at most 30.0 s", 1 },
        { "voice me.wav long.wav -m tortoise -o a.voice", "at most 120.0 s", 1 },
        { "say Hi -m dia --language fr", "no language \"fr\"", 1 },
        { "say Hi -m tortoise --language fr", "no language \"fr\"", 1 },
        { "say Hi -m vall-e --language cy", "no language \"cy\"", 1 },
        { "say Hi -m kokoro --language cy", "no language \"cy\"", 1 },
        { "say Hi -m dia --phonemes", "not phonemes", 1 },
        { "say Hi -m tortoise --phonemes", "not phonemes", 1 },
        { "say Hi -m kokoro --precision q4", "no 8-bit or 4-bit form", 1 },
        { "encode me.wav -m dac --precision q8 -o a.npy", "no 8-bit or 4-bit form", 1 },
        { "say Hi -m pythia-160m", "do not speak", 1 },
        { "say -f a.epub -m dia -o no/book", "cannot write no/book", 1 },
        { "say -f a.epub -m dia -o book --format pcm", "files with tags", 2 },
        { "say -f a.epub -m dia -o clips", "001 Hi.mp3 is not listed", 2 },
        { "say -f a.epub -m dia -o book --voice nope.wav", "cannot read nope.wav", 1 },
        { "bench -m tortoise --voice nope.wav", "cannot read nope.wav", 1 },
        { "voice me.wav -m dia -o a.voice --voice-text ''", "--voice-text", 2 },
        { "voice me.wav in.txt -m tortoise -o a.voice", "in.txt", 1 },
        { "voice me.wav -m tortoise -o clips", "it is a folder", 1 },
        { "voice me.wav -m kokoro -o a.voice", "do not clone", 1 },
        { "denoise in.txt -m vall-e -o a.wav", "in.txt", 1 },
        { "transcribe me.wav -m dia", "not taught to transcribe", 1 },
        { "complete Hi -m dia", "do not work on text", 1 },
        { "perplexity Hi -m tortoise", "do not work on text", 1 },
        { "text Hi -m dac", "do not speak", 1 },
        { "encode me.wav -m dac --set bandwidth=6 -o a.npy", "\"bandwidth\"", 2 },
        { "convert dia --part codec=./nope -o a.gguf", "nope", 1 },
        { "serve -m dia -m kokoro --part model=nope", "cannot read nope", 1 },
    };
    save_inputs();
    utter_writer *writer;
    static const float second[8000];
    assert_ok(utter_writer_open_file("long.wav", COUNT_OF(second), NULL, &writer));
    for (int i = 0; i < 121; i++)
        assert_ok(utter_writer_write(writer, second, COUNT_OF(second)));
    assert_ok(utter_writer_finish(writer));
    utter_writer_free(writer);
    run_ok("touch empty; cp me.wav 'clips/001 Hi.mp3'");
    assert_refused(cases, COUNT_OF(cases));
    assert_int_not_equal(access("book", F_OK), 0);
}

TEST(a_fault_in_the_text_stops_a_download_at_its_start)
{
    static const mistake cases[] = {
        { "say -m a/b/v.onnx -f latin.txt", "line 2 of the text is not valid UTF-8", 1 },
        { "say -m a/b/v.onnx '<speak><p></speak>'", "SSML", 1 },
    };
    mock_hub *hub = mock_hub_start();
    mock_hub_add(hub, "a/b", "v.onnx.json", "{}", 2, false);
    mock_hub_add(hub, "a/b", "v.onnx", "weights", 7, true);
    run_ok("printf 'Hi.\\ncaf\\351 ' > latin.txt");
    assert_refused(cases, COUNT_OF(cases));
    run_ok("! find \"$HF_HOME\" -name v.onnx | grep .");
    mock_hub_stop(hub);
}

int main(void)
{
    export_codecs();
    export_text_models();
    setenv("DIA", tiny_dia("tiny"), 1);
    setenv("PIPER", tiny_voice("medium"), 1);
    setenv("UTTER_CACHE", "off", 1);
    const struct CMUnitTest tests[] = {
        shell_test(no_command_writes_over_what_it_reads),
        shell_test(what_loses_nothing_is_allowed),
        shell_test(a_fifo_is_opened_once),
        shell_test(only_the_values_in_a_generation_config_remake_a_book),
        shell_test(the_files_of_the_hubs_cache_are_inputs),
        shell_test(the_library_keeps_its_callers_inputs),
        shell_test(a_mistake_is_told_before_any_download),
        shell_test(a_fault_in_the_text_stops_a_download_at_its_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
