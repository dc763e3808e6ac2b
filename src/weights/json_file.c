#include "weights/json_file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_JSON_BYTES = 16 << 20 };

utter_status json_file_read(const char *path, json_t **out)
{
    *out = NULL;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return fail(errno == ENOENT ? UTTER_ENOTFOUND : UTTER_EIO,
                    "cannot open %s (%s); check the path", path, strerror(errno));
    struct stat info;
    if (fstat(fileno(file), &info) != 0 || info.st_size > MAX_JSON_BYTES) {
        fclose(file);
        return fail(UTTER_ELIMIT, "%s is over %d MiB, too large for settings; check the path", path,
                    MAX_JSON_BYTES >> 20);
    }
    char start[3];
    if (fread(start, 1, 3, file) != 3 || memcmp(start, "\xEF\xBB\xBF", 3) != 0)
        fseek(file, 0, SEEK_SET);

    json_error_t error;
    *out = json_loadf(file, JSON_REJECT_DUPLICATES, &error);
    fclose(file);
    if (*out) return UTTER_OK;
    if (!*error.text || json_error_code(&error) == json_error_out_of_memory) return fail_memory();
    return fail(UTTER_EFORMAT, "%s is not UTF-8 JSON (line %d: %s); download it again", path,
                error.line, error.text);
}
