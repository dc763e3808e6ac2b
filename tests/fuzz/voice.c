/* Saved voices, and those of Tortoise's maker and of tortoise.cpp. Each family that clones gets the
 * file, and starts a request in any voice that it takes. */
#include <string.h>

#include "dia/tiny_dia.h"
#include "fuzz/fuzz.h"
#include "tortoise/tiny_tortoise.h"
#include "valle/tiny_valle.h"

const int FUZZ_ROUNDS = 600;

enum { DIA, VALLE, TORTOISE, FAMILIES };
static utter_model *models[FAMILIES];

void fuzz_start(void)
{
    models[DIA] = open_dia("tiny", 1, UTTER_PRECISION_F32);
    models[VALLE] = open_valle(tiny_valle("tiny"), UTTER_PRECISION_F32);
    models[TORTOISE] = open_tortoise(tiny_tortoise(3), NULL, UTTER_PRECISION_F32);

    const float *values = random_rows(1, 3, TINY_WIDTH, 1).values;
    const checkpoint_tensor pair[] = {
        { "0", WEIGHT_F32, 2, { 1, TINY_WIDTH }, values },
        { "1", WEIGHT_F16, 2, { 1, 2 * TINY_WIDTH }, values + TINY_WIDTH },
    };
    checkpoint_save_torch(scratch_path("seed.pth"), pair, COUNT_OF(pair));
    write_file(scratch_path("seed.bin"), values, TINY_WIDTH * sizeof *values);
    assert_ok(utter_voice_save(voice_of(random_frames(1, 3)), scratch_path("seed.voice")));
    fuzz_seed_files(scratch_path("seed.*"));
    fuzz_seed_files(TESTS_DIR "/data/*/*.voice");
}

static utter_status start_request(const utter_model *model, const char *path)
{
    utter_voice *voice;
    utter_stream *stream;
    TRY(utter_voice_open(model, LIST(path), NULL, &voice));
    const utter_status status = utter_speak(
        model, "ha",
        &SPEAKING(.flags = UTTER_SPEAK_PHONEMES * (model == models[VALLE]), .cloned = voice),
        &stream);
    utter_stream_free(stream);
    utter_voice_free(voice);
    return status;
}

/* Anything else would be taken for a recording, which other libraries read. */
bool fuzz_try(byte_string input)
{
    if (fuzz_starts_with(input, "RIFF")) return false;
    const bool is_saved = fuzz_starts_with(input, "GGUF");
    const char *path = fuzz_file(input, fuzz_starts_with(input, "PK\3\4") ? ".pth" : ".bin");
    int takers = 0;
    for (int i = is_saved ? 0 : TORTOISE; i < FAMILIES; i++)
        takers += fuzz_verdict(start_request(models[i], path));
    require(takers <= 1);
    return takers;
}
