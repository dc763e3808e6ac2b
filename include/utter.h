/* utter: speech, audio codes and text from the files that model makers publish.
 *
 * This header is the whole public interface, and its manual.
 *
 * Errors.   A call that can fail returns a utter_status. utter_last_error() then gives the calling
 *           thread one line with the cause and the remedy. The library never prints, exits or
 *           aborts on bad input.
 * Threads.  A model is read-only once open, and threads may share it. A stream, a listener, a
 *           completion, a coder or a writer belongs to one thread at a time. All models share one
 *           pool of workers, which ends with the last model. Models that run at once divide the
 *           cores.
 * Children. Piper, Kokoro and VALL-E run espeak-ng in a child process, which the library starts,
 *           replaces and reaps. It lasts until the program ends, so wait for your own children by
 *           their ids. M4A, AAC and WebM files run ffmpeg in the same way, while they are open.
 *           The library installs no signal handler.
 * Strings.  All are UTF-8. The library copies what it needs before a call returns.
 * Options.  Start from the struct's _INIT macro; a NULL pointer means all defaults, as does a zero
 *           field. Fields are only ever appended. A shorter struct is read as if zero-filled, and a
 *           longer one is refused if a field unknown to this version is set.
 * Audio.    Float samples from -1 to 1. Speech is mono, and other audio has interleaved channels.
 */
#ifndef UTTER_H
#define UTTER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define UTTER_VERSION "0.1.0"

#if defined(__GNUC__)
#define UTTER_API __attribute__((visibility("default")))
#else
#define UTTER_API
#endif

/* ---- Status ---------------------------------------------------------------------------------- */

typedef enum {
    UTTER_OK = 0,
    UTTER_EINVAL = 1,       /* An argument, option or setting is wrong. */
    UTTER_EFORMAT = 2,      /* A file or text is damaged, or is not what it should be. */
    UTTER_ENOMEM = 3,       /* Out of memory or threads. */
    UTTER_ECANCELLED = 4,   /* Stopped by utter_stream_cancel() or by a callback. */
    UTTER_ENOTFOUND = 5,    /* No such model, file or voice. */
    UTTER_EIO = 6,          /* A read or write failed. */
    UTTER_ENETWORK = 7,     /* A download failed, or was needed while offline. */
    UTTER_EUNSUPPORTED = 8, /* Valid, but this build or machine cannot do it. */
    UTTER_ELIMIT = 9,       /* Input past a limit in docs/limits.md. */
    UTTER_EEMPTY = 10,      /* The text is empty or only white space, or the input has no frame. */
    UTTER_NEED_TEXT = 11,   /* No error: utter_stream_read() needs more text to go on. */
    UTTER_NEED_AUDIO = 12,  /* No error: utter_listener_read() needs more sound to go on. */
} utter_status;

/* Why the calling thread's last failed call failed. Valid until its next failure. */
UTTER_API const char *utter_last_error(void);

/* The UTTER_VERSION of the library that is running. */
UTTER_API const char *utter_version(void);

/* The kernel level in use: "generic", "avx2", "avxvnni", "avx512", "amx", "neon", "dotprod" or
 * "i8mm". The environment variable UTTER_CPU caps it. */
UTTER_API const char *utter_cpu_level(void);

/* Fields are only appended. */
typedef struct {
    const char *name;        /* "gpu:0", as utter_model_options takes it */
    const char *description; /* the maker's name for the GPU, and its interface */
    uint64_t memory;         /* bytes in all */
} utter_gpu;

/* The GPUs by index, valid for ever; NULL past the last. A build without ggml has none. */
UTTER_API const utter_gpu *utter_gpu_at(size_t index);

/* ---- Sharing a machine among requests -------------------------------------------------------- */

/* Bytes of physical memory, or the limit of the process's cgroup if that is lower. */
UTTER_API uint64_t utter_memory_limit(void);

/* Receives reports on the work of a stream, a completion, a coder or the cloning of a voice:
 *
 *   bytes == 0   between two slices of computing, each of some tens of milliseconds
 *   bytes > 0    before the work takes that much memory for activations or a cache on the CPU
 *   bytes < 0    after the work has freed that much
 *
 * The function may wait, so that other work goes first. A non-zero result fails the work: with
 * UTTER_ECANCELLED in the first case and UTTER_ENOMEM in the second. It may not call the library,
 * but for utter_stream_cancel() and its like. */
typedef int (*utter_work_fn)(void *user, int64_t bytes);

/* Sets the function for the calling thread's later calls. NULL removes the function. */
UTTER_API void utter_watch_work(utter_work_fn report, void *user);

/* ---- Finding and downloading models ---------------------------------------------------------- */

#define UTTER_DEFAULT_MODEL "en_US-ljspeech-medium"

/* Reports a download, from the thread that asked for it. `total` is 0 while unknown; the last call
 * for a file has done == total. Return non-zero to stop; a later download resumes. */
typedef int (*utter_progress_fn)(void *user, const char *file, uint64_t done, uint64_t total);

/* Brings the newest version of a model into the Hugging Face cache. HF_HOME, HF_HUB_CACHE,
 * HF_ENDPOINT, HF_TOKEN and HF_HUB_OFFLINE work as in the hub's own client. progress may be NULL.
 */
UTTER_API utter_status utter_pull(const char *name, utter_progress_fn progress, void *user);

typedef struct {
    const char *name;     /* as utter_model_open() takes it */
    const char *family;   /* from utter_family_at() */
    const char *language; /* "en_US"; "" for a codec */
    uint64_t bytes;       /* size of the model's files */
    uint32_t voices;      /* 0 if unknown */
    uint32_t downloaded;  /* 1 if the model opens without a network */
    uint32_t complete;    /* 1 if no request needs a network either, as after utter_pull() */
} utter_model_entry;

/* The entry is valid during the call only. Its fields are only appended. */
typedef void (*utter_model_entry_fn)(void *user, const utter_model_entry *entry);

enum { UTTER_LIST_DOWNLOADED = 1 }; /* Only what is in the cache; never uses the network. */

/* Calls `each` for every model that has a short name, sorted by family and name. */
UTTER_API utter_status utter_list_models(uint32_t flags, utter_model_entry_fn each, void *user);

/* ---- Settings -------------------------------------------------------------------------------- */

/* One of a model family's own settings, under its maker's name. Fields are only ever appended. */
typedef struct {
    const char *name;
    const char *help; /* one line, which also tells the default */
    double min, max;
    int whole; /* 1 if only whole numbers are allowed */
    /* If not NULL, the setting takes one of these words, as in "ar+nar|nar-len". */
    const char *choices;
    /* NaN if the default depends on the rest of the request. The value of a choice is its word's
     * index. */
    double default_value;
} utter_setting;

/* The families and their settings, by index; NULL past the last. Valid for ever. A model's files
 * may set other defaults, which utter_model_setting_at() gives. */
UTTER_API const char *utter_family_at(size_t index);
UTTER_API const utter_setting *utter_setting_at(const char *family, size_t index);

/* Checks the VALUE of a "KEY=VALUE" as a request would. The message tells what the setting takes.
 */
UTTER_API utter_status utter_setting_parse(const utter_setting *setting, const char *text,
                                           double *value);

