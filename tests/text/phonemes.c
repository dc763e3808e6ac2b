#include "support/support.h"

#include "text/phonemes/phonemes.h"
#include "text/unicode.h"

#include <pthread.h>
#include <string.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* The languages of Piper's published voices, by espeak-ng's names. */
static const char *const voices[] = {
    "af",         "ar", "bg",     "bn", "ca", "cmn", "cs",    "cy", "da", "de", "el", "en", "en-us",
    "en-gb-x-rp", "es", "es-419", "et", "eu", "fa",  "fi",    "fr", "gu", "he", "hi", "hu", "hy",
    "id",         "is", "it",     "ja", "ka", "kk",  "kn",    "ko", "ku", "lb", "lt", "lv", "ml",
    "mr",         "nb", "ne",     "nl", "pl", "pt",  "pt-br", "ro", "ru", "si", "sk", "sl", "sq",
    "sr",         "sv", "sw",     "ta", "te", "th",  "tr",    "uk", "ur", "uz", "vi",
};

static buffer ipa_of(const char *voice, const char *text)
{
    buffer ipa = { 0 };
    assert_ok(phonemes_from_text(voice, text, &ipa));
    return ipa;
}

static void expect(const char *voice, const char *text, const char *want)
{
    buffer got = ipa_of(voice, text);
    assert_string_equal(buffer_text(&got), want);
    buffer_free(&got);
}

static void expect_alike(const char *voice, const char *text, const char *plain)
{
    buffer want = ipa_of(voice, plain);
    require(want.size > 0);
    expect(voice, text, want.data);
    buffer_free(&want);
}

static size_t occurrences(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text += strlen(part))
        count++;
    return count;
}

static buffer repeated(const char *first, const char *unit, size_t times)
{
    buffer text = { 0 };
    assert_ok(buffer_printf(&text, "%s", first));
    for (size_t i = 0; i < times; i++)
        assert_ok(buffer_printf(&text, "%s", unit));
    return text;
}

TEST(matches_piper)
{
    buffer file = read_file(TESTS_DIR "/data/text/piper_phonemes.tsv");
    int rows = 0;
    for (char *rest = file.data; rest && *rest; rows++) {
        const char *voice = strsep(&rest, "\t"), *text = strsep(&rest, "\t");
        const char *want = strsep(&rest, "\n");
        buffer ipa = ipa_of(voice, text), got = { 0 };
        assert_ok(unicode_decompose(buffer_text(&ipa), &got));
        assert_string_equal(got.data, want);
        buffer_free(&ipa);
        buffer_free(&got);
    }
    assert_true(rows > 40);
    buffer_free(&file);
}

/* The marks that end words. */
static void expect_marks(const char *voice, const char *text, const char *want)
{
    buffer ipa = ipa_of(voice, text), got = { 0 };
    for (const char *p = buffer_text(&ipa); *p; p++)
        if (strchr(".?!,:;", *p) && (p[1] == ' ' || !p[1])) assert_ok(buffer_append(&got, p, 1));
    if (strcmp(buffer_text(&got), want) != 0) fail_test("%s: %s", voice, buffer_text(&ipa));
    buffer_free(&ipa);
    buffer_free(&got);
}

TEST(keeps_the_marks_that_piper_drops)
{
    expect_marks("cmn", "你好，世界。好吗？好！", ",.?!");
    expect_marks("ja", "はい、そうです。", ",.");
    expect_marks("hi", "मैं घर गया। वह आया।", "..");
    expect_marks("en", "One，two。Three।", ",..");
    expect_marks("hy", "Բարեւ։ Լավ։", "..");
    expect_alike("en", "Wait... what…", "Wait, what.");
    expect_alike("es", "Dime ¿qué?", "Dime [[]]qué?");
    expect("en", "[[a]], [[b]]\"?! [[c]][[d]].", "a, b? cd.");
}

TEST(reads_only_what_is_meant)
{
    expect_alike("en", "“The key? I couldn’t.”", "\"The key? I couldn't.\"");
    expect_alike("en", "Soup is ready 🍲 come down.", "Soup is ready come down.");
    expect_alike("en", "go \x01Vde now", "go Vde now");
    expect_alike("en", "In Москва, 2π", "In Moskva, 2 pi");
    expect("en", "", "");
    expect("en", "?! …", "");

    buffer ipa = repeated("x", "", 0);
    assert_ok(phonemes_from_text("en-us", "test", &ipa));
    assert_string_equal(ipa.data, "xtˈɛst");
    buffer_free(&ipa);
}

TEST(mandarin_is_not_read_as_english)
{
    buffer ipa = ipa_of("cmn", "你好");
    assert_int_equal(occurrences(buffer_text(&ipa), "χˈɑu"), 1);
    buffer_free(&ipa);
}

TEST(loses_no_word_of_a_long_clause)
{
    static const char *const cases[][2] = { { "and the grey boat drifted on ", "bˈəʊt" },
                                            { "777777 ", "θˈaʊzənd" },
                                            { "a@", "t" } };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        buffer text = repeated("", cases[i][0], 400), ipa = ipa_of("en", text.data);
        assert_int_equal(occurrences(buffer_text(&ipa), cases[i][1]), 400);
        buffer_free(&text);
        buffer_free(&ipa);
    }
}

