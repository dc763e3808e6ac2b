/* NumPy's files, and the other forms of codes and latents that their content tells apart. */
#include <math.h>
#include <string.h>

#include "arrays/samples.h"
#include "fuzz/fuzz.h"

const int FUZZ_ROUNDS = 3000;

void fuzz_start(void)
{
    static const char *const texts[] = { "43316, 18426,\r\n13366\n",
                                         "\uFEFF<|audio_code_43316|><|audio_code_18426|>",
                                         "{\"seed\": 1, \"audio_codes\": \"43316,18426\"}" };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        fuzz_seed((byte_string){ texts[i], strlen(texts[i]) });
    fuzz_seed_files(SAMPLE("*"));
}

static bool load(const char *path, int latent_width)
{
    if (!fuzz_verdict(load_array(path, ARRAY_UNKNOWN, latent_width))) return false;
    if (loaded_shape.kind == ARRAY_CODES) return true;
    require(!latent_width || loaded_shape.width == latent_width);
    for (size_t i = 0; i < loaded_rows.size / sizeof(float); i++)
        require(isfinite(((const float *)loaded_rows.data)[i]));
    return true;
}

bool fuzz_try(byte_string input)
{
    const char *path = fuzz_file(input, input.size % (WIDTH * sizeof(float)) ? ".npy" : ".vae");
    return load(path, 0) + load(path, WIDTH) > 0;
}
