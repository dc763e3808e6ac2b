/* A text beside what a recogniser might write for it. */
#include "tasks/listen/compare.h"
#include "support/support.h"

static comparison compared(const char *said, const char *heard)
{
    comparison c;
    assert_ok(compare_texts(said, heard, "en_US", &c));
    return c;
}

static void other_spellings_pass(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {
        { "It costs twenty-one dollars.", "It costs $21." },
        { "She was born in 1984, on May 3rd.",
          "she was born in nineteen eighty four on may third" },
        { "Any one of them may go.", "Anyone of them may go!" },
        { "The naïve café's colour.", "The naive cafes color." },
        { "We met Siobhan Kowalczyk there.", "We met Shivawn Kovalchik there." },
        { "They're here to hear their song.", "There here to here there song." },
        { "Well (laughs) that is that.", "Well, that is that." },
        { "Well, that is that.", "[Music] Well, that is that. (applause)" },
        { "We have gone home, and I am glad of it.", "We've gone home and I'm glad of it." },
        { "?!", "" },
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (!comparison_passes(compared(pairs[i][0], pairs[i][1]))) fail_test("%s", pairs[i][1]);
    require(compared(pairs[0][0], pairs[0][1]).errors == 0);
}

static void missing_repeated_and_invented_words_fail(void **state)
{
    (void)state;
    static const char said[] = "The kettle had just begun to whistle when somebody knocked.";
    static const char *const heard[] = {
        "",
        "The kettle had just begun to whistle when somebody",
        "had just begun to whistle when somebody knocked.",
        "The kettle just begun to whistle when somebody knocked.",
        "The kettle had not just begun to whistle when somebody knocked.",
        "The the kettle had just begun to whistle when somebody knocked.",
        "The kettle had just to whistle when somebody knocked.",
        "The kettle had just begun to whistle whistle when somebody knocked.",
        "The kettle had just begun to, begun to whistle when somebody knocked.",
        "The kettle had just begun to whistle when somebody knocked. Thank you.",
        "The kettle had just begun to overflow when somebody knocked.",
        "The cattle hat dust begin do wizzle win sum buddy nod.",
    };
    for (size_t i = 0; i < COUNT_OF(heard); i++)
        if (comparison_passes(compared(said, heard[i]))) fail_test("%s", heard[i]);
    require(!comparison_passes(compared("It costs $21.", "It costs $75.")));
}

static void no_text_is_beyond_the_check(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {
        { "The kettle (which had just begun to whistle) was hot.", "The kettle was hot." },
        { "(The kettle had just begun to whistle.)", "" },
        { "The kettle (hot by now, had begun to whistle.", "The kettle." },
        { "The kettle [hot by now, had begun to whistle.", "The kettle." },
        { "The kettle was hot.", "The kettle was hot. (and then somebody knocked" },
        { "No.", "" },
        { "I.", "[BLANK_AUDIO]" },
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (comparison_passes(compared(pairs[i][0], pairs[i][1]))) fail_test("%s", pairs[i][0]);
    require(comparison_passes(compared("(clears throat)", "")));
    require(comparison_passes(compared("[I am so very sad,] feed me.", "Feed me.")));
    require(comparison_passes(compared("No.", "Know.")));
}

static void an_opening_covers_only_what_was_heard(void **state)
{
    (void)state;
    buffer said = { 0 }, heard = { 0 };
    assert_ok(letters_append(&said, "One by one, they left.", NULL));
    assert_ok(letters_append(&heard, "Oh, one by one", NULL));
    comparison c;
    size_t places[16];
    assert_ok(compare_letters(letters_in(&said), letters_in(&heard), true, &c, places));
    assert_int_equal(c.letters, 8);
    require(c.errors == 2);
    for (size_t i = 1; i < c.letters; i++)
        assert_int_equal(places[i], i + 2);
    buffer_free(&said);
    buffer_free(&heard);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_spellings_pass),
        cmocka_unit_test(missing_repeated_and_invented_words_fail),
        cmocka_unit_test(no_text_is_beyond_the_check),
        cmocka_unit_test(an_opening_covers_only_what_was_heard),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
