/* Dia's logits for rows of ids that are given, as the reference scripts compute them. */
#ifndef UTTER_TESTS_DIA_LOGITS_H
#define UTTER_TESTS_DIA_LOGITS_H

#include "dia/tiny_dia.h"
#include "models/dia/model.h"

const dia_network *network_of(const utter_model *model);

/* [80][channels * vocabulary], fed `at_once` rows at a time. A NULL text is guidance's blank. */
rows fed_logits(const utter_model *model, const char *text, int at_once);

/* The largest difference from the stage "with" or "without" of a model. */
double worst_error(rows logits, const char *model, const char *stage);

/* Over all rows and channels. */
double mean_divergence(rows want, rows got, int vocabulary);

#endif
