#include "family/voice_names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { COMPARED_BYTES = 64, SUGGESTIONS = 3 };

int name_distance(const char *wanted, const char *name)
{
    const int length = (int)strnlen(name, COMPARED_BYTES);
    int row[COMPARED_BYTES + 1] = { 0 }, least = COMPARED_BYTES;
    for (int i = 0; wanted[i] && i < COMPARED_BYTES; i++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= length; j++) {
            const bool differs = tolower((uint8_t)wanted[i]) != tolower((uint8_t)name[j - 1]);
            const int cost = MIN(diagonal + differs, 1 + MIN(row[j], row[j - 1]));
            diagonal = row[j];
            row[j] = cost;
        }
    }
    for (int j = 0; j <= length; j++)
        least = MIN(least, row[j]);
    return least;
}

static utter_status refuse(const speech_model *m, const char *voice)
{
    buffer nearest = { 0 };
    int64_t last = -1; /* A rank is the distance, and then the index. */
    for (int found = 0; found < MIN(SUGGESTIONS, m->voice_count); found++) {
        int64_t best = INT64_MAX;
        for (int i = 0; i < m->voice_count; i++) {
            const int64_t rank = (int64_t)name_distance(voice, m->voices[i]) * m->voice_count + i;
            if (rank > last) best = MIN(best, rank);
        }
        last = best;
        buffer_printf(&nearest, "\"%.64s\", ", m->voices[best % m->voice_count]);
    }
    error_set("this model has no voice \"%.64s\"; give a name such as %sor a number from 0 to %d",
              voice, buffer_text(&nearest), m->voice_count - 1);
    buffer_free(&nearest);
    return UTTER_ENOTFOUND;
}

/* Many speakers are named by numbers that are not their indices. Names win, and "#" forces an
 * index. */
utter_status speech_find_voice(const speech_model *m, const char *voice, int *index)
{
    for (*index = 0; *index < m->voice_count; ++*index)
        if (strcmp(m->voices[*index], voice) == 0) return UTTER_OK;

    const char *number = voice + (*voice == '#');
    const size_t digits = strspn(number, "0123456789");
    *index = digits > 0 && digits < 9 && !number[digits] ? (int)strtol(number, NULL, 10) : -1;
    if (*index >= 0 && *index < MAX(1, m->voice_count)) return UTTER_OK;
    if (m->voice_count) return refuse(m, voice);
    return fail(UTTER_ENOTFOUND,
                "this model has one voice, and none named \"%.64s\"; leave the voice out, or "
                "choose another model",
                voice);
}
