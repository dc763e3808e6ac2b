/* The telephone's codes, beside libsndfile's decoder. */
#include <sndfile.h>
#include <stdlib.h>

#include "server/g711.h"
#include "support/support.h"

/* Each code stands for the middle of its step, so a sample is within half a step of its code's
 * value. mu-law clips at 32,635. */
static void check_law(uint8_t (*encode)(int16_t), int format, int even_bits, int first_half_step)
{
    uint8_t codes[256];
    short values[256];
    for (int i = 0; i < 256; i++)
        codes[i] = (uint8_t)i;
    write_file(scratch_path("codes"), codes, sizeof codes);
    SF_INFO info = { .samplerate = G711_RATE, .channels = 1, .format = SF_FORMAT_RAW | format };
    SNDFILE *file = sf_open(scratch_path("codes"), SFM_READ, &info);
    require(file && sf_read_short(file, values, 256) == 256);
    sf_close(file);
    for (int sample = INT16_MIN; sample <= INT16_MAX; sample++) {
        const int code = encode((int16_t)sample), segment = (code ^ even_bits) >> 4 & 7;
        const int half_step = segment ? 4 << segment : first_half_step;
        if (abs(MAX(-32635, MIN(sample, 32635)) - values[code]) > half_step)
            fail_test("%d became %d", sample, values[code]);
    }
}

static void every_sample_gets_the_code_of_its_step(void **state)
{
    (void)state;
    check_law(g711_mu_law, SF_FORMAT_ULAW, 0xFF, 4);
    check_law(g711_a_law, SF_FORMAT_ALAW, 0x55, 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(every_sample_gets_the_code_of_its_step) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
