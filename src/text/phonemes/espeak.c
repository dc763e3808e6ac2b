/* The library's side of espeak_program.c: it keeps that program and a process for each voice, and
 * replaces whichever has died. */
#include "text/phonemes/espeak.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unicode/ustring.h>
#include <unistd.h>

#include "base/helper.h"

extern const program_image espeak_program;

enum {
    /* The processes end themselves sooner than this, unless they have been stopped. */
    STARTING_MS = 1000 * (ESPEAK_STARTING_SECONDS + 5),
    READING_MS = 1000 * (ESPEAK_READING_SECONDS + 5),
    /* A process may have been killed from outside, so a first loss says nothing about the text. */
    ATTEMPTS = 2,
    MOST_VOICES = 512, /* espeak-ng has about 130, under two names each. */
};

typedef struct {
    char name[ESPEAK_VOICE_BYTES];
    channel listener;
} voice_process;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static helper program;
static unsigned generation; /* how often it has been stopped */
static voice_process voices[MOST_VOICES];
static size_t voice_count;

/* ---- The program; all with the lock held ----------------------------------------------------- */

static void stop_program(void)
{
    while (voice_count)
        channel_close(&voices[--voice_count].listener);
    helper_stop(&program);
    generation++;
}

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void release_lock(void)
{
    pthread_mutex_unlock(&lock);
}

/* A fork of the host leaves the processes to its parent, and starts its own when it needs them. */
static void disown_program(void)
{
    while (voice_count)
        close(voices[--voice_count].listener);
    if (program.pid) close(program.listener);
    program = (helper){ 0 };
    generation++;
    release_lock();
}

/* Not under the lock, which a fork takes while it holds the C library's list of these handlers. */
__attribute__((constructor)) static void watch_for_forks(void)
{
    pthread_atfork(take_lock, release_lock, disown_program);
}

/* The program would end without this, but as an orphan, and some containers never reap those. */
__attribute__((destructor)) static void stop_at_exit(void)
{
    if (pthread_mutex_trylock(&lock) != 0) return;
    stop_program();
    release_lock();
}

static utter_status start_program(void)
{
    return program.pid ? UTTER_OK : helper_start(&program, &espeak_program);
}

/* *status is the program's answer, if the result is CHANNEL_OK. */
static channel_result ask_for_voice(const char *name, channel *listener, utter_status *status)
{
    buffer message = { 0 };
    uint32_t answer = UTTER_OK;
    channel_result result = channel_dial(program.listener, listener);
    if (result == CHANNEL_OK)
        result = channel_ask(*listener, 0, (byte_string){ name, strlen(name) }, STARTING_MS,
                             &answer, &message);
    *status = result != CHANNEL_OK || answer == UTTER_OK
                  ? UTTER_OK
                  : fail(answer, "%s", buffer_text(&message));
    buffer_free(&message);
    return result;
}

/* A process is forked ahead of its caller, so the first refusal may be old. */
static bool is_out_of_resources(channel_result result, int attempt)
{
    return result == CHANNEL_SPENT || (result == CHANNEL_REFUSED && attempt == ATTEMPTS - 1);
}

static utter_status start_voice(const char *name, channel *listener)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        utter_status status;
        TRY(start_program());
        const channel_result result = ask_for_voice(name, listener, &status);
        if (result == CHANNEL_OK && status == UTTER_OK) return UTTER_OK;
        channel_close(listener);
        if (is_out_of_resources(result, attempt)) return UTTER_ENOMEM;
        if (result == CHANNEL_REFUSED) continue;
        /* If espeak-ng could not be opened, the next call looks for it again. */
        if (result != CHANNEL_OK || (status == UTTER_EUNSUPPORTED && !voice_count)) stop_program();
        if (result == CHANNEL_OK) return status;
    }
    return fail(UTTER_EUNSUPPORTED,
                "espeak-ng crashed or hung while it loaded its voice '%s'; reinstall it, and check "
                "UTTER_ESPEAK_LIBRARY and the limit on processes",
                name);
}