enum {
    UTTER_CAN_SPEAK = 1,
    UTTER_CAN_COMPLETE = 2,
    UTTER_CAN_TOKENIZE = 4,
    UTTER_CAN_ENCODE = 8,      /* audio or latents, towards codes */
    UTTER_CAN_DECODE = 16,     /* codes or latents, towards audio */
    UTTER_CAN_CLONE = 32,      /* The model speaks in a utter_voice. */
    UTTER_CAN_TRANSCRIBE = 64, /* a short recording to phonemes, with utter_transcribe() */
    UTTER_CAN_DENOISE = 128,
    UTTER_CAN_LISTEN = 256,  /* speech to words, with a utter_listener */
    UTTER_CAN_COMPOSE = 512, /* of a family only, since utter_compose() takes no open model */
};

/* The UTTER_CAN_* bits of a family's kind of model. One model may have fewer. */
UTTER_API uint32_t utter_family_abilities(const char *family);

/* ---- Models ---------------------------------------------------------------------------------- */

typedef struct utter_model utter_model;

/* The number type of a model's matrix products. Sums, norms and whatever decides a duration are
 * always f32. */
typedef enum {
    UTTER_PRECISION_AUTO = 0, /* the fastest mix that is measured to be close to f32: utter_mix */
    UTTER_PRECISION_F32 = 1,
    UTTER_PRECISION_BF16 = 2,
    UTTER_PRECISION_Q16 = 3, /* 16-bit integers with a scale per row */
    UTTER_PRECISION_Q8 = 4,  /* A model that lacks a precision refuses it. */
    UTTER_PRECISION_Q4 = 5,
} utter_precision;

#define UTTER_MAX_THREADS 256

enum {
    /* No key in a GPT-NeoX GGUF file gives the order of its query, key and value rows. utter takes
     * the order in which the model predicts a short text better. Either flag overrides that
     * choice. */
    UTTER_QKV_INTERLEAVED = 1,
    UTTER_QKV_GROUPED = 2,
    UTTER_TOKENIZER_ONLY = 4, /* Opens a text model without loading or downloading its weights. */
};

/* What a model is wanted for. When the model's options hold a plan, a mistake in the plan is
 * refused as soon as it can be known, which is mostly before any download. Each list ends with
 * NULL, and may be NULL. */
typedef struct {
    uint32_t size;    /* sizeof(utter_plan) as the caller compiled it */
    uint32_t ability; /* a UTTER_CAN_* bit */
    /* The files to be read and written. An output is refused with UTTER_EINVAL if it is, by any
     * name or link, an input, a file named below, a file of the model or another output. */
    const char *const *inputs, *const *outputs;
    const char *const *settings;
    const char *voice; /* as with UTTER_SPEAK_VOICE_FILES; for a model that clones, a file */
    const char *const *recordings; /* for utter_voice_open(), ... */
    const char *voice_text;        /* ... with their words, or those of `voice` */
    const char *codes_file;        /* as in utter_speak_options, and one of the outputs */
    uint64_t saves_voice;          /* 1 if the outputs are for utter_voice_save() */
    const char *language;          /* as in utter_speak_options, ... */
    uint64_t speak_flags;          /* ... with its flags */
    /* These two files are opened on trial, which changes no file and does not disturb a FIFO. */
    const char *audio_file, *subtitles_file;
    const struct utter_writer_options *audio; /* the options of audio_file */
    uint64_t listens_to_voice; /* 1 if the voice is for utter_voice_open_and_listen() */
} utter_plan;

typedef struct {
    uint32_t size;              /* sizeof(utter_model_options) as the caller compiled it */
    uint32_t threads;           /* 0: the fast cores that affinity and cgroups allow, at most 64 */
    uint32_t precision;         /* a utter_precision */
    uint32_t flags;             /* UTTER_QKV_*, UTTER_TOKENIZER_ONLY */
    const char *device;         /* "cpu", "gpu" or "gpu:N"; NULL: $UTTER_DEVICE, or "cpu" */
    const char *const *parts;   /* "NAME=PATH" replaces a file or a codec; ends with NULL */
    utter_progress_fn progress; /* reports downloads */
    void *user;                 /* passed to progress */
    /* Of a codec: the forms, such as UTTER_AUDIO, that it will be given and asked for. Only the
     * networks that lead from a form in `from` to a form in `to` are downloaded and loaded. 0 is
     * all forms. */
    uint32_t from, to;
    const utter_plan *plan;
} utter_model_options;
#define UTTER_MODEL_OPTIONS_INIT                                                                   \
    {                                                                                              \
        sizeof(utter_model_options), 0, 0, 0, NULL, NULL, NULL, NULL, 0, 0, NULL                   \
    }

/* Opens a model by short name, hub "owner/repo", folder or file, and downloads what the cache
 * lacks. A NULL name means UTTER_DEFAULT_MODEL. On failure *out is NULL. UTTER_CACHE
 * (~/.cache/utter, or "off") keeps each utter_mix and large models' packed weights, and is safe to
 * delete.
 *
 * Whatever then happens to its files, the model gives the same answers, or UTTER_EIO if it needs
 * more of a file that has been written over. */
UTTER_API utter_status utter_model_open(const char *name, const utter_model_options *options,
                                        utter_model **out);

/* Makes those checks of options->plan that need no model. Leaves no file behind. */
UTTER_API utter_status utter_check_plan(const utter_model_options *options);

/* Accepts NULL. Free the model's streams first. */
UTTER_API void utter_model_close(utter_model *model);

/* UTTER_CAN_* bits. Asking a model for anything else gives UTTER_EUNSUPPORTED. */
UTTER_API uint32_t utter_model_abilities(const utter_model *model);

UTTER_API const char *utter_model_family(const utter_model *model);

/* A model's sample rate in Hz; 0 for a model that neither makes nor hears sound. */
UTTER_API uint32_t utter_model_sample_rate(const utter_model *model);

/* The most threads that work for the model at once. */
UTTER_API uint32_t utter_model_threads(const utter_model *model);

/* The number types that the model's products use here, such as "f32+q16+bf16". */
UTTER_API const char *utter_model_precision(const utter_model *model);

/* The types that `auto` chose for one of a model's networks. At the network's first start, utter
 * runs a short probe in f32 and in faster types, and keeps the fastest mix that comes within a mean
 * KL divergence of 0.005 on logits, or else 35 dB. The choice is kept in utter's cache. */
typedef struct {
    const char *network; /* such as "decoder" */
    const char *stages;  /* such as "keys q16, mlp int8, kv q16" */
    /* The probe's result, of which one or both are NaN. If the mix is f32, they are 0 or infinite.
     */
    double divergence, decibels;
} utter_mix;

/* NULL after the last, and at other precisions. A network that loads late is added then. */
UTTER_API const utter_mix *utter_model_mix_at(const utter_model *model, size_t index);

/* Where the model runs: "cpu", or a name from utter_gpu_at(). */
UTTER_API const char *utter_model_device(const utter_model *model);

/* UTTER_OK unless the model's GPU has failed a step and still does not work. A step that fails ends
 * only its own requests, with UTTER_ENOMEM, and the GPU is then started anew. */
UTTER_API utter_status utter_model_device_status(const utter_model *model);

/* The ops that the model's GPU lacks and that have so far run on the CPU, such as "lstm", by index;
 * NULL past the last. */
UTTER_API const char *utter_model_cpu_op_at(const utter_model *model, size_t index);

/* The names of a model's voices, by index; NULL past the last. A model with one voice has none. */
UTTER_API const char *utter_model_voice_at(const utter_model *model, size_t index);

/* A model's languages, such as "en" or "en_US", by index; NULL past the last. A model whose files
 * name no language has none. */
