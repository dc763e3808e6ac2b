/* Encodes an audio file:  cc encode.c $(pkg-config --cflags --libs utter) -o encode  */
#include <stdio.h>
#include <utter.h>

int main(int argc, char **argv)
{
    if (argc != 4) {
        fprintf(stderr, "usage: %s CODEC AUDIO CODES.npy\n", argv[0]);
        return 2;
    }
    utter_model_options options = UTTER_MODEL_OPTIONS_INIT;
    options.from = UTTER_AUDIO; /* The decoder is then not loaded. */
    options.to = UTTER_CODES;

    utter_model *model;
    utter_status status = utter_model_open(argv[1], &options, &model);
    if (!status) status = utter_code_file(model, argv[2], argv[3], NULL);
    if (status) fprintf(stderr, "%s\n", utter_last_error());

    utter_model_close(model);
    return status ? 1 : 0;
}
