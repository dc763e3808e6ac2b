#include "encodec/published.h"

#include <unistd.h>

const char *fetch_or_skip(const char *repo, const char *file)
{
    char *path;
    if (hub_fetch(repo, file, NULL, &path) != UTTER_OK) skip_program(utter_last_error());
    return keep_until_exit(path);
}

rows voiced_sound(void)
{
    enum { RATE = 24000, HARMONICS = 12 };
    float *samples = kept_rows(RATE, 1);
    for (int i = 0; i < RATE; i++) {
        const double t = (double)i / RATE, turns = 130 * t + 20 * t * t;
        for (int k = 1; k <= HARMONICS; k++)
            samples[i] += (float)(0.15 * sin(M_PI * t) * sin(2 * M_PI * k * turns) / k);
    }
    return (rows){ { samples }, RATE, 1 };
}

void need_stored_results(const char *folder)
{
    if (access(keep_until_exit(string_printf(TESTS_DIR "/data/%s/real.stages", folder)), F_OK) == 0)
        return;
    print_message("the maker's results are not stored; run tests/reference/encodec_real.py\n");
    skip();
}