UTTER_API const char *utter_model_language_at(const utter_model *model, size_t index);

/* The language of the voice at an index, as in utter_model_language_at(); NULL if there is none. */
UTTER_API const char *utter_model_voice_language(const utter_model *model, size_t index);

/* The settings of a model's family, with this model's defaults, by index; NULL past the last. The
 * settings last as long as the model. */
UTTER_API const utter_setting *utter_model_setting_at(const utter_model *model, size_t index);

/* ---- Cloning voices -------------------------------------------------------------------------- */

/* A cloned voice. It is read-only, so threads may share it, and suits any model of the family that
 * made it. */
typedef struct utter_voice utter_voice;

/* Opens a saved voice, or makes one from audio files, which are joined in order. `paths` ends with
 * NULL. `text` is their transcript, which Dia needs and a saved voice already holds. On failure
 * *out is NULL. Tortoise also takes folders and its maker's voices, and gives the mean of all the
 * voices. */
UTTER_API utter_status utter_voice_open(const utter_model *model, const char *const *paths,
                                        const char *text, utter_voice **out);

/* Gives a model that can listen, which stays the caller's. */
typedef utter_status (*utter_recogniser_fn)(void *user, const utter_model **out);

/* utter_voice_open() with no text. If the model needs a transcript, it is made by the model that
 * `recogniser` gives; otherwise that is not called. */
UTTER_API utter_status utter_voice_open_and_listen(const utter_model *model,
                                                   const char *const *paths,
                                                   utter_recogniser_fn recogniser, void *user,
                                                   utter_voice **out);

/* The voice's transcript, or "". It lasts as long as the voice. */
UTTER_API const char *utter_voice_text(const utter_voice *voice);

/* Makes a voice from mono samples, as utter_voice_open() does from files. */
UTTER_API utter_status utter_voice_from_samples(const utter_model *model, const float *samples,
                                                size_t count, uint32_t sample_rate,
                                                const char *text, utter_voice **out);

/* The file gets its name only when it is complete, and replaces none but a saved voice. Later
 * releases keep opening the file. */
UTTER_API utter_status utter_voice_save(const utter_voice *voice, const char *path);

/* Accepts NULL. */
UTTER_API void utter_voice_free(utter_voice *voice);

/* ---- Speaking -------------------------------------------------------------------------------- */

typedef struct utter_stream utter_stream;

/* What a text is written in. A document is spoken once it has ended, and text as it arrives. */
typedef enum {
    /* Text, with any Markdown syntax removed; but a document if it starts as SSML, HTML, XML, SRT
     * or WebVTT does. */
    UTTER_MARKUP_AUTO = 0,
    UTTER_MARKUP_NONE = 1, /* text, in which no character is a mark */
    UTTER_MARKUP_MARKDOWN = 2,
    UTTER_MARKUP_HTML = 3,
    UTTER_MARKUP_SSML = 4,
    UTTER_MARKUP_SUBTITLES = 5, /* SRT or WebVTT, of which only the words are spoken */
} utter_markup;

/* A user's pronunciations. Read-only, so threads may share it. */
typedef struct utter_lexicon utter_lexicon;

/* Reads lines of "word = other words" or "word = [[IPA]]". On failure *out is NULL. */
UTTER_API utter_status utter_lexicon_open(const char *path, utter_lexicon **out);

/* Accepts NULL. */
UTTER_API void utter_lexicon_free(utter_lexicon *lexicon);

enum {
    UTTER_SPEAK_RAW = 1,      /* no text clean-up, splitting, added silence or level change */
    UTTER_SPEAK_PHONEMES = 2, /* the text is IPA, a sentence a line */
    UTTER_SPEAK_SEEDED = 4,   /* use the seed even if it is 0 */
    /* The same samples in less time and more memory, but the first may come later: Dia, VALL-E and
     * Tortoise wait for the text of several pieces, and run them together. Tortoise also retries a
     * piece that fails, which is impossible once the piece has been heard. */
    UTTER_SPEAK_PATIENT = 8,
    UTTER_SPEAK_MARKS = 16, /* keep times for utter_stream_mark() */
    /* `voice` may hold paths, as Kokoro's can. Leave this flag out if `voice` comes from a
     * stranger. */
    UTTER_SPEAK_VOICE_FILES = 32,
    UTTER_SPEAK_NOTES = 64, /* read a document's footnotes, each after its paragraph */
    UTTER_SPEAK_CODE = 128, /* read fenced code, and a language model's <think> */
    /* For a reader: give the phonemes that the model would get, in its own symbols. With no model
     * they are espeak-ng's IPA, as Piper takes it. A model that reads letters refuses this. */
    UTTER_SPEAK_TO_IPA = 256,
    /* As UTTER_SPEAK_MARKS, but if the model knows how long its sounds are, the read that gives a
     * sentence's first samples also gives its marks. A sentence that is spoken in several pieces
     * waits for its last. Kokoro's times may then be off by a tenth of a second. */
    UTTER_SPEAK_EARLY_MARKS = 512,
};

enum { UTTER_MOST_ATTEMPTS = 4 };

typedef struct {
    uint32_t size; /* sizeof(utter_speak_options) as the caller compiled it */
    float speed;   /* 0.25 to 4 */
    uint64_t seed; /* 0 picks one; utter_stream_seed() reports it */
    /* A name from utter_model_voice_at(), or its index in digits. Kokoro also mixes voices, as in
     * "af_heart:2,af_bella:1" or "af_heart(2)+af_bella". */
    const char *voice;
    const char *const *settings; /* "KEY=VALUE", see utter_setting_at(); ends with NULL */
    uint64_t flags;              /* UTTER_SPEAK_* */
    const utter_voice *cloned;   /* replaces `voice`; need not outlive the call */
    const char *codes_file;      /* a .npy for the codec's codes, written by the last read */
    const char *language;        /* from utter_model_language_at(); NULL is the first */
    /* A model that works long before its first sound counts each stage's steps here, from within
     * utter_stream_read(), with the stage's name in place of a file's. A part or voice that the
     * request must download is reported first, by its file's name, which alone has a dot. For
     * Kokoro that happens as the stream opens. */
    utter_progress_fn progress;
    void *user;                   /* passed to progress */
    uint64_t markup;              /* a utter_markup */
    const utter_lexicon *lexicon; /* The lexicon must outlive the stream. */
    const char *dialogue_voice;   /* a name or index as for `voice`, which says all quoted speech */
    /* A model that can listen, which must outlive the stream. Each piece is then transcribed before
     * it is given. One with words missing, repeated or invented is sampled again, up to
     * UTTER_MOST_ATTEMPTS times in all; the best is kept, with a warning if it is still wrong. Dia,
     * VALL-E and Tortoise also get times for words, and Tortoise's sound loses any text that is in
     * square brackets. */
    const utter_model *verifier;
} utter_speak_options;
#define UTTER_SPEAK_OPTIONS_INIT                                                                   \
    {                                                                                              \
        sizeof(utter_speak_options), 0, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL,   \
            NULL, NULL                                                                             \
    }

/* Starts speaking a whole text. The work is done in utter_stream_read(). On failure *out is NULL.
 * On one build and CPU level, one seed gives the same samples whatever the thread count, the sizes
 * of reads and writes, or other streams. */
UTTER_API utter_status utter_speak(const utter_model *model, const char *text,
                                   const utter_speak_options *options, utter_stream **out);

