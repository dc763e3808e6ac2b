#include "limits/checks.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "documents/epubs.h"

bool cap_memory(int mebibytes)
{
    char line[256] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file) return false;
    require(fgets(line, sizeof line, file) && fclose(file) == 0);
    const rlim_t used = strtoull(line, NULL, 10) * sysconf(_SC_PAGESIZE);
    if (used >> 40) return false;

    struct rlimit cap;
    require(getrlimit(RLIMIT_AS, &cap) == 0);
    cap.rlim_cur = mebibytes ? MIN(used + ((rlim_t)mebibytes << 20), cap.rlim_max) : cap.rlim_max;
    return setrlimit(RLIMIT_AS, &cap) == 0;
}

const char *text_of_size(const char *start, const char *unit, const char *end, size_t size)
{
    static buffer text;
    const size_t step = strlen(unit), last = size - strlen(end);
    buffer_set_size(&text, 0);
    assert_ok(buffer_reserve(&text, size));
    char *first = stpcpy(text.data, start);
    const size_t room = last - strlen(start), filled = room - room % step;
    memcpy(first, unit, MIN(step, filled));
    for (size_t done = step; done < filled; done *= 2)
        memcpy(first + done, first, MIN(done, filled - done));
    memset(first + filled, ' ', room - filled);
    memcpy(text.data + last, end, strlen(end) + 1);
    return text.data;
}

utter_status take_document(utter_markup markup, const char *text)
{
    utter_reader *reader;
    assert_ok(utter_reader_open(NULL, &SPEAKING(.markup = markup), &reader));
    utter_status status = utter_reader_write(reader, text, strlen(text));
    if (status == UTTER_OK) status = utter_reader_end(reader);
    utter_reader_free(reader);
    return status;
}

utter_status open_book(const char *const *changes)
{
    utter_book *book;
    TRY(utter_book_open(write_zip(scratch_path("a.epub"), book_members(LIST("a"), changes), NULL),
                        &book));
    utter_book_close(book);
    return UTTER_OK;
}

tensor_set with_layers(tensor_set all, const char *before, const char *after, int count)
{
    const char *first = KEPT("%s0%s", before, after);
    const tensor_set layer = tensors_with(all, first);
    checkpoint_tensor *items = keep_until_exit(calloc(count * layer.count, sizeof *items));
    for (int i = 0; i < count; i++) {
        const char *own = KEPT("%s%d%s", before, i, after);
        if (i < 10) all = tensors_without(all, own);
        memcpy(items + i * layer.count, tensors_renamed(layer, first, own).items,
               layer.count * sizeof *items);
    }
    return tensors_joined(all, (tensor_set){ items, count * layer.count });
}

utter_status open_codec_of(const family *f, tensor_set all)
{
    return open_status((codec_files){
        f, { save_tensors(all, "codec.safetensors") }, UTTER_PRECISION_F32, .threads = 1 });
}

utter_status passed_unless(const char *words, utter_status status)
{
    return status == UTTER_EFORMAT && !strstr(utter_last_error(), words) ? UTTER_OK : status;
}

const char *save_header(const char *file, const char *json, int64_t data_bytes)
{
    const char *path = scratch_path("%s", file);
    const int64_t length = (int64_t)strlen(json);
    FILE *out = fopen(path, "wb");
    require(out && fwrite(&length, sizeof length, 1, out) && fputs(json, out) >= 0);
    require(fclose(out) == 0 && truncate(path, (off_t)sizeof length + length + data_bytes) == 0);
    return path;
}
