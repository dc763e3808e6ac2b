/* utter tokenize: text -> ids. */
#include <stdio.h>

#include "tokens.h"

static int print_ids(const request *r, const utter_model *model, const tokens *found, measures *m)
{
    tokens_print(found, " ");
    printf("\n");
    if (!r->json) return DONE;
    return print_json(r, model, m, "\"tokens\":%zu,\"seconds\":%.6f", found->count, m->seconds);
}

static int tokenize(const request *r)
{
    const request light = without_weights(r);
    return with_tokens(&light, print_ids);
}

const command tokenize_command = {
    .name = "tokenize",
    .arguments = "-m MODEL [TEXT... | -f FILE] [OPTION]...",
    .summary = "print the token ids of a text",
    .details = "Prints the ids of the text, a file or stdin, separated by spaces. A final newline\n"
               "is part of the text.\n",
    .takes = TAKES_MODEL | TAKES_TEXT | TAKES_TOKENS,
    .needs = UTTER_CAN_TOKENIZE,
    .run = tokenize,
};