/* Starts speaking text that is still arriving: open, then write any number of bytes at a time (even
 * part of a character) and read until UTTER_NEED_TEXT, and at last end the text and read the rest.
 * Here the bytes may also be UTF-16 with a byte-order mark, or a document in the encoding that it
 * declares; both are spoken once they have ended. */
UTTER_API utter_status utter_stream_open(const utter_model *model,
                                         const utter_speak_options *options, utter_stream **out);
UTTER_API utter_status utter_stream_write(utter_stream *stream, const char *text, size_t bytes);
UTTER_API utter_status utter_stream_end(utter_stream *stream);

enum { UTTER_FLUSH_IF_FINISHED = 1 };

/* A sentence waits for the next word or the end of its line, since "Elm St." may go on. A flush
 * ends the sentence where the text now ends, so that reads give all of its sound. More text may
 * follow. A document and raw text still wait for their end.
 *
 * UTTER_FLUSH_IF_FINISHED suits a lull in the text. It flushes only after what looks like a whole
 * sentence, so not after "Dr." or "3."; and Dia and a patient stream still gather their pieces. */
UTTER_API utter_status utter_stream_flush(utter_stream *stream, uint32_t flags);

/* Writes at most `capacity` samples, and returns as soon as it has any. UTTER_OK with *count == 0
 * marks the end. After a failure, every later read fails in the same way. */
UTTER_API utter_status utter_stream_read(utter_stream *stream, float *samples, size_t capacity,
                                         size_t *count);

/* Takes the next line about speech already read that may be faulty, such as a piece that reached
 * its length limit; NULL if there is none. The line is valid until the next read. */
UTTER_API const char *utter_stream_warning(utter_stream *stream);

typedef enum { UTTER_MARK_SENTENCE = 0, UTTER_MARK_WORD = 1 } utter_mark_kind;

/* The time at which a sentence or a word is heard. Fields are only appended. */
typedef struct {
    uint32_t kind;          /* a utter_mark_kind */
    uint32_t is_estimate;   /* 1 if the time is estimated from the text's length */
    uint64_t start, end;    /* in samples, from the stream's first */
    uint64_t offset, bytes; /* the text's place in all that was written to the stream */
    const char *text;       /* in its own spelling, such as "$340.", without markup or wrapping */
} utter_mark;

/* With UTTER_SPEAK_MARKS, takes the next mark of speech already read; NULL if there is none yet.
 * The mark is valid until the next call. A sentence's mark comes when its last sample has been
 * read, and then its words, if the model knows how long its sounds are or is verified. Marks of one
 * kind do not overlap. */
UTTER_API const utter_mark *utter_stream_mark(utter_stream *stream);

/* Kokoro makes a clause or a sentence in one burst, before it gives any of that sound. These facts
 * tell a player how much sound to keep in hand. They are in samples, and 0 for other models. Fields
 * are only appended. */
typedef struct {
    uint64_t ready;         /* samples made, and not yet read */
    uint64_t next_burst;    /* about the next burst's length; 0 if not known yet */
    uint64_t longest_burst; /* about the greatest length of any burst */
    uint64_t remade;        /* for any model: the pieces so far that a verifier had sampled again */
} utter_stream_facts;

/* The facts are valid until the next call with the stream. */
UTTER_API const utter_stream_facts *utter_stream_report(utter_stream *stream);

UTTER_API uint64_t utter_stream_seed(const utter_stream *stream);

/* Makes reads return UTTER_ECANCELLED. Safe from another thread and from a signal handler. */
UTTER_API void utter_stream_cancel(utter_stream *stream);

/* Accepts NULL. */
UTTER_API void utter_stream_free(utter_stream *stream);

/* Gives a text's words as a stream would speak them, and makes no sound. A reader takes text as a
 * stream does. `model` may be NULL, and options->language is then any locale, by default
 * "en_US". */
typedef struct utter_reader utter_reader;

UTTER_API utter_status utter_reader_open(const utter_model *model,
                                         const utter_speak_options *options, utter_reader **out);
UTTER_API utter_status utter_reader_write(utter_reader *reader, const char *text, size_t bytes);
UTTER_API utter_status utter_reader_end(utter_reader *reader);

/* Gives a sentence, or a part of a long one, valid until the next call; or UTTER_NEED_TEXT.
 * UTTER_OK with *words == NULL marks the end. */
UTTER_API utter_status utter_reader_read(utter_reader *reader, const char **words);

/* Accepts NULL. */
UTTER_API void utter_reader_free(utter_reader *reader);

/* ---- Listening ------------------------------------------------------------------------------- */

#define UTTER_DEFAULT_LISTENING_MODEL "whisper-base"

/* Turns speech of any length into words, in memory that does not grow with the length. */
typedef struct utter_listener utter_listener;

enum {
    UTTER_LISTEN_TRANSLATE = 1, /* Give the words in English. */
    UTTER_LISTEN_WORDS = 2,     /* Find each word's time too. The text stays the same. */
};

typedef struct {
    uint32_t size;               /* sizeof(utter_listen_options) as the caller compiled it */
    uint32_t sample_rate;        /* of the samples to be written; 0 is the model's */
    uint64_t flags;              /* UTTER_LISTEN_* */
    uint64_t seed;               /* for a stretch that is tried again; 0 is a seed like any other */
    const char *language;        /* from utter_model_language_at(); NULL detects it */
    const char *prompt;          /* text as if heard just before, to suggest spellings and style */
    const char *const *settings; /* "KEY=VALUE", see utter_setting_at(); ends with NULL */
    utter_progress_fn progress;  /* counts samples at the model's rate, as the stage "listening" */
    void *user;                  /* passed to progress */
} utter_listen_options;
#define UTTER_LISTEN_OPTIONS_INIT                                                                  \
    {                                                                                              \
        sizeof(utter_listen_options), 0, 0, 0, NULL, NULL, NULL, NULL, NULL                        \
    }

/* Listens to an audio file or a pipe, in any format that utter_code_file() reads. With a NULL path
 * it listens to mono samples as they arrive: write any number and read until UTTER_NEED_AUDIO, and
 * at last end the sound and read the rest. Whisper gives its segments once 30 seconds have come, or
 * the end.
 *
 * The model must outlive the listener. On failure *out is NULL. On one build and CPU level, the
 * result does not depend on the thread count, the sizes of writes, or other listeners. */
UTTER_API utter_status utter_listener_open(const utter_model *model, const char *path,
                                           const utter_listen_options *options,
                                           utter_listener **out);
UTTER_API utter_status utter_listener_write(utter_listener *listener, const float *samples,
                                            size_t count);
UTTER_API utter_status utter_listener_end(utter_listener *listener);

/* A phrase or a sentence that was heard. Fields are only appended. */
typedef struct {
    uint64_t start, end; /* in samples at utter_model_sample_rate(), from the sound's first */
    const char *text;    /* with any space before it, so that the texts join into the transcript */
    const int32_t *tokens; /* the model's ids, with its timestamps */
    uint64_t token_count;
    /* The rest are shared by the segments that the model wrote together. */
    double log_probability; /* the mean for a token */
    double no_speech_probability;
    double compression_ratio; /* of the text; a high one means that it repeats */
    double temperature;       /* of the try that was kept */
} utter_segment;

/* Does the work, and gives the next segment, valid until the next read; or UTTER_NEED_AUDIO.
 * UTTER_OK with *segment == NULL marks the end. Silence has no segments. After a failure, every
 * later read fails in the same way. */
