/* utter: picks a command and runs it. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "help.h"
#include "options.h"
#include "output.h"
#include "plan.h"
#include "signals.h"
#include "terminal.h"

static const command *const commands[] = {
    &say_command,     &text_command,     &voice_command,    &transcribe_command,
    &denoise_command, &complete_command, &tokenize_command, &perplexity_command,
    &encode_command,  &decode_command,   &compose_command,  &convert_command,
    &pull_command,    &models_command,   &check_command,    &bench_command,
    &serve_command,
};

static int print_commands(void)
{
    printf("Usage: utter COMMAND [OPTION]...\n"
           "Runs speech, audio and text models from the files that their makers "
           "publish.\n\nCommands:\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %-11s %s\n", commands[i]->name, commands[i]->summary);
    printf(
        "\nTry:  utter say \"Hello, world.\" -o hello.wav\n"
        "      utter complete -m pythia-160m \"Once upon a time\"\n"
        "      utter encode -m encodec hello.wav -o hello.npy\n"
        "      utter serve\n"
        "`utter COMMAND --help` lists a command's options, and `utter --version` the version.\n");
    return DONE;
}

static int print_version(void)
{
    printf("utter %s (cpu: %s)\n", utter_version(), utter_cpu_level());
    const utter_gpu *gpu;
    for (size_t i = 0; (gpu = utter_gpu_at(i)); i++)
        printf("%s  %s, %.1f GB\n", gpu->name, gpu->description, (double)gpu->memory / 1e9);
    return DONE;
}

/* A word with no dot or slash, such as "hello", is meant as a word even if a file has that name. */
static void hint_at_file_option(char *const *words)
{
    struct stat info;
    if (words[0] && !words[1] && strpbrk(words[0], "./") && stat(words[0], &info) == 0 &&
        S_ISREG(info.st_mode))
        note("the text is the name \"%s\"; to read that file, put -f before it", words[0]);
}

static int run_command(const command *c, int argc, char **argv)
{
    request r;
    TRY(options_parse(c, argc, argv, &r));
    if (r.help || r.help_all) return help_print(c, &r);
    if (c->takes & (TAKES_TEXT | TAKES_DOCUMENT) && !r.quiet) hint_at_file_option(r.words);
    progress_allow(!r.quiet);
    TRY(plan_make(c, &r));
    return c->run(&r);
}

static int run(int argc, char **argv)
{
    if (argc < 2) return misuse("no command given; see `utter --help`");
    const char *name = argv[1];
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0) return print_commands();
    if (strcmp(name, "--version") == 0) return print_version();
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(name, commands[i]->name) == 0)
            return run_command(commands[i], argc - 1, argv + 1);
    return misuse("\"%s\" is not a command; see `utter --help`", name);
}

int main(int argc, char **argv)
{
    terminal_start();
    signals_start();
    const int status = run(argc, argv);
    signals_finish();
    progress_clear();
    if (status == DONE && (fflush(stdout) != 0 || ferror(stdout))) return output_failure(errno);
    return status;
}
