/* How fast a model reads a prompt, and how fast it then writes. */
#include <stdio.h>
#include <string.h>

#include "bench.h"
#include "terminal.h"
#include "tokens.h"

enum { PROMPT_TOKENS = 512, NEW_TOKENS = 128 };

/* Repeats the built-in text, which is ASCII and so may be cut after any token. */
static int fit_prompt(const request *r, const utter_model *model, size_t wanted, text *prompt)
{
    text repeated = { 0 };
    tokens found = { 0 };
    int status = DONE;
    while (status == DONE && found.count < wanted) {
        status = text_append(&repeated, prompt->bytes, prompt->size);
        if (status == DONE) status = text_append(&repeated, "\n", 1);
        if (status == DONE) status = tokens_find(r, model, repeated.bytes, repeated.size, &found);
    }
    prompt->size = 0;
    for (size_t i = 0; status == DONE && i < wanted; i++) {
        size_t size;
        const char *bytes = utter_token_bytes(model, found.ids[i], &size);
        status = text_append(prompt, bytes, size);
    }
    tokens_free(&found);
    text_free(&repeated);
    return status;
}

static int time_one_run(const request *r, const utter_model *model, const text *prompt,
                        uint32_t new_tokens, utter_completion_facts *facts)
{
    /* The end token never comes. The user's settings follow ours, and so win. */
    char least[SETTING_BYTES], most[SETTING_BYTES];
    snprintf(least, sizeof least, "min_tokens=%u", utter_model_context_length(model));
    snprintf(most, sizeof most, "max_tokens=%u", new_tokens);
    const char *settings[2 + COUNT_OF(r->settings)] = { least, most };
    memcpy(settings + 2, r->settings, sizeof r->settings);
    utter_complete_options options = r->complete_options;
    options.settings = settings;
    options.flags |= UTTER_COMPLETE_SEEDED;

    utter_completion *completion;
    TRY(check(utter_completion_open(model, &options, &completion)));
    utter_status status = utter_completion_write(completion, prompt->bytes, prompt->size);
    for (size_t size = 1; status == UTTER_OK && size > 0;) {
        const char *piece;
        status = utter_completion_read(completion, &piece, &size);
    }
    *facts = *utter_completion_report(completion);
    utter_completion_free(completion);
    return check(status);
}

static void print_rate(const char *name, uint32_t count, double seconds)
{
    if (seconds > 0)
        printf("%-12s %.1f tokens/s (%u in %.3f s, median of %d)\n", name,
               per_second(count, seconds), count, seconds, BENCH_RUNS);
    else
        printf("%-12s not measured: too few new tokens\n", name);
}

int bench_text(const request *r, const utter_model *model, text *t, measures *m)
{
    const uint32_t context = utter_model_context_length(model);
    const uint32_t new_tokens = context / 4 < NEW_TOKENS ? context / 4 : NEW_TOKENS;
    const uint32_t room = context - new_tokens;
    if (!text_is_given(r))
        TRY(fit_prompt(r, model, room < PROMPT_TOKENS ? room : PROMPT_TOKENS, t));

    utter_completion_facts facts;
    double prompt_seconds[BENCH_RUNS], new_seconds[BENCH_RUNS];
    for (int i = 0; i < BENCH_RUNS; i++) {
        progress_show("run %d of %d", i + 1, BENCH_RUNS);
        TRY(time_one_run(r, model, t, new_tokens, &facts));
        prompt_seconds[i] = facts.prompt_seconds;
        new_seconds[i] = facts.new_seconds;
    }
    facts.prompt_seconds = median(prompt_seconds, BENCH_RUNS);
    facts.new_seconds = median(new_seconds, BENCH_RUNS);

    bench_print_setup(r, model, m);
    print_rate("prompt", facts.prompt_tokens, facts.prompt_seconds);
    print_rate("decoding", facts.new_steps, facts.new_seconds);
    return r->json ? print_completion_json(r, model, m, &facts) : DONE;
}
