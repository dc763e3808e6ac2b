#include "encodec/edited.h"

#include <fnmatch.h>
#include <string.h>

#include "support/tiny_checkpoint.h"

const char *tiny_file(const char *folder, const char *model, const char *file)
{
    return scratch_path("%s/%s", base_name(tiny_checkpoint(folder, model)), file);
}

static checkpoint_tensor copy_of(const weight_file *file, const char *tensor_name)
{
    const weight *w = weights_find(file, tensor_name);
    require(w);
    float *values = kept_rows(w->count, 1);
    assert_ok(weights_read(file, w, values));
    checkpoint_tensor t = { keep_until_exit(strdup(tensor_name)), WEIGHT_F32, w->rank,
                            .values = values };
    memcpy(t.shape, w->shape, sizeof w->shape);
    return t;
}

edited edit_tiny(const char *folder, const char *model)
{
    weight_file *file;
    assert_ok(weights_open(tiny_file(folder, model, "model.safetensors"), &file));
    buffer manifest =
        read_file(keep_until_exit(string_printf(TESTS_DIR "/data/%s/%s.manifest", folder, model)));
    edited e = { 0 };
    for (char *rest = manifest.data, *line; (line = strsep(&rest, "\r\n"));) {
        if (strcmp(strsep(&line, " "), "seed") == 0 || !line) continue;
        require(e.count < EDITED_MOST);
        e.tensors[e.count++] = copy_of(file, strsep(&line, " "));
    }
    buffer_free(&manifest);
    weights_close(file);
    return e;
}

checkpoint_tensor *edited_find(edited *e, const char *tensor_name)
{
    for (size_t i = 0; i < e->count; i++)
        if (strcmp(e->tensors[i].name, tensor_name) == 0) return &e->tensors[i];
    fail_test("there is no tensor %s", tensor_name);
}

void edited_drop(edited *e, const char *pattern)
{
    size_t kept = 0;
    for (size_t i = 0; i < e->count; i++)
        if (fnmatch(pattern, e->tensors[i].name, 0) != 0) e->tensors[kept++] = e->tensors[i];
    require(kept < e->count);
    e->count = kept;
}

void edited_resize(edited *e, const char *tensor_name, int axis, int64_t length)
{
    checkpoint_tensor *t = edited_find(e, tensor_name);
    t->shape[axis] = length;
    size_t count = 1;
    for (int i = 0; i < t->rank; i++)
        count *= t->shape[i];
    t->values = random_rows(1, count, 1, 0.1f).values;
}

const char *edited_save(const edited *e, const char *file)
{
    const char *path = scratch_path("%s", file);
    (string_ends_with(file, ".safetensors") ? checkpoint_save_safetensors
                                            : checkpoint_save_torch)(path, e->tensors, e->count);
    return path;
}

static void assert_refused(const family *f, const edited *e, const char *tensor_name, int axis)
{
    test_codec c;
    const char *path = edited_save(e, "wrong.safetensors");
    const utter_status status = try_open_codec((codec_files){ f, { path }, .threads = 1 }, &c);
    if (status != UTTER_EFORMAT || !strstr(utter_last_error(), "; "))
        fail_test("%s, axis %d: status %d with \"%s\"", tensor_name, axis, status,
                  utter_last_error());
}

void assert_every_tensor_is_checked(const family *f, const edited *sound, const char *optional)
{
    for (const checkpoint_tensor *t = sound->tensors; t < sound->tensors + sound->count; t++) {
        edited e = *sound;
        edited_drop(&e, t->name);
        if (strcmp(t->name, optional) != 0) assert_refused(f, &e, t->name, -1);
        for (int axis = 0; axis < MIN(2, t->rank); axis++) {
            e = *sound;
            edited_resize(&e, t->name, axis, t->shape[axis] + 1);
            assert_refused(f, &e, t->name, axis);
        }
    }
}

bool is_recognised(const family *f, const char *path)
{
    weight_file *file;
    assert_ok(weights_open(path, &file));
    const bool recognised = f->recognises(file);
    weights_close(file);
    return recognised;
}
