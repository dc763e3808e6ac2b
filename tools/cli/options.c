#include "options.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "settings.h"
#include "terminal.h"

#define FIELD(name) .offset = offsetof(request, name)

/* as_setting() needs two fields, so it gets the whole request. INFINITY is the largest value. */
#define SETTING(name, negative) as_setting, .setting = (name), .if_negative = (negative)

static const option_row rows[] = {
    { TAKES_MODEL, 'm', "model", "MODEL", "a short name, hub OWNER/REPO, folder or file", as_text,
      FIELD(model) },
    { TAKES_SERVING, 'm', "model", "[NAME=]MODEL",
      "a model, and its name in requests; may be repeated", as_served_model, .offset = 0 },
    { TAKES_SERVING, 0, "host", "ADDRESS", "where to listen (default 127.0.0.1)", as_text,
      FIELD(serving.host) },
    { TAKES_SERVING, 0, "port", "PORT", "0 picks a free one (default 8080)", as_text,
      FIELD(serving.port) },
    { TAKES_SERVING, 0, "wyoming", "[ADDRESS:]PORT", "also answer Home Assistant, with no key",
      as_text, FIELD(serving.wyoming) },
    { TAKES_SERVING, 0, "api-key", "KEY", "the bearer token to ask for; or set UTTER_API_KEY",
      as_text, FIELD(serving.api_key) },
    { TAKES_SERVING, 0, "no-auth", NULL, "listen beyond this machine without a key", as_flag,
      FIELD(serving.no_auth) },
    { TAKES_SERVING, 0, "allow-host", "NAME", "a name of this server, or *; may be repeated",
      as_list, FIELD(serving.hosts) },
    { TAKES_SERVING, 0, "allow-origin", "ORIGIN", "a site that may call it, or *; may be repeated",
      as_list, FIELD(serving.origins) },
    { TAKES_SERVING, 0, "voices", "FOLDER", "for cloned voices (~/.local/share/utter/voices)",
      as_text, FIELD(serving.voices) },
    { TAKES_SERVING, 0, "alias", "NAME=OTHER", "a name for a voice or model; may be repeated",
      as_assignment, FIELD(serving.aliases) },
    { TAKES_SERVING, 0, "limit", "NAME=N", "one of the limits above; may be repeated",
      as_assignment, FIELD(serving.limits) },
    { TAKES_COMPLETION, 'p', "prompt", "TEXT", "the text to continue", as_text, FIELD(prompt) },
    { TAKES_TEXT | TAKES_DOCUMENT, 'f', "file", "FILE", "read the text from a file; - is stdin",
      as_text, FIELD(text_file) },
    { TAKES_TEXT | TAKES_DOCUMENT, 0, "encoding", "NAME", "of that file, if it is not UTF-8",
      as_text, FIELD(encoding) },
    { TAKES_DOCUMENT, 0, "markup", "auto|none|markdown|html|ssml|subtitles",
      "auto follows the extension, or else the text", as_choice, FIELD(markup) },
    { TAKES_DOCUMENT | TAKES_SERVING, 0, "lexicon", "FILE",
      "lines of \"word = other words\" or \"word = [[IPA]]\"", as_text, FIELD(lexicon) },
    { TAKES_DOCUMENT, 0, "notes", NULL, "read footnotes, each after its paragraph", as_flag,
      FIELD(notes) },
    { TAKES_DOCUMENT, 0, "read-code", NULL, "read fenced code, and a chatbot's <think>", as_flag,
      FIELD(read_code) },
    { TAKES_WORDS, 0, "ipa", NULL, "print the phonemes that the model will get", as_flag,
      FIELD(ipa) },
    { TAKES_DOCUMENT, 0, "chapters", "NUMBERS", "of a book: 1,3-5 or all; \"list\" prints them",
      as_text, FIELD(chapters) },
    { TAKES_MODEL_OUTPUT, 'o', "output", "FILE", "the .gguf file to write; - is stdout", as_text,
      FIELD(output) },
    { TAKES_AUDIO_OUTPUT, 'o', "output", "FILE", ".wav, .flac, .mp3, .opus, .m4b...; - is stdout",
      as_text, FIELD(output) },
    { TAKES_ENCODING, 'o', "output", "OUTPUT", "a .npy, .vae or .txt, or a folder; - is stdout",
      as_text, FIELD(output) },
    { TAKES_DECODING, 'o', "output", "OUTPUT", "audio, a .npy or .vae, or a folder; - is stdout",
      as_text, FIELD(output) },
    { TAKES_COMPOSING, 'o', "output", "OUTPUT", "audio, or latents as .npy or .vae; - is stdout",
      as_text, FIELD(output) },
    { TAKES_COMPOSING, 0, "lyrics", "FILE", "the words to sing; - is stdin", as_text,
      FIELD(lyrics_file) },
    { TAKES_COMPOSING, 'l', "language", "CODE", "of the lyrics, such as en or zh", as_text,
      FIELD(song_options.language) },
    { TAKES_COMPOSING, 0, "duration", "SECONDS", "up to 600 (default 30)", as_float,
      FIELD(song_options.seconds), 0.04, 600 },
    { TAKES_COMPOSING, 0, "bpm", "N", "the tempo, from 30 to 300", SETTING("bpm", NAN) },
    { TAKES_COMPOSING, 0, "key", "KEY", "such as \"F# minor\"", as_text, FIELD(song_options.key) },
    { TAKES_COMPOSING, 0, "time-signature", "N", "beats in a bar: 2, 3, 4 or 6",
      SETTING("timesignature", NAN) },
    { TAKES_COMPOSING, 0, "cover", "SONG|CODES", "follow this song's tune", as_text,
      FIELD(song_options.cover) },
    { TAKES_COMPOSING, 0, "repaint", "SONG", "make the region of this song anew", as_text,
      FIELD(song_options.repaint) },
    { TAKES_COMPOSING, 0, "region", "A-B", "in seconds; A- is to the end", as_text, FIELD(region) },
    { TAKES_COMPOSING, 0, "reference", "SONG", "take this song's timbre", as_text,
      FIELD(song_options.reference) },
    { TAKES_COMPOSING, 0, "noise", "FILE", "start from these latents, in place of the seed's",
      as_text, FIELD(song_options.noise) },
    { TAKES_ENCODING, 0, "from", "audio|latents", "needed only for .vae bytes with no name",
      as_form, FIELD(file_options.from) },
    { TAKES_DECODING, 0, "from", "codes|latents", "needed only for .vae bytes with no name",
      as_form, FIELD(file_options.from) },
    { TAKES_ENCODING, 0, "to", "codes|latents", "default: codes, if the format holds them", as_form,
      FIELD(file_options.to) },
    { TAKES_DECODING, 0, "to", "audio|latents|hints", "default: by the format", as_form,
      FIELD(file_options.to) },
    { TAKES_ENCODING, 0, "format", "auto|npy|vae|list|tokens",
      "auto follows the extension; a pipe gets npy", as_choice, FIELD(file_options.array_format) },
    { TAKES_DECODING | TAKES_COMPOSING, 0, "format", "auto|wav|flac|mp3|opus|pcm|aac|m4a|npy|vae",
      "auto follows the extension; a pipe gets wav", as_decoded_format, .offset = 0 },
    { TAKES_ENCODING, 0, "seed", "N", "for a setting that draws noise (default 0)", as_seed,
      FIELD(seed) },
    { TAKES_CLONING, 'o', "output", "FILE", "the voice file to write; - is stdout", as_text,
      FIELD(output) },
    { TAKES_SPEECH, 0, "voice", "NAME|FILE",
      "a name or number; to clone, a recording or saved voice", as_text,
      FIELD(speak_options.voice) },
    { TAKES_SPEECH, 0, "dialogue-voice", "NAME", "another of the model's voices, for quoted speech",
      as_text, FIELD(speak_options.dialogue_voice) },
    { TAKES_SPEECH | TAKES_CLONING, 0, "voice-text", "TEXT", "the words in the recording", as_text,
      FIELD(voice_text) },
    { TAKES_SPEECH | TAKES_DOCUMENT | TAKES_LISTENING, 'l', "language", "CODE",
      "such as en or de, where the model has several", as_text, FIELD(speak_options.language) },
    { TAKES_TRANSCRIPT, 0, "translate", NULL, "give the words in English", as_flag,
      FIELD(translate) },
    { TAKES_TRANSCRIPT, 'p', "prompt", "TEXT", "as if heard just before, to suggest spellings",
      as_text, FIELD(initial_prompt) },
    { TAKES_TRANSCRIPT, 0, "subtitles", "FILE", "also write a .srt, .vtt or .json, with word times",
      as_text, FIELD(subtitles) },
    { TAKES_TRANSCRIPT, 0, "seed", "N", "for a stretch that is tried again (default 0)", as_seed,
      FIELD(seed) },
    { TAKES_SPEECH, 0, "speed", "X", "0.25 to 4 times the voice's own pace", as_float,
      FIELD(speak_options.speed), 0.25, 4 },
    { TAKES_SPEECH | TAKES_DENOISING | TAKES_COMPOSING, 0, "seed", "N",
      "the same seed gives the same result", as_seed, FIELD(seed) },
    { TAKES_COMPLETION, 'i', "interactive", NULL, "each line of stdin is a turn of one text",
      as_flag, FIELD(interactive) },
    { TAKES_COMPLETION, 'n', "n-predict", "N", "max_tokens; -1 is until the context is full",
      SETTING("max_tokens", INFINITY) },
    { TAKES_COMPLETION, 0, "stop", "TEXT", "end the turn at this text; may be repeated", as_list,
      FIELD(stops) },
    { TAKES_COMPLETION, 's', "seed", "N", "the same seed gives the same text; -1 picks one",
      as_seed_or_negative, FIELD(seed) },
    { TAKES_COMPLETION, 0, "temp", "X", "temperature; 0 or less is greedy",
      SETTING("temperature", 0), .alias = "temperature" },
    { TAKES_COMPLETION, 0, "top-k", "N", "top_k; 0 or less is all tokens", SETTING("top_k", 0) },
    { TAKES_COMPLETION, 0, "top-p", "X", "top_p, from 0 to 1", SETTING("top_p", NAN) },
    { TAKES_COMPLETION, 0, "repeat-penalty", "X", "repetition_penalty; 1 is none",
      SETTING("repetition_penalty", NAN) },
    { TAKES_COMPLETION, 0, "repeat-last-n", "N", "repeat_last_n; -1 is the whole context",
      SETTING("repeat_last_n", INFINITY) },
    { TAKES_COMPLETION, 'b', "batch-size", "N", "batch_size, for the prompt",
      SETTING("batch_size", NAN) },
    { TAKES_SPEECH | TAKES_DENOISING | TAKES_COMPLETION | TAKES_CODING | TAKES_TRANSCRIPT |
          TAKES_COMPOSING,
      0, "set", "KEY=VALUE", "a setting, as --help -m MODEL lists them", as_assignment,
      FIELD(settings) },
    { TAKES_SPEECH, 0, "verify", NULL, "check each piece by ear, and redo a wrong one", as_flag,
      FIELD(verify) },
    { TAKES_SPEECH, 0, "no-verify", NULL, "do not, even for a cloning model that writes a file",
      as_flag, FIELD(no_verify) },
    { TAKES_SPEECH | TAKES_CLONING, 0, "listen-with", "MODEL",
      "in place of " UTTER_DEFAULT_LISTENING_MODEL ", to check speech or hear a voice", as_text,
      FIELD(listen_with) },
    { TAKES_SPEECH, 0, "raw", NULL, "no clean-up, splitting, silence or level change", as_flag,
      FIELD(raw) },
    { TAKES_SPEECH, 0, "phonemes", NULL, "the text is IPA, a sentence a line", as_flag,
      FIELD(phonemes) },
    { TAKES_AUDIO_OUTPUT, 0, "format", "auto|wav|flac|mp3|opus|pcm|aac|m4a",
      "auto follows the extension; a pipe gets wav", as_choice, FIELD(writer_options.format) },
    { TAKES_AUDIO_OUTPUT | TAKES_DECODING | TAKES_COMPOSING, 0, "sample-format", "s16|f32",
      "f32 is for wav and pcm (default s16)", as_choice, FIELD(writer_options.sample_format) },
    { TAKES_AUDIO_OUTPUT | TAKES_DECODING | TAKES_COMPOSING, 0, "rate", "HZ",
      "resample to 8000 to 192000 Hz", as_count, FIELD(writer_options.output_rate), 8000, 192000 },
    { TAKES_AUDIO_OUTPUT | TAKES_COMPOSING, 0, "loudness", "LUFS",
      "-60 to -5; a book's chapters default to -19", as_float, FIELD(writer_options.loudness), -60,
      -5 },
    { TAKES_SUBTITLES, 0, "subtitles", "FILE", "a .srt, .vtt or .json; for chapters, only the kind",
      as_text, FIELD(subtitles) },
    { TAKES_AUDIO_OUTPUT, 0, "codes", "FILE", "also save the codec's codes, as .npy", as_text,
      FIELD(speak_options.codes_file) },
    { TAKES_SCORING, 0, "context", "N", "tokens in a window (default: the model's context)",
      as_count, FIELD(context), 2, UINT32_MAX },
    { TAKES_TOKENS, 0, "plain", NULL, "read names such as <|endoftext|> as ordinary text", as_flag,
      FIELD(plain) },
    { TAKES_COMPLETION, 0, "token-test", "FILE",
      "only check the tokenizer, on lines of TEXT => 1,2", as_text, FIELD(token_test_file),
      .letters = "-tt" },
    { TAKES_CHECKING, 0, "voice", "NAME", "one of the model's voices", as_text,
      FIELD(checker_options.voice) },
    { TAKES_CHECKING, 'l', "language", "CODE", "such as en or de, where a voice has several",
      as_text, FIELD(checker_options.language) },
    { TAKES_CHECKING, 0, "listen-with", "MODEL",
      "default: whisper-base; whisper-small beyond English", as_text,
      FIELD(checker_options.listener) },
    { TAKES_CHECKING, 0, "speaker", "MODEL", "for a codec, Whisper or cloning (default: Piper)",
      as_text, FIELD(checker_options.speaker) },
    { TAKES_CHECKING, 0, "codec", "MODEL", "the other half of a codec that lacks one", as_text,
      FIELD(checker_options.codec) },
    { TAKES_MODEL | TAKES_SERVING, 0, "part", "NAME=PATH",
      "replace one of the model's files; may be repeated", as_assignment, FIELD(parts) },
    { TAKES_MODEL | TAKES_SERVING, 't', "threads", "N", "default: the fast cores, at most 64",
      as_count, FIELD(model_options.threads), 1, UTTER_MAX_THREADS },
    { TAKES_MODEL | TAKES_SERVING, 0, "device", "DEVICE", "where the model runs: cpu, gpu or gpu:N",
      as_text, FIELD(model_options.device) },
    { TAKES_COMPLETION, 0, "gpu-layers", "N", "0 is --device cpu, and any other --device gpu",
      as_gpu_layers, FIELD(model_options.device), .alias = "n-gpu-layers", .letters = "-ngl" },
    { TAKES_MODEL | TAKES_SERVING, 0, "precision", "auto|f32|bf16|q16|q8|q4",
      "if the model has it; f16 is q16 (default auto)", as_precision,
      FIELD(model_options.precision) },
    { TAKES_TEXT_MODEL, 0, "qkv-order", "auto|interleaved|grouped",
      "of the rows in a GPT-NeoX GGUF file", as_choice, FIELD(model_options.flags) },
    { TAKES_COMPLETION, 0, "interactive-port", "PORT", "refused: use `utter serve`", as_port,
      .letters = "-ip" },
    { TAKES_LISTING, 'a', "all", NULL, "list every model that has a short name", as_flag,
      FIELD(all) },
    { TAKES_LISTING, 0, "downloaded", NULL, "only models that work without a network", as_flag,
      FIELD(downloaded) },
    { TAKES_TEXT | TAKES_CODING | TAKES_TRANSCRIPT | TAKES_CHECKING | TAKES_COMPOSING |
          TAKES_LISTING,
      0, "json", NULL, "print one line of times and counts on stderr", as_flag, FIELD(json) },
    { TAKES_BASICS, 'q', "quiet", NULL, "show no progress, and log only failures", as_flag,
      FIELD(quiet) },
    { TAKES_BASICS, 'h', "help", NULL, "show this help", as_flag, FIELD(help) },
    { TAKES_BASICS, 0, "help-all", NULL, "show every option and setting", as_flag,
      FIELD(help_all) },
};

