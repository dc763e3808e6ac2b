/* The default sound device. Built from speaker.c, or without PortAudio from no_speaker.c. */
#ifndef UTTER_CLI_SPEAKER_H
#define UTTER_CLI_SPEAKER_H

#include "command.h"

/* Fails if there is no device. Quick enough to call before a model is loaded. */
int speaker_find(void);

/* Opens a writer that plays, and that waits while the device is full. Call speaker_find() first. An
 * output rate of 0 means the input's rate, or the device's own if it lacks that rate. */
int speaker_open(uint32_t input_rate, uint32_t output_rate, utter_writer **writer);

/* Waits for the sound to end, and closes the device if one is open. */
void speaker_close(void);

#endif
