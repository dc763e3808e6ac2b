#include "cli/spoken.h"

#include <string.h>
#include <unistd.h>

#include "load/model.h"
#include "support/speech.h"

spoken speak_in_parts(const utter_model *model, const char *text, utter_speak_options options,
                      size_t write_size, size_t read_size)
{
    options.codes_file = model->speech->codebooks ? scratch_path("spoken.npy") : NULL;
    if (options.codes_file) unlink(options.codes_file);
    utter_stream *stream;
    assert_ok(utter_stream_open(model, &options, &stream));
    clip sound = { 0 };
    for (size_t left = strlen(text), size; left; left -= size, text += size) {
        size = MIN(left, write_size);
        assert_ok(utter_stream_write(stream, text, size));
        assert_int_equal(read_stream(stream, read_size, &sound), UTTER_NEED_TEXT);
    }
    assert_ok(utter_stream_end(stream));
    const utter_status status = read_stream(stream, read_size, &sound);
    if (status != UTTER_OK) assert_fails(status, UTTER_EEMPTY, "no codes to save");

    buffer warnings = { 0 };
    assert_ok(buffer_reserve(&warnings, 1));
    for (const char *line; (line = utter_stream_warning(stream));)
        assert_ok(buffer_printf(&warnings, "%s\n", line));
    utter_stream_free(stream);
    return (spoken){ { { keep_until_exit(sound.samples) }, sound.count, 1 },
                     status == UTTER_OK && options.codes_file ? load_codes(options.codes_file)
                                                              : (rows){ .count = 0 },
                     keep_until_exit(warnings.data) };
}

spoken speak_whole(const utter_model *model, const char *text, utter_speak_options options)
{
    return speak_in_parts(model, text, options, SIZE_MAX, 4096);
}

int count_of_words(const char *text, const char *words)
{
    int count = 0;
    for (; (text = strstr(text, words)); text++)
        count++;
    return count;
}
