/* The program in which espeak-ng runs. The library carries it, and espeak.c starts it.
 *
 *   main()                  opens espeak-ng and its data
 *     └ a voice process     selects one voice, once, since each selection leaks memory
 *         └ a reader        reads the passages of one text, and ends
 *
 * Only a reader sees a user's text, so whatever that text breaks ends with the reader. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fork_server.h"
#include "base/machine.h"
#include "text/phonemes/espeak_protocol.h"

enum {
    TEXT_UTF8 = 1,
    PHONEMES_IPA = 2,
    PHONEMES_TIED = 1 << 7 | '^' << 8,
    PROBE_BYTES = 256,
    STACK_BYTES = 1 << 15
};

/* The first fields of the library's description of a voice. */
typedef struct {
    const char *name;
    const char *languages; /* a priority byte, then the main language */
    const char *file;      /* such as "gmw/en-US" */
} voice_entry;

/* Its call that prepares output is left out: up to 1.51 that opens an audio device in every mode.
 */
static struct {
    void (*find_data)(const char *path);
    int (*initialize)(void *error_context);
    const char *(*info)(const char **data_path);
    const voice_entry **(*list_voices)(const void *filter);
    int (*set_voice)(const char *name);
    const char *(*to_phonemes)(const char **text, int text_mode, int phoneme_mode);
} api;

static const struct {
    const char *name;
    void *pointer;
} symbols[] = {
    { "espeak_ng_InitializePath", &api.find_data },
    { "espeak_ng_Initialize", &api.initialize },
    { "espeak_Info", &api.info },
    { "espeak_ListVoices", &api.list_voices },
    { "espeak_ng_SetVoiceByName", &api.set_voice },
    { "espeak_TextToPhonemes", &api.to_phonemes },
};

#define INSTALL INSTALL_ADVICE("espeak-ng")
static const char *const library_names[] = { LIBRARY_PATHS("libespeak-ng", "1") };

static const voice_entry **voices, *selected;
static char probed[PROBE_BYTES]; /* what the selected voice first made of the probe */

/* ---- Starting -------------------------------------------------------------------------------- */

static utter_status open_library(void **library)
{
    const char *chosen = getenv("UTTER_ESPEAK_LIBRARY");
    if (chosen && *chosen) {
        *library = dlopen(chosen, RTLD_NOW | RTLD_LOCAL);
        if (*library) return UTTER_OK;
        return fail(
            UTTER_EUNSUPPORTED,
            "cannot load espeak-ng (%s); correct UTTER_ESPEAK_LIBRARY, or unset it and " INSTALL,
            dlerror());
    }
    for (size_t i = 0; i < COUNT_OF(library_names); i++) {
        *library = dlopen(library_names[i], RTLD_NOW | RTLD_LOCAL);
        if (*library) return UTTER_OK;
    }
    return fail(UTTER_EUNSUPPORTED,
                "cannot load espeak-ng, which turns text into phonemes (%s); " INSTALL
                ", or set UTTER_ESPEAK_LIBRARY to its library",
                dlerror());
}

static utter_status bind_symbols(void *library)
{
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address)
            return fail(UTTER_EUNSUPPORTED,
                        "the library taken for espeak-ng has no %s; "
                        "check UTTER_ESPEAK_LIBRARY, or " INSTALL,
                        symbols[i].name);
        memcpy(symbols[i].pointer, &address, sizeof address);
    }
    return UTTER_OK;
}

static const char *data_path(void)
{
    const char *path = "";
    api.info(&path);
    return path;
}

static utter_status start(void)
{
    /* The library passes bytes of UTF-8 to <ctype.h>, so the locale that it sets must not count. */
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return fail_memory();
    uselocale(plain);

    void *library;
    TRY(open_library(&library));
    TRY(bind_symbols(library));
    api.find_data(NULL);
    if (api.initialize(NULL) != 0)
        return fail(UTTER_EUNSUPPORTED,
                    "espeak-ng's data in %s is missing or from another version; "
                    "reinstall espeak-ng, or set ESPEAK_DATA_PATH to its espeak-ng-data folder",
                    data_path());
    voices = api.list_voices(NULL);
    return voices ? UTTER_OK : fail_memory();
}

/* ---- Voices ---------------------------------------------------------------------------------- */

/* The library would take any name as a path, or as a program to run for an MBROLA voice. So it is
 * given only the files of its own list of languages. */
static const voice_entry *find_voice(const char *name)
{
    const voice_entry *by_language = NULL;
    for (const voice_entry **v = voices; *v; v++) {
        const char *slash = strrchr((*v)->file, '/');
        if (strcasecmp(name, slash ? slash + 1 : (*v)->file) == 0) return *v;
        if (!by_language && strcasecmp(name, (*v)->languages + 1) == 0) by_language = *v;
    }
    return by_language;
}

/* The Mandarin voice of 1.51 turns characters into pinyin and then reads that as English. */
static const char *working_name(const char *name)
{
    const char *path;
    const bool broken = strcasecmp(name, "cmn") == 0 && strncmp(api.info(&path), "1.51", 4) == 0;
    return broken ? "cmn-latn-pinyin" : name;
}

