/* Which files make a codec, and which of them a job downloads and opens. */
#include <stdlib.h>
#include <string.h>

#include "cli/codec_models.h"
#include "support/ggml_writer.h"
#include "support/mock_hub.h"
#include "support/tensor_set.h"
#include "support/tiny_checkpoint.h"

#define OPTIONS(...) (&(utter_model_options){ .size = sizeof(utter_model_options), __VA_ARGS__ })
#define WAY(a, b, ...) OPTIONS(.from = (a), .to = (b), __VA_ARGS__)
#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define ACE_REPO "ACE-Step/Ace-Step1.5"

static mock_hub *hub;

static int start_hub(void **state)
{
    enter_fresh_folder(state);
    hub = mock_hub_start();
    run_ok("cp -R \"$ACE\" ace");
    return 0;
}

static int stop_hub(void **state)
{
    (void)state;
    mock_hub_stop(hub);
    return 0;
}

static const char *joined(const char *folder, const char *file)
{
    return keep_until_exit(string_printf("%s/%s", folder, file));
}

static void publish_ace_step(void)
{
    mock_hub_publish(hub, ACE_REPO, "ace",
                     LIST(ACE_MAIN, ACE_CONFIG, ACE_SILENCE, ACE_VAE, "vae/config.json",
                          "Qwen3-Embedding-0.6B/model.safetensors"));
}

static utter_status try_open(const char *name, const utter_model_options *options)
{
    utter_model *model;
    const utter_status status = utter_model_open(name, options, &model);
    utter_model_close(model);
    return status;
}

static void assert_family(const char *name, const char *want)
{
    utter_model *model = open_model(name, 1, UTTER_PRECISION_F32);
    assert_string_equal(utter_model_family(model), want);
    utter_model_close(model);
}

static const char *cached_files(void)
{
    return buffer_text(&run_ok("find \"$HF_HOME\" -path '*/snapshots/*' ! -type d ! -name '*.json' "
                               "| sed 's,.*/,,' | sort | tr '\\n' ' '")
                            ->output);
}

static void weights_alone_tell_their_family(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        { "dac", "small", "weights.pth" },
        { "encodec", "tiny", "encodec_24khz-d7cc33bc.th" },
        { "vocos", "tiny", "pytorch_model.bin" },
        { "acestep", "small-vae", "diffusion_pytorch_model.safetensors" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *want = i == 3 ? "ace-step" : cases[i][0];
        const tensor_set weights = tiny_tensors(cases[i][0], cases[i][1]);
        run_ok("mkdir %s && mv '%s' %s", want, save_tensors(weights, cases[i][2]), want);
        assert_family(joined(want, cases[i][2]), want);
        assert_family(want, want);
        write_file(joined(want, "config.json"), "{}", 2);
        assert_family(want, want);
        run_ok("echo '{\"model_type\": \"llama\", \"sampling_rate\": 1}' > %s/config.json", want);
        assert_family(joined(want, cases[i][2]), want);
    }
}

static void ace_step_opens_from_any_level_of_a_copy(void **state)
{
    (void)state;
    const utter_model_options *whole_way = WAY(UTTER_AUDIO, UTTER_CODES, );
    for (const char *const *name = LIST("ace", "ace/acestep-v15-turbo", "ace/acestep-v15-turbo/.",
                                        joined("ace", ACE_MAIN));
         *name; name++)
        assert_ok(try_open(*name, whole_way));

    assert_ok(try_open("ace/vae", WAY(UTTER_AUDIO, UTTER_LATENTS, )));
    assert_ok(try_open("ace/vae", WAY(UTTER_LATENTS, UTTER_AUDIO, )));
    assert_fails(try_open("ace/vae", whole_way), UTTER_EUNSUPPORTED, "model=PATH");

    run_ok("mv ace/vae vae");
    assert_ok(try_open("ace", WAY(UTTER_LATENTS, UTTER_CODES, )));
    assert_fails(try_open("ace", whole_way), UTTER_EUNSUPPORTED, "the part vae=PATH");
    assert_ok(try_open("ace", WAY(UTTER_AUDIO, UTTER_CODES, .parts = LIST("vae=" ACE_VAE))));
    assert_ok(try_open("ace", WAY(UTTER_AUDIO, UTTER_CODES, .parts = LIST("vae=vae"))));

    run_ok("mv vae ace && rm ace/" ACE_SILENCE);
    assert_fails(try_open("ace", whole_way), UTTER_EUNSUPPORTED, "silence=PATH");
    run_ok("echo damaged > ace/" ACE_MAIN);
    assert_ok(try_open("ace", WAY(UTTER_LATENTS, UTTER_AUDIO, )));
    run_ok("rm -r ace/acestep-v15-turbo");
    assert_ok(try_open("ace", NULL));
    assert_int_equal(mock_hub_count(hub).requests, 0);
}

