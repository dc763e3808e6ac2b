#include "support/codec_run.h"

#include <stdlib.h>
#include <string.h>

#include "backends/cpu/levels.h"
#include "backends/devices.h"

static model_source source_of(const codec_files *files, backend *b)
{
    return (model_source){ (char *const *)files->paths, b, files->precision,
                           .steps = files->steps ? files->steps : ALL_STEPS };
}

utter_status try_open_codec(codec_files files, test_codec *out)
{
    *out = (test_codec){ .family = files.family };
    assert_ok(backend_open(NULL, files.threads ? files.threads : 2, &out->backend));
    const model_source from = source_of(&files, out->backend);
    utter_status status = family_check_precision(files.family, files.precision);
    if (status == UTTER_OK) status = files.family->codec->open(&from, &out->model);
    if (status != UTTER_OK) close_codec(out);
    return status;
}

test_codec open_codec(codec_files files)
{
    test_codec c;
    assert_ok(try_open_codec(files, &c));
    return c;
}

void close_codec(test_codec *c)
{
    if (c->model) c->family->codec->close(c->model);
    c->backend->close(c->backend);
}

utter_status open_status(codec_files files)
{
    test_codec c;
    const utter_status status = try_open_codec(files, &c);
    if (status == UTTER_OK) close_codec(&c);
    return status;
}

utter_status open_within(codec_files files, int64_t memory)
{
    backend *b;
    codec *model = NULL;
    assert_ok(backend_open(NULL, 1, &b));
    b->memory = memory;
    const model_source from = source_of(&files, b);
    const utter_status status = files.family->codec->open(&from, &model);
    if (model) files.family->codec->close(model);
    b->close(b);
    return status;
}

bool is_recognised(const family *f, const char *path)
{
    weight_file *file;
    assert_ok(weights_open(path, &file));
    const bool recognised = f->recognises(file);
    weights_close(file);
    return recognised;
}

static utter_status append_bytes(void *file, const void *bytes, size_t size)
{
    return buffer_append(file, bytes, size);
}

utter_status convert_codec(codec_files files, const char *gguf_path)
{
    buffer file = { 0 };
    gguf_writer *out = gguf_writer_new(append_bytes, &file);
    require(out);
    const model_source from = source_of(&files, NULL);
    const utter_status status = family_convert(files.family, &from, out);
    if (status == UTTER_OK) write_file(gguf_path, file.data, file.size);
    gguf_writer_free(out);
    buffer_free(&file);
    return status;
}

static setting_values settings_of(const family *f, const codec_run *run)
{
    setting_values values;
    assert_ok(settings_read(&values, f->name, f->settings, NULL, NULL));
    if (!run->setting) return values;
    for (int i = 0; f->settings[i].name; i++) {
        if (strcmp(f->settings[i].name, run->setting) != 0) continue;
        setting_give(&values, i, run->value);
        return values;
    }
    fail_test("%s has no setting %s", f->name, run->setting);
}

static utter_status build_chain(const test_codec *c, const codec_run *run, rows input,
                                codec_request *request, flow **chain)
{
    const codec_family *kind = c->family->codec;
    request->codebooks = c->model->codebooks;
    if (run->first == STEP_DEQUANTISE)
        request->codebooks = input.width;
    else if (run->codebooks)
        request->codebooks = run->codebooks;
    else if (kind->count_codebooks)
        TRY(kind->count_codebooks(c->model, &request->settings, &request->codebooks));

    TRY(flow_from_array(chain, input.values, input.count, input.width));
    for (codec_step step = run->first; step <= run->last; step++) {
        require(c->model->steps & STEP_BIT(step));
        TRY(kind->append(c->model, step, request, chain));
    }
    return UTTER_OK;
}

