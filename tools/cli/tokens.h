/* What the commands for text models share. */
#ifndef UTTER_CLI_TOKENS_H
#define UTTER_CLI_TOKENS_H

#include "measures.h"

/* There is no default text model. */
int require_text_model(const request *r);

/* A copy of the request that opens only the tokenizer. */
request without_weights(const request *r);

/* Starts zeroed. Free the tokens even after a failure. */
typedef struct {
    int32_t *ids;
    size_t count;
} tokens;

/* Replaces the tokens with those of the text. */
int tokens_find(const request *r, const utter_model *model, const char *bytes, size_t size,
                tokens *found);
void tokens_print(const tokens *list, const char *separator);
void tokens_free(tokens *list);

/* Loads the model, and gives `use` the tokens of the words, the file or stdin. The measures have
 * the times of loading and tokenizing. */
typedef int token_user(const request *r, const utter_model *model, const tokens *found,
                       measures *m);
int with_tokens(const request *r, token_user *use);

#endif
