/* Turns, stops, seeds and limits of the completion loop. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unicode/ustring.h>

#include "neox/run.h"
#include "tasks/complete/writer.h"

#define PROMPT "The ferry left"
#define GREEDY "temperature=0"
#define UNIFORM "temperature=100", "top_k=0"

static utter_model *model;

static utter_completion *open_completion(const utter_complete_options *options)
{
    utter_completion *c;
    assert_ok(utter_completion_open(model, options, &c));
    return c;
}

/* For the caller to free. `facts` may be NULL. */
static char *one_turn(const utter_complete_options *options, const char *prompt,
                      utter_completion_facts *facts)
{
    utter_completion *c = open_completion(options);
    char *text = strdup(take_turn(c, prompt));
    require(text);
    if (facts) *facts = *utter_completion_report(c);
    utter_completion_free(c);
    return text;
}

static bool is_utf8(const char *text)
{
    UErrorCode error = U_ZERO_ERROR;
    u_strFromUTF8(NULL, 0, NULL, text, -1, &error);
    return error != U_INVALID_CHAR_FOUND;
}

static bool gives(const char *want, const utter_complete_options *options, const char *prompt)
{
    char *got = one_turn(options, prompt, NULL);
    const bool same = strcmp(got, want) == 0;
    free(got);
    return same;
}

static void any_stop_cuts_the_text_before_it(void **state)
{
    (void)state;
    const char *const *settings = LIST(GREEDY, "max_tokens=20");
    char *whole = one_turn(COMPLETING(.settings = settings), PROMPT, NULL);
    const int size = (int)strlen(whole);
    require(size >= 20);
    for (int i = 0; i < size * 4; i++) {
        char *stop = strndup(whole + i / 4, 1 + i % 4 * 3);
        char *near_miss = string_printf("%s\x01\x02", stop);
        if (is_utf8(stop)) {
            utter_completion_facts facts;
            char *got = one_turn(COMPLETING(.settings = settings, .stops = LIST("\x03\x04", stop)),
                                 PROMPT, &facts);
            assert_int_equal(strlen(got), strstr(whole, stop) - whole);
            assert_memory_equal(got, whole, strlen(got));
            assert_int_equal(facts.turn_end, UTTER_TURN_STOP_TEXT);
            require(
                gives(whole, COMPLETING(.settings = settings, .stops = LIST(near_miss)), PROMPT));
            free(got);
        }
        free(near_miss);
        free(stop);
    }
    free(whole);
}

static void a_seed_decides_the_text(void **state)
{
    (void)state;
    utter_completion_facts facts;
    char *first =
        one_turn(COMPLETING(.settings = LIST("min_tokens=30", "max_tokens=30")), PROMPT, &facts);
    for (const char *const *batch = LIST("batch_size=1", "batch_size=4", "batch_size=999"); *batch;
         batch++)
        require(gives(first,
                      COMPLETING(.seed = facts.seed,
                                 .settings = LIST("min_tokens=30", "max_tokens=30", *batch)),
                      PROMPT));
    free(first);

    first = one_turn(COMPLETING(.flags = UTTER_COMPLETE_SEEDED), PROMPT, &facts);
    require(facts.seed == 0 && !gives(first, COMPLETING(.seed = 1), PROMPT));
    free(first);
}

static void each_setting_reaches_the_sampler(void **state)
{
    (void)state;
    char *greedy = one_turn(COMPLETING(.settings = LIST(GREEDY)), PROMPT, NULL);
    require(gives(greedy, COMPLETING(.seed = 1, .settings = LIST("top_k=1")), PROMPT));
    require(gives(greedy, COMPLETING(.seed = 1, .settings = LIST("top_p=0")), PROMPT));
    require(!gives(greedy, COMPLETING(.settings = LIST(GREEDY, "repetition_penalty=3")), PROMPT));
    require(gives(greedy,
                  COMPLETING(.settings = LIST(GREEDY, "repetition_penalty=3", "repeat_last_n=0")),
                  PROMPT));
    free(greedy);
}

