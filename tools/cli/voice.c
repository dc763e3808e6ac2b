/* utter voice: recordings -> a saved voice. */
#include "voice.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "measures.h"
#include "output.h"
#include "terminal.h"

static int require_file(const char *path)
{
    if (access(path, R_OK) == 0) return DONE;
    return failure("cannot read %s (%s); check the path", path, strerror(errno));
}

static int open_voice(const request *r, const utter_model *model, const char *const *paths,
                      utter_voice **out)
{
    progress_show("listening to %s", paths[0]);
    hide_chatter(true); /* as in code.c */
    const utter_status status = utter_voice_open(model, paths, r->voice_text, out);
    hide_chatter(false);
    progress_clear();
    return check(status);
}

static int refuse_replacing(const request *r, const char *input)
{
    struct stat in, out;
    if (!r->output || stat(input, &in) != 0 || stat(r->output, &out) != 0 || !S_ISREG(in.st_mode) ||
        in.st_dev != out.st_dev || in.st_ino != out.st_ino)
        return DONE;
    return misuse("the output would replace the voice in %s; write it somewhere else", input);
}

int voice_check(const request *r)
{
    if (r->speak_options.voice) TRY(refuse_replacing(r, r->speak_options.voice));
    if (!r->voice_text) return DONE;
    if (r->speak_options.voice) return require_file(r->speak_options.voice);
    return misuse("--voice-text is the words of a recording; give that with --voice FILE");
}

int voice_choose(const request *r, const utter_model *model, utter_speak_options *options,
                 utter_voice **cloned)
{
    *options = r->speak_options;
    options->flags |= UTTER_SPEAK_VOICE_FILES;
    const bool clones = utter_model_abilities(model) & UTTER_CAN_CLONE;
    if (!options->voice || (!clones && !r->voice_text)) return DONE;
    TRY(open_voice(r, model, (const char *const[]){ options->voice, NULL }, cloned));
    options->voice = NULL;
    options->cloned = *cloned;
    return DONE;
}

int recording_check(const request *r)
{
    if (!r->model) return misuse("no model is given; choose one that listens, such as -m vall-e");
    if (!r->words[0] || r->words[1]) return misuse("give one recording");
    TRY(require_file(r->words[0]));
    return refuse_replacing(r, r->words[0]);
}

int recording_open(const request *r, const utter_model *model, utter_voice **out)
{
    return open_voice(r, model, (const char *const *)r->words, out);
}

/* Before any download. */
static int check_files(const request *r)
{
    for (char *const *clip = r->words; *clip; clip++) {
        TRY(require_file(*clip));
        TRY(refuse_replacing(r, *clip));
    }
    char *path = strdup(r->output);
    if (!path) return out_of_memory();
    const int error = access(dirname(path), F_OK) == 0 ? 0 : errno;
    free(path);
    return error ? failure("cannot write %s (%s); check the path", r->output, strerror(error))
                 : DONE;
}

static int save_voice(const request *r)
{
    if (!r->model) return misuse("no model is given; choose one that clones, such as -m dia");
    if (!r->words[0]) return misuse("there is no recording; give one or more audio files");
    if (!r->output) return misuse("voice needs a file to write; give -o NAME.voice");
    const bool to_stdout = strcmp(r->output, "-") == 0;
    if (to_stdout && isatty(STDOUT_FILENO))
        return misuse("a terminal cannot show a voice; write a file with -o, or use a pipe");
    TRY(check_files(r));

    utter_model *model = NULL;
    utter_voice *voice = NULL;
    int status = load_model(r, &model, &(measures){ 0 });
    if (status == DONE) status = open_voice(r, model, (const char *const *)r->words, &voice);
    if (status == DONE)
        status = check(utter_voice_save(voice, to_stdout ? STDOUT_PATH : r->output));
    utter_voice_free(voice);
    utter_model_close(model);
    return status;
}

const command voice_command = {
    .name = "voice",
    .arguments = "CLIP... -m MODEL [--voice-text TEXT] -o FILE [OPTION]...",
    .summary = "clone a voice from recordings, and save it",
    .details = "Joins the recordings, and saves what the model needs to speak in their voice:\n"
               "`utter say --voice FILE` then uses it. Five to ten seconds work best. Clone a\n"
               "voice only with its owner's consent.\n",
    .takes = TAKES_MODEL | TAKES_CLONING,
    .run = save_voice,
};
