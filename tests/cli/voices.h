#ifndef UTTER_TESTS_CLI_VOICES_H
#define UTTER_TESTS_CLI_VOICES_H

/* Writes the tiny voices, and puts their paths in $MEDIUM, $HIGH and $SPEAKERS. */
void export_voices(void);

#endif
