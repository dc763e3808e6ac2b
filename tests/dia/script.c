/* How a script is cut into pieces. */
#include "models/dia/script.h"

#include <string.h>
#include <unicode/ustring.h>

#include "support/support.h"

static void take_pieces(dia_script *s, splitter *text, size_t longest, speaker_set brief,
                        buffer *all)
{
    buffer piece = { 0 };
    text_gap gap;
    for (;;) {
        assert_ok(dia_script_next(s, text, longest, brief, &piece, &gap));
        if (piece.size == 0) break;
        assert_ok(buffer_printf(all, "%s%s|", gap == GAP_SECTION ? "#" : "", piece.data));
    }
    buffer_free(&piece);
}

/* Each piece ends with "|", and starts with "#" if a rule came before it. */
static char *cut(const char *text, size_t longest, speaker_set brief, size_t write_size)
{
    require(text);
    splitter *sentences;
    assert_ok(splitter_new(SPLIT_PROSE, "en", 1024, &sentences));
    dia_script s = { 0 };
    buffer all = { 0 };
    assert_ok(buffer_reserve(&all, 1));
    for (size_t left = strlen(text), size; left; left -= size, text += size) {
        size = MIN(left, write_size);
        assert_ok(splitter_write(sentences, text, size));
        take_pieces(&s, sentences, longest, brief, &all);
    }
    assert_ok(splitter_end(sentences));
    take_pieces(&s, sentences, longest, brief, &all);
    dia_script_free(&s);
    splitter_free(sentences);
    return keep_until_exit(all.data);
}

static const char *repeated(const char *part, int times, const char *ending)
{
    buffer text = { 0 };
    while (times--)
        assert_ok(buffer_printf(&text, "%s", part));
    assert_ok(buffer_printf(&text, "%s", ending));
    return keep_until_exit(text.data);
}

static void small_scripts(void **state)
{
    (void)state;
    static const struct {
        size_t longest;
        const char *text, *pieces;
    } cases[] = {
        { 260, "Hello.", "\1 Hello.|" },
        { 260, "[S2] Hi. (laughs) [S1]Bye.\n[S2]", "\2 Hi. (laughs) \1Bye. \2|" },
        { 260, "\xEF\xBB\xBF[S1] One\r\nline.\r\n\r\n[S2] Two.\r\n", "\1 One line. \2 Two.|" },
        { 260, "[S3] and [s1] are words", "\1 [S3] and [s1] are words|" },
        { 260, "[S1] [S2]", "" },
        { 260, "你好。[S2] 好。", "\1 你好。 \2 好。|" },
        { 260, "[S2] Go.\n\n* * *\n\nStop.", "\2 Go.|#\2 Stop.|" },
        { 30, "[S1] One two three. Four [S2] five six. Seven eight nine.",
          "\1 One two three. Four|\2 five six. Seven eight nine.|" },
        { 30, "[S2] One two three four. Five six seven eight.",
          "\2 One two three four.|\2 Five six seven eight.|" },
        { 30, "One two three, four five six seven eight",
          "\1 One two three,|\1 four five six seven eight|" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(cut(cases[i].text, cases[i].longest, 0, SIZE_MAX), cases[i].pieces);
}

static void a_long_dialogue_is_cut_at_turns_into_5_to_20_seconds(void **state)
{
    (void)state;
    const char *text =
        repeated("[S1] Count the crates twice. [S2] I did. ", 12, "[S1] Now fetch the lantern.");
    for (speaker_set brief = 0; brief <= ALL_SPEAKERS; brief += ALL_SPEAKERS) {
        char *pieces = cut(text, LONGEST_PIECE, brief, SIZE_MAX);
        assert_true(string_ends_with(pieces, "Now fetch the lantern.|"));
        assert_true(!brief || strcspn(pieces, "|") <= 10 * BYTES_PER_SECOND);
        for (char *piece; *(piece = strsep(&pieces, "|"));) {
            assert_in_range(strlen(piece), 5 * BYTES_PER_SECOND, 20 * BYTES_PER_SECOND);
            assert_true(string_ends_with(piece, "."));
            assert_true(strncmp(piece, "\1 Count", 7) == 0 || strncmp(piece, "\2 I", 3) == 0);
        }
    }
}

static void a_sentence_with_no_end_is_cut_between_words(void **state)
{
    (void)state;
    char *pieces = cut(repeated("and the grey boat drifted on ", 40, ""), LONGEST_PIECE, 0, 100);
    buffer joined = { 0 };
    for (char *piece; *(piece = strsep(&pieces, "|"));)
        assert_ok(buffer_printf(&joined, "%s ", piece + 2));
    assert_string_equal(joined.data, repeated("and the grey boat drifted on ", 40, ""));
    buffer_free(&joined);
}

/* Every byte of the words, after the tag of its speaker. */
static const char *attributed(const char *tokens)
{
    buffer all = { 0 };
    assert_ok(buffer_reserve(&all, 1));
    for (char speaker = 1; *tokens; tokens++) {
        if (*tokens == 1 || *tokens == 2)
            speaker = *tokens;
        else if (!strchr(" \n|#", *tokens))
            assert_ok(buffer_printf(&all, "%c%c", speaker, *tokens));
    }
    return keep_until_exit(all.data);
}

static void any_script_keeps_its_words_and_speakers(void **state)
{
    (void)state;
    static const char *const parts[] = { "[S1] ",    "[S2] ", "[S2]",  "word ", "Then it ended. ",
                                         "né, ",     "音声",  "Why? ", "long",  "so\n\n",
                                         "(sighs) ", "𐐀" };
    uint64_t seed = 1;
    for (int trial = 0; trial < 300; trial++) {
        buffer text = { 0 }, tokens = { 0 };
        const int kinds = test_random_between(&seed, 1, COUNT_OF(parts));
        for (int i = test_random_between(&seed, 1, 200); i > 0; i--)
            assert_ok(buffer_printf(&text, "%s",
                                    parts[COUNT_OF(parts) - test_random_between(&seed, 1, kinds)]));
        const size_t longest = test_random_between(&seed, 8, LONGEST_PIECE);
        char *pieces = cut(text.data, longest, trial % 4, SIZE_MAX);
        assert_string_equal(cut(text.data, longest, trial % 4, trial % 7 + 1), pieces);
        assert_ok(dia_tokens(text.data, &tokens));
        assert_string_equal(attributed(pieces), attributed(tokens.data));

        for (char *piece; *(piece = strsep(&pieces, "|"));) {
            UErrorCode error = U_ZERO_ERROR;
            u_strFromUTF8(NULL, 0, NULL, piece, -1, &error);
            assert_int_equal(error, U_BUFFER_OVERFLOW_ERROR); /* and no broken character */
            assert_in_range(piece[0], 1, 2);
            assert_in_range(strlen(piece), 2, longest + 2);
        }
        buffer_free(&text);
        buffer_free(&tokens);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_scripts),
        cmocka_unit_test(a_long_dialogue_is_cut_at_turns_into_5_to_20_seconds),
        cmocka_unit_test(a_sentence_with_no_end_is_cut_between_words),
        cmocka_unit_test(any_script_keeps_its_words_and_speakers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
