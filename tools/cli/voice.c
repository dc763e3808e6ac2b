/* utter voice: recordings -> a saved voice. */
#include "voice.h"

#include <string.h>
#include <unistd.h>

#include "measures.h"
#include "output.h"
#include "recogniser.h"
#include "terminal.h"

typedef struct {
    const request *request;
    bool has_listened;
} voice_opening;

static utter_status lend_recogniser(void *user, const utter_model **out)
{
    voice_opening *o = user;
    o->has_listened = true;
    return recogniser_open((void *)o->request, out);
}

static int open_voice(const request *r, const utter_model *model, const char *const *paths,
                      utter_voice **out)
{
    voice_opening opening = { r, false };
    progress_show("listening to %s", paths[0]);
    hide_stderr(true); /* The MP3 decoder prints about odd files. */
    const utter_status status =
        r->voice_text ? utter_voice_open(model, paths, r->voice_text, out)
                      : utter_voice_open_and_listen(model, paths, lend_recogniser, &opening, out);
    hide_stderr(false);
    progress_clear();
    TRY(check(status));
    if (opening.has_listened && !r->quiet)
        note("heard \"%s\"; if that is wrong, give --voice-text", utter_voice_text(*out));
    return DONE;
}

int voice_check(const request *r)
{
    if (r->verify && (r->no_verify || r->phonemes))
        return misuse("--verify cannot go with --no-verify or --phonemes; leave one out");
    if (!r->voice_text || r->speak_options.voice) return DONE;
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
    return r->words[0] && !r->words[1] ? DONE : misuse("give one recording");
}

int recording_open(const request *r, const utter_model *model, utter_voice **out)
{
    return open_voice(r, model, (const char *const *)r->words, out);
}

static int save_voice(const request *r)
{
    if (!r->model) return misuse("no model is given; choose one that clones, such as -m dia");
    if (!r->words[0]) return misuse("there is no recording; give one or more audio files");
    if (!r->output) return misuse("voice needs a file to write; give -o NAME.voice");
    const bool to_stdout = strcmp(r->output, "-") == 0;
    if (to_stdout && isatty(STDOUT_FILENO))
        return misuse("a terminal cannot show a voice; write a file with -o, or use a pipe");

    utter_model *model = NULL;
    utter_voice *voice = NULL;
    int status = load_model(r, &model, &(measures){ 0 });
    if (status == DONE) status = open_voice(r, model, (const char *const *)r->words, &voice);
    if (status == DONE)
        status = check(utter_voice_save(voice, to_stdout ? STDOUT_PATH : r->output));
    utter_voice_free(voice);
    utter_model_close(model);
    recogniser_close();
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
    .needs = UTTER_CAN_CLONE,
    .run = save_voice,
};
