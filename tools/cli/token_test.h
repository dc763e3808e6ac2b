/* utter complete --token-test: checks a tokenizer against ggml's files of cases, whose lines are
 * such as "Hello World! => 12092,3645,2". */
#ifndef UTTER_CLI_TOKEN_TEST_H
#define UTTER_CLI_TOKEN_TEST_H

#include "command.h"

int token_test(const request *r);

#endif