static bool takes(const command *c, const option_row *row)
{
    return row->group & (c->takes | TAKES_BASICS);
}

const option_row *options_next(const command *c, const option_row *row)
{
    for (row = row ? row + 1 : rows; row < rows + COUNT_OF(rows); row++)
        if (takes(c, row)) return row;
    return NULL;
}

/* What getopt_long() returns for a row. */
static int code_of(const option_row *row)
{
    return row->letter ? row->letter : 256 + (int)(row - rows);
}

static const option_row *row_of(const command *c, int code)
{
    for (const option_row *row = rows; row < rows + COUNT_OF(rows); row++)
        if (takes(c, row) && code_of(row) == code) return row;
    return NULL;
}

typedef struct {
    char letters[2 * COUNT_OF(rows) + 3];
    struct option names[2 * COUNT_OF(rows) + 1];
} getopt_tables;

static getopt_tables tables_for(const command *c)
{
    /* With "-:", getopt_long() keeps the order of the arguments, prints nothing, and tells its
     * errors apart. */
    getopt_tables tables = { .letters = "-:" };
    char *letter = tables.letters + 2;
    struct option *name = tables.names;
    for (const option_row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (!takes(c, row)) continue;
        const int argument = row->value ? required_argument : no_argument;
        *name++ = (struct option){ row->name, argument, NULL, code_of(row) };
        if (row->alias) *name++ = (struct option){ row->alias, argument, NULL, code_of(row) };
        if (row->letter) *letter++ = row->letter;
        if (row->letter && row->value) *letter++ = ':';
    }
    return tables;
}

