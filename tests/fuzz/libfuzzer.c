/* Drives a harness from libFuzzer. The last argument is the corpus, a folder that gets the seeds;
 * or a finding to run again. */
#include <stdio.h>
#include <sys/stat.h>

#include "fuzz/fuzz.h"

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const char *corpus;

void fuzz_seed(byte_string input)
{
    static int count;
    if (!corpus) return;
    char path[4096];
    snprintf(path, sizeof path, "%s/seed-%d", corpus, count++);
    write_file(path, input.data, input.size);
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    const char *last = (*argv)[*argc - 1];
    struct stat info;
    if (stat(last, &info) == 0 && S_ISDIR(info.st_mode)) corpus = last;
    fuzz_start();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_try((byte_string){ (const char *)bytes, MIN(size, FUZZ_MOST_BYTES) });
    return 0;
}
