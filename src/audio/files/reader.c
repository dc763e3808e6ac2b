/* file -> decoder -> channels and rate -> checks. */
#include "audio/files/reader.h"

#include <math.h>
#include <string.h>

#include "audio/dsp/resample.h"
#include "audio/files/decoder.h"
#include "base/buffer.h"

typedef struct {
    flow flow;
    const char *name;
    bool has_samples;
} checker;

/* Comes last, since resampling can overflow samples that were finite. */
static utter_status read_checked(flow *f, void *rows, size_t wanted, size_t *count)
{
    checker *c = (checker *)f;
    TRY(f->input->read(f->input, rows, wanted, count));
    c->has_samples |= *count > 0;
    if (wanted > 0 && !c->has_samples)
        return fail(UTTER_EEMPTY, "%s holds no audio; check the program that wrote it", c->name);

    const float *samples = rows;
    for (size_t i = 0; i < *count * f->width; i++)
        if (!isfinite(samples[i]))
            return fail(
                UTTER_EFORMAT,
                "%s holds a sample that is NaN or infinite; check the program that wrote it",
                c->name);
    return UTTER_OK;
}

static utter_status open_decoder(flow **chain, const input_file *file, audio_facts *facts)
{
    audio_probe probe;
    TRY(probe_audio(file, &probe));
    if (probe.demuxer) return flow_from_ffmpeg(chain, file, probe.demuxer, facts);
    if (!probe.is_mpeg) {
        TRY(flow_from_sndfile(chain, file, &probe, facts));
        /* Padding or a part of a frame may come before an MP3 file's first whole frame. */
        const bool may_be_mpeg = probe.start > 0 || string_ends_with(file->name, ".mp3");
        if (facts->rate || !may_be_mpeg) return UTTER_OK;
        flow_free(*chain);
        *chain = NULL;
    }
    return flow_from_mpeg(chain, file, probe.start, facts);
}

utter_status audio_check_readable(const input_file *file, bool *is_audio)
{
    static const char *const magic[] = { "RIFF", "RF64", "FORM", "caff", "fLaC", "OggS", "ID3" };
    char start[4];
    audio_probe probe;
    TRY(input_file_peek(file, 0, start, sizeof start));
    TRY(probe_format(file, &probe));
    *is_audio = probe.demuxer || string_ends_with(file->name, ".mp3");
    for (size_t i = 0; i < COUNT_OF(magic); i++)
        *is_audio |= memcmp(start, magic[i], strlen(magic[i])) == 0;
    return probe.demuxer ? ffmpeg_require_for(file) : UTTER_OK;
}

utter_status flow_from_audio(flow **chain, const input_file *file, uint32_t rate, int channels,
                             uint64_t *expected_rows)
{
    audio_facts facts;
    TRY(open_decoder(chain, file, &facts));
    if (!facts.rate)
        return fail(
            UTTER_EFORMAT,
            "%s is not audio in a known format; save it as WAV, FLAC, Ogg, MP3, M4A or WebM",
            file->name);
    if (!is_input_rate(facts.rate))
        return fail(UTTER_ELIMIT, "%s has a sample rate of %u Hz; save it at %d to %d Hz",
                    file->name, facts.rate, LOWEST_INPUT_RATE, HIGHEST_INPUT_RATE);
    TRY(flow_resample(chain, facts.rate, rate, channels));
    *expected_rows = resampled_rows(facts.rows, facts.rate, rate);

    checker *c = flow_append(chain, sizeof *c, (flow){ channels, .read = read_checked });
    if (!c) return fail_memory();
    c->name = file->name;
    return UTTER_OK;
}
