/* utter convert: a model -> one GGUF file. */
#include <string.h>
#include <unistd.h>

#include "output.h"
#include "terminal.h"

static int show_progress(void *user, const char *file, uint64_t done, uint64_t total)
{
    const int answer = progress_of_download(user, file, done, total);
    if (total && done == total) progress_show("converting");
    return answer;
}

static int convert(const request *r)
{
    const char *name = r->model ? r->model : r->words[0];
    if (!name || (r->words[0] && (r->model || r->words[1])))
        return misuse("convert takes one model; `utter models` lists them");
    if (!r->output) return misuse("convert needs a file to write; give -o FILE.gguf");
    const bool to_stdout = strcmp(r->output, "-") == 0;
    const char *extension = strrchr(r->output, '.');
    if (!to_stdout && (!extension || strcmp(extension, ".gguf") != 0))
        return misuse("%s could not be opened under that name; end it with .gguf", r->output);
    if (to_stdout && isatty(STDOUT_FILENO))
        return misuse("a terminal cannot show a model; write a file with -o, or use a pipe");

    utter_model_options options = r->model_options;
    options.progress = show_progress;
    progress_show("converting");
    return check(utter_convert(name, &options, to_stdout ? STDOUT_PATH : r->output));
}

const command convert_command = {
    .name = "convert",
    .arguments = "MODEL -o FILE.gguf [OPTION]...",
    .summary = "write a model as one GGUF file",
    .details = "Writes the model, with all that it needs, at the precision of --precision. The\n"
               "file gets its name only when it is complete.\n",
    .takes = TAKES_MODEL | TAKES_TEXT_MODEL | TAKES_MODEL_OUTPUT,
    .run = convert,
};
