#include "support/codec_damage.h"

#include <string.h>

#include "nn/net.h"

#define DAMAGED "damaged.safetensors"

static utter_status open_with(codec_files files, int part, tensor_set all)
{
    files.paths[part] = save_tensors(all, DAMAGED);
    files.threads = 1;
    return open_status(files);
}

void assert_damage_is_named(codec_files files, int part, tensor_set sound)
{
    for (size_t i = 0; i < sound.count; i++) {
        const checkpoint_tensor *t = &sound.items[i];
        const char *ending = strstr(t->name, "_v"); /* whose absence suggests a plain weight */
        const name missing = named("%.*s", ending ? (int)(ending - t->name) : 255, t->name);
        assert_fails(open_with(files, part, tensors_but(sound, i)), UTTER_EFORMAT, missing.text);
        for (int axis = 0; axis < t->rank; axis++) {
            if (t->shape[axis] == 1) continue;
            const utter_status status =
                open_with(files, part, tensors_cut(sound, t->name, axis, 1));
            if (status != UTTER_EFORMAT && status != UTTER_EUNSUPPORTED)
                fail_test("a short axis %d of %s gives the status %d", axis, t->name, status);
            if (!strstr(utter_last_error(), DAMAGED))
                fail_test("a short axis %d of %s: %s", axis, t->name, utter_last_error());
        }
    }
}

static void assert_refused(const family *f, tensor_set all, const char *tensor_name, int axis)
{
    const utter_status status = open_with((codec_files){ .family = f }, 0, all);
    if (status != UTTER_EFORMAT || !strstr(utter_last_error(), "; "))
        fail_test("%s, axis %d: status %d with \"%s\"", tensor_name, axis, status,
                  utter_last_error());
}

void assert_every_tensor_is_checked(const family *f, tensor_set sound, const char *optional)
{
    for (size_t i = 0; i < sound.count; i++) {
        const checkpoint_tensor *t = &sound.items[i];
        if (strcmp(t->name, optional) != 0) assert_refused(f, tensors_but(sound, i), t->name, -1);
        for (int axis = 0; axis < MIN(2, t->rank); axis++) {
            /* Two channels in place of one are no damage: they mark a stereo model. */
            const int64_t length = MAX(3, t->shape[axis] + 1);
            assert_refused(f, tensors_resized(sound, t->name, axis, length), t->name, axis);
        }
    }
}
