/* What the harnesses of model files share. */
#ifndef UTTER_TESTS_FUZZ_TABLES_H
#define UTTER_TESTS_FUZZ_TABLES_H

#include "fuzz/fuzz.h"
#include "weights/table.h"

#define SAMPLES TESTS_DIR "/data/weights/"

/* The reader gets bytes that end at an unreadable page. Every tensor that it finds is then read. */
bool fuzz_table(byte_string input, utter_status (*read)(cursor, weight_table *));

#endif
