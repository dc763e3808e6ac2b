/* What a family of models provides. load/families.c has the table of them.
 *
 * Each open() and begin() sets *out as soon as there is something to close or end, and leaves that
 * to its caller even if it then fails. */
#ifndef UTTER_FAMILY_FAMILY_H
#define UTTER_FAMILY_FAMILY_H

#include <math.h>

#include "base/random.h"
#include "family/finite.h"
#include "family/settings.h"
#include "graph/runner.h"
#include "hub/hub.h"
#include "text/sentences/sentences.h"
#include "tokenizer/bpe.h"
#include "weights/gguf_writer.h"

enum { MAX_PARTS = 8, VOICE_LATENTS = 2, VOICE_MIXED = -1 };

/* The steps of a codec, in the order of a round trip. */
typedef enum {
    STEP_ENCODE,     /* audio [samples][channels] to latents [frames][latent_width] */
    STEP_QUANTISE,   /* latents to codes [frames / frames_per_code][codebooks] */
    STEP_DEQUANTISE, /* codes to latents, or to hints */
    STEP_DECODE,     /* latents to audio */
    STEP_COUNT
} codec_step;
typedef unsigned step_set;
#define STEP_BIT(step) (1u << (step))
#define ALL_STEPS (STEP_BIT(STEP_COUNT) - 1)

typedef struct family family;
typedef struct catalogue catalogue;
struct found_tensor; /* of nn/net.h */

#define PART_BIT(part) (1u << (part))

/* Where to fetch a model's lazy parts, when a request needs them. */
typedef struct {
    unsigned parts; /* PART_BIT() of each; 0 for a model on this machine */
    char repo[HUB_REPO_BYTES], main_file[HUB_FILE_BYTES];
    char commit[HUB_COMMIT_BYTES]; /* of the model's other files; empty if it has none */
} hub_parts;

typedef struct model_files {
    const family *family;
    char *paths[MAX_PARTS];                /* by the family's list of parts, ... */
    struct model_files *models[MAX_PARTS]; /* ... or here for a part that is a model itself */
    step_set steps;                        /* of a codec: those that the options ask for */
    hub_parts on_hub;
} model_files;

typedef struct {
    /* By the family's list of parts. A GGUF file holds them all, so the later ones are then NULL,
     * unless the user has replaced them. */
    char *const *paths;
    backend *backend; /* NULL when converting */
    utter_precision precision;
    uint32_t flags; /* of utter_model_options */
    step_set steps; /* of a codec: those to load. Parts that only the others need may be NULL. */
    model_files *const *models;    /* as in model_files; a GGUF file holds these too */
    const hub_parts *on_hub;       /* may be NULL */
    struct converter *converter;   /* If not NULL, open() only checks the files and fills this. */
    struct verdict_list *verdicts; /* of nn/precision.h; may be NULL */
} model_source;

/* ---- Speech ---------------------------------------------------------------------------------- */

/* The settings that tasks/speech/stream.c applies. They start every speech family's table. */
enum { SETTING_VOLUME, SETTING_SENTENCE_SILENCE, SPEECH_SETTING_COUNT };
/* clang-format off */
#define SPEECH_SETTINGS                                                                            \
    { "volume", NUMBER(0, 10), DEFAULT(1, "gain on the finished speech") },                        \
    { "sentence_silence", NUMBER(0, 10), DEFAULT(0.2, "seconds added between sentences") }
/* clang-format on */

/* The start of every speech family's own model struct, which is read-only once open. */
typedef struct {
    uint32_t sample_rate;
    const char *locale;           /* of the text, such as "en_US"; "" if unknown */
    const char *const *languages; /* to choose from, in place of `locale`; ends with NULL */
    uint32_t lacks;               /* the family's UTTER_CAN_* bits that this model is without */
    char **voices;
    int voice_count, default_voice;
    /* Set if the model mixes voices. Gives the language of a voice or a mix. */
    int (*language_of_mix)(const char *voices);
    size_t longest_piece, longest_raw_piece; /* in code points */
    float gain;                              /* brings the model's own level to a usual one */
    type_set types;
    bool takes_phonemes;              /* The model reads IPA between "[[" and "]]". */
    float slowest_pace, fastest_pace; /* of good speech; 0 if the model has one pace */
    int codebooks;                    /* 0 unless the model speaks through a codec */
    size_t longest_clip;              /* in samples, for cloning */
    uint32_t clip_rate;               /* of clips; 0 is sample_rate */
    setting_values defaults;          /* the defaults that the model's files give */
    uint64_t defaults_hash; /* of generation_config.json's defaults, for a book's fingerprint */
} speech_model;

