#include "dac/run.h"

#include <stdio.h>
#include <string.h>

reference case_stage(const char *folder, const char *model, const char *stage, int number)
{
    char numbered[32];
    snprintf(numbered, sizeof numbered, "%s%d", stage, number);
    return reference_stage(folder, model, numbered);
}

utter_status open_status(codec_files files)
{
    test_codec c;
    const utter_status status = try_open_codec(files, &c);
    if (status == UTTER_OK) close_codec(&c);
    return status;
}

rows run_files(codec_files files, codec_run run, rows input)
{
    test_codec c = open_codec(files);
    const rows output = run_codec(&c, run, input);
    close_codec(&c);
    return output;
}

const char *write_text(const char *file, const char *text)
{
    const char *path = scratch_path("%s", file);
    write_file(path, text, strlen(text));
    return path;
}
