#include "support/reference.h"

#include <stdio.h>
#include <string.h>

#include "support/support.h"

/* Before each stage's values, as tests/reference/fixtures.py writes it. */
typedef struct {
    char name[16];
    uint32_t rows, columns;
} stage_header;

reference reference_stage(const char *folder, const char *name, const char *stage)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/data/%s/%s.stages", TESTS_DIR, folder, name);
    const buffer file = read_file(path);
    keep_until_exit(file.data);

    stage_header header;
    for (size_t at = 0; file.size - at >= sizeof header;) {
        memcpy(&header, file.data + at, sizeof header);
        at += sizeof header;
        const size_t count = (size_t)header.rows * header.columns;
        require(count <= (file.size - at) / sizeof(float));
        if (strncmp(header.name, stage, sizeof header.name) == 0)
            return (reference){ header.rows, header.columns, count, (float *)(file.data + at) };
        at += count * sizeof(float);
    }
    fail_test("%s has no stage \"%s\"", path, stage);
}

reference case_stage(const char *folder, const char *model, const char *stage, int number)
{
    char numbered[32];
    snprintf(numbered, sizeof numbered, "%s%d", stage, number);
    return reference_stage(folder, model, numbered);
}

reference piper_stage(const char *voice, const char *run, const char *stage)
{
    char name[256];
    snprintf(name, sizeof name, "%s.%s", voice, run);
    return reference_stage("piper", name, stage);
}