enum { PENALIZED_TOKENS = 60, TINY_VOCABULARY = 320 };

/* Greedy text by OpenAI's formula: logit - count * frequency - (count > 0) * presence. */
static buffer penalized_text(float presence, float frequency)
{
    int32_t ids[100];
    size_t length;
    int counts[TINY_VOCABULARY] = { 0 };
    buffer text = { 0 };
    bpe_stream characters = { 0 };
    assert_ok(utter_tokenize(model, PROMPT, strlen(PROMPT), 0, ids, COUNT_OF(ids), &length));
    for (int step = 0; step < PENALIZED_TOKENS; step++) {
        float *all = all_logits(model, ids, (int)length, (int)length);
        float *logits = all + (length - 1) * TINY_VOCABULARY;
        int32_t best = 1; /* 0 is the end token. */
        size_t size;
        for (int32_t id = best; id < TINY_VOCABULARY; id++) {
            logits[id] -= (float)counts[id] * frequency + (counts[id] ? presence : 0);
            utter_token_bytes(model, id, &size);
            if (size && logits[id] > logits[best]) best = id;
        }
        free(all);
        counts[ids[length++] = best]++;
        const char *bytes = utter_token_bytes(model, best, &size);
        assert_ok(bpe_stream_add(&characters, bytes, size, &text));
    }
    return text;
}

static void presence_and_frequency_follow_their_formula(void **state)
{
    (void)state;
    static const float cases[][2] = { { 0, 0 }, { -1, 0 }, { 0, -1 }, { -2, 0.5f } };
    buffer before = { 0 };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *presence = string_printf("presence_penalty=%g", cases[i][0]);
        char *frequency = string_printf("frequency_penalty=%g", cases[i][1]);
        buffer want = penalized_text(cases[i][0], cases[i][1]);
        require(gives(want.data,
                      COMPLETING(.settings = LIST(GREEDY, "min_tokens=60", "max_tokens=60",
                                                  presence, frequency)),
                      PROMPT));
        assert_string_not_equal(want.data, buffer_text(&before));
        buffer_free(&before);
        before = want;
        free(presence);
        free(frequency);
    }
    buffer_free(&before);
}

/* Random bytes split characters in every way. */
static void random_tokens_give_valid_text_and_hide_the_end(void **state)
{
    (void)state;
    int ended = 0;
    for (uint64_t seed = 1; seed <= 12; seed++) {
        utter_completion *c = open_completion(COMPLETING(.seed = seed, .settings = LIST(UNIFORM)));
        const utter_completion_facts *facts = utter_completion_report(c);
        assert_ok(utter_completion_write(c, "A", 1));
        size_t total = 0;
        for (size_t size = 1; size; total += size) {
            const char *piece;
            assert_ok(utter_completion_read(c, &piece, &size));
            require(is_utf8(piece) && !strstr(piece, "endoftext"));
        }
        require(total >= facts->new_tokens);
        ended += facts->turn_end == UTTER_TURN_END_TOKEN;
        require(facts->turn_end == UTTER_TURN_END_TOKEN || facts->new_tokens == 159);
        utter_completion_free(c);

        utter_completion_facts forced;
        free(one_turn(COMPLETING(.seed = seed, .settings = LIST(UNIFORM, "min_tokens=999")), "A",
                      &forced));
        require(forced.turn_end == UTTER_TURN_CONTEXT_FULL && forced.new_tokens == 159);
    }
    assert_in_range(ended, 1, 11);
}

