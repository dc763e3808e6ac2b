/* Files cut at every byte, and changed at random. Stray reads show under a sanitizer. */
#include <string.h>

#include "arrays/samples.h"

static const char *const binaries[] = { SAMPLE("codes.npy"),      SAMPLE("codes-batch.npy"),
                                        SAMPLE("latents-f2.npy"), SAMPLE("latents.nac8"),
                                        SAMPLE("latents.nac4"),   SAMPLE("latents.vae") };
static const char *const texts[] = { "43316, 18426,\r\n13366\n",
                                     "\xEF\xBB\xBF<|audio_code_43316|><|audio_code_18426|>",
                                     "{\"seed\": 1, \"audio_codes\": \"43316,18426\"}" };

/* Either all the promised rows come, or a message with the file's name and a remedy. */
static utter_status load_damaged(const char *name, const void *bytes, size_t size)
{
    const utter_status status = load_array(saved_as(name, bytes, size), ARRAY_UNKNOWN, 0);
    if (status == UTTER_OK) return status;
    require(status == UTTER_EFORMAT || status == UTTER_EEMPTY || status == UTTER_EUNSUPPORTED);
    assert_fails(status, status, name);
    assert_fails(status, status, "; ");
    return status;
}

static void a_cut_is_noticed_wherever_the_format_allows(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(binaries); i++) {
        buffer whole = read_file(binaries[i]);
        const bool has_no_header = array_format_of_path(binaries[i]) == ARRAY_VAE;
        for (size_t size = 1; size < whole.size; size++) {
            const utter_status status = load_damaged(base_name(binaries[i]), whole.data, size);
            if (has_no_header && size % (WIDTH * sizeof(float)) == 0)
                assert_ok(status);
            else
                assert_fails(status, UTTER_EFORMAT, "cut short");
        }
        buffer_free(&whole);
    }
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        for (size_t size = 1; size < strlen(texts[i]); size++) {
            const bool looks_whole = i == 0 || texts[i][size - 1] == '>';
            assert_int_equal(load_damaged("codes.txt", texts[i], size) == UTTER_OK, looks_whole);
        }
}

static void check_mutations(const char *name, const char *whole, size_t size)
{
    enum { TRIALS = 600, HEADER_REACH = 80 };
    uint64_t seed = size;
    buffer bytes = { 0 };
    int refused = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        buffer_set_size(&bytes, 0);
        assert_ok(buffer_append(&bytes, whole, size));
        mutate(&bytes, trial % 4 ? HEADER_REACH : size, &seed);
        refused += load_damaged(name, bytes.data, bytes.size) != UTTER_OK;
    }
    assert_in_range(refused, 1, TRIALS - 1); /* Both ways were taken. */
    buffer_free(&bytes);
}

static void changed_bytes_give_rows_or_a_message(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(binaries); i++) {
        buffer whole = read_file(binaries[i]);
        check_mutations(base_name(binaries[i]), whole.data, whole.size);
        buffer_free(&whole);
    }
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        check_mutations("codes.txt", texts[i], strlen(texts[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_is_noticed_wherever_the_format_allows),
        cmocka_unit_test(changed_bytes_give_rows_or_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
