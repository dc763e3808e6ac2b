#include "documents/shelf.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audio/output_file.h"
#include "text/unicode.h"
#include "weights/json.h"

#define RECORD_FILE ".utter-book.json"
#define PLAYLIST_FILE "playlist.m3u"

enum { RECORD_VERSION = 1, TITLE_BYTES_IN_NAME = 80 };

file_name chapter_file_name(const utter_chapter *chapter, const char *extension)
{
    file_name name;
    size_t size = (size_t)snprintf(name.text, sizeof name.text, "%03u", chapter->number);
    bool spaced = true;
    for (const char *p = chapter->title; *p && size < TITLE_BYTES_IN_NAME;) {
        const UChar32 c = unicode_next(&p);
        const bool is_kept = unicode_is(c, U_GC_L_MASK | U_GC_M_MASK | U_GC_N_MASK) ||
                             (!spaced && unicode_among(c, U"-'’,"));
        if (is_kept && spaced) name.text[size++] = ' ';
        if (is_kept) U8_APPEND_UNSAFE(name.text, size, c);
        spaced = !is_kept;
    }
    snprintf(name.text + size, sizeof name.text - size, "%s", extension);
    return name;
}

utter_status shelf_locate(shelf *s, const char *name)
{
    buffer_set_size(&s->path, 0);
    return buffer_printf(&s->path, "%s/%s", s->folder, name);
}

static utter_status write_file(shelf *s, const char *name, const char *text)
{
    output_file *file;
    TRY(shelf_locate(s, name));
    TRY(output_file_open(s->path.data, &file));
    utter_status status = output_file_append(file, text, strlen(text));
    if (status == UTTER_OK) status = output_file_commit(file);
    output_file_free(file);
    return status;
}

static utter_status save_record(shelf *s)
{
    char *text = json_dumps(s->record, JSON_INDENT(1) | JSON_SORT_KEYS);
    const utter_status status = text ? write_file(s, RECORD_FILE, text) : fail_memory();
    free(text);
    return status;
}

static utter_status load_record(shelf *s, const char *title)
{
    TRY(shelf_locate(s, RECORD_FILE));
    if (access(s->path.data, F_OK) != 0)
        s->record =
            json_pack("{s:i, s:s, s:{}}", "version", RECORD_VERSION, "title", title, "files");
    else if (json_file_read(s->path.data, &s->record) == UTTER_ENOMEM)
        return UTTER_ENOMEM;

    int version = 0;
    const char *owner = "";
    if (json_unpack(s->record, "{s:i, s:s, s:o}", "version", &version, "title", &owner, "files",
                    &s->files) ||
        version != RECORD_VERSION || !json_is_object(s->files))
        return fail(UTTER_EFORMAT,
                    "%s is damaged, or from a later utter; delete it to make the book anew",
                    s->path.data);
    if (strcmp(owner, title) == 0) return UTTER_OK;
    return fail(UTTER_EINVAL,
                "%s holds another book, \"%.100s\"; choose another folder, or delete " RECORD_FILE
                " there",
                s->folder, owner);
}

/* What a writer that was killed can leave; see output_file.h. */
static void remove_leftovers(const shelf *s)
{
    DIR *folder = opendir(s->folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (output_file_is_abandoned(entry->d_name)) unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder) closedir(folder);
}

utter_status shelf_open(shelf *s, const char *folder, const char *title)
{
    if (!(s->folder = strdup(folder))) return fail_memory();
    if (mkdir(folder, 0777) != 0 && errno != EEXIST) return output_failure(folder, errno);
    s->lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) + 1;
    if (!s->lock && errno == ENOTDIR)
        return fail(UTTER_EINVAL, "%s is a file; give a folder for the chapters", folder);
    if (!s->lock) return output_failure(folder, errno);
    if (flock(s->lock - 1, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return fail(UTTER_EIO,
                    "another utter is writing to %s; wait for it, or choose another folder",
                    folder);
    remove_leftovers(s);
    return load_record(s, title);
}

void shelf_close(shelf *s)
{
    if (s->lock) close(s->lock - 1);
    json_decref(s->record);
    buffer_free(&s->path);
    free(s->folder);
}

static json_int_t size_of(const shelf *s, const char *name)
{
    struct stat info;
    return !strchr(name, '/') && fstatat(s->lock - 1, name, &info, 0) == 0 ? info.st_size : -1;
}

static bool is_intact(const shelf *s, const char *name)
{
    const json_t *bytes = json_object_get(json_object_get(s->files, name), "bytes");
    return bytes && json_integer_value(bytes) == size_of(s, name);
}

bool shelf_has(const shelf *s, const char *name, uint64_t fingerprint)
{
    const char *made_from =
        json_string_value(json_object_get(json_object_get(s->files, name), "fingerprint"));
    return made_from && strtoull(made_from, NULL, 16) == fingerprint && is_intact(s, name);
}

file_name shelf_find(const shelf *s, uint64_t fingerprint)
{
    file_name found = { "" };
    const char *name;
    const json_t *entry;
    json_object_foreach(s->files, name, entry)
        if (shelf_has(s, name, fingerprint)) snprintf(found.text, sizeof found.text, "%s", name);
    return found;
}

uint64_t shelf_milliseconds(const shelf *s, const char *name)
{
    return (uint64_t)json_integer_value(
        json_object_get(json_object_get(s->files, name), "milliseconds"));
}

utter_status shelf_strike(shelf *s, const char *name)
{
    return json_object_del(s->files, name) == 0 ? save_record(s) : UTTER_OK;
}

utter_status shelf_enter(shelf *s, const char *name, uint64_t fingerprint, uint64_t milliseconds)
{
    char digits[17];
    snprintf(digits, sizeof digits, "%016" PRIx64, fingerprint);
    json_t *entry = json_pack("{s:s, s:I, s:I}", "fingerprint", digits, "bytes", size_of(s, name),
                              "milliseconds", (json_int_t)milliseconds);
    return json_object_set_new(s->files, name, entry) ? fail_memory() : save_record(s);
}

utter_status shelf_tidy(shelf *s, const utter_book *book, const char *extension)
{
    const size_t before = json_object_size(s->files);
    const char *name;
    const json_t *entry;
    void *next;
    json_object_foreach_safe(s->files, next, name, entry)
    {
        const utter_chapter *c = utter_book_chapter_at(book, strtoul(name, NULL, 10) - 1);
        if (!string_ends_with(name, extension) ||
            (c && strcmp(name, chapter_file_name(c, extension).text) == 0))
            continue;
        if (is_intact(s, name)) unlinkat(s->lock - 1, name, 0);
        json_object_del(s->files, name);
    }
    return json_object_size(s->files) < before ? save_record(s) : UTTER_OK;
}

utter_status shelf_write_playlist(shelf *s, const utter_book *book, const char *extension)
{
    buffer list = { 0 };
    utter_status status = buffer_printf(&list, "#EXTM3U\n#PLAYLIST:%s\n", utter_book_title(book));
    const utter_chapter *c;
    for (size_t i = 0; status == UTTER_OK && (c = utter_book_chapter_at(book, i)); i++) {
        const file_name name = chapter_file_name(c, extension);
        if (is_intact(s, name.text))
            status =
                buffer_printf(&list, "#EXTINF:%" PRIu64 ",%s\n%s\n",
                              DIV_UP(shelf_milliseconds(s, name.text), 1000), c->title, name.text);
    }
    if (status == UTTER_OK) status = write_file(s, PLAYLIST_FILE, list.data);
    buffer_free(&list);
    return status;
}