/* The text of a first turn and many empty ones, without the letters of `dropped`. */
static buffer all_turns(const utter_complete_options *options, const char *dropped)
{
    buffer text = { 0 };
    utter_completion *c = open_completion(options);
    for (int turn = 0; turn < 400; turn++) {
        assert_ok(utter_completion_write(c, "A", turn == 0));
        for (size_t size = 1; size;) {
            const char *piece;
            assert_ok(utter_completion_read(c, &piece, &size));
            for (const char *at = piece; at < piece + size; at++)
                if (!*at || !strchr(dropped, *at)) assert_ok(buffer_append(&text, at, 1));
        }
    }
    utter_completion_free(c);
    return text;
}

/* What a turn leaves unsaid, the next one says: part of a character, or of a token past a stop. */
static void empty_turns_lose_no_text(void **state)
{
    (void)state;
    const char *const *at_once = LIST(UNIFORM, "min_tokens=999");
    const char *const *by_token = LIST(UNIFORM, "min_tokens=999", "max_tokens=1");
    for (uint64_t seed = 1; seed <= 6; seed++) {
        buffer want = all_turns(COMPLETING(.seed = seed, .settings = at_once), "e ");
        buffer got =
            all_turns(COMPLETING(.seed = seed, .settings = by_token, .stops = LIST("e", " ")), "");
        assert_int_equal(got.size, want.size);
        assert_memory_equal(got.data, want.data, want.size);
        buffer_free(&want);
        buffer_free(&got);
    }
}

static void an_empty_turn_goes_on_past_the_end_token(void **state)
{
    (void)state;
    int ends = 0;
    for (uint64_t seed = 1; seed <= 12; seed++) {
        utter_completion *c = open_completion(COMPLETING(.seed = seed, .settings = LIST(UNIFORM)));
        const utter_completion_facts *facts = utter_completion_report(c);
        for (take_turn(c, "A"); facts->turn_end == UTTER_TURN_END_TOKEN; ends++) {
            const uint32_t before = facts->new_tokens;
            take_turn(c, "");
            require(facts->new_tokens > before);
        }
        utter_completion_free(c);
    }
    require(ends > 0);
}

/* Token 1 is special. It ends a turn only if the config lists it, and converting keeps the list. */
static void every_listed_end_token_ends_a_turn(void **state)
{
    (void)state;
    const char *gguf = scratch_path("ends.gguf");
    const char *listed =
        edited_checkpoint("parallel", "\"eos_token_id\": 0", "\"eos_token_id\": [0, 2, 1]");
    assert_ok(utter_convert(listed, NULL, gguf));
    utter_model *plain = model;
    for (int i = 0; i < 3; i++) {
        model = i == 2 ? plain : open_text_model(i ? gguf : listed, UTTER_PRECISION_F32);
        int shown = 0;
        for (uint64_t seed = 1; seed <= 12; seed++) {
            char *text = one_turn(COMPLETING(.seed = seed, .settings = LIST(UNIFORM)), "A", NULL);
            shown += strstr(text, "<|padding|>") != NULL;
            free(text);
        }
        require((shown > 0) == (model == plain));
        if (model != plain) utter_model_close(model);
    }
}

/* 21 of the 320 ids have none. */
static void ids_without_text_are_never_chosen(void **state)
{
    (void)state;
    writer_rules rules = { .seed = 1 };
    assert_ok(model_read_settings(model, LIST(UNIFORM, "min_tokens=999"), &rules.settings));
    token_writer w = { 0 };
    assert_ok(writer_init(&w, lm_of(model->text), &rules, NULL));
    int32_t id = 40;
    assert_ok(buffer_append(&w.tokens, &id, sizeof id));
    for (int i = 0; i < 159; i++) {
        size_t size;
        assert_ok(writer_next(&w, &id));
        utter_token_bytes(model, id, &size);
        require(size > 0);
    }
    writer_free(&w);
}

