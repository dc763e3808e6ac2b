/* What answers each route. A handler begins its reply, or fails with x->problem. */
#ifndef UTTER_SERVER_HANDLERS_H
#define UTTER_SERVER_HANDLERS_H

#include "server/exchange.h"

typedef bool handler(exchange *x);

handler handle_speech, handle_completion, handle_model_list, handle_model, handle_voice_list,
    handle_voice_upload, handle_voice_removal, handle_metrics, handle_asset;

/* An upload is not gathered in x->body, but taken as it comes. */
bool upload_begin(exchange *x);
bool upload_receive(exchange *x, const char *data, size_t size);

bool is_asset(const char *path);

#endif
