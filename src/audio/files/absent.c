/* The build without UTTER_AUDIO_FILES, which writes WAV and PCM, and reads no audio. */
#include "audio/files/encoder.h"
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

utter_status audio_check_readable(const input_file *file, bool *is_audio)
{
    (void)file;
    *is_audio = false;
    return UTTER_OK;
}

bool tags_of_file(const char *path, tag_texts *tags)
{
    (void)path, (void)tags;
    return false;
}

utter_status sndfile_compressor_open(encoding *e, compressor **out)
{
    (void)out;
    return compressed_copy(e, NULL);
}

utter_status opus_compressor_open(encoding *e, compressor **out)
{
    return sndfile_compressor_open(e, out);
}

utter_status ffmpeg_compressor_open(encoding *e, compressor **out)
{
    return sndfile_compressor_open(e, out);
}

utter_status m4a_copy(encoding *e, const input_file *from)
{
    return compressed_copy(e, from);
}

utter_status compressed_copy(encoding *e, const input_file *from)
{
    (void)e, (void)from;
    return audio_files_require("write", "compressed audio");
}
