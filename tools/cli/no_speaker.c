#include "speaker.h"
#include "terminal.h"

int speaker_find(void)
{
    return failure("this build has no PortAudio to play sound; write a file with -o speech.wav");
}

int speaker_open(uint32_t input_rate, uint32_t output_rate, utter_writer **writer)
{
    (void)input_rate, (void)output_rate, (void)writer;
    return speaker_find();
}

void speaker_close(void)
{
}
