/* The cloned voices of one family of models, in FOLDER/FAMILY/NAME.voice. The recordings are not
 * kept, so a voice that is deleted or replaced is first copied into FOLDER/FAMILY/deleted.
 *
 * Nothing about the folder is remembered, so replicas that share it always agree. */
#ifndef UTTER_SERVER_VOICE_FOLDER_H
#define UTTER_SERVER_VOICE_FOLDER_H

#include <limits.h>
#include <time.h>

#include "server/server.h"

typedef struct {
    const server_config *config; /* which has a folder of voices */
    const char *family;
} voice_folder;

typedef struct {
    char path[PATH_MAX];
    time_t made;
} voice_file;

/* If there is no such voice, it gives false, and the path that a new one would have. */
bool voice_folder_find(voice_folder f, const char *name, voice_file *file);

/* Calls `each`, unless that is NULL, in alphabetical order. Returns the number of voices. */
typedef void voice_visitor(void *user, const char *name, time_t made);
size_t voice_folder_list(voice_folder f, voice_visitor *each, void *user);

/* Fails if voice_folder_save() would refuse the name now. */
bool voice_folder_check(voice_folder f, const char *name, bool replaces, problem *p);

bool voice_folder_save(voice_folder f, const char *name, bool replaces, const utter_voice *voice,
                       problem *p);
bool voice_folder_delete(voice_folder f, const char *name, problem *p);

#endif
