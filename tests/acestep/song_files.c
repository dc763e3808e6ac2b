#include "acestep/song_files.h"

#include <stdlib.h>
#include <unistd.h>

#include "acestep/tiny_files.h"
#include "support/tiny_checkpoint.h"

rows song_noise(size_t frames)
{
    return random_rows(24, MAX(frames, 128), SONG_WIDTH, 1.75f);
}

rows song_latents(size_t frames)
{
    return random_rows(22, frames, SONG_WIDTH, 2);
}

rows song_silence(void)
{
    return random_rows(23, SONG_SILENCE_FRAMES, SONG_WIDTH, 1);
}

const char *tiny_song_model(const char *dit)
{
    const char *folder = scratch_path("music-%s", dit);
    if (access(folder, F_OK) == 0) return folder;
    setenv("UTTER_CACHE", scratch_path("packed"), 1);
    run_ok("mkdir '%s' && cd '%s' && mkdir acestep-v15-turbo vae Qwen3-Embedding-0.6B && "
           "cp '%s' '%s' acestep-v15-turbo && cp '%s' " ACE_VAE " && cp '%s' '%s' Qwen3*",
           folder, folder, tiny_file("song", dit, "model.safetensors"),
           tiny_file("song", dit, "config.json"), tiny_file("song", "vae", "model.safetensors"),
           tiny_file("song", "text", "model.safetensors"),
           tiny_file("song", "text", "tokenizer.json"));
    save_silence(scratch_path("music-%s/" ACE_SILENCE, dit), song_silence());
    return folder;
}
