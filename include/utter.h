/* utter: speech from the files that model makers publish.
 *
 * This header is the whole public interface, and its manual.
 *
 * Errors.   A call that can fail returns a utter_status. utter_last_error() then gives the calling
 *           thread one line with the cause and the remedy. The library never prints, exits or
 *           aborts on bad input.
 * Threads.  A model is read-only once open, and threads may share it. A stream or a writer belongs
 *           to one thread at a time.
 * Strings.  All are UTF-8. The library copies what it needs before a call returns.
 * Options.  Start from the struct's _INIT macro; a NULL pointer means all defaults, as does a zero
 *           field. Fields are only ever appended. A shorter struct is read as if zero-filled, and a
 *           longer one is refused if a field unknown to this version is set.
 * Audio.    Mono float samples from -1 to 1. */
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
    UTTER_EEMPTY = 10,      /* The text is empty or only white space. */
    UTTER_NEED_TEXT = 11,   /* No error: utter_stream_read() has spoken all the text so far. */
} utter_status;

/* Why the calling thread's last failed call failed. Valid until its next failure. */
UTTER_API const char *utter_last_error(void);

/* The UTTER_VERSION of the library that is running. */
UTTER_API const char *utter_version(void);

/* The kernel level in use: "generic", "avx2", "avx512", "amx" or "neon". The environment variable
 * UTTER_CPU caps it. */
UTTER_API const char *utter_cpu_level(void);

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
    const char *family;   /* "piper" */
    const char *language; /* "en_US" */
    uint64_t bytes;       /* size of its files */
    uint32_t voices;      /* 0 if unknown */
    uint32_t downloaded;  /* 1 if it opens without a network */
} utter_model_entry;

/* The entry is valid during the call only. */
typedef void (*utter_model_entry_fn)(void *user, const utter_model_entry *entry);

enum { UTTER_LIST_DOWNLOADED = 1 }; /* Only what is in the cache; never uses the network. */

/* Calls `each` for every model that has a short name, sorted by family and name. */
UTTER_API utter_status utter_list_models(uint32_t flags, utter_model_entry_fn each, void *user);

/* ---- Settings -------------------------------------------------------------------------------- */

/* One of a model family's own settings, under its maker's name. */
typedef struct {
    const char *name;
    const char *help; /* one line, which also tells the default */
    double min, max;
} utter_setting;

/* The families and their settings, by index; NULL past the last. Valid for ever. */
UTTER_API const char *utter_family_at(size_t index);
UTTER_API const utter_setting *utter_setting_at(const char *family, size_t index);

/* ---- Models ---------------------------------------------------------------------------------- */

typedef struct utter_model utter_model;

/* The number type of a model's matrix products. Sums, norms and whatever decides a duration are
 * always f32. */
typedef enum {
    UTTER_PRECISION_AUTO = 0, /* the fastest mix on this machine that sounds the same as f32 */
    UTTER_PRECISION_F32 = 1,
    UTTER_PRECISION_BF16 = 2,
    UTTER_PRECISION_Q16 = 3, /* 16-bit integers with a scale per row */
    UTTER_PRECISION_Q8 = 4,  /* A model that lacks a precision refuses it. */
    UTTER_PRECISION_Q4 = 5,
} utter_precision;

#define UTTER_MAX_THREADS 256

typedef struct {
    uint32_t size;              /* sizeof(utter_model_options) as the caller compiled it */
    uint32_t threads;           /* 0: the cores that affinity and cgroups allow, at most 8 */
    uint32_t precision;         /* a utter_precision */
    uint32_t flags;             /* none yet */
    const char *device;         /* "cpu" */
    const char *const *parts;   /* "NAME=PATH" replaces one of the model's files; ends with NULL */
    utter_progress_fn progress; /* hears of downloads */
    void *user;                 /* passed to progress */
} utter_model_options;
#define UTTER_MODEL_OPTIONS_INIT                                                                   \
    {                                                                                              \
        sizeof(utter_model_options), 0, 0, 0, NULL, NULL, NULL, NULL                               \
    }

/* Opens a model by short name, hub "owner/repo", folder or file, and downloads what the cache
 * lacks. A NULL name means UTTER_DEFAULT_MODEL. On failure *out is NULL. */
UTTER_API utter_status utter_model_open(const char *name, const utter_model_options *options,
                                        utter_model **out);

/* Accepts NULL. Free the model's streams first. */
UTTER_API void utter_model_close(utter_model *model);

UTTER_API const char *utter_model_family(const utter_model *model);
UTTER_API uint32_t utter_model_sample_rate(const utter_model *model);
UTTER_API uint32_t utter_model_threads(const utter_model *model);