TEST(refuses_a_name_that_is_no_language)
{
    static const char *const names[] = {
        "",      "xx",     "gmw",  "../phontab",
        "en+f3", "mb-en1", "adam", "en-us-and-then-a-name-longer-than-any-buffer-in-there"
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_fails(phonemes_check_voice(names[i]), UTTER_ENOTFOUND, "no voice");
    expect("EN-US", "test", "tˈɛst");
    assert_ok(phonemes_check_voice("en-gb"));
}

/* Each of these crashes espeak-ng 1.51, or spoils its next answer, if it gets there unchanged. */
TEST(survives_known_faults)
{
    static const struct {
        const char *voice, *first, *unit;
        size_t times;
    } faults[] = {
        { "en", "", "a", 10000 }, { "en", "", "ƣ.", 100 },     { "en", "", "9", 1000 },
        { "en", "a..", "", 0 },   { "en", "I had", "", 0 },    { "en-us", "", "&u ", 200 },
        { "ja", "Ʉ.", "づ", 40 }, { "ko", "a.", "뚇", 40 },    { "bg", "", "s'", 70 },
        { "ml", "ⓜ", "", 0 },     { "ar", "⣿", "", 0 },        { "si", "]", "nong ", 40 },
        { "vi", "₲-w", "", 0 },   { "vi", "---ɫ", "", 0 },     { "da", "➉-u", "", 0 },
        { "hi", "ꓜ,*", "", 0 },   { "bn", "ᆖvჲ뺅", "", 0 },   { "hy", "", "ኜጄዶሟ", 20 },
        { "de", "", "ጐ", 100 },   { "ca", "", "nz", 100 },     { "ko", "⥫◾", "", 0 },
        { "hi", "2\"$x", "", 0 }, { "en", "৳", "", 0 },        { "pl", "Ʀπ", "", 0 },
        { "et", "×՝", "", 0 },    { "de", "०ॐ\u0951", "", 0 },
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        const char *voice = faults[i].voice, *plain = "read 12 records";
        buffer before = ipa_of(voice, plain);
        buffer text = repeated(faults[i].first, faults[i].unit, faults[i].times);
        buffer ipa = ipa_of(voice, text.data);
        expect(voice, plain, buffer_text(&before));
        buffer_free(&before);
        buffer_free(&text);
        buffer_free(&ipa);
    }
}

/* A few runs, each from one range of Unicode. */
static buffer random_text(uint64_t *seed)
{
    static const int ranges[][2] = {
        { 1, 0x7F },       { '0', '9' },       { 'a', 'z' },  { 0x80, 0x52F },     { 0x530, 0x6FF },
        { 0x900, 0x137F }, { 0x2000, 0x30FF }, { 1, 0xD7FF }, { 0xE000, 0x1FFFF },
    };
    buffer text = { 0 };
    for (int runs = test_random_between(seed, 1, 5); runs > 0; runs--) {
        const int *range = ranges[test_random(seed) % COUNT_OF(ranges)];
        for (int i = test_random_between(seed, 1, runs == 1 ? 150 : 12); i > 0; i--)
            assert_ok(unicode_append(&text, test_random_between(seed, range[0], range[1])));
    }
    return text;
}

TEST(every_voice_speaks_and_survives_random_text)
{
    size_t installed = 0;
    for (size_t i = 0; i < COUNT_OF(voices); i++) {
        if (phonemes_check_voice(voices[i]) == UTTER_ENOTFOUND) {
            print_message("espeak-ng has no voice %s\n", voices[i]);
            continue;
        }
        installed++;
        expect_marks(voices[i], "mama, mama? mama!", ",?!");
        buffer before = ipa_of(voices[i], "mama 12");
        for (uint64_t seed = i, round = 0; round < 12; round++) {
            buffer text = random_text(&seed), ipa = ipa_of(voices[i], buffer_text(&text));
            expect(voices[i], "mama 12", buffer_text(&before));
            buffer_free(&text);
            buffer_free(&ipa);
        }
        buffer_free(&before);
    }
    assert_true(installed > COUNT_OF(voices) / 2);
}

typedef struct {
    const char *voice;
    buffer want;
    int wrong;
} reader_thread;

static const char shared_text[] = "12, 34. Москва 56!";

static void *repeat_job(void *argument)
{
    reader_thread *j = argument;
    for (int i = 0; i < 50; i++) {
        buffer got = { 0 };
        j->wrong += phonemes_from_text(j->voice, shared_text, &got) != UTTER_OK ||
                    strcmp(buffer_text(&got), buffer_text(&j->want)) != 0;
        buffer_free(&got);
    }
    return NULL;
}

TEST(threads_use_different_voices)
{
    reader_thread jobs[] = { { .voice = "en" }, { .voice = "de" }, { .voice = "es" } };
    pthread_t threads[COUNT_OF(jobs)];
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        jobs[i].want = ipa_of(jobs[i].voice, shared_text);
        require(pthread_create(&threads[i], NULL, repeat_job, &jobs[i]) == 0);
    }
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(jobs[i].wrong, 0);
        buffer_free(&jobs[i].want);
    }
}

int main(void)
{
    if (phonemes_check_voice("en") != UTTER_OK) skip_program(utter_last_error());
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matches_piper),
        cmocka_unit_test(keeps_the_marks_that_piper_drops),
        cmocka_unit_test(reads_only_what_is_meant),
        cmocka_unit_test(mandarin_is_not_read_as_english),
        cmocka_unit_test(loses_no_word_of_a_long_clause),
        cmocka_unit_test(refuses_a_name_that_is_no_language),
        cmocka_unit_test(survives_known_faults),
        cmocka_unit_test(every_voice_speaks_and_survives_random_text),
        cmocka_unit_test(threads_use_different_voices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