struct utter_voice {
    const family *family;
    buffer text;  /* as the user gave it; may be empty */
    buffer codes; /* int32 [frames][codebooks] */
    int codebooks;
    buffer latents[VOICE_LATENTS]; /* floats, in place of codes; all but the first may be empty */
    /* Recordings whose encoder was not at hand: floats [clips][frames][bands], and [clips]. Each
     * clip's latent, times its weight, is yet to be added to the last of `latents`. */
    buffer mels, mel_weights;
};

/* The symbols that a request has warned of; see alphabet.h. */
enum { MOST_MISSING_SYMBOLS = 8 };
typedef struct {
    int32_t at[MOST_MISSING_SYMBOLS];
    int count;
} missing_symbols;

/* Frees what a voice holds, and not the voice. */
static inline void voice_clear(utter_voice *voice)
{
    buffer_free(&voice->text);
    buffer_free(&voice->codes);
    for (int i = 0; i < VOICE_LATENTS; i++)
        buffer_free(&voice->latents[i]);
    buffer_free(&voice->mels);
    buffer_free(&voice->mel_weights);
}

typedef struct {
    int voice; /* SSML may change the voice as each piece is taken from `text`. */
    int language;
    const char *voice_mix; /* if the voice is VOICE_MIXED; valid during begin() only */
    bool takes_voice_files;
    float speed, pace; /* The model speaks at the pace, and its sound is stretched for the rest. */
    uint64_t seed;
    bool raw, phonemes;
    bool denoises;    /* The request has no text, and its one piece is `cloned`, denoised. */
    bool patient;     /* Nobody is listening yet, so throughput counts for more than early sound. */
    bool is_verified; /* Each phrase is heard by itself, and may be rendered again. */
    setting_values settings;
    const utter_voice *cloned; /* of this family; valid during begin() only, and may be NULL */
    const atomic_bool *cancel;
    utter_progress_fn progress; /* may be NULL */
    void *user;

    splitter *text;
    buffer *codes;    /* receives the spoken frames in order; may be NULL */
    buffer *warnings; /* a list of names, as in buffer.h */
    timeline *marks;  /* NULL unless the caller wants times; see speech_time() */
    missing_symbols *missing;
} speech_request;

#define speech_warn(request, format, ...)                                                          \
    buffer_printf((request)->warnings, format "%c", __VA_ARGS__, 0)

/* Tells the caller how far a slow stage has come. Fails if the request is to stop. */
static inline utter_status speech_progress(const speech_request *request, const char *stage,
                                           int done, int total)
{
    const bool stopped = request->progress && request->progress(request->user, stage, done, total);
    if (!stopped && !(request->cancel && *request->cancel)) return UTTER_OK;
    error_set("cancelled");
    return UTTER_ECANCELLED;
}

/* For a download that the request needs. */
static inline hub_options speech_hub_options(const speech_request *request)
{
    return (hub_options){ request->progress, request->user, .cancel = request->cancel };
}

/* Gives words their times. A family that knows its durations calls this for all of a piece's
 * symbols in order, spaces too, before the piece ends. Frames may have any one length, and a
 * symbol with no bytes is a silence. `espeak_voice` reads such text, and the symbols need only
 * resemble its phonemes. It is NULL if the symbols are the text's own. */
static inline utter_status speech_time(const speech_request *request, const char *espeak_voice,
                                       byte_string symbol, size_t frames)
{
    if (!request->marks) return UTTER_OK;
    return timeline_add_sound(request->marks, espeak_voice, symbol, frames);
}

typedef struct speech_state speech_state; /* of one request; each family has its own */

