#include "support/published.h"

#include <stdio.h>
#include <unistd.h>

const char *fetch_or_skip(const char *repo, const char *file, const char *would)
{
    char *path, reason[2 * ERROR_MESSAGE_BYTES];
    const utter_status status = hub_fetch(repo, file, NULL, &path);
    if (status == UTTER_ENETWORK || status == UTTER_ENOTFOUND) {
        snprintf(reason, sizeof reason, "%s. This test would %s", utter_last_error(), would);
        skip_program(reason);
    }
    assert_ok(status);
    return keep_until_exit(path);
}

void require_reference(const char *folder, const char *script)
{
    char text[4096];
    snprintf(text, sizeof text, "%s/data/%s/real.stages", TESTS_DIR, folder);
    if (access(text, F_OK) == 0) return;
    snprintf(text, sizeof text,
             "the checks that need no reference passed; for the comparison with PyTorch, run "
             "tests/reference/%s",
             script);
    skip_program(text);
}

rows glide(const codec *model)
{
    const rows audio = random_rows(31, 2 * (size_t)model->sample_rate, model->channels, 0.05f);
    float *sample = (float *)audio.values;
    for (size_t t = 0; t < audio.count; t++) {
        const double time = (double)t / model->sample_rate;
        for (int c = 0; c < audio.width; c++)
            *sample++ += (float)(0.3 * sin(2 * M_PI * 220 * time * (1 + time)));
    }
    return audio;
}

rows thinned(rows all)
{
    enum { STEP = 7 };
    const size_t count = DIV_UP(all.count * all.width, STEP);
    return first_columns((rows){ { all.values }, count, STEP }, 1);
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
