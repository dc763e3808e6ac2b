/* A completion's scores, biases and prompts of tokens, beside the logits that transformers gave. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "generate/sampler.h"
#include "neox/run.h"

enum { TOP = 3, PROMPT = 70, MOST_VOCABULARY = 512 };
enum { BOTH_SCORES = UTTER_COMPLETE_SCORES | UTTER_COMPLETE_PROMPT_SCORES };

static utter_model *model;
static int32_t *ids; /* the reference's, whose logits neox.tiny checks */
static int id_count, vocabulary;

static utter_completion *open_with_tokens(const utter_complete_options *options, int count)
{
    utter_completion *c;
    assert_ok(utter_completion_open(model, options, &c));
    assert_ok(utter_completion_write_tokens(c, ids, count));
    return c;
}

/* Takes the scores of a context, of which the first `count` tokens have been taken before. */
static int check_scores(utter_completion *c, int32_t *context, int count)
{
    for (const utter_scored_token *token; (token = utter_completion_token(c)); count++) {
        context[count] = token->id;
        require(isnan(token->log_probability) == (count == 0));
        assert_int_equal(token->top_count, count ? TOP : 0);
        if (count == 0) continue;

        double want[MOST_VOCABULARY];
        float *logits = all_logits(model, context, count, count);
        log_softmax(want, logits + (size_t)(count - 1) * vocabulary, vocabulary);
        free(logits);
        require(fabs(token->log_probability - want[token->id]) < 1e-5);
        for (int rank = 0; rank < TOP; rank++) {
            int likelier = 0;
            for (int id = 0; id < vocabulary; id++)
                likelier += want[id] > want[token->top[rank].id];
            assert_int_equal(likelier, rank);
            require(fabs(token->top[rank].value - want[token->top[rank].id]) < 1e-5);
        }
    }
    return count;
}

static void every_token_is_scored_by_the_model_s_own_distribution(void **state)
{
    (void)state;
    const utter_token_value bias = { 40, 3 };
    utter_completion *fork,
        *c = open_with_tokens(COMPLETING(.flags = BOTH_SCORES, .seed = 1, .top_tokens = TOP,
                                         .logit_bias = &bias, .logit_bias_count = 1,
                                         .settings = LIST("temperature=3", "min_tokens=4",
                                                          "max_tokens=4", "frequency_penalty=2")),
                              PROMPT);
    assert_ok(utter_completion_fork(c, 2, &fork));
    for (int i = 0; i < 2; i++) {
        utter_completion *one = i ? fork : c;
        int32_t context[2 * PROMPT];
        take_turn(one, "");
        assert_int_equal(check_scores(one, context, 0), PROMPT + 4);
        assert_memory_equal(context, ids, PROMPT * sizeof *ids);
        assert_ok(utter_completion_write_tokens(one, ids, 2));
        take_turn(one, "");
        assert_int_equal(check_scores(one, context, PROMPT + 4), PROMPT + 10);
        utter_completion_free(one);
    }
}

static void each_flag_scores_only_its_own_tokens(void **state)
{
    (void)state;
    static const struct {
        uint64_t flags;
        const char *most;
        int scored;
    } cases[] = { { 0, "max_tokens=2", 0 },
                  { UTTER_COMPLETE_SCORES, "max_tokens=2", 2 },
                  { UTTER_COMPLETE_PROMPT_SCORES, "max_tokens=2", 5 },
                  { BOTH_SCORES, "max_tokens=0", 5 } };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        utter_completion *c = open_with_tokens(
            COMPLETING(.flags = cases[i].flags, .settings = LIST(cases[i].most, "min_tokens=2")),
            5);
        take_turn(c, "");
        int scored = 0;
        while (utter_completion_token(c))
            scored++;
        assert_int_equal(scored, cases[i].scored);
        utter_completion_free(c);
    }
}

static int32_t first_token(utter_complete_options options)
{
    options.flags |= UTTER_COMPLETE_SCORES;
    utter_completion *c = open_with_tokens(&options, 5);
    take_turn(c, "");
    const utter_scored_token *token = utter_completion_token(c);
    require(token);
    const int32_t id = token->id;
    utter_completion_free(c);
    return id;
}