enum { MOST_RUNNING_PHRASES = 8 }; /* More gain little from sharing a pass, and each has a cache. */

/* As much of a piece as the network takes in one run. Each family's own struct starts with this
 * one. */
typedef struct {
    bool is_last;     /* of its piece */
    bool looks_ahead; /* The next phrase may be cut before this one is rendered. */
    size_t samples;   /* set by render() for a family with report(), and by time() */
    text_gap gap;     /* The gap and the reach are those of the piece that the phrase starts. */
    size_t reach;
    char *text;        /* of that piece too, if the request is verified; otherwise NULL */
    int attempt;       /* for render() to make; each has other random numbers */
    bool was_rendered; /* The generation that cut() queued is then used up. */
    bool is_timed;
} speech_phrase;

static inline uint64_t phrase_seed(const speech_request *request, const speech_phrase *phrase)
{
    return phrase->attempt ? random_key(request->seed, UINT64_MAX, phrase->attempt) : request->seed;
}

/* A family's steps from text to sound, which tasks/speech/phrases.c calls. A state and a phrase
 * start zeroed, and never move. */
typedef struct {
    size_t state_size, phrase_size;
    utter_status (*begin)(speech_state *state, const speech_model *model,
                          const speech_request *request);
    void (*end)(speech_state *state);

    /* Takes the next piece of the request's text, if one is ready. */
    utter_status (*say)(speech_state *state, text_piece *piece);
    /* Takes the next phrase of that piece, and sets the phrase's first two fields. Each piece has
     * at least one. The network's work is left to render(), or to the scheduler. */
    utter_status (*cut)(speech_state *state, speech_phrase *phrase);
    /* Starts a chain with the phrase's samples, unless it has none. A verified request may call
     * this again once that chain has ended, so whatever lasts is left to finish(). */
    utter_status (*render)(speech_state *state, speech_phrase *phrase, flow **sound);

    /* The rest may be NULL. finish() follows the phrase's last sample. */
    utter_status (*finish)(speech_state *state, speech_phrase *phrase);
    void (*free_phrase)(speech_phrase *phrase);
    /* For a family that renders each phrase whole: the sizes of its bursts. `next` may be NULL. */
    utter_stream_facts (*report)(const speech_state *state, const speech_phrase *next);
    /* For a family that knows its durations: calls speech_time(), after render(). For a later
     * phrase of that piece, which is not yet rendered, it forecasts them. */
    utter_status (*time)(speech_state *state, speech_phrase *phrase, bool is_rendered);
    bool cuts_brackets; /* Text in square brackets steers the model, and is not to be heard. */
} synthesis;

typedef struct {
    utter_status (*open)(const model_source *from, speech_model **out);
    void (*close)(speech_model *model);
    const synthesis *synthesis;

    /* Completes a voice that has its text, from mono samples at the clips' rate. May be NULL. */
    utter_status (*clone)(const speech_model *model, const float *samples, size_t count,
                          utter_voice *voice);

    /* Replaces `out` with the symbols that say() would give the network for a piece. NULL if the
     * family reads letters. */
    utter_status (*phonemise)(const speech_model *model, const speech_request *request,
                              const char *text, buffer *out);

    /* Appends the phonemes of request->cloned. May be NULL. */
    utter_status (*transcribe)(const speech_model *model, const speech_request *request,
                               buffer *phonemes);
    bool denoises;

    /* Reads the latents that the maker's code saves. NULL unless the family's voices are latents.
     */
    utter_status (*import_voice)(const speech_model *model, const char *path, utter_voice *voice);

    /* Adds a request's voice to a hash. NULL unless voices are files apart from the model. */
    utter_status (*hash_voice)(const speech_model *model, const speech_request *request,
                               uint64_t *hash);
    /* For such a family, appends to a list of names the voices' files that lie by `main_file` or
     * are in `voice`, and refuses a wrong `voice`. Either may be NULL. Nothing is downloaded. */
    utter_status (*list_voice_files)(const char *main_file, const char *voice, buffer *paths);
    bool needs_voice_text; /* to clone */

    /* For refusals before a download. The model's own limits may be narrower. */
    const char *const *languages; /* ends with NULL; NULL if each model has its own */
    bool lacks_phonemes;
    double longest_clip_seconds; /* for cloning, in the published models */
} speech_family;

