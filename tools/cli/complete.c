/* utter complete: a prompt, and with -i each line of stdin -> completion -> stdout. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "output.h"
#include "signals.h"
#include "terminal.h"
#include "text.h"
#include "token_test.h"
#include "tokens.h"

#define DEFAULT_PROMPT "Once upon"

typedef struct {
    const request *request;
    text turn, line;
    line_reader reader; /* with -i */
    utter_model *model;
    utter_completion *completion;
    measures measures;
} complete_run;

static const utter_completion_facts *facts_of(const complete_run *j)
{
    return utter_completion_report(j->completion);
}

static int refuse_empty_prompt(void)
{
    return failure("the prompt is empty; give some text to continue");
}

/* With -i the prompt may be missing, and the first line then takes its place. */
static int read_prompt(const request *r, text *prompt)
{
    if (r->interactive && r->text_file && strcmp(r->text_file, "-") == 0)
        return misuse("-i reads its turns from stdin, so -f cannot; name a file, or leave -f out");
    if (r->interactive && !text_is_given(r)) return DONE;
    if (!text_is_given(r) && isatty(STDIN_FILENO)) {
        hint("no prompt given, so this continues \"" DEFAULT_PROMPT "\"");
        return text_append(prompt, DEFAULT_PROMPT, strlen(DEFAULT_PROMPT));
    }
    TRY(text_read(r, MOST_TEXT_BYTES, prompt));
    if (!r->words[0]) text_drop_final(prompt, '\n');
    return prompt->size || r->interactive ? DONE : refuse_empty_prompt();
}

/* Ctrl-C leaves the turn open rather than cancelling it, which would lose the context. */
static int print_reply(complete_run *j)
{
    signals_catch_interrupt(j->reader.input.is_typed);
    utter_status status = UTTER_OK;
    for (size_t size = 1; status == UTTER_OK && size > 0 && !interrupt_was_caught();) {
        const char *piece;
        status = utter_completion_read(j->completion, &piece, &size);
        TRY(output_text(piece, size));
    }
    signals_catch_interrupt(false);
    TRY(output_end_line());
    TRY(check(status));

    const uint32_t end = facts_of(j)->turn_end;
    if (end == UTTER_TURN_CONTEXT_FULL)
        note("the model's context of %u tokens is full, so the text ends here",
             utter_model_context_length(j->model));
    if (end == UTTER_TURN_MAX_TOKENS && !j->request->interactive && isatty(STDOUT_FILENO))
        hint("stopped after %u tokens; -n allows more", facts_of(j)->new_tokens);
    return DONE;
}

static int give_turn(complete_run *j)
{
    return check(utter_completion_write(j->completion, j->turn.bytes, j->turn.size));
}

/* Reads a line, without its newline. A final backslash joins the next line, and keeps the newline
 * between. */
static int read_turn(complete_run *j, bool *found)
{
    j->turn.size = 0;
    for (*found = false;; *found = true) {
        if (j->reader.input.is_typed) fputs("> ", stderr);
        TRY(text_read_line(&j->reader, &j->line));
        if (j->reader.input.is_typed && j->reader.ended) fputs("\n", stderr);
        if (j->line.size == 0) return DONE;
        text_drop_final(&j->line, '\n');
        const bool continues = text_drop_final(&j->line, '\\');
        TRY(text_append(&j->turn, j->line.bytes, j->line.size));
        if (!continues) break;
        TRY(text_append(&j->turn, "\n", 1));
    }
    *found = true;
    return DONE;
}

static int take_turns(complete_run *j)
{
    const bool is_typed = j->reader.input.is_typed;
    for (;;) {
        const bool is_full = facts_of(j)->turn_end == UTTER_TURN_CONTEXT_FULL;
        const bool has_begun = facts_of(j)->prompt_tokens > 0;
        if (is_typed && (is_full || j->reader.ended)) return DONE;
        bool found;
        TRY(read_turn(j, &found));
        if (!found) return has_begun || is_typed ? DONE : refuse_empty_prompt();
        if (is_full)
            return failure(
                "the context has no room for line %zu; give fewer lines, or a smaller -n",
                j->reader.number);
        if (!has_begun && j->turn.size == 0) continue;

        /* A refused text changes nothing, so a person may try a shorter one. */
        const int status = give_turn(j);
        if (status != DONE && !is_typed) return status;
        if (status == DONE) TRY(print_reply(j));
    }
}

static int run_job(complete_run *j)
{
    const request *r = j->request;
    TRY(read_prompt(r, &j->turn));
    if (r->interactive) TRY(input_open_file(&j->reader.input, "-"));
    TRY(load_model(r, &j->model, &j->measures));
    TRY(check(utter_completion_open(j->model, &r->complete_options, &j->completion)));
    if (j->reader.input.is_typed)
        hint("add a line, or press Enter for more; Ctrl-C stops a reply, Ctrl-D ends");
    if (j->turn.size) {
        TRY(give_turn(j));
        TRY(print_reply(j));
    }
    if (r->interactive) TRY(take_turns(j));
    return r->json ? print_completion_json(r, j->model, &j->measures, facts_of(j)) : DONE;
}

static int complete(const request *r)
{
    TRY(require_text_model(r));
    if (r->token_test_file) return token_test(r);
    complete_run j = { .request = r };
    const int status = run_job(&j);
    utter_completion_free(j.completion);
    utter_model_close(j.model);
    text_free(&j.turn);
    text_free(&j.line);
    return status;
}

const command complete_command = {
    .name = "complete",
    .arguments = "-m MODEL [PROMPT... | -p PROMPT | -f FILE] [OPTION]...",
    .summary = "continue a text with a language model",
    .details = "Continues the prompt, a file or piped stdin, and prints only the new text. A file\n"
               "or stdin loses one final newline. Options such as --temp stand for the settings\n"
               "below, and may be spelled with underscores, as in --top_k.\n",
    .takes = TAKES_MODEL | TAKES_TEXT_MODEL | TAKES_TEXT | TAKES_TOKENS | TAKES_COMPLETION,
    .needs = UTTER_CAN_COMPLETE,
    .settings_of = UTTER_CAN_COMPLETE,
    .run = complete,
};
