/* ALSA and JACK print as they probe devices and recover from gaps, so every call to PortAudio is
 * made with stderr hidden. */
#include "speaker.h"

#include <errno.h>
#include <portaudio.h>

#include "terminal.h"

#define REMEDY "write a file with -o speech.wav"

static bool initialised;
static const PaDeviceInfo *device;
static PaStream *stream;

int speaker_find(void)
{
    hide_stderr(true);
    initialised = Pa_Initialize() == paNoError;
    if (initialised) device = Pa_GetDeviceInfo(Pa_GetDefaultOutputDevice());
    hide_stderr(false);
    return device ? DONE : failure("there is no sound device; " REMEDY);
}

static PaError start(uint32_t rate)
{
    const PaStreamParameters mono = {
        .device = Pa_GetDefaultOutputDevice(),
        .channelCount = 1,
        .sampleFormat = paInt16,
        .suggestedLatency = 0.2, /* seconds in hand, for the work between sentences */
    };
    hide_stderr(true);
    PaError error = Pa_OpenStream(&stream, NULL, &mono, rate, paFramesPerBufferUnspecified,
                                  paNoFlag, NULL, NULL);
    if (error == paNoError) error = Pa_StartStream(stream);
    hide_stderr(false);
    return error;
}

static int play(void *user, const void *samples, size_t size)
{
    (void)user;
    hide_stderr(true);
    const PaError error = Pa_WriteStream(stream, samples, size / sizeof(int16_t));
    hide_stderr(false);
    return error == paNoError || error == paOutputUnderflowed ? 0 : ENODEV; /* Text may be slow. */
}

int speaker_open(uint32_t input_rate, uint32_t output_rate, utter_writer **writer)
{
    utter_writer_options options = UTTER_WRITER_OPTIONS_INIT;
    options.format = UTTER_FORMAT_PCM;
    options.output_rate = output_rate ? output_rate : input_rate;
    PaError error = start(options.output_rate);
    if (error == paInvalidSampleRate && !output_rate) {
        options.output_rate = (uint32_t)device->defaultSampleRate;
        error = start(options.output_rate);
    }
    if (error != paNoError)
        return failure("cannot open the sound device (%s); " REMEDY, Pa_GetErrorText(error));
    return check(utter_writer_open_sink(play, NULL, input_rate, &options, writer));
}

void speaker_close(void)
{
    if (!initialised) return;
    hide_stderr(true);
    if (stream) Pa_StopStream(stream);
    Pa_Terminate();
    hide_stderr(false);
    initialised = false;
}
