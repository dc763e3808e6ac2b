/* Preloaded into a command whose peak memory is compared between runs. Two thirds of a small run's
 * peak is the code of its libraries, and how much of that a fault maps depends on the page cache,
 * on addresses and on what other programs are reading: a megabyte either way. Here all of it is
 * mapped, every time. */
#include <link.h>
#include <stdint.h>
#include <unistd.h>

static int touch_segments(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_R)) continue;
        const uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        for (uintptr_t at = start - start % page; at < start + segment->p_filesz; at += page)
            (void)*(const volatile char *)at; /* NOLINT(performance-no-int-to-ptr) */
    }
    return 0;
}

__attribute__((constructor)) static void make_libraries_resident(void)
{
    dl_iterate_phdr(touch_segments, NULL);
}