UTTER_API utter_status utter_listener_read(utter_listener *listener, const utter_segment **segment);

/* Takes the next mark of the segment last read, valid until the next call; NULL past the last. The
 * segment comes first, as a sentence, and with UTTER_LISTEN_WORDS its words follow. A mark's offset
 * is in the transcript. */
UTTER_API const utter_mark *utter_listener_mark(utter_listener *listener);

/* Fields are only appended. */
typedef struct {
    const char *language; /* as given or detected, or "" until then; lasts as long as the model */
    uint64_t samples;     /* at the model's rate, that have been heard; at the end, all */
} utter_listener_facts;

/* The facts are valid until the listener is freed. */
UTTER_API const utter_listener_facts *utter_listener_report(const utter_listener *listener);

/* Makes reads return UTTER_ECANCELLED. Safe from another thread and from a signal handler. */
UTTER_API void utter_listener_cancel(utter_listener *listener);

/* Accepts NULL. */
UTTER_API void utter_listener_free(utter_listener *listener);

/* utter_transcribe() and utter_denoise() take a recording as options->cloned. */

/* Writes the recording's phonemes, in IPA with a terminator. The phonemes always fit. */
enum { UTTER_TRANSCRIPT_BYTES = 16384 };
UTTER_API utter_status utter_transcribe(const utter_model *model,
                                        const utter_speak_options *options,
                                        char phonemes[UTTER_TRANSCRIPT_BYTES]);

/* Starts a stream of the recording with its noise taken out. On failure *out is NULL. */
UTTER_API utter_status utter_denoise(const utter_model *model, const utter_speak_options *options,
                                     utter_stream **out);

/* ---- Text models ----------------------------------------------------------------------------- */

/* The most tokens that the model can attend to, and the number of its ids; 0 for a model that
 * cannot complete. */
UTTER_API uint32_t utter_model_context_length(const utter_model *model);
UTTER_API uint32_t utter_model_vocabulary_size(const utter_model *model);

/* About how much memory a completion's cache takes for so many tokens. */
UTTER_API uint64_t utter_model_cache_bytes(const utter_model *model, uint32_t tokens);

enum { UTTER_TEXT_PLAIN = 1 }; /* The names of special tokens are ordinary text. */

/* Sets *count to the number of tokens in the text, and writes the first `capacity` of them. The
 * tokens start with the beginning-of-text token, if the model's tokenizer adds one. */
UTTER_API utter_status utter_tokenize(const utter_model *model, const char *text, size_t bytes,
                                      uint32_t flags, int32_t *ids, size_t capacity, size_t *count);

/* A token's bytes, which may be part of a character and have no terminator. The bytes last as long
 * as the model. An id with no text has no bytes. */
UTTER_API const char *utter_token_bytes(const utter_model *model, int32_t id, size_t *bytes);

/* Sets *bytes to the size of the tokens' text, and writes its first `capacity` bytes, with no
 * terminator. Bytes that make no character become U+FFFD. */
UTTER_API utter_status utter_detokenize(const utter_model *model, const int32_t *ids, size_t count,
                                        char *text, size_t capacity, size_t *bytes);

/* Writes count - 1 values: the natural logarithm of the probability of each token after the first,
 * given those before it. `count` is from 2 to the context length. */
UTTER_API utter_status utter_score(const utter_model *model, const int32_t *ids, size_t count,
                                   float *log_probabilities);

/* A text that the caller and the model write in turns. Its cache is kept from turn to turn.
 * Completions of one model that are read by turns, or from several threads, share each pass over
 * the weights. That changes none of their results. */
typedef struct utter_completion utter_completion;

enum {
    UTTER_COMPLETE_SEEDED = 4,         /* use the seed even if it is 0 */
    UTTER_COMPLETE_SCORES = 8,         /* keep the model's tokens for utter_completion_token() */
    UTTER_COMPLETE_PROMPT_SCORES = 16, /* keep the caller's tokens likewise, which is slower */
};

enum { UTTER_MOST_TOP_TOKENS = 20 };

typedef struct {
    int32_t id;
    float value;
} utter_token_value;

typedef struct {
    uint32_t size;               /* sizeof(utter_complete_options) as the caller compiled it */
    uint32_t flags;              /* UTTER_TEXT_PLAIN and UTTER_COMPLETE_* */
    uint64_t seed;               /* 0 picks one */
    const char *const *settings; /* "KEY=VALUE", see utter_setting_at(); ends with NULL */
    const char *const *stops;    /* up to 64 texts of 256 bytes that end a turn; ends with NULL */
    const utter_token_value *logit_bias; /* added to those logits; -INFINITY bans a token */
    uint32_t logit_bias_count;
    uint32_t top_tokens; /* how many of the likeliest come with each scored token */
} utter_complete_options;
#define UTTER_COMPLETE_OPTIONS_INIT                                                                \
    {                                                                                              \
        sizeof(utter_complete_options), 0, 0, NULL, NULL, NULL, 0, 0                               \
    }

typedef enum {
    UTTER_TURN_OPEN = 0, /* The turn has not ended. */
    UTTER_TURN_END_TOKEN = 1,
    UTTER_TURN_STOP_TEXT = 2, /* The stop text is not returned, but stays in the context. */
    UTTER_TURN_MAX_TOKENS = 3,
    UTTER_TURN_CONTEXT_FULL = 4,
} utter_turn_end;

/* The model must outlive the completion. On failure *out is NULL. */
UTTER_API utter_status utter_completion_open(const utter_model *model,
                                             const utter_complete_options *options,
                                             utter_completion **out);

/* Adds the caller's text and starts the model's turn. The first text may not be empty. A text that
 * does not fit the context is refused with UTTER_ELIMIT, and changes nothing. */
UTTER_API utter_status utter_completion_write(utter_completion *completion, const char *text,
                                              size_t bytes);

/* utter_completion_write() for a text that is already tokens. Nothing is put before them. */
UTTER_API utter_status utter_completion_write_tokens(utter_completion *completion,
                                                     const int32_t *ids, size_t count);

/* Makes a second completion that has the same options and context, and draws with its own seed. It
 * gives what a completion opened with that seed would. The context is read here, once for all
 * forks, which share most of its cache; cancelling `completion` stops that. Either may be freed
 * first. */
UTTER_API utter_status utter_completion_fork(utter_completion *completion, uint64_t seed,
                                             utter_completion **out);

/* Gives the model's next text: whole characters, with a terminator, valid until the next call.
 * UTTER_OK with *bytes == 0 ends the turn. After a failure, every later call fails alike. */
UTTER_API utter_status utter_completion_read(utter_completion *completion, const char **text,
                                             size_t *bytes);

/* Log-probabilities are natural logarithms, of the model's own distribution: before any bias,
 * penalty or temperature. Fields are only appended. */
typedef struct {
    int32_t id;
    float log_probability;        /* NaN for the first token of the context */
    const utter_token_value *top; /* the likeliest tokens in its place, likeliest first */
    uint32_t top_count;           /* 0 for that first token */
} utter_scored_token;

/* The next token that reads have scored, an end token too; NULL if there is none yet. It is valid
 * until the next call on the completion. */
UTTER_API const utter_scored_token *utter_completion_token(utter_completion *completion);

/* Totals over all turns. Fields are only appended. The facts are valid until the completion is
 * freed. */
