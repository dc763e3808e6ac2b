/* Opening espeak-ng, which a process does once: each case runs in a child that must stay silent. */
#include "support/support.h"

#include "text/phonemes/phonemes.h"

#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

#define TEST(name) static void name(void **state __attribute__((unused)))

enum { PASSED = 42 }; /* no status with which the library might exit */

static bool passes_in_child(bool (*check)(void), const char *log)
{
    fflush(NULL);
    const pid_t child = fork();
    require(child >= 0);
    if (child == 0) {
        const int file = open(log, O_WRONLY | O_CREAT | O_TRUNC, 0600);
        const bool passed =
            dup2(file, STDOUT_FILENO) >= 0 && dup2(file, STDERR_FILENO) >= 0 && check();
        if (!passed) puts(utter_last_error());
        fflush(NULL);
        _exit(passed ? PASSED : 1);
    }
    int status;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) &&
           WEXITSTATUS(status) == PASSED;
}

static void expect_silent_pass(bool (*check)(void))
{
    const char *log = scratch_path("log");
    const bool passed = passes_in_child(check, log);
    buffer printed = read_file(log);
    assert_string_equal(buffer_text(&printed), "");
    assert_true(passed);
    buffer_free(&printed);
}

static bool is_installed(void)
{
    return phonemes_check_voice("en") == UTTER_OK;
}

/* Fails under this setting, and works once it is gone. */
static bool fails_with(const char *variable, const char *value, const char *words)
{
    setenv(variable, value, 1);
    const bool failed =
        phonemes_check_voice("en") == UTTER_EUNSUPPORTED && strstr(utter_last_error(), words);
    unsetenv(variable);
    return failed && is_installed();
}

static bool missing_library(void)
{
    return fails_with("UTTER_ESPEAK_LIBRARY", scratch_path("none.so"), "cannot load espeak-ng");
}

static bool wrong_library(void)
{
#ifdef __APPLE__
    const char *other = "libSystem.B.dylib";
#else
    const char *other = "libm.so.6";
#endif
    return fails_with("UTTER_ESPEAK_LIBRARY", other, "has no espeak_");
}

static bool missing_data(void)
{
    const char *empty = scratch_path("empty");
    return mkdir(empty, 0700) == 0 && fails_with("ESPEAK_DATA_PATH", empty, "is missing");
}

/* Debian's dictionary for this voice is a short one, about which the library would print. */
static bool short_dictionary(void)
{
    return phonemes_check_voice("be") == UTTER_OK || strstr(utter_last_error(), "be_dict");
}

static bool locale_is_kept(void)
{
    buffer ipa = { 0 };
    return phonemes_from_text("de", "Grüße", &ipa) == UTTER_OK &&
           strcmp(setlocale(LC_ALL, NULL), "C") == 0 && uselocale((locale_t)0) == LC_GLOBAL_LOCALE;
}

/* Whether 1.51 crashes on this depends on the addresses that a process gets. */
static bool armenian_signs(void)
{
    buffer ipa = { 0 };
    return (phonemes_from_text("hy", "#\u207B\u2291% $\u20D1\"", &ipa) == UTTER_OK ||
            strstr(utter_last_error(), "espeak-ng crashed")) &&
           phonemes_from_text("hy", "Բարեւ", &ipa) == UTTER_OK;
}

TEST(outlives_a_real_crash)
{
    for (int i = 0; i < 12; i++)
        expect_silent_pass(armenian_signs);
}

TEST(names_what_is_missing)
{
    expect_silent_pass(missing_library);
    expect_silent_pass(wrong_library);
    expect_silent_pass(missing_data);
    expect_silent_pass(short_dictionary);
}

TEST(leaves_the_locale_alone)
{
    expect_silent_pass(locale_is_kept);
}

int main(void)
{
    if (!passes_in_child(is_installed, scratch_path("log"))) skip_program("espeak-ng is missing");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_what_is_missing),
        cmocka_unit_test(outlives_a_real_crash),
        cmocka_unit_test(leaves_the_locale_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
