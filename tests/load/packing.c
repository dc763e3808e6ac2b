/* Packed weights are kept on disk, and a later utter copies them as they are. So their bytes may
 * change only together with PACKING_VERSION. */
#include <inttypes.h>
#include <stdlib.h>

#include "backends/cpu/cpu.h"
#include "backends/cpu/ops.h"
#include "base/hash.h"
#include "support/support.h"

enum { INPUTS = 96, OUTPUTS = 100, MOST_TAPS = 11 };

static float values[OUTPUTS * INPUTS * MOST_TAPS];
static uint64_t hash = HASH_START;

static bool find_none(weight_store *s, uint64_t label, void *data, size_t bytes, thread_team *team)
{
    (void)s, (void)label, (void)data, (void)bytes, (void)team;
    return false;
}

static void keep_hash(weight_store *s, uint64_t label, const void *data, size_t bytes)
{
    (void)s, (void)label;
    hash_bytes(&hash, data, bytes);
}

static utter_status read_rows(const void *user, int first, int count, float *to)
{
    (void)user;
    memcpy(to, values + first * INPUTS, sizeof *to * count * INPUTS);
    return UTTER_OK;
}

static void pack_every_type(backend *b)
{
    static const conv_shape shapes[] = {
        { INPUTS, OUTPUTS, .taps = 1, .stride = 1, .dilation = 1 },
        { INPUTS, OUTPUTS, .taps = 3, .stride = 1, .dilation = 1 },
        { INPUTS, OUTPUTS, .taps = 5, .stride = 1, .dilation = 1 },
        { INPUTS, OUTPUTS, .taps = 7, .stride = 1, .dilation = 1 },
        { INPUTS, OUTPUTS, .taps = MOST_TAPS, .stride = 1, .dilation = 1 },
        { BLOCK_VALUES, OUTPUTS, .taps = 3, .stride = 1, .dilation = 1 },
        { INPUTS, OUTPUTS, .taps = 4, .stride = 2, .dilation = 1, .transposed = true },
        { INPUTS, 1, .taps = 3, .stride = 1, .dilation = 1 },
    };
    for (number_type type = 0; type < TYPE_COUNT; type++) {
        assert_ok(b->load_linear(b, &(conv_layer){ .shape = shapes[0] }, TYPE_BIT(type),
                                 &(row_source){ .read = read_rows }, NULL));
        for (size_t i = 1; !is_blocked(type) && i < COUNT_OF(shapes); i++)
            assert_ok(
                b->load_conv(b, &(conv_layer){ .shape = shapes[i] }, TYPE_BIT(type), values, NULL));
    }
}

/* Levels differ in two choices of layout. The generic level packs each, so that every CPU has the
 * same hash. */
static void the_version_names_the_layout(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = (float)(i * i % 1009) / 512 - 1;

    backend *b;
    setenv("UTTER_CPU", "generic", 1);
    assert_ok(cpu_backend_open(1, &b));
    b->store = &(weight_store){ .read = find_none, .keep = keep_hash };
    kernels *k = &((cpu_backend *)b)->kernels;
    pack_every_type(b);
    k->int8_form = TYPE_SHORT_INT8;
    pack_every_type(b);
    k->int8_form = TYPE_INT8;
    k->interleaved = TYPE_BIT(TYPE_INT8) | TYPE_BIT(TYPE_BF16);
    pack_every_type(b);
    b->close(b);

    if (PACKING_VERSION != 6 || hash != 0x9CB88495970D34A4)
        fail_test("version %d packs to 0x%" PRIX64 "; raise it if that is new, and put both here",
                  PACKING_VERSION, hash);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(the_version_names_the_layout) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