typedef struct {
    uint64_t seed;
    uint32_t prompt_tokens, new_tokens;
    double prompt_seconds; /* reading the caller's text, up to the first choice of each turn */
    double new_seconds;    /* the later steps */
    uint32_t new_steps;    /* the steps that new_seconds covers */
    uint32_t turn_end;     /* a utter_turn_end, of the latest turn */
} utter_completion_facts;

UTTER_API const utter_completion_facts *utter_completion_report(const utter_completion *completion);

/* Makes reads return UTTER_ECANCELLED. Safe from another thread and from a signal handler. */
UTTER_API void utter_completion_cancel(utter_completion *completion);

/* Accepts NULL. */
UTTER_API void utter_completion_free(utter_completion *completion);

/* ---- Codecs ---------------------------------------------------------------------------------- */

/* The forms that a sound takes in a codec. Each form is rows, in order of time.
 *
 *   encoding   audio -> latents -> codes
 *   decoding   codes -> latents -> audio, or codes -> hints */
enum {
    UTTER_AUDIO = 1,   /* a float for each channel, at the codec's rate */
    UTTER_LATENTS = 2, /* `latent_width` floats for each frame */
    UTTER_CODES = 4,   /* an int32_t for each codebook in use, for each `frames_per_code` frames */
    UTTER_HINTS = 8,   /* ACE-Step's codes give hints, not latents. Hints are not sound. */
};

/* A field is 0 if the part of the codec that would tell it is not loaded. Fields are only
 * appended. */
typedef struct {
    uint32_t sample_rate, channels;
    uint32_t hop; /* rows of audio in a frame */
    uint32_t latent_width;
    uint32_t codebooks, entries; /* A code is from 0 to entries - 1. */
    uint32_t frames_per_code;
} utter_codec_facts;

/* NULL unless the model is a codec. The facts last as long as the model. */
UTTER_API const utter_codec_facts *utter_model_codec(const utter_model *model);

/* Turns one form into another as it is read, in memory that does not grow with the length. */
typedef struct utter_coder utter_coder;

typedef struct {
    uint32_t size;               /* sizeof(utter_coder_options) as the caller compiled it */
    uint32_t from, to;           /* one form each; required */
    uint32_t width;              /* values in a row of the input; 0: all that the model has */
    uint64_t seed;               /* for a setting that draws noise; 0 is a seed like any other */
    const char *const *settings; /* "KEY=VALUE", see utter_setting_at(); ends with NULL */
} utter_coder_options;
#define UTTER_CODER_OPTIONS_INIT                                                                   \
    {                                                                                              \
        sizeof(utter_coder_options), 0, 0, 0, 0, NULL                                              \
    }

/* Writes up to `capacity` rows of the input, or none at its end, and returns 0. Any other result
 * stops the coder. The function is called from utter_coder_read(), on that thread. */
typedef int (*utter_rows_fn)(void *user, void *rows, size_t capacity, size_t *count);

/* The model must outlive the coder. On failure *out is NULL. On one build and CPU level, the result
 * does not depend on the thread count, the sizes of reads, or other coders. */
UTTER_API utter_status utter_coder_open(const utter_model *model,
                                        const utter_coder_options *options, utter_rows_fn input,
                                        void *user, utter_coder **out);

/* Values in a row of the output. For codes, the settings may choose the width. */
UTTER_API uint32_t utter_coder_width(const utter_coder *coder);

/* Writes `capacity` rows, or fewer at the end. NaN, infinity and codes out of range give
 * UTTER_EFORMAT, and an input too short for a frame UTTER_EEMPTY. After a failure, every later read
 * fails in the same way. */
UTTER_API utter_status utter_coder_read(utter_coder *coder, void *rows, size_t capacity,
                                        size_t *count);

/* Makes reads return UTTER_ECANCELLED. Safe from another thread and from a signal handler. */
UTTER_API void utter_coder_cancel(utter_coder *coder);

/* Accepts NULL. */
UTTER_API void utter_coder_free(utter_coder *coder);

/* ---- Converting ------------------------------------------------------------------------------ */

/* Writes a model, with all that it needs, as one GGUF file at options->precision. The file gets its
 * name only when it is complete, and may not be one of the model's. options->plan is not used. */
UTTER_API utter_status utter_convert(const char *name, const utter_model_options *options,
                                     const char *path);

/* ---- Checking a model ------------------------------------------------------------------------ */

/* Proves a model on this machine, a step at a time; docs/command.md describes the steps. The model
 * passes if reading reaches the end and no finding has failed. */
typedef struct utter_checker utter_checker;

typedef struct {
    uint32_t size;                /* sizeof(utter_checker_options) as the caller compiled it */
    uint32_t flags;               /* 0 */
    const char *voice, *language; /* as in utter_speak_options, with UTTER_SPEAK_VOICE_FILES */
    /* The names of the other models that a check may need, and download. */
    const char *listener; /* UTTER_DEFAULT_LISTENING_MODEL, or whisper-small beyond English */
    const char *speaker;  /* UTTER_DEFAULT_MODEL: speaks for a codec, Whisper or a cloned voice */
    const char *codec;    /* the other half of a codec that only decodes or only encodes */
    utter_progress_fn progress; /* as in utter_speak_options */
    void *user;                 /* passed to progress */
} utter_checker_options;
#define UTTER_CHECKER_OPTIONS_INIT                                                                 \
    {                                                                                              \
        sizeof(utter_checker_options), 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL                 \
    }

/* A note gives facts, and proves nothing. */
typedef enum { UTTER_PASSED = 0, UTTER_FAILED = 1, UTTER_NOTED = 2 } utter_verdict;

/* Fields are only appended. */
typedef struct {
    const char *step;     /* such as "files" or "speech" */
    const char *text;     /* one line, which names none of the user's folders */
    uint64_t verdict;     /* a utter_verdict */
    double value, limit;  /* The step passes if value <= limit. NaN if nothing was measured. */
    double audio_seconds; /* of the speech that the step made */
} utter_finding;

/* The first two arguments are those of utter_model_open(). The name, and whatever the options point
 * to, must outlive the checker. On failure *out is NULL. */
UTTER_API utter_status utter_checker_open(const char *name,
                                          const utter_model_options *model_options,
                                          const utter_checker_options *options,
                                          utter_checker **out);

/* Runs the next step, whose finding is valid until the next read. UTTER_OK with *finding == NULL
 * marks the end. A damaged model gives a failed finding. A failed call means that the check could
 * not be made, as without Whisper, and every later read fails in the same way. */
UTTER_API utter_status utter_checker_read(utter_checker *checker, const utter_finding **finding);

/* The model under check, which lasts as long as the checker; NULL until a step has loaded it. */
UTTER_API const utter_model *utter_checker_model(const utter_checker *checker);

/* Accepts NULL. */
UTTER_API void utter_checker_free(utter_checker *checker);

/* ---- Writing audio --------------------------------------------------------------------------- */

typedef struct utter_writer utter_writer;

typedef enum {
    UTTER_FORMAT_AUTO = 0, /* by the file's extension in any case; WAV for a sink */
    UTTER_FORMAT_WAV = 1,
    UTTER_FORMAT_FLAC = 2,
    UTTER_FORMAT_MP3 = 3,
    UTTER_FORMAT_OPUS = 4, /* in Ogg */
    UTTER_FORMAT_PCM = 5,  /* little-endian samples with no header */
    /* These two run the program ffmpeg, and give UTTER_EUNSUPPORTED if that is not in PATH. */
    UTTER_FORMAT_AAC = 6, /* in ADTS */
    UTTER_FORMAT_M4A = 7, /* AAC in MP4, also for .m4b; only to a file */
} utter_format;

