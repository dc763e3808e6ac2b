/* The forms and formats of a pair of files, as far as they can be known without the model. */
#ifndef UTTER_CODEC_FILE_FORMS_H
#define UTTER_CODEC_FILE_FORMS_H

#include "arrays/arrays.h"

/* Starts zeroed. */
typedef struct {
    utter_file_options options;
    utter_writer_options audio;
    uint32_t from, to;   /* the forms that are still possible */
    array_format format; /* of the output; ARRAY_UNKNOWN for audio */
} file_forms;

/* Checks the options, and that the output could be written. */
utter_status forms_of_output(file_forms *forms, const char *path,
                             const utter_file_options *options);

/* Writes all of a chain, whose rows have one of the output's forms. */
utter_status forms_write(file_forms *forms, const char *path, uint32_t form, uint32_t sample_rate,
                         flow *chain);

/* Call this after forms_of_output(). It leaves one form in `from`; and in `to` one form, or else
 * latents and hints. Unless the input is audio, it starts a chain with the input's rows, as
 * flow_from_array_file() does. */
utter_status forms_of_input(file_forms *forms, const input_file *input, int latent_width,
                            flow **chain, uint64_t *rows);

#endif
