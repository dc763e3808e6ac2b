#include "dac/run.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "backends/cpu/cpu.h"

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

step_set assert_same_codec(codec_files want, codec_files got, double least_db)
{
    test_codec a = open_codec(want), b = open_codec(got);
    rows input = random_rows(9, 7 * a.model->hop + 1, a.model->channels, 1);
    for (codec_step step = 0; step < STEP_COUNT; step++) {
        const rows output = run_codec(&a, ONLY(step), input);
        if (b.model->steps & STEP_BIT(step)) {
            const rows other = run_codec(&b, ONLY(step), input);
            if (step == STEP_QUANTISE)
                require(rows_equal(output, other));
            else
                assert_close(got.paths[0] ? got.paths[0] : "parts", output, other, least_db);
        }
        input = output;
    }
    const step_set compared = b.model->steps;
    close_codec(&a);
    close_codec(&b);
    return compared;
}

utter_status open_within(codec_files files, int64_t memory)
{
    backend *b;
    codec *model;
    assert_ok(cpu_backend_open(1, &b));
    b->memory = memory;
    const model_source from = { (char *const *)files.paths, b, files.precision,
                                .steps = files.steps ? files.steps : ALL_STEPS };
    const utter_status status = files.family->codec->open(&from, &model);
    if (status == UTTER_OK) files.family->codec->close(model);
    b->close(b);
    return status;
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