typedef enum {
    UTTER_SAMPLE_S16 = 0, /* clipped at full scale */
    UTTER_SAMPLE_F32 = 1, /* WAV and PCM only */
} utter_sample_format;

typedef struct utter_writer_options {
    uint32_t size;          /* sizeof(utter_writer_options) as the caller compiled it */
    uint32_t format;        /* a utter_format */
    uint32_t sample_format; /* a utter_sample_format */
    uint32_t output_rate;   /* Hz; 0: the input's, or the next that the format allows */
    uint32_t channels;      /* 1 or 2; 0 means 1 */
    /* If not 0, from -60 to -5: the whole is brought to this many LUFS, with true peaks limited
     * to -2 dB. It waits in a temporary file until the writer is finished. */
    float loudness;
    /* "title=...", "artist=", "album=" or "track=", of up to 255 bytes; ends with NULL. PCM, and
     * WAV in a pipe, have no tags. */
    const char *const *tags;
    uint64_t seed; /* If not 0, it fixes the serial number of Ogg, which is otherwise random. */
} utter_writer_options;
#define UTTER_WRITER_OPTIONS_INIT                                                                  \
    {                                                                                              \
        sizeof(utter_writer_options), 0, 0, 0, 0, 0, NULL, 0                                       \
    }

/* Takes all of the bytes and returns 0, or returns an errno value. */
typedef int (*utter_sink_fn)(void *user, const void *bytes, size_t size);

/* Encodes to a file, which gets its name only when utter_writer_finish() succeeds. */
UTTER_API utter_status utter_writer_open_file(const char *path, uint32_t sample_rate,
                                              const utter_writer_options *options,
                                              utter_writer **out);

/* Encodes to a pipe or socket: bytes go out in order as soon as they exist, and the header says
 * that the length is unknown. */
UTTER_API utter_status utter_writer_open_sink(utter_sink_fn sink, void *user, uint32_t sample_rate,
                                              const utter_writer_options *options,
                                              utter_writer **out);

/* Takes `count` frames. A frame is a sample for each channel, left first. */
UTTER_API utter_status utter_writer_write(utter_writer *writer, const float *samples, size_t count);
UTTER_API utter_status utter_writer_finish(utter_writer *writer);

/* Accepts NULL. An unfinished file is removed, and an unfinished sink gets no more bytes. */
UTTER_API void utter_writer_free(utter_writer *writer);

/* For a signal's handler that ends the program. On a file system without O_TMPFILE, each file that
 * the library is writing has a hidden name; this call removes those files, and no file can be
 * finished after. */
UTTER_API void utter_remove_unfinished_files(void);

/* ---- Subtitles ------------------------------------------------------------------------------- */

typedef struct utter_subtitles utter_subtitles;

/* The path ends with .srt, .vtt or .json, and the file gets that name only when it is finished. The
 * rate is that of the marks' samples. On failure *out is NULL. */
UTTER_API utter_status utter_subtitles_open(const char *path, uint32_t sample_rate,
                                            utter_subtitles **out);

enum { UTTER_SUBTITLES_SRT = 1, UTTER_SUBTITLES_VTT = 2, UTTER_SUBTITLES_JSON = 3 };

/* Writes a format of UTTER_SUBTITLES_* to a sink, a sentence at a time. */
UTTER_API utter_status utter_subtitles_open_sink(utter_sink_fn sink, void *user, uint32_t format,
                                                 uint32_t sample_rate, utter_subtitles **out);

/* Takes marks in the order of utter_stream_mark() or utter_listener_mark(). */
UTTER_API utter_status utter_subtitles_add(utter_subtitles *subtitles, const utter_mark *mark);
UTTER_API utter_status utter_subtitles_finish(utter_subtitles *subtitles);

/* Accepts NULL. An unfinished file is removed. */
UTTER_API void utter_subtitles_free(utter_subtitles *subtitles);

/* ---- Books ----------------------------------------------------------------------------------- */

/* An EPUB, a PDF, a DOCX, or a file of Markdown, HTML, subtitles or plain text, in chapters. It
 * belongs to one thread at a time. */
typedef struct utter_book utter_book;

/* Both fields are for a file of text, and are refused for any other. */
typedef struct {
    uint32_t size;   /* sizeof(utter_book_options) as the caller compiled it */
    uint32_t markup; /* a utter_markup; by default it follows the extension, or else the text */
    const char *encoding; /* such as "windows-1252"; by default the declared one, or else UTF-8 */
} utter_book_options;
#define UTTER_BOOK_OPTIONS_INIT                                                                    \
    {                                                                                              \
        sizeof(utter_book_options), 0, NULL                                                        \
    }

/* Reads all of the book's text, so damage is found here. A PDF is read by Poppler's programs, as
 * children, and gives UTTER_EUNSUPPORTED if they are not in PATH. On failure *out is NULL. */
UTTER_API utter_status utter_book_open(const char *path, utter_book **out);
UTTER_API utter_status utter_book_open_with(const char *path, const utter_book_options *options,
                                            utter_book **out);

/* 1 if a file's bytes should not go to a stream as they are: it is a document that is not text, or
 * it has Project Gutenberg's header. utter_book_open() reads such a file, or says what it is. */
UTTER_API int utter_is_book(const char *path);

/* A line about damage that did not stop the reading; NULL past the last. */
UTTER_API const char *utter_book_warning_at(const utter_book *book, size_t index);

/* Gives UTTER_EUNSUPPORTED, and names a fitting voice, if the book says that it is in a language
 * that the voice does not speak. Books can be wrong about that, so it is best shown as a warning.
 */
UTTER_API utter_status utter_book_check_language(const utter_book *book, const utter_model *model,
                                                 const utter_speak_options *options);

/* Accepts NULL. */
UTTER_API void utter_book_close(utter_book *book);

/* The book's metadata; "" for a field that the book lacks. */
UTTER_API const char *utter_book_title(const utter_book *book);
UTTER_API const char *utter_book_author(const utter_book *book);

/* Fields are only appended. */
typedef struct {
    const char *title;
    uint32_t number; /* the chapter's index plus 1 */
    uint32_t is_selected;
    uint64_t seconds; /* its likely length when spoken at the speed 1 */
    /* NULL; or why it is not selected at first: "contents", "imprint", "colophon", "licence",
     * "cover", "index" or "notes". */
    const char *left_out;
} utter_chapter;

/* The chapters that have words, in reading order; NULL past the last. A chapter lasts as long as
 * the book. */
UTTER_API const utter_chapter *utter_book_chapter_at(const utter_book *book, size_t index);

/* Selects only the chapters with these numbers, such as "1,3-5,9-", or "all". At first, and within
 * a range, the chapters that are left out are not selected. */
UTTER_API utter_status utter_book_select(utter_book *book, const char *chapters);

/* A chapter in UTTER_MARKUP_HTML, with no terminator. It lasts as long as the book. */
UTTER_API utter_status utter_book_text(utter_book *book, size_t index, const char **html,
                                       size_t *bytes);

/* Speaks a book's selected chapters into a folder: a tagged file for each, and playlist.m3u. A
 * recording keeps existing files that would come out the same, so it may be stopped at any time. A
 * folder is refused if it holds another book, or if a chapter would replace a file that is not just
 * as utter wrote it.
 *
 * With UTTER_RECORD_ONE_FILE the path is a file in any format, such as book.m4b, which gets a mark
 * for each chapter. Spoken chapters wait in the folder PATH.parts until all are there, so this too
 * may be stopped at any time. Either way, the files get the book's cover. */
