/* The commands. In tools/cli, a function that returns int returns the exit status, and has already
 * printed the cause of any failure. */
#ifndef UTTER_CLI_COMMAND_H
#define UTTER_CLI_COMMAND_H

#include <stdbool.h>

#include "utter.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { DONE = 0, FAILED = 1, MISUSED = 2 };

/* Passes a failure up. Only for functions that hold nothing to release. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        const int try_status = (call);                                                             \
        if (try_status != DONE) return try_status;                                                 \
    } while (0)

enum { MOST_REPEATS = 64, SETTING_BYTES = 64 };

/* The values of an option that may be repeated; ends with NULL. */
typedef const char *value_list[MOST_REPEATS + 1];

typedef struct {
    bool given;
    uint64_t value;
} optional_seed;

/* The options that only `serve` takes. */
typedef struct {
    value_list models;
    size_t first_part[MOST_REPEATS]; /* where each model's own parts start in `parts` */
    const char *host, *port, *wyoming, *api_key, *voices;
    value_list hosts, origins, aliases, limits;
    bool no_auth;
} serving;

/* The command line. */
typedef struct {
    char *const *words; /* the arguments that are not options, or else the prompt; ends with NULL */
    const char *model, *prompt, *text_file, *token_test_file, *output, *voice_text;
    const char *encoding, *lexicon, *subtitles, *chapters, *initial_prompt, *listen_with;
    value_list parts, settings, stops;
    char spelled_settings[MOST_REPEATS][SETTING_BYTES]; /* for options such as --temp */
    optional_seed seed;
    uint32_t context, markup;
    bool help, quiet, json, raw, phonemes, notes, downloaded, interactive, plain, translate;
    bool read_code, ipa, help_all, all;
    bool verify, no_verify;
    serving serving;
    utter_plan plan;
    const char *inputs[5], *outputs[4]; /* of the plan */
    utter_model_options model_options;
    utter_speak_options speak_options;
    utter_writer_options writer_options;
    utter_complete_options complete_options;
    utter_file_options file_options;
    utter_checker_options checker_options;
    utter_song_options song_options;
    const char *lyrics_file, *region;
} request;

/* Groups of options. */
enum {
    TAKES_BASICS = 1 << 0, /* for every command */
    TAKES_MODEL = 1 << 1,
    TAKES_TEXT_MODEL = 1 << 2,
    TAKES_TEXT = 1 << 3,
    TAKES_SPEECH = 1 << 4,
    TAKES_AUDIO_OUTPUT = 1 << 5,
    TAKES_TOKENS = 1 << 6,
    TAKES_COMPLETION = 1 << 7,
    TAKES_SCORING = 1 << 8,
    TAKES_MODEL_OUTPUT = 1 << 9,
    TAKES_LISTING = 1 << 10,
    TAKES_ENCODING = 1 << 11,
    TAKES_DECODING = 1 << 12,
    TAKES_CLONING = 1 << 13,
    TAKES_LISTENING = 1 << 14,
    TAKES_DENOISING = 1 << 15,
    TAKES_SERVING = 1 << 16,
    TAKES_DOCUMENT = 1 << 17,
    TAKES_SUBTITLES = 1 << 18,
    TAKES_TRANSCRIPT = 1 << 19,
    TAKES_WORDS = 1 << 20,
    TAKES_CHECKING = 1 << 21,
    TAKES_COMPOSING = 1 << 22,
    TAKES_CODING = TAKES_ENCODING | TAKES_DECODING, /* for options that both have */
};

typedef struct {
    const char *name, *arguments;
    const char *summary; /* for the list of commands */
    const char *details; /* for its own --help */
    unsigned takes;
    uint32_t needs;       /* the UTTER_CAN_* bit that its model must have, or 0 */
    uint32_t settings_of; /* UTTER_CAN_* bits: the families whose settings --set takes */
    int (*run)(const request *r);
} command;

extern const command say_command, text_command, voice_command, transcribe_command, denoise_command,
    complete_command, tokenize_command, perplexity_command, encode_command, decode_command,
    compose_command, convert_command, pull_command, models_command, check_command, bench_command,
    serve_command;

#endif
