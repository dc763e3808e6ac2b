#include "server/problem.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unicode/utf8.h>

bool mend_utf8(char *text)
{
    bool was_whole = true;
    const int32_t size = (int32_t)strlen(text);
    for (int32_t at = 0; at < size;) {
        const int32_t start = at;
        UChar32 character;
        U8_NEXT((const uint8_t *)text, at, size, character);
        if (character < 0) memset(text + start, '?', at - start);
        was_whole &= character >= 0;
    }
    return was_whole;
}

void problem_set(problem *p, unsigned status, const char *param, const char *code,
                 const char *format, ...)
{
    problem made = { status, param, code, "", false }; /* An argument may be p's own message. */
    va_list args;
    va_start(args, format);
    vsnprintf(made.message, sizeof made.message, format, args);
    va_end(args);
    mend_utf8(made.message); /* It may quote a header, or cut a name within a character. */
    *p = made;
}

/* OpenAI's clients retry a 5xx, so whatever would fail again is a 400. */
void problem_from_library(problem *p, utter_status status, const char *param)
{
    const bool is_ours = status == UTTER_ENOMEM || status == UTTER_EIO ||
                         status == UTTER_ENETWORK || status == UTTER_ECANCELLED;
    problem_set(p, is_ours ? SERVER_FAULT : BAD_REQUEST, is_ours ? NULL : param, NULL, "%s",
                utter_last_error());
    p->is_private = status == UTTER_EIO || status == UTTER_ENETWORK;
}

void problem_hide_path(problem *p, const char *path, const char *name)
{
    const char *at = p->is_private ? NULL : strstr(p->message, path);
    if (at)
        problem_set(p, p->status, p->param, p->code, "%.*s%s%s", (int)(at - p->message), p->message,
                    name, at + strlen(path));
}

const char *problem_text(const problem *p)
{
    return p->is_private ? "the server cannot read or download a file that this request needs; its "
                           "log says which, and why"
                         : p->message;
}

static const char *type_of(const problem *p)
{
    return p->status >= SERVER_FAULT ? "server_error" : "invalid_request_error";
}

const char *problem_code(const problem *p)
{
    return p->code ? p->code : type_of(p);
}

json_t *problem_json(const problem *p)
{
    return json_pack("{s:{ss ss ss? ss?}}", "error", "message", problem_text(p), "type", type_of(p),
                     "param", p->param, "code", p->code);
}