/* Reads which dictionary a voice uses, if not its language's, and how many bytes it must have. */
static utter_status read_voice_file(const voice_entry *voice, char *dictionary, long *least)
{
    char *path = string_printf("%s/lang/%s", data_path(), voice->file);
    if (!path) return fail_memory();
    FILE *file = fopen(path, "r");
    free(path);
    if (!file) return UTTER_OK;
    for (char line[256], number[16]; fgets(line, sizeof line, file);) {
        if (sscanf(line, "dictionary %39s", dictionary) == 1) continue;
        if (sscanf(line, "dict_min %15s", number) == 1) *least = strtol(number, NULL, 10);
    }
    fclose(file);
    return UTTER_OK;
}

/* Without its whole dictionary, the library prints a warning and reports success. */
static utter_status check_dictionary(const voice_entry *voice)
{
    const char *language = voice->languages + 1;
    char dictionary[ESPEAK_VOICE_BYTES];
    snprintf(dictionary, sizeof dictionary, "%.*s", (int)strcspn(language, "-"), language);
    long least = 1;
    TRY(read_voice_file(voice, dictionary, &least));

    char *path = string_printf("%s/%s_dict", data_path(), dictionary);
    if (!path) return fail_memory();
    struct stat file;
    utter_status status = UTTER_OK;
    if (stat(path, &file) != 0 || file.st_size < least)
        status = fail(UTTER_EUNSUPPORTED,
                      "espeak-ng's dictionary %s is missing or incomplete; "
                      "install an espeak-ng that has all of it",
                      path);
    free(path);
    return status;
}

static utter_status choose_voice(const char *name)
{
    selected = find_voice(working_name(name));
    if (!selected)
        return fail(UTTER_ENOTFOUND,
                    "espeak-ng has no voice '%s'; "
                    "'espeak-ng --voices' lists them, and a newer version may have it",
                    name);
    TRY(check_dictionary(selected));
    if (api.set_voice(selected->file) == 0) return UTTER_OK;
    return fail(UTTER_EUNSUPPORTED, "espeak-ng cannot load its voice '%s'; reinstall it", name);
}

/* ---- Reading --------------------------------------------------------------------------------- */

/* On a word of symbols, such as ",*" in Hindi, 1.51 writes through a pointer that it never set,
 * unless the stack holds zeros there. */
__attribute__((noinline, no_sanitize("address"))) static void clear_stack(void)
{
    char below[STACK_BYTES] = { 0 };
    __asm__ volatile("" : : "r"(below) : "memory");
}

static const char *read_clause(const char **text, int mode)
{
    clear_stack();
    const char *ipa = api.to_phonemes(text, TEXT_UTF8, mode);
    if (!ipa) *text = NULL;
    return ipa ? ipa : "";
}

/* After some changes of language, 1.51 stays with the other language's sounds. Selecting the voice
 * mends that, but takes long, so a few words are read to see if it is needed. They also use up what
 * it expects from the last passage, such as a past tense after "had". */
static void probe(char *result)
{
    const char *text = "14 57 38 radio era the the the ";
    snprintf(result, PROBE_BYTES, "%s", read_clause(&text, PHONEMES_IPA));
    while (text)
        read_clause(&text, PHONEMES_IPA);
}

static void forget_last_passage(void)
{
    char now[PROBE_BYTES];
    probe(now);
    if (strcmp(now, probed) == 0) return;
    api.set_voice(selected->file);
    probe(probed);
}

static utter_status read_passage(const buffer *passage, uint32_t flags, buffer *clauses)
{
    buffer_set_size(clauses, 0);
    for (const char *next = passage->data; next;) {
        if (clauses->size > MOST_MESSAGE_BYTES) return UTTER_ELIMIT;
        const char *ipa =
            read_clause(&next, PHONEMES_IPA | (flags & ESPEAK_TIED ? PHONEMES_TIED : 0));
        const clause_end end = next ? (clause_end)(next - passage->data) : 0;
        TRY(buffer_append(clauses, &end, sizeof end));
        TRY(buffer_append(clauses, ipa, strlen(ipa) + 1));
    }
    return UTTER_OK;
}

/* ---- The three processes --------------------------------------------------------------------- */

static bool receive(uint32_t *tag, buffer *body)
{
    alarm(0);
    return channel_receive(STDIN_FILENO, WAIT_FOR_EVER, tag, body) == CHANNEL_OK;
}

static bool become_voice(utter_status started)
{
    buffer name = { 0 };
    if (!receive(&(uint32_t){ 0 }, &name)) return false;
    alarm(ESPEAK_STARTING_SECONDS);
    const utter_status status = started == UTTER_OK ? choose_voice(name.data) : started;
    if (status == UTTER_OK) probe(probed);
    buffer_free(&name);
    const char *message = status == UTTER_OK ? "" : utter_last_error();
    channel_send(STDIN_FILENO, status, (byte_string){ message, strlen(message) });
    return status == UTTER_OK;
}

static void be_reader(void)
{
    static buffer passage, clauses;
    uint32_t flags;
    for (bool is_first = true; receive(&flags, &passage); is_first = false) {
        alarm(ESPEAK_READING_SECONDS);
        if (!is_first && !(flags & ESPEAK_RUNS_ON)) forget_last_passage();
        if (read_passage(&passage, flags, &clauses) != UTTER_OK) return;
        channel_send(STDIN_FILENO, UTTER_OK, (byte_string){ clauses.data, clauses.size });
    }
}

int main(int count, char **arguments)
{
    fork_server_enter(count ? arguments[0] : "");
    alarm(ESPEAK_STARTING_SECONDS);
    const utter_status started = start();
    fork_server_accept();
    if (become_voice(started)) {
        fork_server_accept();
        be_reader();
    }
    _exit(0); /* The libraries' destructors would only take time. */
}
