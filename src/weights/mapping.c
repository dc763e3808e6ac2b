#include "weights/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static utter_status fail_system(void)
{
    if (errno == ENOMEM) return fail_memory();
    if (errno == ENOENT || errno == ENOTDIR)
        return fail(UTTER_ENOTFOUND, "no such file; check the path");
    return fail(UTTER_EIO, "cannot read the file (%s); check the path and its permissions",
                strerror(errno));
}

static utter_status map_descriptor(mapping *file, int descriptor)
{
    struct stat info;
    if (fstat(descriptor, &info) != 0) return fail_system();
    if (S_ISDIR(info.st_mode))
        return fail(UTTER_EFORMAT, "this is a folder; name the model file inside it");
    if (!S_ISREG(info.st_mode))
        return fail(UTTER_EFORMAT, "this is a pipe or device; save the model as a file");
    if (info.st_size == 0) return fail(UTTER_EFORMAT, "the file is empty; download it again");

    void *bytes = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED) return fail_system();
    file->bytes = bytes;
    file->size = (size_t)info.st_size;
    return UTTER_OK;
}

utter_status mapping_open(mapping *file, const char *path)
{
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* A FIFO would wait. */
    if (descriptor < 0) return fail_system();
    const utter_status status = map_descriptor(file, descriptor);
    close(descriptor);
    return status;
}

void mapping_close(const mapping *file)
{
    if (file->bytes) munmap(file->bytes, file->size);
}

void mapping_release(const mapping *file, uintptr_t from, size_t size)
{
    const uintptr_t base = (uintptr_t)file->bytes;
    const uintptr_t start = MAX(from - from % FAULT_SPAN, base);
    const uintptr_t end = MIN(ROUND_UP(from + size, FAULT_SPAN), base + file->size);
    if (start < end) madvise(file->bytes + (start - base), end - start, MADV_DONTNEED);
}