static void only_the_parts_for_the_job_are_downloaded(void **state)
{
    (void)state;
    static const struct {
        uint32_t from, to;
        const char *files;
    } cases[] = {
        { UTTER_LATENTS, UTTER_AUDIO, "diffusion_pytorch_model.safetensors " },
        { UTTER_AUDIO, UTTER_LATENTS, "diffusion_pytorch_model.safetensors " },
        { UTTER_LATENTS, UTTER_CODES, "model.safetensors silence_latent.pt " },
        { UTTER_CODES, UTTER_HINTS, "model.safetensors " },
    };
    publish_ace_step();
    assert_fails(try_open("ace-step", WAY(UTTER_CODES, UTTER_AUDIO, )), UTTER_EUNSUPPORTED, "plan");
    assert_fails(try_open("ace-step", OPTIONS(.flags = UTTER_TOKENIZER_ONLY)), UTTER_EUNSUPPORTED,
                 "text");
    assert_fails(try_open(UTTER_DEFAULT_MODEL, WAY(UTTER_AUDIO, 0, )), UTTER_EUNSUPPORTED,
                 "not codecs");
    assert_int_equal(mock_hub_count(hub).requests, 0);

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const utter_model_options *way = WAY(cases[i].from, cases[i].to, );
        run_ok("rm -rf \"$HF_HOME/hub\"");
        assert_ok(try_open(i % 2 ? ACE_REPO : "ace-step", way));
        assert_string_equal(cached_files(), cases[i].files);
        mock_hub_behave(hub, (mock_hub_behaviour){ 0 });
        assert_ok(try_open(i % 2 ? "ace-step" : ACE_REPO, way));
        assert_int_equal(mock_hub_count(hub).requests, 0);
    }
    assert_ok(try_open(ACE_REPO, WAY(UTTER_AUDIO, UTTER_CODES, )));
}

#define IN_PIPELINE(folder) folder "/diffusion_pytorch_model.safetensors"

static void make_pipeline(void)
{
    const tensor_set dit = tiny_tensors("acestep", "tiny");
    const tensor_set silence = one_tensor((checkpoint_tensor){
        "silence_latent", WEIGHT_F32, 3, { 1, 20, 8 }, random_rows(1, 20, 8, 1).values });
    const tensor_set files[] = {
        tensors_renamed(tensors_without(dit, "detokenizer."), "tokenizer.", ""),
        tensors_renamed(tensors_with(dit, "detokenizer."), "detokenizer.", ""), silence, silence
    };
    const char *const *folder =
        LIST("audio_tokenizer", "audio_token_detokenizer", "condition_encoder", "transformer");
    for (size_t i = 0; i < COUNT_OF(files); i++)
        run_ok("mkdir -p pipeline/%s && mv '%s' " IN_PIPELINE("pipeline/%s"), folder[i],
               save_tensors(files[i], "part.safetensors"), folder[i]);
    run_ok("cp -R ace/vae pipeline && cp ace/" ACE_CONFIG " pipeline/audio_tokenizer");
}

static void assert_every_way_opens(const char *name)
{
    assert_ok(try_open(name, WAY(UTTER_LATENTS, UTTER_AUDIO, )));
    assert_ok(try_open(name, WAY(UTTER_AUDIO, UTTER_CODES, )));
    assert_ok(try_open(name, WAY(UTTER_CODES, UTTER_HINTS, )));
}