static int refuse_option(const command *c, const char *argument)
{
    const option_row *row = row_of(c, optopt);
    if (row && row->value) return misuse("--%s needs a value: %s", row->name, row->value);
    if (row) return misuse("--%s takes no value", row->name);
    const char letter[] = { '-', optopt > 0 && optopt < 0x80 ? (char)optopt : '?', '\0' };
    return misuse("%s has no option %s; see `utter %s --help`, or put -- before text that starts "
                  "with a dash",
                  c->name, optopt ? letter : argument, c->name);
}

/* Turns llama.cpp's spellings, such as -ngl and --top_k, into ones that getopt_long() knows. */
static char *respell(const command *c, char *argument)
{
    static char long_form[32];
    for (const option_row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (!takes(c, row) || !row->letters || strcmp(argument, row->letters) != 0) continue;
        snprintf(long_form, sizeof long_form, "--%s", row->name);
        return long_form;
    }
    if (strncmp(argument, "--", 2) == 0)
        for (char *at = argument; *at && *at != '='; at++)
            if (*at == '_') *at = '-';
    return argument;
}

/* Gathers the words at the start of argv, in the places of arguments that have been read. */
static int read_arguments(const command *c, int argc, char **argv, request *r)
{
    enum { WORD = 1 };
    const getopt_tables tables = tables_for(c);
    char **word = argv + 1;
    while (optind < argc) {
        argv[optind] = respell(c, argv[optind]);
        const int code = getopt_long(argc, argv, tables.letters, tables.names, NULL);
        if (code == -1) break;
        if (code == WORD) {
            *word++ = optarg;
            continue;
        }
        const option_row *row = row_of(c, code);
        if (!row) return refuse_option(c, argv[optind - 1]);
        TRY(row->parse(row, optarg, (char *)r + row->offset));
    }
    while (optind < argc)
        *word++ = argv[optind++];
    if (r->prompt && word > argv + 1)
        return misuse("there is both -p and the text \"%s\"; put the whole prompt in quotes",
                      argv[1]);
    if (r->prompt) *word++ = (char *)r->prompt;
    *word = NULL;
    r->words = argv + 1;
    return DONE;
}

