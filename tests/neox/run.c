#include "neox/run.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "generate/language_model.h"

utter_model *open_text_model(const char *path, utter_precision precision)
{
    utter_model *model;
    assert_ok(utter_model_open(path, OPTIONS(.threads = 2, .precision = precision), &model));
    return model;
}

utter_model *open_exact_or_skip(const char *path)
{
    utter_model *model;
    const utter_status status =
        utter_model_open(path, OPTIONS(.precision = UTTER_PRECISION_F32), &model);
    if (status == UTTER_ENETWORK || status == UTTER_ENOTFOUND) skip_program(utter_last_error());
    assert_ok(status);
    return model;
}

int32_t *stage_ids(const char *which, const char *stage, int *count)
{
    const reference stored = reference_stage("neox", which, stage);
    int32_t *ids = calloc(stored.count, sizeof *ids);
    require(ids);
    for (size_t i = 0; i < stored.count; i++)
        ids[i] = (int32_t)stored.values[i];
    *count = (int)stored.count;
    return ids;
}

buffer stage_text(const utter_model *model, const char *which, const char *stage)
{
    const reference ids = reference_stage("neox", which, stage);
    buffer text = { 0 };
    bpe_stream characters = { 0 };
    for (size_t i = 0, size; i < ids.count; i++) {
        const char *bytes = utter_token_bytes(model, (int32_t)ids.values[i], &size);
        assert_ok(bpe_stream_add(&characters, bytes, size, &text));
    }
    assert_ok(bpe_stream_end(&characters, &text));
    return text;
}

float *all_logits(const utter_model *model, const int32_t *ids, int count, int step)
{
    const size_t vocabulary = utter_model_vocabulary_size(model);
    const language_model *m = lm_of(model->text);
    float *logits = calloc(count * vocabulary, sizeof *logits);
    require(logits);
    decoder_pass pass = { .model = &m->decoder };
    branch b = { 0 };
    for (int at = 0; at < count; at += step) {
        assert_ok(lm_logits(m, &pass, &b, ids + at, MIN(step, count - at)));
        memcpy(logits + at * vocabulary, pass.logits.data, pass.logits.size);
    }
    branch_free(&b, pass.model);
    decoder_pass_free(&pass);
    return logits;
}

void log_softmax(double *out, const float *logits, int count)
{
    double largest = logits[0], sum = 0;
    for (int i = 0; i < count; i++)
        largest = MAX(largest, logits[i]);
    for (int i = 0; i < count; i++)
        sum += exp(logits[i] - largest);
    const double total = largest + log(sum);
    for (int i = 0; i < count; i++)
        out[i] = logits[i] - total;
}

double divergence(const float *want, const float *got, int count)
{
    double *p = calloc(2, count * sizeof *p), sum = 0;
    require(p);
    log_softmax(p, want, count);
    log_softmax(p + count, got, count);
    for (int i = 0; i < count; i++)
        sum += exp(p[i]) * (p[i] - p[count + i]);
    free(p);
    require(isfinite(sum));
    return sum;
}

static double compare(utter_model *model, const char *which, bool by_divergence)
{
    const reference want = reference_stage("neox", which, "logits");
    const reference positions = reference_stage("neox", which, "positions");
    assert_int_equal(utter_model_vocabulary_size(model), want.columns);
    int count;
    int32_t *ids = stage_ids(which, "ids", &count);
    float *logits = all_logits(model, ids, count, count);

    double worst = 0, mean = 0;
    for (size_t row = 0; row < want.rows; row++) {
        const float *got = logits + (size_t)positions.values[row] * want.columns;
        const float *wanted = want.values + row * want.columns;
        mean += divergence(wanted, got, (int)want.columns) / (double)want.rows;
        for (size_t i = 0; i < want.columns; i++)
            worst = MAX(worst, fabsf(got[i] - wanted[i]));
    }
    free(logits);
    free(ids);
    utter_model_close(model);
    return by_divergence ? mean : worst;
}

double logit_error(utter_model *model, const char *which)
{
    return compare(model, which, false);
}

double logit_divergence(utter_model *model, const char *which)
{
    return compare(model, which, true);
}

bool tokenizes_as(const utter_model *model, const char *path, reference want)
{
    buffer text = read_file(path);
    int32_t *ids = calloc(want.count, sizeof *ids);
    require(ids);
    size_t count;
    assert_ok(utter_tokenize(model, text.data, text.size, 0, ids, want.count, &count));
    bool same = count == want.count;
    for (size_t i = 0; same && i < count; i++)
        same = ids[i] == (int32_t)want.values[i];
    free(ids);
    buffer_free(&text);
    return same;
}

const char *take_turn(utter_completion *completion, const char *text)
{
    static buffer turn;
    buffer_set_size(&turn, 0);
    assert_ok(utter_completion_write(completion, text, strlen(text)));
    for (size_t size = 1; size;) {
        const char *piece;
        assert_ok(utter_completion_read(completion, &piece, &size));
        require(piece[size] == '\0');
        assert_ok(buffer_append(&turn, piece, size));
    }
    return buffer_text(&turn);
}

const char *edited_checkpoint(const char *which, const char *from, const char *to)
{
    static int copies;
    tiny_checkpoint("neox", which);
    const char *folder = scratch_path("edited-%d", ++copies);
    require(mkdir(folder, 0777) == 0);
    for (const char *const *file = LIST("model.safetensors", "tokenizer.json"); *file; file++)
        require(symlink(scratch_path("neox-%s/%s", which, *file),
                        scratch_path("edited-%d/%s", copies, *file)) == 0);

    buffer config = read_file(scratch_path("neox-%s/config.json", which)), edited = { 0 };
    const char *at = strstr(config.data, from);
    require(at);
    assert_ok(buffer_printf(&edited, "%.*s%s%s", (int)(at - config.data), config.data, to,
                            at + strlen(from)));
    write_file(scratch_path("edited-%d/config.json", copies), edited.data, edited.size);
    buffer_free(&config);
    buffer_free(&edited);
    return folder;
}

const char *model_with_tensors(const char *folder, tensor_set tensors)
{
    static int copies;
    const char *copy = scratch_path("changed-%d", ++copies);
    require(mkdir(copy, 0777) == 0);
    for (const char *const *file = LIST("config.json", "tokenizer.json"); *file; file++)
        require(symlink(keep_until_exit(string_printf("%s/%s", folder, *file)),
                        scratch_path("changed-%d/%s", copies, *file)) == 0);
    checkpoint_save_safetensors(scratch_path("changed-%d/model.safetensors", copies), tensors.items,
                                tensors.count);
    return copy;
}