/* ---- Text ------------------------------------------------------------------------------------ */

enum { MAX_CONTEXT = 1 << 20, MAX_END_TOKENS = 16 };

/* The settings that tasks/complete applies, which are every text family's table. */
enum {
    SETTING_TEMPERATURE,
    SETTING_TOP_K,
    SETTING_TOP_P,
    SETTING_REPETITION_PENALTY,
    SETTING_REPEAT_LAST_N,
    SETTING_MAX_TOKENS,
    SETTING_MIN_TOKENS,
    SETTING_BATCH_SIZE,
    SETTING_PRESENCE_PENALTY,
    SETTING_FREQUENCY_PENALTY,
    SETTING_MIN_P,
};
/* clang-format off */
#define TEXT_SETTINGS                                                                              \
    { "temperature", NUMBER(0, 100), DEFAULT(0.8, "0 always takes the likeliest token") },         \
    { "top_k", WHOLE(0, BPE_MAX_TOKENS), DEFAULT(40, "choose among this many tokens; 0 is all") }, \
    { "top_p", NUMBER(0, 1), DEFAULT(1, "choose among the likeliest tokens of this mass") },       \
    { "repetition_penalty", NUMBER(0.01, 100), DEFAULT(1, "divides recent tokens' logits") },      \
    { "repeat_last_n", WHOLE(0, MAX_CONTEXT), DEFAULT(64, "how many tokens count as recent") },    \
    { "max_tokens", WHOLE(0, MAX_CONTEXT), DEFAULT(200, "most new tokens in a turn") },            \
    { "min_tokens", WHOLE(0, MAX_CONTEXT), DEFAULT(0, "no end token before this many") },          \
    { "batch_size", WHOLE(1, MAX_CONTEXT), DEFAULT(240, "prompt tokens in one pass") },            \
    { "presence_penalty", NUMBER(-2, 2), DEFAULT(0, "taken from the logits of a turn's tokens") }, \
    { "frequency_penalty", NUMBER(-2, 2), DEFAULT(0, "the same, for each time that they came") }, \
    { "min_p", NUMBER(0, 1), DEFAULT(0, "drop tokens below this share of the likeliest") }
/* clang-format on */

/* Every file that utter converts has this key. A later version may mean something else by the
 * other keys. */
#define FORMAT_VERSION_KEY "utter.format_version"
enum { FORMAT_VERSION = 1 };

/* Whether a text model's file may have either order of query, key and value rows. Ours are grouped,
 * and llama.cpp's converter had grouped them for two months when it began to write general.type. */
static inline bool hides_qkv_order(const weight_file *file)
{
    const bool is_recent =
        weights_string(file, "general.type") && weights_string(file, "tokenizer.ggml.pre");
    return weights_is_gguf(file) && !is_recent &&
           !weights_number(file, FORMAT_VERSION_KEY, &(double){ 0 });
}

enum { QKV_ORDERS = UTTER_QKV_INTERLEAVED | UTTER_QKV_GROUPED };

/* The start of every text family's own model struct, which is read-only once open. */
typedef struct {
    const bpe *tokenizer;
    int context, vocabulary; /* 0 if there is only a tokenizer, which may lack the last ids */
    const int32_t *end_tokens;
    int end_token_count;
    type_set types;
    uint32_t qkv_order;  /* one of QKV_ORDERS: the order that the model was loaded in */
    bool order_is_guess; /* for tasks/open/open.c to settle */
} text_model;

/* A model that open() gives is a language_model, unless it is only a tokenizer. */
typedef struct {
    utter_status (*open)(const model_source *from, text_model **out);
    void (*close)(text_model *model);
} text_family;

/* ---- Codecs ---------------------------------------------------------------------------------- */

/* The start of every codec's own struct, which is read-only once open. A field is 0 if only a step
 * that was not loaded could tell it. */
