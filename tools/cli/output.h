/* The standard output, and a model's text on its way there. */
#ifndef UTTER_CLI_OUTPUT_H
#define UTTER_CLI_OUTPUT_H

#include "command.h"

#define STDIN_PATH "/dev/stdin"
#define STDOUT_PATH "/dev/fd/1"

/* Reports an errno value from writing it. */
int output_failure(int error);

/* Writes whole characters at once. A terminal gets no control character but newline and tab. */
int output_text(const char *bytes, size_t size);

/* The same, with a newline after it. */
int output_line(const char *text);

/* On a terminal, ends the line that the text has left open. */
int output_end_line(void);

#endif
