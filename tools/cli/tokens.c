#include "tokens.h"

#include <stdio.h>
#include <stdlib.h>

#include "terminal.h"
#include "text.h"

int require_text_model(const request *r)
{
    if (r->model) return DONE;
    return misuse("no model given; name one, as in -m pythia-160m, or see `utter models neox`");
}

request without_weights(const request *r)
{
    request light = *r;
    light.model_options.flags |= UTTER_TOKENIZER_ONLY;
    return light;
}

int tokens_find(const request *r, const utter_model *model, const char *bytes, size_t size,
                tokens *found)
{
    /* A token for each byte is enough, unless normalising makes the text longer. */
    for (size_t capacity = size + 1;; capacity = found->count) {
        tokens_free(found);
        found->ids = malloc(capacity * sizeof *found->ids);
        if (!found->ids) return out_of_memory();
        TRY(check(utter_tokenize(model, bytes, size, r->plain ? UTTER_TEXT_PLAIN : 0, found->ids,
                                 capacity, &found->count)));
        if (found->count <= capacity) return DONE;
    }
}

void tokens_print(const tokens *list, const char *separator)
{
    for (size_t i = 0; i < list->count; i++)
        printf("%s%d", i ? separator : "", list->ids[i]);
}

void tokens_free(tokens *list)
{
    free(list->ids);
    *list = (tokens){ 0 };
}

int with_tokens(const request *r, token_user *use)
{
    TRY(require_text_model(r));
    text t = { 0 };
    tokens found = { 0 };
    utter_model *model = NULL;
    measures m = { 0 };
    int status = text_read(r, MOST_TEXT_BYTES, &t);
    if (status == DONE) status = load_model(r, &model, &m);
    m.text_given_at = now();
    if (status == DONE) status = tokens_find(r, model, t.bytes, t.size, &found);
    m.seconds = now() - m.text_given_at;
    text_free(&t);
    if (status == DONE) status = use(r, model, &found, &m);
    tokens_free(&found);
    utter_model_close(model);
    return status;
}

/* ---- utter tokenize -------------------------------------------------------------------------- */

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
