#include "acestep/tiny_files.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "codecs/acestep/acestep.h"
#include "support/checkpoint_writer.h"
#include "support/tiny_checkpoint.h"

#define DIT "acestep-v15-turbo"
#define VAE_FILE "vae/diffusion_pytorch_model.safetensors"

rows tiny_silence(void)
{
    return random_rows(23, TINY_SILENCE_FRAMES, TINY_LATENT_WIDTH, 1);
}

void save_silence(const char *path, rows silence)
{
    const int width = silence.width, frames = (int)silence.count, count = width * frames;
    buffer code = { 0 }, values = { 0 };
    for (int i = 0; i < count; i++)
        assert_ok(buffer_append(&values, &silence.values[i % frames * width + i / frames], 4));
    assert_ok(buffer_printf(&code, "\x80\x02"));
    pickle_put_tensor(
        &code, &(torch_tensor){
                   "FloatStorage", 0, count, 0, 3, { 1, width, frames }, { count, frames, 1 } });
    assert_ok(buffer_printf(&code, "."));
    torch_save_zip(path, &code, &values, 1, false);
    buffer_free(&code);
    buffer_free(&values);
}

static void link_file(const char *model, const char *file, const char *to)
{
    char from[4096];
    snprintf(from, sizeof from, "%s/%s", tiny_checkpoint("acestep", model), file);
    require(link(from, to) == 0);
}

#define AT(file) scratch_path("ace-step.%s.%s" file, tokenizer, vae)

const char *tiny_acestep(const char *tokenizer, const char *vae)
{
    if (access(AT(""), F_OK) == 0) return AT("");
    require(mkdir(AT(""), 0777) == 0 && mkdir(AT("/" DIT), 0777) == 0);
    require(mkdir(AT("/vae"), 0777) == 0);
    link_file(tokenizer, "model.safetensors", AT("/" DIT "/model.safetensors"));
    link_file(tokenizer, "config.json", AT("/" DIT "/config.json"));
    link_file(vae, "model.safetensors", AT("/" VAE_FILE));
    link_file(vae, "config.json", AT("/vae/config.json"));
    save_silence(AT("/" DIT "/silence_latent.pt"), tiny_silence());
    return AT("");
}

codec_files tiny_acestep_files(const char *tokenizer, const char *vae)
{
    tiny_acestep(tokenizer, vae);
    return (codec_files){ &ACESTEP_FAMILY,
                          .paths = { AT("/" DIT "/model.safetensors"), AT("/" DIT "/config.json"),
                                     AT("/" DIT "/silence_latent.pt"), AT("/" VAE_FILE) } };
}
