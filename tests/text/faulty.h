/* Puts faulty_espeak.c in the place of espeak-ng, for this process and those that it starts. */
#ifndef UTTER_TESTS_TEXT_FAULTY_H
#define UTTER_TESTS_TEXT_FAULTY_H

#include <stdlib.h>
#include <unistd.h>

#include "support/support.h"

static inline void use_faulty_espeak(void)
{
    write_text("en_dict", "x");
    write_text("de_dict", "x");
    setenv("ESPEAK_DATA_PATH", scratch_path("."), 1);
    setenv("UTTER_ESPEAK_LIBRARY", FAULTY_ESPEAK, 1);
}

/* Until a text with the word "stall" has reached it. */
static inline void await_stall(void)
{
    for (const char *sign = scratch_path("stalled"); access(sign, F_OK) != 0;)
        usleep(1000);
}

static inline void end_stall(void)
{
    require(unlink(scratch_path("stalled")) == 0);
}

#endif
