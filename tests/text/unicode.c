#include "support/support.h"

#include "text/unicode.h"

static void decomposes_and_appends(void **state)
{
    (void)state;
    buffer out = { 0 };
    assert_ok(unicode_decompose("", &out));
    assert_ok(unicode_decompose("ç ˈɛ ", &out));
    assert_ok(unicode_decompose("각\u1F82\U0001D160", &out)); /* those that grow most */
    assert_string_equal(out.data, "c\u0327 ˈɛ \u1100\u1161\u11A8α\u0313\u0300\u0345"
                                  "\U0001D158\U0001D165\U0001D16E");
    assert_fails(unicode_decompose("a\xFF", &out), UTTER_EFORMAT, "UTF-8");
    buffer_free(&out);
}

static void steps_both_ways(void **state)
{
    (void)state;
    static const UChar32 points[] = { 'a', 0xE9, 0x4E2D, 0x1F372 };
    const char *text = "aé中🍲";
    for (size_t i = 0; i < COUNT_OF(points); i++) {
        assert_int_equal(utf8_length(*text), i + 1);
        assert_int_equal(unicode_next(&text), points[i]);
    }
    for (size_t i = COUNT_OF(points); i-- > 0;)
        assert_int_equal(unicode_previous(&text), points[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decomposes_and_appends),
        cmocka_unit_test(steps_both_ways),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
