#include "fuzz/fuzz.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>

void fuzz_seed_files(const char *pattern)
{
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0) fail_test("nothing matches %s", pattern);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        buffer file = read_file(found.gl_pathv[i]);
        fuzz_seed((byte_string){ file.data, file.size });
        buffer_free(&file);
    }
    globfree(&found);
}

bool fuzz_verdict(utter_status status)
{
    if (status == UTTER_OK) return true;
    if (status == UTTER_ENOMEM || !strstr(utter_last_error(), "; "))
        fail_test("status %d with \"%s\"", status, utter_last_error());
    error_set("%s", ""); /* The next refusal must have its own message. */
    return false;
}

const char *fuzz_file(byte_string input, const char *ending)
{
    static const char *stem;
    static char path[4096];
    if (!stem) stem = scratch_path("input");
    remove(path); /* File systems flush a file that is written over. */
    snprintf(path, sizeof path, "%s%s", stem, ending);
    write_file(path, input.data, input.size);
    return path;
}

bool fuzz_starts_with(byte_string input, const char *start)
{
    return input.size >= strlen(start) && memcmp(input.data, start, strlen(start)) == 0;
}
