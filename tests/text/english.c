/* What is mended in espeak-ng's English. */
#include "support/support.h"

#include <string.h>

#include "text/phonemes/english.h"
#include "text/phonemes/homographs.h"
#include "text/phonemes/phonemes.h"
#include "text/phonemes/punctuated.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

static const respelling NO_RESPELLING[] = { { 0 } };

/* With `rules`, as Kokoro reads it, and otherwise as Piper does. */
static const char *ipa_by(const char *voice, const respelling *rules, const char *text)
{
    if (phonemes_check_voice(voice) != UTTER_OK) {
        print_message("%s\n", utter_last_error());
        skip();
    }
    buffer respelled = { 0 }, ipa = { 0 };
    assert_ok(buffer_printf(&respelled, "%s", text));
    assert_ok(english_respell(voice, &respelled));
    assert_ok(rules ? respelled_phonemes(voice, rules, respelled.data, &ipa)
                    : phonemes_from_text(voice, respelled.data, &ipa));
    buffer_free(&respelled);
    return keep_until_exit(ipa.data);
}

static void expect_within(const char *voice, const char *text, const char *want)
{
    const char *got = ipa_by(voice, NULL, text);
    if (!strstr(got, want)) fail_test("%s gave %s, without %s", text, got, want);
}

/* Takes the labels out of a line, and counts those that the model agrees with. */
static void judge_line(char *line, int *right, int *all)
{
    int labels[8], count = 0;
    size_t ends[COUNT_OF(labels)];
    for (char *slash; (slash = strchr(line, '/')); count++) {
        labels[count] = slash[1] - '1';
        ends[count] = (size_t)(slash - line);
        memmove(slash, slash + 2, strlen(slash + 2) + 1);
    }
    buffer split = { 0 };
    assert_ok(words_split(line, &split));
    const word *words = (const word *)split.data;
    for (size_t i = 0, size = split.size / sizeof *words; i < size; i++)
        for (int l = 0; l < count; l++)
            if (words[i].place.end == ends[l])
                *right += homograph_choose(homograph_find(&words[i]), words, size, i) == labels[l];
    *all += count;
    buffer_free(&split);
}

TEST(homographs_are_right_in_unseen_sentences)
{
    buffer file = read_file(TESTS_DIR "/data/text/homographs_unseen.txt");
    int right = 0, all = 0;
    for (char *rest = file.data, *line; (line = strsep(&rest, "\n"));)
        if (*line != '#') judge_line(line, &right, &all);
    buffer_free(&file);
    print_message("%d of %d\n", right, all);
    assert_true(all >= 60 && 100 * right >= 95 * all);
}

TEST(homographs_reach_the_phonemes_in_both_accents)
{
    static const char *const cases[][3] = {
        { "She read it and wept.", "ɹˈɛd", "ɹˈɛd" },
        { "Please close the door.", "klˈoʊz", "klˈəʊz" },
        { "He wound the clock.", "wˈaʊnd", "wˈaʊnd" },
        { "It is made of lead.", "lˈɛd.", "lˈɛd." },
        { "I am content.", "kəntˈɛnt", "kəntˈɛnt" },
        { "Record the record.", "ɹᵻkˈoːɹd ðə ɹˈɛkɚd", "ɹɪkˈɔːd ðə ɹˈɛkɔːd" },
        { "Tear it up.", "tˈɛɹ ɪ", "tˈeəɹ ɪ" },
        { "the object of a project", "ðɪ ˈɑːbdʒɛkt əvə pɹ", "ðɪ ˈɒbdʒɛkt əvə pɹ" }, /* weak forms */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_within("en-us", cases[i][0], cases[i][1]);
        expect_within("en-gb", cases[i][0], cases[i][2]);
    }
    assert_string_equal(ipa_by("en-us", NO_RESPELLING, "(close it)"), "(klˈo^ʊz ɪt)");
    assert_string_equal(ipa_by("en-us", NULL, "[[close]]"), "close");
}

/* A stand-in that a voice said in another way would be heard as nonsense. */
TEST(no_stand_in_is_left_in_any_english_voice)
{
    static const char *const voices[] = { "en-us",          "en-gb",     "en-gb-x-rp",    "en-029",
                                          "en-gb-scotland", "en-us-nyc", "en-gb-x-gbclan" };
    buffer text = { 0 };
    for (size_t i = 0; i < HOMOGRAPH_COUNT; i++) {
        if (i) assert_true(strcmp(HOMOGRAPHS[i - 1].spelling, HOMOGRAPHS[i].spelling) < 0);
        assert_ok(
            buffer_printf(&text, "We %s the %s. ", HOMOGRAPHS[i].spelling, HOMOGRAPHS[i].spelling));
    }
    for (size_t i = 0; i < COUNT_OF(voices); i++) {
        const char *ipa = ipa_by(voices[i], NULL, text.data);
        assert_null(strstr(ipa, "zk"));
        assert_null(strpbrk(ipa, "AIWYORJ^|"));
    }
    buffer_free(&text);
}

TEST(noises_stammers_and_clipped_words_are_sounds)
{
    static const char *const texts[] = { "Mmm.",        "Shhh!",       "Mm-hmm.",   "Brrr.",
                                         "W-w-wait",    "Th' old dog", "S-s-sorry", "b-but",
                                         "I s'pose so", "Hmph.",       "th-that",   "Zzz" };
    static const char *const names[] = {
        "ɛm", "ɛs", "eɪtʃ", "biː", "dˈʌbəlj", "tˌiː", "ziː", "zˈiː"
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        for (size_t n = 0; n < COUNT_OF(names); n++)
            if (strstr(ipa_by("en-us", NULL, texts[i]), names[n]))
                fail_test("%s is spelled", texts[i]);
    expect_within("en-us", "goin' t' town", " tə ");
    expect_within("en-us", "a T-shirt", "tˈiː");
    expect_within("en-us", "on D-Day", "dˈiː");
    expect_within("en-us", "the MM file", "ɛm");
}

TEST(capitals_are_words_or_letters_by_their_place)
{
    expect_within("en-us", "TELL US WHO DID IT.", "ʌs hˌuː dˈɪd ɪt");
    expect_within("en-us", "The US sent AI tools", "jˌuːˈɛs");
    expect_within("en-us", "THE US SENT TOOLS", "jˌuːˈɛs");
    expect_within("en-us", "She works in IT now.", "aɪtˈiː");
    expect_within("en-us", "Give him an IV drip.", "aɪvˈiː");
    assert_null(strstr(ipa_by("en-us", NULL, "vi, xi, XX, XLV"), "mən"));
}

TEST(words_stay_apart_for_a_model_with_its_own_symbols)
{
    const char *ipa = ipa_by("en-us", NO_RESPELLING, "there was a cat out of the box in the hall");
    int spaces = 0;
    for (; *ipa; ipa++)
        spaces += *ipa == ' ';
    assert_int_equal(spaces, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(homographs_are_right_in_unseen_sentences),
        cmocka_unit_test(homographs_reach_the_phonemes_in_both_accents),
        cmocka_unit_test(no_stand_in_is_left_in_any_english_voice),
        cmocka_unit_test(noises_stammers_and_clipped_words_are_sounds),
        cmocka_unit_test(capitals_are_words_or_letters_by_their_place),
        cmocka_unit_test(words_stay_apart_for_a_model_with_its_own_symbols),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
