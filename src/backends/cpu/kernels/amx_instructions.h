/* The seven AMX instructions that we use. Tiles are named by literal numbers.
 *
 * The compiler's own intrinsics do not say which memory they read, and so lose stores to it: these
 * clobber memory instead. */
#ifndef UTTER_CPU_AMX_INSTRUCTIONS_H
#define UTTER_CPU_AMX_INSTRUCTIONS_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint8_t palette, start_row, reserved[14];
    uint16_t row_bytes[16];
    uint8_t rows[16];
} tile_config;

#ifdef AMX_EMULATION
#include AMX_EMULATION /* The tests' versions in plain C. */
#else
#define tile_configure(config) __asm__ volatile("ldtilecfg (%0)" ::"r"(config) : "memory")
#define tile_release() __asm__ volatile("tilerelease")
#define tile_zero(tile) __asm__ volatile("tilezero %%tmm" #tile ::)
#define tile_load(tile, from, stride)                                                              \
    __asm__ volatile("tileloadd (%0,%1,1), %%tmm" #tile ::"r"(from), "r"((size_t)(stride))         \
                     : "memory")
#define tile_store(tile, to, stride)                                                               \
    __asm__ volatile("tilestored %%tmm" #tile ", (%0,%1,1)" ::"r"(to), "r"((size_t)(stride))       \
                     : "memory")
#define tile_dot_bf16(sums, x, w)                                                                  \
    __asm__ volatile("tdpbf16ps %%tmm" #w ", %%tmm" #x ", %%tmm" #sums ::)
#define tile_dot_int8(sums, x, w)                                                                  \
    __asm__ volatile("tdpbusd %%tmm" #w ", %%tmm" #x ", %%tmm" #sums ::)
#endif

#endif
