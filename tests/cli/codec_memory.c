/* The peak memory of utter encode and decode. */
#include <stdlib.h>
#include <sys/prctl.h>

#include "cli/codec_commands.h"
#include "cli/codec_models.h"
#include "cli/measures.h"

static double peak_memory(const char *command)
{
    json_t *measures = parse_measures(run_ok("%s --json -t 1", command));
    const double peak = number(measures, "peak_memory_bytes");
    json_decref(measures);
    return peak;
}

/* Children inherit both settings. Where the system refuses the second, the measure is noisier. */
static void steady_the_peaks(void)
{
    setenv("LD_PRELOAD", RESIDENT_LIBRARIES, 1);
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

static void save_inputs(size_t seconds)
{
    save_audio("in.wav", random_rows(1, seconds * 8000, 1, 1), 8000);
    save_floats("ace.npy", random_rows(1, seconds * 100, 8, 1));
}

/* Ten minutes against ten seconds. The long file's samples are 19 MB as floats, and its latents
 * several. The slack is for tiles: ten seconds do not fill these small models' longest. */
static void a_long_file_takes_no_more_memory_than_its_codes(void **state)
{
    (void)state;
    enum { SHORT = 10, LONG = 600, SLACK = 1000000 };
    enum { DAC_CODES = 2 * 8000 / 12, ACE_CODES = 20, ENCODEC_CODES = 2 * 75 }; /* a second */
    static const struct {
        const char *command;
        int codes_held;
    } cases[] = {
        { ENCODE("SMALL_DAC") "in.wav -o a.npy", DAC_CODES },
        { DECODE("SMALL_DAC") "a.npy -o a.wav", 0 },
        { ENCODE("ACE") "ace.npy -o a.npy", ACE_CODES },
        { DECODE("ACE") "a.npy -o hints.npy", 0 },
        { "cat in.wav | " ENCODE("SMALL_VAE") "- --to latents > z.npy", 0 },
        { DECODE("SMALL_VAE") "z.npy -o a.wav", 0 },
        { ENCODE("ENCODEC") "in.wav --set bandwidth=1.5 -o a.npy", ENCODEC_CODES },
        { DECODE("ENCODEC") "a.npy --format pcm > /dev/null", 0 },
        { DECODE("VOCOS") "a.npy --format pcm > /dev/null", 0 },
    };
    double before[COUNT_OF(cases)];
    steady_the_peaks();
    save_inputs(SHORT);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        before[i] = peak_memory(cases[i].command);
    save_inputs(LONG);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const double growth = peak_memory(cases[i].command) - before[i];
        print_message("%s: %+.0f KB\n", cases[i].command, growth / 1000);
        if (growth > SLACK + (double)sizeof(int32_t) * LONG * cases[i].codes_held)
            fail_test("%s grew by %.0f bytes", cases[i].command, growth);
    }
}

int main(void)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip_program("the sanitizer holds on to what has been freed");
#endif
    const struct CMUnitTest tests[] = {
        shell_test(a_long_file_takes_no_more_memory_than_its_codes),
    };
    export_codecs();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
