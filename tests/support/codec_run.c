#include "support/codec_run.h"

#include <stdlib.h>
#include <string.h>

#include "backends/cpu/cpu.h"
#include "backends/cpu/levels.h"

static buffer kept_memory; /* Pointers, so that leak checkers see it as in use. */

void *keep_until_exit(void *memory)
{
    require(memory);
    assert_ok(buffer_append(&kept_memory, &memory, sizeof memory));
    return memory;
}

void *kept_rows(size_t count, int width)
{
    return keep_until_exit(calloc(count * width + 1, sizeof(float)));
}

rows rows_of(reference stored)
{
    return (rows){ { stored.values }, stored.rows, (int)stored.columns };
}

rows codes_of(reference stored)
{
    int32_t *codes = kept_rows(stored.count, 1);
    for (size_t i = 0; i < stored.count; i++)
        codes[i] = (int32_t)stored.values[i];
    return (rows){ { .codes = codes }, stored.rows, (int)stored.columns };
}

rows random_rows(uint64_t seed, size_t count, int width, float scale)
{
    float *values = kept_rows(count, width);
    for (size_t i = 0; i < count * width; i++)
        values[i] = scale * test_random_float(&seed);
    return (rows){ { values }, count, width };
}

rows random_codes(uint64_t seed, size_t count, int width, int entries)
{
    int32_t *codes = kept_rows(count, width);
    for (size_t i = 0; i < count * width; i++)
        codes[i] = test_random_between(&seed, 0, entries - 1);
    return (rows){ { .codes = codes }, count, width };
}

rows first_rows(rows all, size_t count)
{
    require(count <= all.count);
    all.count = count;
    return all;
}

rows first_columns(rows all, int width)
{
    require(width <= all.width);
    float *values = kept_rows(all.count, width);
    for (size_t t = 0; t < all.count; t++)
        memcpy(values + t * width, all.values + t * all.width, width * sizeof(float));
    return (rows){ { values }, all.count, width };
}

bool rows_equal(rows a, rows b)
{
    return a.count == b.count && a.width == b.width &&
           memcmp(a.codes, b.codes, a.count * a.width * sizeof *a.codes) == 0;
}

/* ---- Opening and running --------------------------------------------------------------------- */

static model_source source_of(const codec_files *files, backend *b)
{
    return (model_source){ (char *const *)files->paths, b, files->precision,
                           .steps = files->steps ? files->steps : ALL_STEPS };
}

utter_status try_open_codec(codec_files files, test_codec *out)
{
    *out = (test_codec){ .family = files.family };
    assert_ok(cpu_backend_open(files.threads ? files.threads : 2, &out->backend));
    const model_source from = source_of(&files, out->backend);
    const utter_status status = files.family->codec->open(&from, &out->model);
    if (status != UTTER_OK) out->backend->close(out->backend);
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
    c->family->codec->close(c->model);
    c->backend->close(c->backend);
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
    gguf_put_string(out, "general.architecture", files.family->architecture);
    const model_source from = source_of(&files, NULL);
    const utter_status status = files.family->convert(&from, out);
    if (status == UTTER_OK) write_file(gguf_path, file.data, file.size);
    gguf_writer_free(out);
    buffer_free(&file);
    return status;
}

static setting_values settings_of(const family *f, const codec_run *run)
{
    setting_values values;
    for (int i = 0; i < MAX_SETTINGS; i++)
        values.at[i] = NAN;
    if (!run->setting) return values;
    for (int i = 0; f->settings[i].name; i++) {
        if (strcmp(f->settings[i].name, run->setting) != 0) continue;
        values.at[i] = run->value;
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

/* ---- Checks ---------------------------------------------------------------------------------- */

static void assert_same_shape(const char *what, rows want, rows got)
{
    if (want.count != got.count || want.width != got.width)
        fail_test("%s: [%zu][%d], where [%zu][%d] is right", what, got.count, got.width, want.count,
                  want.width);
}

double assert_close(const char *what, rows want, rows got, double least_db)
{
    assert_same_shape(what, want, got);
    const double db = snr_db(want.values, got.values, want.count * want.width);
    if (!(db >= least_db)) fail_test("%s: %.1f dB, where %.0f are needed", what, db, least_db);
    return db;
}

static const float *channel_of(rows audio, int channel)
{
    float *samples = kept_rows(audio.count, 1);
    for (size_t t = 0; t < audio.count; t++)
        samples[t] = audio.values[t * audio.width + channel];
    return samples;
}

double assert_sounds_alike(const char *what, rows want, rows got, double least_db)
{
    assert_same_shape(what, want, got);
    double lowest = INFINITY;
    for (int c = 0; c < want.width; c++) {
        const double db = spectral_snr_db(channel_of(want, c), channel_of(got, c), want.count);
        if (!(db >= least_db))
            fail_test("%s: %.1f dB on magnitudes, where %.0f are needed", what, db, least_db);
        lowest = fmin(lowest, db);
    }
    return lowest;
}

size_t assert_codes_equal(const char *what, rows want, rows got, rows margins, double tie)
{
    assert_same_shape(what, want, got);
    require(margins.count == want.count && margins.width >= want.width);
    size_t ties = 0;
    for (size_t t = 0; t < want.count; t++) {
        const int32_t *right = want.codes + t * want.width, *made = got.codes + t * want.width;
        int k = 0;
        while (k < want.width && right[k] == made[k])
            k++;
        if (k == want.width) continue;
        const float margin = margins.values[t * margins.width + k];
        if (!(margin < tie))
            fail_test("%s: code %d of frame %zu is %d, where %d wins by %g", what, k, t, made[k],
                      right[k], margin);
        ties++;
    }
    return ties;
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
        if (whole.count == 0 || !rows_equal(whole, got))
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
    const cpu_level *level = cpu_level_at(index);
    const char *chosen = level ? level->name : before;
    require((chosen ? setenv("UTTER_CPU", chosen, 1) : unsetenv("UTTER_CPU")) == 0);
    return level ? chosen : NULL;
}
