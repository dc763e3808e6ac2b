#include "cli/voices.h"

#include <stdlib.h>

#include "support/tiny_voice.h"

void export_voices(void)
{
    setenv("MEDIUM", tiny_voice("medium"), 1);
    setenv("HIGH", tiny_voice("high"), 1);
    setenv("SPEAKERS", tiny_voice("speakers"), 1);
}
