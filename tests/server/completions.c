/* POST /v1/completions, beside what transformers wrote. */
#include <string.h>

#include "cli/spoken.h"
#include "cli/text_models.h"
#include "server/client.h"

#define MODEL "-m \"$PARALLEL\" --precision f32"
#define PLAIN "'prompt':'" PROMPT "','temperature':0"

static json_int_t number_at(json_t *value, const char *path)
{
    require(json_is_integer(value_at(value, path)));
    return json_integer_value(value_at(value, path));
}

static void the_text_is_the_references(void **state)
{
    (void)state;
    serve(MODEL);
    json_t *whole = json_of(post(COMPLETIONS, "{'model':'gpt-3.5-turbo-instruct'," PLAIN "}"));
    assert_string_equal(text_at(whole, "choices.0.text"), greedy_text("parallel", 16));
    assert_string_equal(text_at(whole, "choices.0.finish_reason"), "length");
    const json_int_t prompt = (json_int_t)reference_stage("neox", "parallel", "prompt").rows;
    assert_int_equal(number_at(whole, "usage.prompt_tokens"), prompt);
    assert_int_equal(number_at(whole, "usage.total_tokens"), prompt + 16);

    json_t *events = events_of(post(COMPLETIONS, "{" PLAIN ",'stream':true,'echo':true,"
                                                 "'stream_options':{'include_usage':true}}"));
    const char *joined = "";
    for (size_t i = 0; i + 2 < json_array_size(events); i++) {
        json_t *choice = value_at(json_array_get(events, i), "choices.0");
        joined = KEPT("%s%s", joined, text_at(choice, "text"));
        require(json_is_null(value_at(choice, "finish_reason")) ==
                (i + 3 < json_array_size(events)));
    }
    assert_string_equal(joined, KEPT(PROMPT "%s", greedy_text("parallel", 16)));
    require(json_array_size(events) > 8);
    require(json_equal(value_at(events, "-2.usage"), value_at(whole, "usage")));
    assert_string_equal(text_at(events, "-1"), "[DONE]");
    require(metric("utter_completion_tokens_total") == 32);
}

/* Random weights write any bytes: zero, the other controls, and halves of characters. */
static void whatever_is_written_arrives_as_json(void **state)
{
    (void)state;
    static const char fields[] =
        "'prompt':'A','temperature':2,'seed':1,'min_tokens':3000,'max_tokens':3000";
    serve(SERVE_ENDLESS);
    const json_t *whole = value_at(json_of(post(COMPLETIONS, "{%s}", fields)), "choices.0.text");
    const buffer text = { .data = (char *)json_string_value(whole),
                          .size = json_string_length(whole) };
    for (int control = 0; control < ' '; control++)
        require(memchr(text.data, control, text.size));

    json_t *events = events_of(post(COMPLETIONS, "{%s,'stream':true}", fields));
    buffer joined = { 0 };
    for (size_t i = 0; i + 1 < json_array_size(events); i++) {
        const json_t *part = value_at(json_array_get(events, i), "choices.0.text");
        assert_ok(buffer_append(&joined, json_string_value(part), json_string_length(part)));
    }
    assert_same_bytes(joined, text);
    buffer_free(&joined);
}

static void a_stop_ends_it(void **state)
{
    (void)state;
    serve(MODEL);
    const char *text = greedy_text("parallel", 20), *stop = text + 4;
    while (*stop && (*stop < 'a' || *stop > 'z'))
        stop++;
    require(*stop);
    json_t *cut = json_of(post(COMPLETIONS, "{" PLAIN ",'max_tokens':20,'stop':'%c'}", *stop));
    assert_string_equal(text_at(cut, "choices.0.text"),
                        KEPT("%.*s", (int)(strchr(text, *stop) - text), text));
    assert_string_equal(text_at(cut, "choices.0.finish_reason"), "stop");
}

