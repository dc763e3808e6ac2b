/* The files that a command reads and writes, for the library to check before any work. */
#ifndef UTTER_CLI_PLAN_H
#define UTTER_CLI_PLAN_H

#include "command.h"

/* Fills the request's plan, which its model options then lead to, and checks it. */
int plan_make(const command *c, request *r);

#endif