static void complete_library_options(request *r)
{
    r->model_options.parts = r->parts;
    r->model_options.progress = progress_of_download;
    r->speak_options.settings = r->settings;
    r->speak_options.progress = progress_of_stage;
    r->speak_options.seed = r->seed.value;
    r->speak_options.flags = (r->raw ? UTTER_SPEAK_RAW : 0) |
                             (r->phonemes ? UTTER_SPEAK_PHONEMES : 0) |
                             (r->seed.given ? UTTER_SPEAK_SEEDED : 0);
    r->complete_options.settings = r->settings;
    r->complete_options.stops = r->stops;
    r->complete_options.seed = r->seed.value;
    r->complete_options.flags =
        (r->plain ? UTTER_TEXT_PLAIN : 0) | (r->seed.given ? UTTER_COMPLETE_SEEDED : 0);
    r->file_options.settings = r->settings;
    r->file_options.seed = r->seed.value;
    r->file_options.audio = &r->writer_options;
}

int options_parse(const command *c, int argc, char **argv, request *r)
{
    *r = (request){
        .model_options = UTTER_MODEL_OPTIONS_INIT,
        .speak_options = UTTER_SPEAK_OPTIONS_INIT,
        .writer_options = UTTER_WRITER_OPTIONS_INIT,
        .complete_options = UTTER_COMPLETE_OPTIONS_INIT,
        .file_options = UTTER_FILE_OPTIONS_INIT,
    };
    TRY(read_arguments(c, argc, argv, r));
    complete_library_options(r);
    for (const char *const *setting = r->settings; *setting; setting++)
        TRY(settings_check(c, *setting));
    return DONE;
}