typedef struct utter_recording utter_recording;

enum { UTTER_RECORD_ONE_FILE = 1 };

/* Whatever these fields point to must outlive the recording. */
typedef struct {
    uint32_t size;      /* sizeof(utter_recording_options) as the caller compiled it */
    uint32_t subtitles; /* UTTER_SUBTITLES_*: in a folder, a file beside each chapter's */
    const utter_speak_options *speech; /* Here 0 is a seed like any other. */
    const utter_writer_options *audio; /* by default -19 LUFS, and MP3 in a folder */
    uint64_t flags;                    /* UTTER_RECORD_* */
    const char *subtitles_file; /* with one file: a path as for utter_subtitles_open(), or NULL */
} utter_recording_options;
#define UTTER_RECORDING_OPTIONS_INIT                                                               \
    {                                                                                              \
        sizeof(utter_recording_options), 0, NULL, NULL, 0, NULL                                    \
    }

/* Fields are only appended. */
typedef struct {
    uint64_t done, total;         /* of the text that needs speaking, in bytes */
    uint64_t samples;             /* made so far */
    const utter_chapter *chapter; /* the chapter being spoken; may be NULL */
    const char *warning;          /* from this step, of the speech or the folder; usually NULL */
    uint32_t made, kept;          /* chapters */
    uint32_t is_complete;
    uint32_t is_joining; /* All is spoken, and `chapter` is being encoded into the one file. */
} utter_recording_facts;

/* The model and the book must outlive the recording. On failure *out is NULL. */
UTTER_API utter_status utter_recording_open(const utter_model *model, utter_book *book,
                                            const char *path,
                                            const utter_recording_options *options,
                                            utter_recording **out);

/* Makes those checks of utter_recording_open() that need no model, and changes nothing. */
UTTER_API utter_status utter_check_recording(utter_book *book, const char *path,
                                             const utter_recording_options *options);

/* Speaks a little more of the book. Call it until the facts say that the recording is complete. The
 * facts last until the next call. */
UTTER_API utter_status utter_recording_step(utter_recording *recording,
                                            const utter_recording_facts **facts);

/* Accepts NULL. An unfinished chapter is removed. */
UTTER_API void utter_recording_free(utter_recording *recording);

/* ---- Encoding and decoding files ------------------------------------------------------------- */

typedef enum {
    UTTER_ARRAY_AUTO = 0,   /* by the file's extension in any case; NPY for a pipe */
    UTTER_ARRAY_NPY = 1,    /* .npy: int32 [codebooks, frames], or float32 [frames, width] */
    UTTER_ARRAY_VAE = 2,    /* .vae: float32 [frames, 64] with no header */
    UTTER_ARRAY_LIST = 3,   /* .txt, .csv: one codebook, as "43316,18426" */
    UTTER_ARRAY_TOKENS = 4, /* one codebook, as "<|audio_code_43316|><|audio_code_18426|>" */
} utter_array_format;

typedef struct {
    uint32_t size; /* sizeof(utter_file_options) as the caller compiled it */
    /* The forms allowed; 0 is all. The input's content and the output's format narrow them, and
     * codes or audio are then preferred to latents. */
    uint32_t from, to;
    uint32_t array_format;             /* a utter_array_format, of the output */
    uint64_t seed;                     /* as in utter_coder_options */
    const char *const *settings;       /* as in utter_coder_options */
    const utter_writer_options *audio; /* for an output of audio; the codec sets the channels */
    /* Counts rows of audio at the codec's rate, or frames if its hop is not known. The first call
     * comes before the output is created, and the last when it is complete. */
    utter_progress_fn progress;
    void *user;
} utter_file_options;
#define UTTER_FILE_OPTIONS_INIT                                                                    \
    {                                                                                              \
        sizeof(utter_file_options), 0, 0, 0, 0, NULL, NULL, NULL, NULL                             \
    }

/* Encodes or decodes a file or a pipe. The input is one of the formats above, or audio:
 * M4A, AAC, WebM or what libsndfile reads, which is brought to the codec's rate and channels. The
 * output gets its name only when it is complete, and may be neither the input nor a file of the
 * model. */
UTTER_API utter_status utter_code_file(const utter_model *model, const char *input,
                                       const char *output, const utter_file_options *options);

/* Makes those checks of utter_code_file() that need no model, and adds the forms that it would use
 * to *from and *to, which suit utter_model_options. Leaves no file behind, and reads no pipe. */
UTTER_API utter_status utter_check_file(const char *input, const char *output,
                                        const utter_file_options *options, uint32_t *from,
                                        uint32_t *to);

/* ---- Composing music ------------------------------------------------------------------------- */

#define UTTER_DEFAULT_MUSIC_MODEL "ace-step"

/* A file of sound is audio as for utter_code_file(), or latents. Each may last up to 600 s. */
typedef struct {
    uint32_t size;       /* sizeof(utter_song_options) as the caller compiled it */
    float seconds;       /* 0.04 to 600; 0 is 30, or the length of the song to cover or repaint */
    uint64_t seed;       /* 0 is a seed like any other */
    const char *caption; /* describes the music; required */
    const char *lyrics;  /* with tags such as "[Chorus]"; NULL or "" for no singing */
    const char *language, *key;  /* such as "en" and "F# minor"; NULL leaves them to the model */
    const char *const *settings; /* "KEY=VALUE", see utter_setting_at(); ends with NULL */
    const char *cover;           /* a file of sound or of codes, whose tune the song follows */
    const char *repaint;         /* a file of sound, of which only the region is made anew */
    double region_start, region_end; /* seconds; an end of 0 is the song's */
    const char *reference;           /* a file of sound, whose timbre the song takes */
    const char *noise;     /* a file of latents in place of the seed's, of at least 128 frames */
    uint64_t array_format; /* a utter_array_format, for an output of latents */
    const utter_writer_options *audio; /* for an output of audio, which is stereo */
    /* Counts each stage's steps: "loading", "encoding", "conditions", "diffusion" and "decoding".
     * Loading comes between the others. */
    utter_progress_fn progress;
    void *user;
} utter_song_options;
#define UTTER_SONG_OPTIONS_INIT                                                                    \
    {                                                                                              \
        sizeof(utter_song_options), 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, NULL,    \
            NULL, 0, NULL, NULL, NULL                                                              \
    }

/* Fields are only appended. */
typedef struct {
    uint32_t size; /* sizeof(utter_song_facts), for the caller to set */
    uint32_t sample_rate;
    uint64_t samples; /* in each channel */
    uint32_t threads; /* This and the rest are as utter_model_threads() and its like give them. */
    char device[20], precision[64];
} utter_song_facts;

/* Writes a song as audio with its peak at -1 dB, or as latents. The first two arguments are those
 * of utter_model_open(), with UTTER_DEFAULT_MUSIC_MODEL for NULL, and no use of the plan or the
 * forms. The networks are too large to hold together, so each is loaded for its stage and then
 * freed. On one build and CPU level, one seed gives the same song whatever the thread count. The
 * output gets its name only when it is complete. `facts` may be NULL. */
UTTER_API utter_status utter_compose(const char *model, const utter_model_options *model_options,
                                     const utter_song_options *options, const char *output,
                                     utter_song_facts *facts);

#ifdef __cplusplus
}
#endif

#endif
