/* The `logprobs` object of a completion's choice, in the form of OpenAI's API. */
#ifndef UTTER_SERVER_LOGPROBS_H
#define UTTER_SERVER_LOGPROBS_H

#include "server/bytes.h"

/* Starts zeroed. */
typedef struct {
    json_t *object;    /* of the tokens that are yet to be sent; NULL if there are none */
    json_int_t offset; /* of the next token, in characters from the start of the prompt */
} logprobs;

/* Moves the offset past some UTF-8. */
void logprobs_skip(logprobs *l, const char *text, size_t size);

/* Adds the tokens that the completion has scored. False when out of memory. */
bool logprobs_add(logprobs *l, const utter_model *model, utter_completion *completion);

/* Gives the tokens so far to the caller. NULL when out of memory. */
json_t *logprobs_take(logprobs *l);

#endif