static utter_status find_voice(const char *name, channel *listener)
{
    for (size_t i = 0; i < voice_count; i++) {
        *listener = voices[i].listener;
        if (strcasecmp(voices[i].name, name) == 0) return UTTER_OK;
    }
    if (voice_count == MOST_VOICES) stop_program();
    *listener = 0;
    TRY(start_voice(name, listener));
    voice_process *added = &voices[voice_count++];
    snprintf(added->name, sizeof added->name, "%s", name);
    added->listener = *listener;
    return UTTER_OK;
}

/* Leaves r->process at 0 if the voice's process dies again and again. */
static utter_status start_reader(espeak_reader *r)
{
    for (int attempt = 0; attempt < ATTEMPTS && !r->process; attempt++) {
        channel listener;
        TRY(find_voice(r->voice, &listener));
        const channel_result result = channel_dial(listener, &r->process);
        if (result == CHANNEL_SPENT) return UTTER_ENOMEM;
        if (result != CHANNEL_OK) stop_program();
    }
    r->generation = generation;
    return UTTER_OK;
}

/* ---- Callers --------------------------------------------------------------------------------- */

void espeak_prepare(void)
{
    take_lock();
    start_program();
    release_lock();
}

utter_status espeak_check_voice(const char *voice)
{
    take_lock();
    const utter_status status = find_voice(voice, &(channel){ 0 });
    release_lock();
    return status;
}

bool espeak_next_clause(espeak_reader *r, espeak_clause *clause)
{
    clause_end end;
    if (r->taken + sizeof end >= r->clauses.size) return false;
    memcpy(&end, r->clauses.data + r->taken, sizeof end);
    *clause = (espeak_clause){ r->clauses.data + r->taken + sizeof end, end };
    r->taken += sizeof end + strlen(clause->ipa) + 1;
    return true;
}

/* A process whose memory has been overwritten may answer anything. */
static bool are_clauses_sound(espeak_reader *r, const buffer *passage)
{
    espeak_clause clause = { .end = 1 };
    bool is_sound = true;
    for (r->taken = 0; is_sound && espeak_next_clause(r, &clause);) {
        UErrorCode error = U_ZERO_ERROR;
        u_strFromUTF8(NULL, 0, NULL, clause.ipa, -1, &error);
        is_sound = error != U_INVALID_CHAR_FOUND && clause.end <= passage->size;
    }
    r->taken = 0;
    return is_sound && clause.end == 0;
}

static channel_result exchange(espeak_reader *r, const buffer *passage)
{
    if (!r->process) return CHANNEL_BROKEN;
    const channel_result result =
        channel_ask(r->process, r->flags, (byte_string){ passage->data, passage->size }, READING_MS,
                    &(uint32_t){ 0 }, &r->clauses);
    return result == CHANNEL_OK && !are_clauses_sound(r, passage) ? CHANNEL_BROKEN : result;
}

utter_status espeak_read(espeak_reader *r, const buffer *passage)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (!r->process) {
            take_lock();
            const utter_status status = start_reader(r);
            release_lock();
            TRY(status);
        }
        const channel_result result = exchange(r, passage);
        if (result == CHANNEL_OK) return UTTER_OK;
        channel_close(&r->process);
        if (is_out_of_resources(result, attempt)) return UTTER_ENOMEM;
        take_lock();
        if (result == CHANNEL_SILENT && r->generation == generation) stop_program();
        release_lock();
    }
    char words[64]; /* without the space that ends every passage */
    snprintf(words, sizeof words, "%.*s", (int)passage->size - 1, passage->data);
    return fail(UTTER_EUNSUPPORTED,
                "espeak-ng crashed or hung on \"%s\"; change or remove those words",
                quotation(words).text);
}

void espeak_reader_close(espeak_reader *r)
{
    channel_close(&r->process);
    buffer_free(&r->clauses);
}