utter_status read_flow(flow *chain, size_t read_size, rows *output)
{
    const size_t row_bytes = chain->width * sizeof(float);
    buffer all = { 0 };
    utter_status status = UTTER_OK;
    size_t count = read_size;
    while (status == UTTER_OK && count == read_size) {
        assert_ok(buffer_reserve(&all, read_size * row_bytes));
        status = chain->read(chain, all.data + all.size, read_size, &count);
        require(count <= read_size);
        all.size += count * row_bytes;
    }
    *output = (rows){ { keep_until_exit(all.data) }, all.size / row_bytes, chain->width };
    if (status != UTTER_OK) return status;
    TRY(chain->read(chain, all.data + all.size, 1, &count));
    require(count == 0);
    return UTTER_OK;
}

static int forced_tile;

static int forced_tile_rows(const backend *b, int channels)
{
    (void)b, (void)channels;
    return forced_tile;
}

utter_status try_run_codec(const test_codec *c, codec_run run, rows input, rows *output)
{
    require(run.first <= run.last);
    int (*const usual)(const backend *, int) = c->backend->tile_rows;
    forced_tile = run.tile;
    if (run.tile) c->backend->tile_rows = forced_tile_rows;

    codec_request request = { .how = { c->backend, NULL, run.eager },
                              .settings = settings_of(c->family, &run),
                              .seed = run.seed };
    flow *chain = NULL;
    utter_status status = build_chain(c, &run, input, &request, &chain);
    if (status == UTTER_OK) status = read_flow(chain, run.read_size ? run.read_size : 4096, output);
    flow_free(chain);
    c->backend->tile_rows = usual;
    return status;
}

rows run_codec(const test_codec *c, codec_run run, rows input)
{
    rows output;
    assert_ok(try_run_codec(c, run, input, &output));
    return output;
}

rows run_files(codec_files files, codec_run run, rows input)
{
    test_codec c = open_codec(files);
    const rows output = run_codec(&c, run, input);
    close_codec(&c);
    return output;
}

/* ---- Checks ---------------------------------------------------------------------------------- */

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

void assert_streams_exactly(codec_files files, codec_run run, rows input)
{
    static const struct {
        int threads, tile;
        size_t read_size;
        bool eager;
    } ways[] = {
        { 1, 1 << 20, 1 << 16, false }, /* whole */
        { 1, 1, 7, false },
        { 1, 3, 1, false },
        { 1, 8, 1000, true },
        { 2, 61, 333, false },
        { 2, 0, 100, true },
        { 3, 0, 4096, false },
    };
    rows whole = { 0 };
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        files.threads = ways[i].threads;
        run.tile = ways[i].tile;
        run.read_size = ways[i].read_size;
        run.eager = ways[i].eager;
        test_codec c = open_codec(files);
        const rows got = run_codec(&c, run, input);
        close_codec(&c);
        if (i == 0) whole = got;
        const double least_db = run.last == STEP_QUANTISE                ? INFINITY
                                : files.precision == UTTER_PRECISION_F32 ? GGML_F32_DB
                                                                         : GGML_ROUNDED_DB;
        if (whole.count == 0 || got.count != whole.count ||
            !results_agree(whole.values, got.values, whole.count * whole.width, least_db))
            fail_test("%zu rows through steps %d to %d differ with %d threads, tiles of %d and "
                      "reads of %zu",
                      input.count, run.first, run.last, files.threads, run.tile, run.read_size);
    }
}

const char *use_cpu_level(int index)
{
    static const char *before;
    if (index == 0) {
        before = getenv("UTTER_CPU");
        if (before) before = keep_until_exit(strdup(before));
    }
    /* Levels that share a name cannot be chosen apart. Through ggml, one is enough. */
    const cpu_level *level = on_ggml() && index ? NULL : cpu_level_at(0);
    for (int at = 1; level && index > 0; at++) {
        const char *name = level->name;
        level = cpu_level_at(at);
        index -= level && strcmp(level->name, name) != 0;
    }
    const char *chosen = level ? level->name : before;
    require((chosen ? setenv("UTTER_CPU", chosen, 1) : unsetenv("UTTER_CPU")) == 0);
    return level ? chosen : NULL;
}
