/* What answers each route. A handler begins its reply, or fails with x->problem. */
#ifndef UTTER_SERVER_HANDLERS_H
#define UTTER_SERVER_HANDLERS_H

#include "server/exchange.h"

typedef bool handler(exchange *x);

handler handle_speech, handle_transcription, handle_translation, handle_completion,
    handle_deepgram_socket, handle_deepgram_post, handle_model_list, handle_model,
    handle_voice_list, handle_voice_upload, handle_voice_removal, handle_speech_model_list,
    handle_document, handle_metrics, handle_asset;

/* These come after the headers of a request whose body is a form, and call form_begin(). */
handler begin_voice_upload, begin_transcription, begin_document;

bool is_asset(const char *path);

#endif
