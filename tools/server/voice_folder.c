#include "server/voice_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>
#include <unistd.h>

#include "server/names.h"

#define EXTENSION ".voice"
#define DELETED "deleted/"
enum { LONGEST_NAME = 100, MOST_DELETED = 10000 };

/* ---- Reading --------------------------------------------------------------------------------- */

/* Only such a name ever becomes part of a path. Its length counts when it is composed. */
static bool is_voice_name(const char *name)
{
    const size_t size = strlen(name);
    const spelling normal = composed(name);
    if (!*normal.text || (size > LONGEST_NAME && strlen(normal.text) > LONGEST_NAME)) return false;
    for (int32_t at = 0; at < (int32_t)size;) {
        const bool is_first = at == 0;
        UChar32 c;
        U8_NEXT((const uint8_t *)name, at, (int32_t)size, c);
        const bool is_letter = U_GET_GC_MASK(c) & (U_GC_L_MASK | U_GC_M_MASK | U_GC_N_MASK);
        if (!is_letter && (is_first || c > 0x7F || !strchr(" -_.", c))) return false;
    }
    return name[size - 1] != ' ';
}

static voice_file file_in(voice_folder f, const char *name, const char *ending)
{
    voice_file file = { .made = 0 };
    snprintf(file.path, sizeof file.path, "%s/%s/%s%s", f.config->voices, f.family, name, ending);
    return file;
}

/* The exact spelling goes first, since a folder may hold a voice under each. */
bool voice_folder_find(voice_folder f, const char *name, voice_file *file)
{
    if (!is_voice_name(name)) return false;
    const spelling apart = decomposed(name), joined = composed(name);
    const char *const spellings[] = { name, apart.text, joined.text };
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        struct stat facts;
        *file = file_in(f, spellings[i], EXTENSION);
        if (!*spellings[i] || stat(file->path, &facts) != 0 || !S_ISREG(facts.st_mode)) continue;
        file->made = facts.st_mtime;
        return true;
    }
    return false;
}

size_t voice_folder_list(voice_folder f, voice_visitor *each, void *user)
{
    voice_file file = file_in(f, "", "");
    struct dirent **entries;
    const int count = scandir(file.path, &entries, NULL, alphasort);
    size_t voices = 0;
    for (int i = 0; i < count; i++) {
        char *name = entries[i]->d_name, *extension = strrchr(name, '.');
        if (extension && strcmp(extension, EXTENSION) == 0) {
            *extension = '\0';
            const bool is_voice = voice_folder_find(f, name, &file);
            if (is_voice && each) each(user, name, file.made);
            voices += is_voice;
        }
        free(entries[i]);
    }
    if (count >= 0) free(entries);
    return voices;
}

bool voice_folder_check(voice_folder f, const char *name, bool replaces, problem *p)
{
    if (!is_voice_name(name))
        return invalid(p, "name",
                       "name must be up to %d bytes of letters and digits, with spaces, hyphens, "
                       "underscores and dots among them",
                       LONGEST_NAME);
    if (voice_folder_find(f, name, &(voice_file){ 0 }))
        return replaces ||
               refuse(p, BAD_REQUEST, "name", "voice_exists",
                      "there is a voice \"%s\"; choose another name, or send replace=true", name);

    const size_t count = voice_folder_list(f, NULL, NULL);
    return count < f.config->limits.voices ||
           refuse(p, BAD_REQUEST, NULL, "too_many_voices",
                  "there are %zu cloned voices; delete one, or raise the server's limit voices",
                  count);
}

/* ---- Keeping the old file -------------------------------------------------------------------- */

/* A folder that cannot be made is reported by the write that follows. */
static void make_folders(voice_file file)
{
    for (char *slash = file.path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(file.path, 0777);
    }
}

static size_t count_deleted(voice_folder f)
{
    const voice_file folder = file_in(f, DELETED, "");
    DIR *entries = opendir(folder.path);
    size_t count = 0;
    for (const struct dirent *e; entries && (e = readdir(entries));)
        count += e->d_name[0] != '.';
    if (entries) closedir(entries);
    return count;
}

