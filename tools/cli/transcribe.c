/* utter transcribe: a recording -> its phonemes. */
#include <stdio.h>

#include "measures.h"
#include "terminal.h"
#include "voice.h"

static int print_phonemes(const request *r, const utter_model *model, const utter_voice *recording)
{
    char phonemes[UTTER_TRANSCRIPT_BYTES];
    utter_speak_options options = r->speak_options;
    options.cloned = recording;
    TRY(check(utter_transcribe(model, &options, phonemes)));
    progress_clear();
    puts(phonemes);
    return DONE;
}

static int transcribe(const request *r)
{
    TRY(recording_check(r));
    utter_model *model = NULL;
    utter_voice *recording = NULL;
    int status = load_model(r, &model, &(measures){ 0 });
    if (status == DONE) status = recording_open(r, model, &recording);
    if (status == DONE) status = print_phonemes(r, model, recording);
    utter_voice_free(recording);
    utter_model_close(model);
    return status;
}

const command transcribe_command = {
    .name = "transcribe",
    .arguments = "CLIP -m MODEL [OPTION]...",
    .summary = "print the phonemes of a recording",
    .details = "Prints what the model hears, in IPA, as `utter say --phonemes` takes it.\n",
    .takes = TAKES_MODEL | TAKES_LISTENING,
    .needs = UTTER_CAN_TRANSCRIBE,
    .run = transcribe,
};