static void later_turns_continue_the_context(void **state)
{
    (void)state;
    utter_completion *c = open_completion(COMPLETING(.settings = LIST(GREEDY, "max_tokens=4")));
    assert_ok(utter_completion_write(c, "The ferry", 9));
    take_turn(c, " left");
    take_turn(c, "");
    const utter_completion_facts *facts = utter_completion_report(c);
    const uint32_t prompt_tokens = facts->prompt_tokens;
    require(facts->new_tokens == 8 && facts->new_steps == 6 &&
            facts->turn_end == UTTER_TURN_MAX_TOKENS);

    /* The next choice is the likeliest after everything so far, as one pass scores it. */
    int32_t ids[64];
    size_t count, more;
    assert_ok(utter_tokenize(model, PROMPT, strlen(PROMPT), 0, ids, 32, &count));
    for (int i = 0; i < 8; i++)
        ids[count++] = (int32_t)reference_stage("neox", "parallel", "greedy").values[i];
    assert_ok(utter_tokenize(model, " at noon", 8, 0, ids + count, 16, &more));
    count += more;
    buffer expected = { 0 };
    bpe_stream characters = { 0 };
    for (int i = 0; i < 4; i++, count++) {
        float *logits = all_logits(model, ids, (int)count, 64);
        const float *last = logits + (count - 1) * utter_model_vocabulary_size(model);
        ids[count] = 0;
        for (int32_t id = 1; id < 299; id++)
            if (last[id] > last[ids[count]]) ids[count] = id;
        size_t size;
        const char *bytes = utter_token_bytes(model, ids[count], &size);
        assert_ok(bpe_stream_add(&characters, bytes, size, &expected));
        free(logits);
    }
    assert_string_equal(take_turn(c, " at noon"), expected.data);
    assert_int_equal(facts->prompt_tokens, prompt_tokens + more);
    buffer_free(&expected);
    utter_completion_free(c);
}

static void a_refused_text_changes_nothing(void **state)
{
    (void)state;
    enum { HUGE_TEXT = 64 << 20 };
    char *want = one_turn(COMPLETING(.seed = 5), PROMPT, NULL), *text = malloc(HUGE_TEXT);
    require(text);
    memset(text, '~', HUGE_TEXT);

    utter_completion *c = open_completion(COMPLETING(.seed = 5));
    const char *piece;
    size_t size;
    assert_fails(utter_completion_read(c, &piece, &size), UTTER_EINVAL, "no prompt");
    assert_fails(utter_completion_write(c, "", 0), UTTER_EEMPTY, "empty");
    assert_fails(utter_completion_write(c, "caf\xE9", 4), UTTER_EFORMAT, "UTF-8");
    assert_fails(utter_completion_write(c, text, 161), UTTER_ELIMIT, "has 161 tokens");
    assert_fails(utter_completion_write(c, text, HUGE_TEXT), UTTER_ELIMIT, "at least");
    assert_string_equal(take_turn(c, PROMPT), want);
    utter_completion_free(c);

    for (int length = 159; length <= 160; length++) {
        utter_completion_facts facts;
        text[length] = '\0';
        free(one_turn(COMPLETING(.settings = LIST("min_tokens=9")), text, &facts));
        require(facts.turn_end == UTTER_TURN_CONTEXT_FULL && (int)facts.new_tokens == 160 - length);
        text[length] = '~';
    }
    free(text);
    free(want);
}