typedef struct {
    step_set steps; /* the wanted steps that the files have */
    uint32_t sample_rate;
    int channels, hop; /* of the audio; samples in a frame */
    int latent_width;
    int codebooks, entries, frames_per_code;
    type_set types;
} codec;

typedef struct {
    flow_setting how;
    int codebooks; /* from count_codebooks(), or the width of the codes that are given */
    setting_values settings;
    uint64_t seed;
    bool from_latents; /* Latents do not show how many codebooks made them. */
} codec_request;

typedef struct {
    utter_status (*open)(const model_source *from, codec **out);
    void (*close)(codec *model);

    /* Counts the codebooks that the settings ask for. A NULL function means all. */
    utter_status (*count_codebooks)(const codec *model, const setting_values *settings, int *count);

    /* Adds one of the model's steps to a chain of the right width, whose floats are finite and
     * whose codes are in range. The request outlives the chain. */
    utter_status (*append)(const codec *model, codec_step step, const codec_request *request,
                           flow **chain);

    bool gives_hints; /* The dequantiser's output is not for the decoder. */
} codec_family;

/* ---- The family ------------------------------------------------------------------------------ */

#define CONFIG_FILE "config.json"
#define GENERATION_CONFIG_FILE "generation_config.json"

/* The part_file() of a family whose only other file is its configuration. */
static inline char *config_beside(const char *main_file, int part)
{
    (void)part;
    return path_beside(main_file, CONFIG_FILE);
}

struct family {
    const char *name;
    const utter_setting *settings; /* ends with a NULL name */

    /* A model is a main file, which is its first part, and other files near it. load/identify.h
     * knows a main file's family by the next four fields, each of which may be NULL. */
    const char *model_type, *other_model_type;   /* in the config.json beside the main file */
    const char *architecture;                    /* in a GGUF file */
    bool (*recognises)(const weight_file *file); /* by the tensors */

    const char *const *parts;       /* ends with NULL */
    const step_set *part_steps;     /* of a codec: the steps that need each part. NULL means all. */
    const char *const *part_models; /* the short name of each part that is a model; may be NULL */
    unsigned optional_parts;        /* PART_BIT() of each part that may be missing */
    unsigned lazy_parts;            /* optional parts that stay on the hub until needed */
    unsigned gguf_parts;            /* parts that may lie beside a GGUF file, and not in it */
    bool lacks_blocks;              /* no q8 or q4; implied for every codec */
    bool is_large;                  /* The packed weights are kept on disk at every precision. */
    /* The file of a later part, for the caller to free; NULL when out of memory. */
    char *(*part_file)(const char *main_file, int part);

    /* A family with a few published models lists them here, and needs neither of the next two. */
    const catalogue *catalogue;
    /* If the short name is of this family, sets *repo, and *main_file unless the repository holds
     * one model. The caller frees both. */
    utter_status (*find_name)(const char *name, char **repo, char **main_file);
    /* An entry may claim `downloaded` when in doubt, since load/downloads.c checks the claim. */
    utter_status (*list)(uint32_t flags, utter_model_entry_fn each, void *user);
    /* Fetches what requests would otherwise fetch when they first need it. May be NULL. */
    utter_status (*pull_rest)(const hub_options *options);

    /* The type in a converted file of each tensor that the forward pass finds; NULL if it finds
     * none. A family converts if it has an `architecture`. */
    weight_type (*stored_type)(const struct found_tensor *t, utter_precision precision);

    const speech_family *speech; /* Exactly one of these four is set. */
    const text_family *text;
    const struct listening_family *listening; /* of listening.h */
    const codec_family *codec;
    bool decodes_only; /* of a codec: none of its models has an encoder */
    bool composes;     /* of a codec: its files also hold a music model, for tasks/music */
};

/* The one refusal of a precision that a family lacks. A family's open() relies on it. */
utter_status family_check_precision(const family *f, utter_precision precision);

/* Adds a model's keys and tensors to `out`, and finishes the file. It calls the family's open()
 * with no back end, so the files are checked by the code that would load them. */
utter_status family_convert(const family *f, const model_source *from, gguf_writer *out);

#endif
