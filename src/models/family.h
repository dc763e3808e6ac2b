/* What a family of models provides. api/families.c has the table of them. */
#ifndef UTTER_MODELS_FAMILY_H
#define UTTER_MODELS_FAMILY_H

#include "graph/backend.h"
#include "hub/hub.h"

enum { MAX_PARTS = 8, MAX_SETTINGS = 16 };

/* The settings that the shared pipeline applies. They start every speech family's table. */
enum { SETTING_VOLUME, SETTING_SENTENCE_SILENCE, SHARED_SETTING_COUNT };
#define SHARED_SETTINGS                                                                            \
    { "volume", "gain on the finished speech (default 1)", 0, 10 },                                \
    {                                                                                              \
        "sentence_silence", "seconds added between sentences (default 0.2)", 0, 10                 \
    }

/* The start of every family's own model struct. */
typedef struct {
    uint32_t sample_rate;
    const char *locale; /* of the text, such as "en_US"; "" if unknown */
    char **voices;
    int voice_count, default_voice;
    size_t longest_piece, longest_raw_piece; /* in code points */
    float gain;                              /* brings the model's own level to a usual one */
    type_set types;
} speech_model;

typedef struct {
    int voice;
    float speed;
    uint64_t seed;
    bool raw, phonemes;
    double settings[MAX_SETTINGS]; /* by the family's table; NaN where not given */
    const atomic_bool *cancel;
} speech_request;

static inline float setting_or(const speech_request *request, int index, float fallback)
{
    const double value = request->settings[index];
    return value == value ? (float)value : fallback;
}

typedef struct speech_state speech_state; /* of one request; each family has its own */

typedef struct {
    const char *name;
    const utter_setting *settings; /* ends with a NULL name */

    /* ---- Files. A model is a main file, which is its first part, and others that lie by it. */
    const char *const *parts; /* ends with NULL */
    bool (*is_main_file)(const char *file);
    /* The file of a later part, for the caller to free; NULL when out of memory. */
    char *(*part_file)(const char *main_file, int part);
    /* Sets *repo and *main_file, for the caller to free, if the short name is of this family. */
    utter_status (*find_name)(const char *name, const char **repo, char **main_file);
    utter_status (*list)(uint32_t flags, utter_model_entry_fn each, void *user);

    /* ---- The model. It is read-only once open. */
    utter_status (*open)(char *const *paths, backend *b, utter_precision precision,
                         speech_model **out);
    void (*close)(speech_model *model);

    /* ---- A request, which outlives its state. say() starts a piece of text, and read() gives its
     * samples: fewer than `wanted` only at its end. */
    utter_status (*begin)(const speech_model *model, const speech_request *request,
                          speech_state **out);
    utter_status (*say)(speech_state *state, const char *text);
    utter_status (*read)(speech_state *state, float *samples, size_t wanted, size_t *count);
    void (*end)(speech_state *state);
} family;

#endif
