/* AVX-VNNI's two instructions in plain C, after Intel's architecture manual, so that a machine with
 * AVX2 tests the kernels around them. qemu lacks them. Sums wrap, and nothing saturates. */
#define add_products(instruction, sums, a, b) ((sums) = instruction(sums, a, b))

/* Field i of each lane, among fields of so many bits. */
#define SIGNED_FIELD(v, bits, i) ((vi)((vu)(v) << (32 - (bits) * ((i) + 1))) >> (32 - (bits)))

static __attribute__((noinline)) vi vpdpwssd(vi sums, vi a, vi b)
{
    for (int i = 0; i < 2; i++)
        sums = (vi)((vu)sums + (vu)(SIGNED_FIELD(a, 16, i) * SIGNED_FIELD(b, 16, i)));
    return sums;
}

static __attribute__((noinline)) vi vpdpbusd(vi sums, vi a, vi b)
{
    for (int i = 0; i < 4; i++)
        sums = (vi)((vu)sums + (vu)((a >> 8 * i & 0xFF) * SIGNED_FIELD(b, 8, i)));
    return sums;
}
