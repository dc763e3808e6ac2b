/* The functions that a rule's template can call. Words for numbers are ICU's, and all others come
 * from the dialect's lists "sign", "denominator", "nought" and "spelled".
 *
 *   number    1,200.5   one thousand two hundred point five; "007" goes by its digits
 *   whole     07        seven
 *   ordinal   3         third
 *   year      1906, 07  nineteen oh six, oh seven
 *   pairs     305       three oh five; with four digits, as a year
 *   plural    1980, 9   nineteen eighties, nines
 *   fraction  3 and 4   three quarters
 *   roman     VII       seven
 *   regnal    VII       seventh
 *   digits    555-01    five five five, zero one
 *   letters   a.1b      A one B
 *   dotted    3.11.2    three point eleven point two
 *   address   a.io/b2   a dot I O slash b two
 *   copy      as it stands */
#ifndef UTTER_NORMALISE_NUMBER_WORDS_H
#define UTTER_NORMALISE_NUMBER_WORDS_H

#include <unicode/unum.h>

#include "text/normalise/dialect.h"

/* Starts zeroed but for the dialect, and is never freed. */
typedef struct {
    const dialect *dialect;
    UNumberFormat *format;
} number_speller;

typedef utter_status number_fn(number_speller *s, byte_string a, byte_string b, buffer *words);

/* NULL if there is none of that name. */
number_fn *number_function(const char *name);

#endif
