#include "support/support.h"

#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/process.h"

void fail_test_at(const char *file, int line, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vprint_error(format, args);
    va_end(args);
    print_error("\n");
    _fail(file, line);
    abort();
}

void assert_fails_at(const char *file, int line, utter_status got, utter_status want,
                     const char *words)
{
    if (got != want || !strstr(utter_last_error(), words))
        fail_test_at(file, line, "wanted status %d with \"%s\", got %d with \"%s\"", want, words,
                     got, got == UTTER_OK ? "" : utter_last_error());
}

void skip_program(const char *reason)
{
    printf("skipped: %s\n", reason);
    exit(77);
}

void require_program(const char *name)
{
    if (program_require(&(installed_program){ name, name, name }, "run", "this") == UTTER_OK)
        return;
    char reason[128];
    snprintf(reason, sizeof reason, "the program %s is missing; scripts/test installs it", name);
    skip_program(reason);
}

static buffer kept_memory; /* Pointers, so that leak checkers see it as in use. */

void *keep_until_exit(void *memory)
{
    require(memory);
    assert_ok(buffer_append(&kept_memory, &memory, sizeof memory));
    return memory;
}

static char *scratch_folder;
static pid_t scratch_owner; /* A forked child must not remove the folder. */

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info, (void)type, (void)walk;
    return remove(path);
}

static void remove_scratch(void)
{
    if (getpid() == scratch_owner) nftw(scratch_folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_path(const char *format, ...)
{
    if (!scratch_folder) {
        const char *parent = getenv("TMPDIR");
        scratch_folder = string_printf("%s/utter-test-XXXXXX", parent ? parent : "/tmp");
        require(scratch_folder && mkdtemp(scratch_folder));
        scratch_owner = getpid();
        atexit(remove_scratch);
    }
    char name[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(name, sizeof name, format, args);
    va_end(args);

    return keep_until_exit(string_printf("%s/%s", scratch_folder, name));
}

void write_file(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wb");
    if (!file) fail_test("cannot create %s", path);
    require(size == 0 || fwrite(bytes, 1, size, file) == size);
    require(fclose(file) == 0);
}

buffer read_file(const char *path)
{
    FILE *file = fopen(path, "rb");
    if (!file) fail_test("cannot open %s", path);
    buffer contents = { 0 };
    char block[65536];
    size_t size;
    do {
        size = fread(block, 1, sizeof block, file);
        assert_ok(buffer_append(&contents, block, size));
    } while (size == sizeof block);
    fclose(file);
    return contents;
}

size_t bytes_in_file(const char *path)
{
    struct stat info;
    require(stat(path, &info) == 0);
    return info.st_size;
}

const char *write_text(const char *file, const char *text)
{
    const char *path = scratch_path("%s", file);
    write_file(path, text, strlen(text));
    return path;
}

uint64_t test_random(uint64_t *state)
{
    uint64_t z = *state += 0x9E3779B97F4A7C15u;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9u;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBu;
    return z ^ (z >> 31);
}

int test_random_between(uint64_t *state, int low, int high)
{
    return low + (int)(test_random(state) % (uint64_t)(high - low + 1));
}

float test_random_float(uint64_t *state)
{
    return (float)(test_random(state) >> 40) * 0x1p-23f - 1;
}

double snr_db(const float *want, const float *got, size_t count)
{
    double signal = 0, error = 0;
    for (size_t i = 0; i < count; i++) {
        const double difference = (double)got[i] - want[i];
        signal += (double)want[i] * want[i];
        error += difference * difference;
    }
    return 10 * log10(signal / error);
}

bool on_ggml(void)
{
    const char *device = getenv("UTTER_DEVICE");
    return device && *device && strcmp(device, "cpu") != 0;
}

bool results_agree(const float *want, const float *got, size_t count, double least_db_on_ggml)
{
    return memcmp(want, got, count * sizeof *want) == 0 ||
           (on_ggml() && snr_db(want, got, count) >= least_db_on_ggml);
}
