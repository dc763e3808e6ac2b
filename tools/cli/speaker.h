/* The default sound device. Built from speaker.c, or without PortAudio from no_speaker.c. */
#ifndef UTTER_CLI_SPEAKER_H
#define UTTER_CLI_SPEAKER_H

#include "command.h"

/* Fails if there is no device. Quick enough to call before a model is loaded. */
int speaker_find(void);

/* After speaker_find(): a writer that plays, and waits while the device is full. An output rate
 * of 0 means the input's, or the device's if it lacks that. */
int speaker_open(uint32_t input_rate, uint32_t output_rate, utter_writer **writer);

/* Lets the sound end. Safe at any time. */
void speaker_close(void);

#endif
