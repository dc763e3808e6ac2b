/* One request for a song, up to its latents. */
#ifndef UTTER_MUSIC_COMPOSE_H
#define UTTER_MUSIC_COMPOSE_H

#include "load/model.h"
#include "models/acestep/song.h"
#include "tasks/codec/file_forms.h"

enum { SOURCE, REFERENCE, NOISE, INPUTS };

/* Starts zeroed, but for song.options. */
typedef struct {
    song song;
    utter_model_options model_options;
    model_files files;
    uint64_t stamp;         /* of the files' sizes and times, from before they were opened */
    char *parts[MAX_PARTS]; /* "NAME=PATH" for each of those files that the codec needs */
    input_file *inputs[INPUTS];
    uint32_t forms[INPUTS]; /* 0 for an input that is not given */
    file_forms output;
    type_set types;
    utter_song_facts facts;
} composer;

/* `output` may be NULL. Call composer_free() in any case. */
utter_status composer_open(composer *c, const char *model, const utter_model_options *options,
                           const char *output);
utter_status composer_run(composer *c); /* Sets song.latents. */
void composer_free(composer *c);

#endif
