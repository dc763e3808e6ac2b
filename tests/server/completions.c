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

/* Each prompt's cache takes 5 MB, so the seven do not fit together. */
static void choices_that_fit_one_by_one_are_served(void **state)
{
    (void)state;
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    print_message("Sanitizers add memory of their own.\n");
    skip();
#endif
    enum { ROOM_MB = 44 };
    serve(SERVE_ENDLESS);
    const int loaded_mb = (int)(metric("utter_memory_budget_bytes") / (1 << 20)) - 2048;
    stop_server();
    serve(KEPT(SERVE_ENDLESS "--limit memory_mb=%d", loaded_mb + ROOM_MB));
    const char *prompt = KEPT("'%s',", repeated("Z~", 1250));
    json_t *all = json_of(
        post(COMPLETIONS, "{'prompt':[%s'A'],'min_tokens':4,'max_tokens':4}", repeated(prompt, 7)));
    assert_int_equal(number_at(all, "usage.prompt_tokens"), 7 * 2500 + 1);
    assert_int_equal(number_at(all, "usage.completion_tokens"), 8 * 4);
}

static json_t *logprobs_of(json_t *answer, const char *list)
{
    return value_at(answer, KEPT("choices.0.logprobs.%s", list));
}

/* The dash is three tokens of a byte each. */
static void logprobs_cover_the_echo_and_the_text(void **state)
{
    (void)state;
    static const char fields[] = "'prompt':'A\\u2014','echo':true,'logprobs':2,'temperature':0,"
                                 "'max_tokens':3,'logit_bias':{'40':100}";
    serve(MODEL);
    json_t *whole = json_of(post(COMPLETIONS, "{%s}", fields));
    assert_string_equal(text_at(whole, "choices.0.text"), "A\xe2\x80\x94GGG");
    json_t *tokens =
        json_pack("[sssssss]", "A", "bytes:\\xe2", "bytes:\\x80", "bytes:\\x94", "G", "G", "G");
    json_t *offsets = json_pack("[iiiiiii]", 0, 1, 2, 2, 2, 3, 4);
    require(json_equal(logprobs_of(whole, "tokens"), tokens));
    require(json_equal(logprobs_of(whole, "text_offset"), offsets));
    require(json_is_null(logprobs_of(whole, "token_logprobs.0")));
    require(json_is_null(logprobs_of(whole, "top_logprobs.0")));
    for (int i = 1; i < 7; i++) {
        json_t *top = logprobs_of(whole, KEPT("top_logprobs.%d", i));
        json_t *own = logprobs_of(whole, KEPT("token_logprobs.%d", i));
        assert_in_range(json_object_size(top), 2, 3);
        require(json_real_value(own) < 0);
        require(
            json_equal(json_object_get(top, json_string_value(json_array_get(tokens, i))), own));
    }

    json_t *events = events_of(post(COMPLETIONS, "{%s,'stream':true}", fields)),
           *joined = json_array();
    for (size_t i = 0; i + 1 < json_array_size(events); i++)
        json_array_extend(joined, logprobs_of(json_array_get(events, i), "token_logprobs"));
    require(json_equal(joined, logprobs_of(whole, "token_logprobs")));
    json_decref(joined);
    json_decref(offsets);
    json_decref(tokens);
}

static void a_prompt_may_be_token_ids(void **state)
{
    (void)state;
    serve(MODEL);
    json_t *text = json_of(post(COMPLETIONS, "{'prompt':'G','seed':1,'echo':true}"));
    for (int depth = 0; depth < 2; depth++) {
        json_t *ids = json_of(post(COMPLETIONS, "{'prompt':%s,'seed':1,'echo':true}",
                                   depth ? "[[40],[41]]" : "[40]"));
        assert_int_equal(json_array_size(value_at(ids, "choices")), 1 + depth);
        require(json_equal(value_at(ids, "choices.0"), value_at(text, "choices.0")));
    }
}

static void bad_requests_name_their_field(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        { "'prompt':null", "prompt", "no prompt" },
        { "'prompt':['A','']", "prompt", "no prompt" },
        { "'prompt':5", "prompt", "array of token ids" },
        { "'prompt':[1,2.5]", "prompt", "whole numbers from 0 to 319" },
        { "'prompt':[[1],[320]]", "prompt", "whole numbers from 0 to 319" },
        { "'prompt':[[]]", "prompt", "no prompt" },
        { "'prompt':['A','B'],'n':65", "n", "130 choices" },
        { "'prompt':'A','n':0", "n", "1 to 128" },
        { "'prompt':'A','max_tokens':-1", "max_tokens", "whole number from 0" },
        { "'prompt':'A','presence_penalty':3", "presence_penalty", "-2 to 2" },
        { "'prompt':'A','stop':['']", "stop", "" },
        { "'prompt':'A','logprobs':6", "logprobs", "0 to 5" },
        { "'prompt':'A','logit_bias':{'1':101}", "logit_bias", "-100 to 100" },
        { "'prompt':'A','logit_bias':{'320':1}", "logit_bias", "0 to 319" },
        { "'prompt':'A','logit_bias':{'the':1}", "logit_bias", "token ids" },
        { "'prompt':'A','logit_bias':[1]", "logit_bias", "token ids" },
        { "'prompt':'A','min_p':2", "min_p", "0 to 1" },
        { "'prompt':'A','grammar':'root ::= x'", "grammar", "does not support" },
        { "'prompt':'A','json_schema':{}", "json_schema", "does not support" },
        { "'prompt':'A','response_format':{'type':'json_object'}", "response_format",
          "does not support" },
        { "'prompt':'A','guided_choice':['a']", "guided_choice", "does not support" },
        { "'prompt':'A','guided_json':{'a':1}", "guided_json", "does not support" },
        { "'prompt':'A','ignore_eos':true", "ignore_eos", "does not support" },
        { "'prompt':'A','typical_p':0.9", "typical_p", "does not support" },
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
    body_of(post(COMPLETIONS, "{'prompt':'A','typical_p':1,'mirostat':0,'grammar':'',"
                              "'ignore_eos':false,'bad_words':[]}"));
}

/* The second prompt is not met before a choice of the first has ended. */
static void a_late_failure_is_an_event_and_a_broken_stream(void **state)
{
    (void)state;
    serve(MODEL);
    const reply r =
        post(COMPLETIONS, "{'prompt':['A','%s'],'n':8,'stream':true}", repeated("x ", 200));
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
        server_test(choices_that_fit_one_by_one_are_served),
        server_test(logprobs_cover_the_echo_and_the_text),
        server_test(a_prompt_may_be_token_ids),
        server_test(bad_requests_name_their_field),
        server_test(a_late_failure_is_an_event_and_a_broken_stream),
    };
    export_models();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
