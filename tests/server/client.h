/* Runs `utter serve` on a free loopback port, and talks to it in plain HTTP. */
#ifndef UTTER_TESTS_SERVER_CLIENT_H
#define UTTER_TESTS_SERVER_CLIENT_H

#include <jansson.h>
#include <stdbool.h>

#include "cli/shell.h"

#define SPEECH "/v1/audio/speech"
#define COMPLETIONS "/v1/completions"
#define VOICES "/v1/audio/voices"

#define SERVE_DIA "-m dia=\"$DIA\" --part \"$CODEC\" "

/* A model that writes on for minutes, if it is asked to. */
#define SERVE_ENDLESS "-m \"$PARALLEL\" --part config=\"$ENDLESS\" "
#define ENDLESS_FIELDS "'prompt':'A','min_tokens':99999,'max_tokens':99999"

/* Sets $DIA, $CODEC, $ENDLESS, and those of export_voices() and export_text_models(). */
void export_models(void);

buffer output_of(const char *command); /* It lasts until the program exits. */

#define server_test(function)                                                                      \
    cmocka_unit_test_setup_teardown(function, enter_fresh_folder, stop_any_server)
int stop_any_server(void **state); /* It must end well. */

/* Its voices are in ./voices. No other command can run until it has ended. */
process *serve(const char *options);
process *stop_server(void); /* by SIGTERM; it must end well */
process *await_server_end(void);

/* All of it lasts until the program exits. */
typedef struct {
    int status; /* 0 if nothing came */
    const char *head, *trailers;
    buffer body;
    int chunks;
    bool is_whole, was_reset;
} reply;

int try_dial(void); /* -1 if it is refused */
int try_dial_port(uint16_t number);
int dial(const char *first_bytes);

/* A request that closes its connection. Each of the `headers` ends with \r\n. In a JSON body, '
 * stands for ". The first two return the socket. */
int begin_call(const char *method, const char *path, const char *headers, const void *body,
               size_t size);
int begin_post(const char *path, const char *json_format, ...) PRINTF_LIKE(2, 3);
reply end_call(int socket);
#define post(...) end_call(begin_post(__VA_ARGS__))
reply call(const char *method, const char *path, const char *headers);

#define FORM_TYPE "Content-Type: multipart/form-data; boundary=edge\r\n"
buffer form_of(const char *const *fields); /* "NAME=VALUE" and "NAME=@FILE" */
reply send_form(buffer form);
#define upload(...) send_form(form_of(LIST(__VA_ARGS__)))

void await_reply(int socket); /* Reads nothing. */

/* "" if there is none. */
const char *header(reply r, const char *name);

/* These three need a whole reply with status 200. */
buffer body_of(reply r);
json_t *json_of(reply r);
json_t *events_of(reply r); /* an array; [DONE] is a string in it */

/* By a path such as "choices.0.text". The second fails unless it is a string. */
json_t *value_at(json_t *value, const char *path);
const char *text_at(json_t *value, const char *path);

/* It has OpenAI's shape. `param` may be NULL. */
void assert_refused(reply r, int status, const char *param, const char *words);
void assert_same_bytes(buffer a, buffer b);

/* By the start of its line; 0 if there is none. */
double metric(const char *name);
void await_metric(const char *name, double value);

#endif
