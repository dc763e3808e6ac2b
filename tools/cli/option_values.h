/* An option, and the ways in which its value is read. */
#ifndef UTTER_CLI_OPTION_VALUES_H
#define UTTER_CLI_OPTION_VALUES_H

#include "command.h"

typedef struct option_row option_row;

/* Checks a value and stores it in the row's field of the request. */
typedef int value_parser(const option_row *row, const char *value, void *field);
value_parser as_flag, as_text, as_list, as_assignment, as_count, as_seed, as_seed_or_negative,
    as_float, as_choice, as_form, as_decoded_format, as_precision, as_setting, as_gpu_layers,
    as_port, as_served_model;

struct option_row {
    unsigned group;
    char letter;
    const char *name;
    const char *value; /* its name in the help; for a choice, "a|b|c" in the enum's order */
    const char *help;
    value_parser *parse;
    size_t offset;
    double min, max;
    const char *alias;   /* another long name */
    const char *letters; /* a name of several letters after one dash */
    const char *setting; /* the one that it stands for */
    double if_negative;  /* what a negative value of that setting means; NaN if it is wrong */
};

#endif