/* Creates deleted/NAME.TIME.voice, with a number after the time if that is taken. */
static FILE *create_copy(voice_folder f, const char *name, voice_file *copy)
{
    char start[NAME_MAX + sizeof DELETED + 32], when[32], ending[32] = EXTENSION;
    strftime(when, sizeof when, "%Y%m%dT%H%M%SZ",
             gmtime_r(&(time_t){ time(NULL) }, &(struct tm){ 0 }));
    const spelling normal = composed(name);
    snprintf(start, sizeof start, DELETED "%s.%s", normal.text, when);
    for (int number = 2;; number++) {
        *copy = file_in(f, start, ending);
        make_folders(*copy);
        FILE *file = fopen(copy->path, "wbxe");
        if (file || errno != EEXIST) return file;
        snprintf(ending, sizeof ending, "_%d" EXTENSION, number);
    }
}

/* The copy is no more open to other users than the voice was. */
static bool copy_file(const char *path, FILE *to)
{
    FILE *from = fopen(path, "rbe");
    if (!from) return false;
    struct stat facts;
    if (fstat(fileno(from), &facts) == 0) fchmod(fileno(to), facts.st_mode & 0777);
    char block[4096];
    for (size_t size; (size = fread(block, 1, sizeof block, from)) > 0;)
        fwrite(block, 1, size, to);
    const bool ok = !ferror(from) && fflush(to) == 0 && !ferror(to) && fsync(fileno(to)) == 0;
    fclose(from);
    return ok;
}

/* It is copied and not moved, so that a voice that is being replaced is never missing. */
static bool keep_old_voice(voice_folder f, const char *name, const voice_file *old, problem *p)
{
    if (count_deleted(f) >= MOST_DELETED)
        return refuse(p, BAD_REQUEST, NULL, "too_many_voices",
                      "the server keeps %d deleted voices; ask its owner to clear some away",
                      MOST_DELETED);
    voice_file copy;
    FILE *to = create_copy(f, name, &copy);
    const bool is_kept = to && copy_file(old->path, to);
    const int cause = errno;
    if (to) fclose(to);
    if (to && !is_kept) unlink(copy.path);
    if (is_kept && !f.config->quiet) f.config->log("kept the old voice as %s", copy.path);
    return is_kept ||
           fault(p, "the old voice could not be kept (%s), so it stays; check its folder",
                 strerror(cause));
}

/* ---- Changing -------------------------------------------------------------------------------- */

/* Keeps other requests and replicas from changing the folder until the result is closed. */
static int lock_folder(voice_folder f)
{
    const voice_file folder = file_in(f, "", "");
    make_folders(folder);
    const int descriptor = open(folder.path, O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0) flock(descriptor, LOCK_EX);
    return descriptor;
}

static bool save(voice_folder f, const char *name, const utter_voice *voice, problem *p)
{
    voice_file file;
    if (voice_folder_find(f, name, &file) && !keep_old_voice(f, name, &file, p)) return false;
    if (utter_voice_save(voice, file.path) == UTTER_OK) return true;
    f.config->log("%s", utter_last_error());
    return fault(p, "the voice could not be saved; the server's log says why");
}

bool voice_folder_save(voice_folder f, const char *name, bool replaces, const utter_voice *voice,
                       problem *p)
{
    const int lock = lock_folder(f);
    const bool ok = voice_folder_check(f, name, replaces, p) && save(f, name, voice, p);
    if (lock >= 0) close(lock);
    return ok;
}

bool voice_folder_delete(voice_folder f, const char *name, problem *p)
{
    const int lock = lock_folder(f);
    voice_file file;
    const bool ok =
        !voice_folder_find(f, name, &file) ||
        (keep_old_voice(f, name, &file, p) &&
         (unlink(file.path) == 0 ||
          fault(p, "the voice could not be deleted (%s); check its folder", strerror(errno))));
    if (lock >= 0) close(lock);
    return ok;
}