static void wrong_options_are_refused(void **state)
{
    (void)state;
    utter_completion *c;
    assert_fails(utter_completion_open(model, COMPLETING(.settings = LIST("top_k=1.5")), &c),
                 UTTER_EINVAL, "whole");
    assert_fails(utter_completion_open(model, COMPLETING(.settings = LIST("noise_w=1")), &c),
                 UTTER_EINVAL, "temperature");
    assert_fails(utter_completion_open(model, COMPLETING(.flags = 2), &c), UTTER_EINVAL, "flag");
    assert_fails(utter_completion_open(model, COMPLETING(.stops = LIST("a", "")), &c), UTTER_EINVAL,
                 "stop text 2");
    assert_fails(utter_completion_open(model, COMPLETING(.stops = LIST("\xC3")), &c), UTTER_EINVAL,
                 "UTF-8");

    char long_stop[258] = { 0 };
    const char *stops[66] = { 0 };
    memset(long_stop, 'x', 257);
    assert_fails(utter_completion_open(model, COMPLETING(.stops = LIST(long_stop)), &c),
                 UTTER_ELIMIT, "256");
    for (int i = 0; i < 65; i++)
        stops[i] = long_stop + 1;
    assert_fails(utter_completion_open(model, COMPLETING(.stops = stops), &c), UTTER_ELIMIT, "64");
    utter_completion_free(open_completion(COMPLETING(.stops = stops + 1)));

    utter_stream *stream;
    assert_fails(utter_speak(model, "Hi.", NULL, &stream), UTTER_EUNSUPPORTED, "do not speak");
    require(utter_model_abilities(model) == (UTTER_CAN_COMPLETE | UTTER_CAN_TOKENIZE) &&
            !utter_model_sample_rate(model));
    assert_null(utter_model_voice_at(model, 0));
}

static void a_cancelled_completion_stays_so(void **state)
{
    (void)state;
    utter_completion *c = open_completion(COMPLETING(.settings = LIST(GREEDY)));
    const char *piece;
    size_t size;
    assert_ok(utter_completion_write(c, PROMPT, strlen(PROMPT)));
    assert_ok(utter_completion_read(c, &piece, &size));
    utter_completion_cancel(c);
    for (int i = 0; i < 2; i++)
        assert_fails(utter_completion_read(c, &piece, &size), UTTER_ECANCELLED, "cancelled");
    assert_fails(utter_completion_write(c, "A", 1), UTTER_ECANCELLED, "cancelled");
    utter_completion_free(c);
}

/* cmocka's checks are not for other threads, so a failure only leaves the text short. */
static void *complete_into(void *text)
{
    utter_completion *c;
    const char *piece;
    size_t size;
    if (utter_completion_open(model, COMPLETING(.seed = 3), &c) != UTTER_OK) return NULL;
    utter_completion_write(c, PROMPT, strlen(PROMPT));
    while (utter_completion_read(c, &piece, &size) == UTTER_OK && size)
        buffer_append(text, piece, size);
    utter_completion_free(c);
    return NULL;
}

static void threads_share_a_model(void **state)
{
    (void)state;
    buffer texts[4] = { { 0 } };
    pthread_t threads[4];
    complete_into(&texts[0]);
    require(texts[0].size > 20);
    for (int i = 1; i < 4; i++)
        require(pthread_create(&threads[i], NULL, complete_into, &texts[i]) == 0);
    for (int i = 3; i >= 0; i--) {
        require(i == 0 || pthread_join(threads[i], NULL) == 0);
        assert_int_equal(texts[i].size, texts[0].size);
        assert_memory_equal(texts[i].data, texts[0].data, texts[0].size);
        buffer_free(&texts[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_stop_cuts_the_text_before_it),
        cmocka_unit_test(a_seed_decides_the_text),
        cmocka_unit_test(each_setting_reaches_the_sampler),
        cmocka_unit_test(presence_and_frequency_follow_their_formula),
        cmocka_unit_test(random_tokens_give_valid_text_and_hide_the_end),
        cmocka_unit_test(empty_turns_lose_no_text),
        cmocka_unit_test(an_empty_turn_goes_on_past_the_end_token),
        cmocka_unit_test(every_listed_end_token_ends_a_turn),
        cmocka_unit_test(ids_without_text_are_never_chosen),
        cmocka_unit_test(later_turns_continue_the_context),
        cmocka_unit_test(a_refused_text_changes_nothing),
        cmocka_unit_test(wrong_options_are_refused),
        cmocka_unit_test(a_cancelled_completion_stays_so),
        cmocka_unit_test(threads_share_a_model),
    };
    model = open_text_model(tiny_checkpoint("neox", "parallel"), UTTER_PRECISION_F32);
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    utter_model_close(model);
    return failures;
}