static void choices_are_those_of_single_requests(void **state)
{
    (void)state;
    serve(MODEL);
    json_t *all = json_of(post(COMPLETIONS, "{'prompt':['A','The'],'n':2,'seed':5,'best_of':2,"
                                            "'logit_bias':{},'logprobs':null,'suffix':''}"));
    assert_int_equal(json_array_size(value_at(all, "choices")), 4);
    for (int i = 0; i < 4; i++) {
        json_t *one =
            json_of(post(COMPLETIONS, "{'prompt':'%s','seed':%d}", i < 2 ? "A" : "The", 5 + i));
        assert_true(
            json_equal(value_at(all, KEPT("choices.%d.text", i)), value_at(one, "choices.0.text")));
        assert_int_equal(number_at(all, KEPT("choices.%d.index", i)), i);
    }
    assert_false(json_equal(value_at(all, "choices.0.text"), value_at(all, "choices.1.text")));
}

/* More than are open at once, and of unequal lengths, since most meet the stop. */
static void streamed_choices_come_whole_and_in_order(void **state)
{
    (void)state;
    enum { EACH = 6 };
    static const char fields[] = "'max_tokens':30,'stop':'e','echo':true";
    serve(MODEL);
    json_t *events = events_of(
        post(COMPLETIONS, "{'prompt':['A','The'],'n':%d,'seed':5,'stream':true,%s}", EACH, fields));
    const char *joined = "";
    int index = 0;
    for (size_t i = 0; i + 1 < json_array_size(events); i++) {
        json_t *choice = value_at(json_array_get(events, i), "choices.0");
        assert_int_equal(number_at(choice, "index"), index);
        joined = KEPT("%s%s", joined, json_string_value(value_at(choice, "text")));
        if (json_is_null(value_at(choice, "finish_reason"))) continue;
        json_t *one = json_of(post(COMPLETIONS, "{'prompt':'%s','seed':%d,%s}",
                                   index < EACH ? "A" : "The", 5 + index, fields));
        assert_string_equal(joined, json_string_value(value_at(one, "choices.0.text")));
        assert_string_equal(text_at(choice, "finish_reason"),
                            text_at(one, "choices.0.finish_reason"));
        joined = "";
        index++;
    }
    assert_int_equal(index, 2 * EACH);
}

static void bad_requests_name_their_field(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        { "'prompt':null", "prompt", "no prompt" },
        { "'prompt':['A','']", "prompt", "no prompt" },
        { "'prompt':[1,2]", "prompt", "strings" },
        { "'prompt':['A','B'],'n':65", "n", "130 choices" },
        { "'prompt':'A','n':0", "n", "1 to 128" },
        { "'prompt':'A','max_tokens':-1", "max_tokens", "whole number from 0" },
        { "'prompt':'A','presence_penalty':3", "presence_penalty", "-2 to 2" },
        { "'prompt':'A','stop':['']", "stop", "" },
        { "'prompt':'A','logprobs':0", "logprobs", "does not support" },
        { "'prompt':'A','logit_bias':{'1':5}", "logit_bias", "does not support" },
        { "'prompt':'A','suffix':'B'", "suffix", "does not support" },
        { "'prompt':'A','best_of':2", "best_of", "does not support" },
    };
    serve(MODEL);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(post(COMPLETIONS, "{%s}", cases[i][0]), 400, cases[i][1], cases[i][2]);
    assert_refused(post(COMPLETIONS, "{'prompt':'A','stop':[%s'x']}", repeated("'x',", 64)), 400,
                   "stop", "64");
    assert_refused(post(COMPLETIONS, "{'prompt':'%s','stream':true}", repeated("x ", 200)), 400,
                   "prompt", "context of 160");
    assert_refused(post(SPEECH, "{'input':'A'}"), 400, "model", "cannot speak");
}

static void a_late_failure_is_an_event_and_a_broken_stream(void **state)
{
    (void)state;
    serve(MODEL);
    const reply r = post(COMPLETIONS, "{'prompt':['A','%s'],'stream':true}", repeated("x ", 200));
    require(r.status == 200 && !r.is_whole && !strstr(r.body.data, "[DONE]"));
    assert_contains(&r.body, "\n\ndata: {\"error\":{\"message\":\"the text has");
    await_metric("utter_requests_total{route=\"" COMPLETIONS "\",status=\"400\"}", 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        server_test(the_text_is_the_references),
        server_test(whatever_is_written_arrives_as_json),
        server_test(a_stop_ends_it),
        server_test(choices_are_those_of_single_requests),
        server_test(streamed_choices_come_whole_and_in_order),
        server_test(bad_requests_name_their_field),
        server_test(a_late_failure_is_an_event_and_a_broken_stream),
    };
    export_models();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
