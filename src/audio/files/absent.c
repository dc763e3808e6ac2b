/* The build without UTTER_AUDIO_FILES, which writes WAV and PCM, and reads no audio. */
#include "audio/files/encoding.h"
#include "audio/files/reader.h"

utter_status audio_files_require(const char *verb, const char *object)
{
    return fail(UTTER_EUNSUPPORTED,
                "this build cannot %s %s, since it only writes WAV and PCM; build utter with "
                "-DUTTER_AUDIO_FILES=ON",
                verb, object);
}

utter_status flow_from_audio(flow **chain, const input_file *file, uint32_t rate, int channels,
                             uint64_t *expected_rows)
{
    (void)chain, (void)rate, (void)channels, (void)expected_rows;
    return audio_files_require("read", file->name);
}

bool tags_of_file(const char *path, audio_tags *tags)
{
    (void)path, (void)tags;
    return false;
}

utter_status compressor_open(encoding *e, compressor **out)
{
    (void)e;
    *out = NULL;
    return compressor_finish(NULL);
}

utter_status compressor_write(compressor *c, const float *samples, size_t count)
{
    (void)samples, (void)count;
    return compressor_finish(c);
}

utter_status compressor_finish(compressor *c)
{
    (void)c;
    return audio_files_require("write", "compressed audio");
}

void compressor_free(compressor *c)
{
    (void)c;
}
