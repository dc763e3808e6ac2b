/* Speaks a text to a file:  cc say.c $(pkg-config --cflags --libs utter) -o say  */
#include <stdio.h>
#include <utter.h>

int main(int argc, char **argv)
{
    if (argc < 3 || argc > 4) {
        fprintf(stderr, "usage: %s TEXT FILE [MODEL]\n", argv[0]);
        return 2;
    }
    utter_model *model = NULL;
    utter_stream *stream = NULL;
    utter_writer *writer = NULL;

    utter_status status = utter_model_open(argv[3], NULL, &model); /* NULL: the default voice */
    if (!status) status = utter_speak(model, argv[1], NULL, &stream);
    if (!status)
        status = utter_writer_open_file(argv[2], utter_model_sample_rate(model), NULL, &writer);

    float samples[4096];
    for (size_t count = 1; !status && count > 0;) {
        status = utter_stream_read(stream, samples, 4096, &count);
        if (!status) status = utter_writer_write(writer, samples, count);
    }
    if (!status) status = utter_writer_finish(writer);
    if (status) fprintf(stderr, "%s\n", utter_last_error());

    utter_writer_free(writer);
    utter_stream_free(stream);
    utter_model_close(model);
    return status ? 1 : 0;
}
