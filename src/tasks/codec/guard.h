/* Links that check what a codec's steps take for granted, and what they give. */
#ifndef UTTER_CODEC_GUARD_H
#define UTTER_CODEC_GUARD_H

#include "family/family.h"

/* `name` is for messages, such as a path. It and the codec must outlive the chain. */
utter_status guard_input(flow **chain, const codec *c, uint32_t form, const char *name);
utter_status guard_result(flow **chain, const codec *c, uint32_t form, const char *name);

#endif
