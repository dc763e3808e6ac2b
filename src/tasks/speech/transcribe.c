#include <stdio.h>

#include "base/error.h"
#include "tasks/speech/request.h"

utter_status utter_transcribe(const utter_model *model, const utter_speak_options *options,
                              char phonemes[UTTER_TRANSCRIPT_BYTES])
{
    if (!model || !phonemes) return fail_null("utter_transcribe");
    *phonemes = '\0';
    TRY(model_require(model, UTTER_CAN_TRANSCRIBE));
    utter_speak_options o;
    speech_request request;
    TRY(options_read(&o, sizeof o, options, "utter_speak_options"));
    TRY(request_from_options(&request, model, &o));
    TRY(request_require_recording(&request));

    buffer heard = { 0 };
    const utter_status status = model->family->speech->transcribe(model->speech, &request, &heard);
    if (status == UTTER_OK) snprintf(phonemes, UTTER_TRANSCRIPT_BYTES, "%s", buffer_text(&heard));
    buffer_free(&heard);
    return status;
}
