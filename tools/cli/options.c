#include "options.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "settings.h"
#include "terminal.h"

typedef struct option_row option_row;

/* Checks a value and stores it in the row's field of the request. */
typedef int value_parser(const option_row *row, const char *value, void *field);
static value_parser as_flag, as_text, as_list, as_count, as_seed, as_float, as_choice;

struct option_row {
    unsigned group;
    char letter;
    const char *name;
    const char *value; /* its name in the help; for a choice, "a|b|c" in the enum's order */
    const char *help;
    value_parser *parse;
    size_t offset;
    double min, max;
};

#define FIELD(name) .offset = offsetof(request, name)

static const option_row rows[] = {
    { TAKES_MODEL, 'm', "model", "MODEL", "a short name, hub OWNER/REPO, folder or file", as_text,
      FIELD(model) },
    { TAKES_SPEECH, 'f', "file", "FILE", "read the text from a file; - is stdin", as_text,
      FIELD(text_file) },
    { TAKES_OUTPUT, 'o', "output", "FILE", "a .wav, .flac, .mp3, .opus or .pcm; - is stdout",
      as_text, FIELD(output) },
    { TAKES_SPEECH, 0, "voice", "NAME", "one of the model's voices, by name or number", as_text,
      FIELD(speak_options.voice) },
    { TAKES_SPEECH, 0, "speed", "X", "0.25 to 4 times the voice's own pace", as_float,
      FIELD(speak_options.speed), 0.25, 4 },
    { TAKES_SPEECH, 0, "seed", "N", "the same seed gives the same sound", as_seed, FIELD(seed) },
    { TAKES_SPEECH, 0, "set", "KEY=VALUE", "one of the settings below; may be repeated", as_list,
      FIELD(settings) },
    { TAKES_SPEECH, 0, "raw", NULL, "no clean-up, splitting, silence or level change", as_flag,
      FIELD(raw) },
    { TAKES_SPEECH, 0, "phonemes", NULL, "the text is IPA, a sentence a line", as_flag,
      FIELD(phonemes) },
    { TAKES_OUTPUT, 0, "format", "auto|wav|flac|mp3|opus|pcm",
      "auto follows the extension; a pipe gets wav", as_choice, FIELD(writer_options.format) },
    { TAKES_OUTPUT, 0, "sample-format", "s16|f32", "f32 is for wav and pcm (default s16)",
      as_choice, FIELD(writer_options.sample_format) },
    { TAKES_OUTPUT, 0, "rate", "HZ", "resample to 8000 to 192000 Hz", as_count,
      FIELD(writer_options.output_rate), 8000, 192000 },
    { TAKES_MODEL, 0, "part", "NAME=PATH", "replace one of the model's files; may be repeated",
      as_list, FIELD(parts) },
    { TAKES_MODEL, 0, "threads", "N", "default: the available cores, at most 8", as_count,
      FIELD(model_options.threads), 1, UTTER_MAX_THREADS },
    { TAKES_MODEL, 0, "device", "DEVICE", "where the model runs: cpu", as_text,
      FIELD(model_options.device) },
    { TAKES_MODEL, 0, "precision", "auto|f32|bf16|q16|q8|q4", "if the model has it (default auto)",
      as_choice, FIELD(model_options.precision) },
    { TAKES_LISTING, 0, "downloaded", NULL, "only models that work without a network", as_flag,
      FIELD(downloaded) },
    { TAKES_SPEECH, 0, "json", NULL, "print one line of times and counts on stderr", as_flag,
      FIELD(json) },
    { TAKES_BASICS, 'q', "quiet", NULL, "show no progress", as_flag, FIELD(quiet) },
    { TAKES_BASICS, 'h', "help", NULL, "show this help", as_flag, FIELD(help) },
};

static int as_flag(const option_row *row, const char *value, void *field)
{
    (void)row, (void)value;
    *(bool *)field = true;
    return DONE;
}

static int as_text(const option_row *row, const char *value, void *field)
{
    if (!*value) return misuse("--%s is empty; give its %s", row->name, row->value);
    *(const char **)field = value;
    return DONE;
}

static int as_list(const option_row *row, const char *value, void *field)
{
    if (*value == '=' || !strchr(value, '='))
        return misuse("--%s takes %s, not \"%s\"", row->name, row->value, value);
    const char **list = field;
    size_t count = 0;
    while (list[count])
        count++;
    if (count == MOST_REPEATS)
        return misuse("--%s may be given at most %d times", row->name, MOST_REPEATS);
    list[count] = value;
    return DONE;
}