static void a_diffusers_pipeline_opens_from_its_root(void **state)
{
    (void)state;
    make_pipeline();
    assert_every_way_opens("pipeline");
    assert_ok(try_open("pipeline", WAY(UTTER_AUDIO, UTTER_CODES,
                                       .parts = LIST("model=pipeline/audio_tokenizer"))));

    mock_hub_publish(hub, "a/pipeline", "pipeline",
                     LIST(ACE_VAE, "audio_tokenizer/config.json", IN_PIPELINE("audio_tokenizer"),
                          IN_PIPELINE("audio_token_detokenizer"), IN_PIPELINE("condition_encoder"),
                          IN_PIPELINE("transformer")));
    assert_every_way_opens("a/pipeline");
    run_ok("! find \"$HF_HOME\" | grep /transformer/");
    mock_hub_behave(hub, (mock_hub_behaviour){ 0 });
    assert_every_way_opens("a/pipeline");
    assert_int_equal(mock_hub_count(hub).requests, 0);

    run_ok("rm -r pipeline/condition_encoder");
    assert_fails(try_open("pipeline", WAY(UTTER_AUDIO, UTTER_CODES, )), UTTER_EUNSUPPORTED,
                 "what is missing of the parts model=PATH and silence=PATH");
}

static void note_name(void *names, const utter_model_entry *entry)
{
    assert_ok(buffer_printf(names, "%s;", entry->name));
}

static void pulled_codecs_need_no_network(void **state)
{
    (void)state;
    const char *const *names = LIST("ace-step", "dac", "encodec", "vocos");
    publish_ace_step();
    mock_hub_publish(hub, "descript/dac_44khz", getenv("DAC"),
                     LIST("config.json", "model.safetensors"));
    mock_hub_publish(hub, "facebook/encodec_24khz", getenv("ENCODEC"),
                     LIST("config.json", "model.safetensors"));
    for (const char *const *repo = LIST("charactr/vocos-encodec-24khz", "a/b"); *repo; repo++)
        mock_hub_publish(hub, *repo, getenv("VOCOS"), LIST("config.yaml", "pytorch_model.bin"));
    mock_hub_publish(hub, "a/vae", "ace", LIST(ACE_VAE));
    for (const char *const *name = names; *name; name++)
        assert_ok(utter_pull(*name, NULL, NULL));
    assert_family("a/b", "vocos");
    assert_family("a/vae", "ace-step");

    mock_hub_behave(hub, (mock_hub_behaviour){ 0 });
    for (const char *const *name = names; *name; name++)
        assert_family(*name, *name);
    assert_family("a/b", "vocos");
    assert_int_equal(mock_hub_count(hub).requests, 0);
    setenv("HF_HUB_OFFLINE", "1", 1);
    assert_family("a/vae", "ace-step");

    buffer listed = { 0 };
    assert_ok(utter_list_models(UTTER_LIST_DOWNLOADED, note_name, &listed));
    assert_string_equal(listed.data, "ace-step;dac;encodec;vocos;");
    buffer_free(&listed);
}

static void a_port_s_gguf_files_go_together(void **state)
{
    (void)state;
    const tensor_set vae = tiny_tensors("acestep", "vae");
    const char *config =
        keep_until_exit(read_file(tiny_file("acestep", "vae", "config.json")).data);
    const ggml_key keys[] = { { "general.architecture", .text = "acestep-vae" },
                              { "acestep.config_json", .text = config } };
    ggml_save("vae.gguf", keys, COUNT_OF(keys), vae.items, vae.count, false);
    assert_ok(try_open("vae.gguf", WAY(UTTER_LATENTS, UTTER_AUDIO, )));

    assert_ok(utter_convert("ace", WAY(UTTER_LATENTS | UTTER_CODES, UTTER_CODES | UTTER_HINTS, ),
                            "dit.gguf"));
    assert_ok(try_open("dit.gguf", WAY(UTTER_LATENTS, UTTER_CODES, )));
    assert_fails(try_open("dit.gguf", WAY(UTTER_AUDIO, UTTER_CODES, )), UTTER_EUNSUPPORTED,
                 "the part vae=PATH");
    assert_ok(try_open("dit.gguf", WAY(UTTER_AUDIO, UTTER_CODES, .parts = LIST("vae=vae.gguf"))));
}

#define hub_test(function) cmocka_unit_test_setup_teardown(function, start_hub, stop_hub)

int main(void)
{
    const struct CMUnitTest tests[] = {
        hub_test(weights_alone_tell_their_family),
        hub_test(ace_step_opens_from_any_level_of_a_copy),
        hub_test(only_the_parts_for_the_job_are_downloaded),
        hub_test(a_diffusers_pipeline_opens_from_its_root),
        hub_test(pulled_codecs_need_no_network),
        hub_test(a_port_s_gguf_files_go_together),
    };
    export_codecs();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
