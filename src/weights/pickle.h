/* Python's pickle, read as data. Where Python would call something, the call is only written down.
 * Values may be shared, and a list or dictionary may hold itself. */
#ifndef UTTER_WEIGHTS_PICKLE_H
#define UTTER_WEIGHTS_PICKLE_H

#include "weights/table.h"

typedef enum {
    PICKLE_OTHER,     /* None, a float, bytes or a huge integer */
    PICKLE_INTEGER,   /* or a bool */
    PICKLE_TEXT,      /* in the pickle's own bytes */
    PICKLE_NAME,      /* of a class or function; `number` is the caller's code for it */
    PICKLE_LIST,      /* or a tuple */
    PICKLE_DICT,      /* or an OrderedDict: keys and values in turn */
    PICKLE_CALL,      /* a name and a list of arguments */
    PICKLE_REFERENCE, /* one item, which stands for data outside the pickle */
} pickle_kind;

typedef struct pickle_value {
    pickle_kind kind;
    union {
        int64_t number;
        cursor text;
        buffer items; /* of pointers to values, for the last four kinds */
    };
    struct pickle_value *previous; /* in order of making */
} pickle_value;

/* Starts zeroed. */
typedef struct {
    const pickle_value *root;
    pickle_value *last;
} pickle;

/* Gives a code of 0 or more for a name such as "torch.FloatStorage", or -1 to refuse the file. */
typedef int (*pickle_names)(const char *name);

/* `bytes` must be in memory. Free the pickle even after a failure. */
utter_status pickle_read(pickle *p, cursor bytes, pickle_names code_of);
void pickle_free(pickle *p);

/* 0 for a kind without items. */
size_t pickle_count(const pickle_value *v);

/* A missing item is a PICKLE_OTHER, so that a chain of calls needs one check. */
const pickle_value *pickle_item(const pickle_value *v, size_t index);

#endif
