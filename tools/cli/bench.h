/* The kinds of utter bench. Each times a loaded model and prints the results. */
#ifndef UTTER_CLI_BENCH_H
#define UTTER_CLI_BENCH_H

#include "measures.h"
#include "text.h"

enum { BENCH_RUNS = 5 };

int bench_speech(const request *r, const utter_model *model, const text *t, measures *m);
int bench_text(const request *r, const utter_model *model, text *t, measures *m);
int bench_codec(const request *r, const utter_model *model, measures *m);

/* The lines that all have. Call it after the runs, since one is the peak memory. */
void bench_print_setup(const request *r, const utter_model *model, const measures *m);

#endif