/* The number types that the model's products use here, such as "f32+q16+bf16". */
UTTER_API const char *utter_model_precision(const utter_model *model);

/* The names of a model's voices, by index; NULL past the last. A model with one voice has none. */
UTTER_API const char *utter_model_voice_at(const utter_model *model, size_t index);

/* ---- Speaking -------------------------------------------------------------------------------- */

typedef struct utter_stream utter_stream;

enum {
    UTTER_SPEAK_RAW = 1,      /* no text clean-up, splitting, added silence or level change */
    UTTER_SPEAK_PHONEMES = 2, /* the text is IPA, a sentence a line */
    UTTER_SPEAK_SEEDED = 4,   /* use the seed even if it is 0 */
};

typedef struct {
    uint32_t size;               /* sizeof(utter_speak_options) as the caller compiled it */
    float speed;                 /* 0.25 to 4 */
    uint64_t seed;               /* 0 picks one; utter_stream_seed() reports it */
    const char *voice;           /* a name from utter_model_voice_at(), or its index in digits */
    const char *const *settings; /* "KEY=VALUE", see utter_setting_at(); ends with NULL */
    uint64_t flags;              /* UTTER_SPEAK_* */
} utter_speak_options;
#define UTTER_SPEAK_OPTIONS_INIT                                                                   \
    {                                                                                              \
        sizeof(utter_speak_options), 0, 0, NULL, NULL, 0                                           \
    }

/* Starts speaking a whole text. The work is done in utter_stream_read(). On failure *out is NULL.
 * On one build and CPU level, one seed gives the same samples whatever the thread count, the sizes
 * of reads and writes, or other streams. */
UTTER_API utter_status utter_speak(const utter_model *model, const char *text,
                                   const utter_speak_options *options, utter_stream **out);

/* The same for text that is still arriving: open, then write any number of bytes at a time (even
 * part of a character) and read until UTTER_NEED_TEXT, and at last end the text and read the rest.
 */
UTTER_API utter_status utter_stream_open(const utter_model *model,
                                         const utter_speak_options *options, utter_stream **out);
UTTER_API utter_status utter_stream_write(utter_stream *stream, const char *text, size_t bytes);
UTTER_API utter_status utter_stream_end(utter_stream *stream);

/* Writes at most `capacity` samples, and returns as soon as it has any. UTTER_OK with *count == 0
 * marks the end. After a failure, every later read fails in the same way. */
UTTER_API utter_status utter_stream_read(utter_stream *stream, float *samples, size_t capacity,
                                         size_t *count);

UTTER_API uint64_t utter_stream_seed(const utter_stream *stream);

/* Makes reads return UTTER_ECANCELLED. Safe from another thread and from a signal handler. */
UTTER_API void utter_stream_cancel(utter_stream *stream);

/* Accepts NULL. */
UTTER_API void utter_stream_free(utter_stream *stream);

/* ---- Writing audio --------------------------------------------------------------------------- */

typedef struct utter_writer utter_writer;

typedef enum {
    UTTER_FORMAT_AUTO = 0, /* by the file's extension in any case; WAV for a sink */
    UTTER_FORMAT_WAV = 1,
    UTTER_FORMAT_FLAC = 2,
    UTTER_FORMAT_MP3 = 3,
    UTTER_FORMAT_OPUS = 4, /* in Ogg */
    UTTER_FORMAT_PCM = 5,  /* little-endian samples with no header */
} utter_format;

typedef enum {
    UTTER_SAMPLE_S16 = 0, /* clipped at full scale */
    UTTER_SAMPLE_F32 = 1, /* WAV and PCM only */
} utter_sample_format;

typedef struct {
    uint32_t size;          /* sizeof(utter_writer_options) as the caller compiled it */
    uint32_t format;        /* a utter_format */
    uint32_t sample_format; /* a utter_sample_format */
    uint32_t output_rate;   /* Hz; 0: the input's, or the next that the format allows */
} utter_writer_options;
#define UTTER_WRITER_OPTIONS_INIT                                                                  \
    {                                                                                              \
        sizeof(utter_writer_options), 0, 0, 0                                                      \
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

UTTER_API utter_status utter_writer_write(utter_writer *writer, const float *samples, size_t count);
UTTER_API utter_status utter_writer_finish(utter_writer *writer);

/* Accepts NULL. An unfinished file is removed, and an unfinished sink gets no more bytes. */
UTTER_API void utter_writer_free(utter_writer *writer);

#ifdef __cplusplus
}
#endif

#endif