/* Token 0 ends the turn, and is scored all the same. */
static void a_bias_forces_or_bans_a_token(void **state)
{
    (void)state;
    utter_complete_options o = *COMPLETING(.settings = LIST("temperature=0", "max_tokens=1"));
    const int32_t likeliest = first_token(o);
    utter_token_value bias = { likeliest, -INFINITY };
    o.logit_bias = &bias;
    o.logit_bias_count = 1;
    assert_int_not_equal(first_token(o), likeliest);
    for (bias = (utter_token_value){ 0, 100 }; bias.id < 200; bias.id += 50)
        assert_int_equal(first_token(o), bias.id);

    utter_completion *c;
    bias = (utter_token_value){ vocabulary, 1 };
    assert_fails(utter_completion_open(model, &o, &c), UTTER_EINVAL, "not a token");
    bias = (utter_token_value){ 1, NAN };
    assert_fails(utter_completion_open(model, &o, &c), UTTER_EINVAL, "give a number");
    assert_fails(utter_completion_open(model, COMPLETING(.top_tokens = 21), &c), UTTER_EINVAL,
                 "at most 20");
}

/* As in transformers, the share is of the probabilities after the temperature. */
static void min_p_keeps_just_the_tokens_above_its_share(void **state)
{
    (void)state;
    float *all = all_logits(model, ids, 5, 5), *logits = all + 4 * vocabulary;
    for (int id = 0; id < vocabulary; id++) {
        size_t size;
        utter_token_bytes(model, id, &size);
        if (size == 0) logits[id] = -INFINITY; /* It is never chosen. */
    }
    const float least = logits[likeliest_id(logits, vocabulary)] + 2 * logf(0.6f);
    bool is_drawn[MOST_VOCABULARY] = { 0 };
    for (uint64_t seed = 1; seed <= 300; seed++)
        is_drawn[first_token(
            *COMPLETING(.seed = seed, .settings = LIST("temperature=2", "top_k=0", "min_p=0.6",
                                                       "max_tokens=1")))] = true;
    int kept = 0;
    for (int id = 0; id < vocabulary; id++) {
        assert_int_equal(is_drawn[id], logits[id] >= least);
        kept += is_drawn[id];
    }
    assert_in_range(kept, 2, 40);
    free(all);
}

static void tokens_give_what_their_text_gives(void **state)
{
    (void)state;
    static const char text[] = "The ferry \xe2\x80\x94 late";
    int32_t own[32];
    char back[64];
    size_t count, size;
    assert_ok(utter_tokenize(model, text, strlen(text), 0, own, COUNT_OF(own), &count));
    assert_ok(utter_detokenize(model, own, count, back, sizeof back, &size));
    assert_int_equal(size, strlen(text));
    assert_memory_equal(back, text, size);

    utter_completion *c[2];
    for (int i = 0; i < 2; i++)
        assert_ok(utter_completion_open(model, COMPLETING(.seed = 1), &c[i]));
    assert_fails(utter_completion_write_tokens(c[1], own, 0), UTTER_EEMPTY, "empty");
    assert_fails(utter_completion_write_tokens(c[1], &(int32_t){ -1 }, 1), UTTER_EINVAL,
                 "not a token");
    assert_fails(utter_completion_write_tokens(c[1], own, 1000), UTTER_ELIMIT, "1000 tokens");
    assert_ok(utter_completion_write_tokens(c[1], own, count));
    const char *want = keep_until_exit(strdup(take_turn(c[0], text)));
    assert_string_equal(take_turn(c[1], ""), want);
    for (int i = 0; i < 2; i++)
        utter_completion_free(c[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_token_is_scored_by_the_model_s_own_distribution),
        cmocka_unit_test(each_flag_scores_only_its_own_tokens),
        cmocka_unit_test(a_bias_forces_or_bans_a_token),
        cmocka_unit_test(min_p_keeps_just_the_tokens_above_its_share),
        cmocka_unit_test(tokens_give_what_their_text_gives),
    };
    model = open_text_model(tiny_checkpoint("neox", "parallel"), UTTER_PRECISION_F32);
    ids = stage_ids("parallel", "ids", &id_count);
    vocabulary = (int)utter_model_vocabulary_size(model);
    require(id_count >= PROMPT && vocabulary <= MOST_VOCABULARY);
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    utter_model_close(model);
    free(ids);
    return failed;
}
