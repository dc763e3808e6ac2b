/* For tests/reference/learn_homographs.py, so that the features are written once. Each line of the
 * input is a byte offset, a space and a sentence; each of the output has the features of the
 * homograph at that offset, and is empty if there is none. */
#include <stdio.h>
#include <stdlib.h>

#include "text/phonemes/homographs.h"

static void print_features(const word *words, size_t count, size_t offset)
{
    for (size_t i = 0; i < count; i++) {
        const homograph *h = words[i].place.start == offset ? homograph_find(&words[i]) : NULL;
        const feature_list features =
            h ? homograph_features(h, words, count, i) : (feature_list){ 0 };
        for (size_t f = 0; f < features.count; f++)
            printf("%u ", (unsigned)features.at[f]);
    }
    putchar('\n');
}

int main(void)
{
    char *line = NULL, *text;
    buffer words = { 0 };
    utter_status status = UTTER_OK;
    for (size_t room = 0; status == UTTER_OK && getline(&line, &room, stdin) > 0;) {
        const size_t offset = strtoul(line, &text, 10);
        buffer_set_size(&words, 0);
        status = words_split(text + 1, &words);
        print_features((const word *)words.data, words.size / sizeof(word), offset);
    }
    free(line);
    buffer_free(&words);
    return status != UTTER_OK;
}
