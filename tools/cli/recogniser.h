/* The model that listens on behalf of other commands. It is opened when first needed. */
#ifndef UTTER_CLI_RECOGNISER_H
#define UTTER_CLI_RECOGNISER_H

#include "command.h"

/* A utter_recogniser_fn, whose user is the request. */
utter_status recogniser_open(void *user, const utter_model **out);
void recogniser_close(void);

/* Sets options->verifier if the request, or the model's default for a file, asks for that. */
int recogniser_choose(const request *r, const utter_model *model, bool writes_a_file,
                      utter_speak_options *options);

#endif