static bool read_digits(const char *text, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && !*end && errno == 0;
}

static int as_count(const option_row *row, const char *value, void *field)
{
    uint64_t number;
    if (!read_digits(value, &number) || (double)number < row->min || (double)number > row->max)
        return misuse("--%s takes a whole number from %g to %g, not \"%s\"", row->name, row->min,
                      row->max, value);
    *(uint32_t *)field = (uint32_t)number;
    return DONE;
}

static int as_seed(const option_row *row, const char *value, void *field)
{
    optional_seed *seed = field;
    seed->given = true;
    if (read_digits(value, &seed->value)) return DONE;
    return misuse("--%s takes a whole number from 0 to 2^64 - 1, not \"%s\"", row->name, value);
}

static int as_float(const option_row *row, const char *value, void *field)
{
    double number;
    if (!read_number(value, row->min, row->max, &number))
        return misuse("--%s takes a number from %g to %g, not \"%s\"", row->name, row->min,
                      row->max, value);
    *(float *)field = (float)number;
    return DONE;
}

static int as_choice(const option_row *row, const char *value, void *field)
{
    uint32_t index = 0;
    for (const char *choice = row->value; *choice; index++) {
        const size_t length = strcspn(choice, "|");
        if (strlen(value) == length && strncasecmp(value, choice, length) == 0) {
            *(uint32_t *)field = index;
            return DONE;
        }
        choice += length + (choice[length] == '|');
    }
    return misuse("--%s takes %s, not \"%s\"", row->name, row->value, value);
}

static bool takes(const command *c, const option_row *row)
{
    return row->group & (c->takes | TAKES_BASICS);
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
    char letters[2 * COUNT_OF(rows) + 2];
    struct option names[COUNT_OF(rows) + 1];
} getopt_tables;

static getopt_tables tables_for(const command *c)
{
    getopt_tables tables = { .letters = ":" }; /* It prints nothing, and tells its errors apart. */
    char *letter = tables.letters + 1;
    struct option *name = tables.names;
    for (const option_row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (!takes(c, row)) continue;
        const int argument = row->value ? required_argument : no_argument;
        *name++ = (struct option){ row->name, argument, NULL, code_of(row) };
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

static void complete_library_options(request *r)
{
    r->model_options.parts = r->parts;
    r->model_options.progress = progress_of_download;
    r->speak_options.settings = r->settings;
    r->speak_options.seed = r->seed.value;
    r->speak_options.flags = (r->raw ? UTTER_SPEAK_RAW : 0) |
                             (r->phonemes ? UTTER_SPEAK_PHONEMES : 0) |
                             (r->seed.given ? UTTER_SPEAK_SEEDED : 0);
}

int options_parse(const command *c, int argc, char **argv, request *r)
{
    *r = (request){
        .model_options = UTTER_MODEL_OPTIONS_INIT,
        .speak_options = UTTER_SPEAK_OPTIONS_INIT,
        .writer_options = UTTER_WRITER_OPTIONS_INIT,
    };
    const getopt_tables tables = tables_for(c);
    for (int code; (code = getopt_long(argc, argv, tables.letters, tables.names, NULL)) != -1;) {
        const option_row *row = row_of(c, code);
        if (!row) return refuse_option(c, argv[optind - 1]);
        TRY(row->parse(row, optarg, (char *)r + row->offset));
    }
    r->words = argv + optind;
    complete_library_options(r);
    for (const char *const *setting = r->settings; *setting; setting++)
        TRY(settings_check(c, *setting));
    return DONE;
}

static void print_row(const option_row *row)
{
    enum { HELP_COLUMN = 30 };
    int width = row->letter ? printf("  -%c, ", row->letter) : printf("      ");
    width += printf("--%s", row->name);
    if (row->value) width += printf(" %s", row->value);
    if (width >= HELP_COLUMN) {
        printf("\n");
        width = 0;
    }
    printf("%*s%s\n", HELP_COLUMN - width, "", row->help);
}

int options_print_help(const command *c)
{
    printf("Usage: utter %s %s\n%s\nOptions:\n", c->name, c->arguments, c->details);
    for (const option_row *row = rows; row < rows + COUNT_OF(rows); row++)
        if (takes(c, row)) print_row(row);
    for (size_t i = 0; (c->takes & TAKES_SPEECH) && utter_family_at(i); i++)
        settings_print(utter_family_at(i));
    return DONE;
}
