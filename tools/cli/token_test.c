#include "token_test.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "terminal.h"
#include "text.h"
#include "tokens.h"

#define ARROW " =>"

typedef struct {
    const request *request;
    utter_model *model;
    text file;
    tokens found;
    size_t line_number, cases, failed;
} token_test_run;

/* Finds the last arrow, since the text may hold one too. */
static const char *find_arrow(const char *line)
{
    const char *last = NULL;
    for (const char *at = line; (at = strstr(at, ARROW)); at++)
        last = at;
    return last;
}

static bool lists_the_same_ids(const char *list, const tokens *found)
{
    for (size_t i = 0; i < found->count; i++) {
        char *end;
        if (strtol(list, &end, 10) != found->ids[i] || end == list) return false;
        list = end + strspn(end, ", \t");
    }
    return !*list;
}

static int check_line(token_test_run *j, const char *line)
{
    const char *arrow = find_arrow(line);
    if (!arrow) { /* ggml passes over these too. */
        if (line[strspn(line, " \t")])
            note("line %zu has no \"=>\", and is not checked", j->line_number);
        return DONE;
    }
    const char *list = arrow + strlen(ARROW);
    list += strspn(list, " \t");
    if (list[strspn(list, "0123456789, \t")])
        return failure("line %zu has \"%s\" for its ids; give numbers such as 1,2,3",
                       j->line_number, list);

    TRY(tokens_find(j->request, j->model, line, (size_t)(arrow - line), &j->found));
    j->cases++;
    if (lists_the_same_ids(list, &j->found)) return DONE;
    j->failed++;
    printf("line %zu: wanted %s, got ", j->line_number, list);
    tokens_print(&j->found, ",");
    printf("\n");
    return DONE;
}

static int run_job(token_test_run *j)
{
    const char *path = j->request->token_test_file;
    TRY(text_read_file(path, &j->file));
    if (!find_arrow(j->file.bytes))
        return failure("%s has no cases; give lines such as \"Hello world => 12092,1533\"", path);
    TRY(load_model(j->request, &j->model, &(measures){ 0 }));
    for (char *rest = j->file.bytes, *line; (line = strsep(&rest, "\n"));) {
        j->line_number++;
        TRY(check_line(j, line));
    }
    printf("%zu of %zu cases pass\n", j->cases - j->failed, j->cases);
    if (j->failed == 0) return DONE;
    fflush(stdout);
    return failure("the tokenizer fails %zu of the cases; check that %s is for this model",
                   j->failed, path);
}

int token_test(const request *r)
{
    const request light = without_weights(r);
    token_test_run j = { .request = &light };
    const int status = run_job(&j);
    tokens_free(&j.found);
    text_free(&j.file);
    utter_model_close(j.model);
    return status;
}
