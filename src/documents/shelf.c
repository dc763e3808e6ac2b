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

#include "audio/format.h"
#include "base/hash.h"
#include "documents/edition.h"
#include "documents/shelf_upgrade.h"
#include "text/unicode.h"
#include "weights/json.h"

#define JOURNAL_FILE ".utter-book.journal"

enum { MANIFEST_VERSION = 2, TITLE_BYTES_IN_NAME = 80, MOST_TAG_BYTES = 2048 };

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

utter_format chapter_format(const char *name)
{
    utter_format f = UTTER_FORMAT_OPUS;
    while (f && !string_ends_with(name, format_extension(f)))
        f--;
    return f;
}

utter_status shelf_locate(shelf *s, const char *name)
{
    buffer_set_size(&s->path, 0);
    return buffer_printf(&s->path, "%s/%s", s->folder, name);
}

/* ---- Entries --------------------------------------------------------------------------------- */

typedef struct {
    char text[17];
} hexadecimal;

static hexadecimal hexadecimal_of(uint64_t number)
{
    hexadecimal digits;
    snprintf(digits.text, sizeof digits.text, "%016" PRIx64, number);
    return digits;
}

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static json_int_t number_of(const shelf *s, const char *name, const char *key)
{
    return json_integer_value(json_object_get(json_object_get(s->files, name), key));
}

/* Sets "bytes" and "checksum". False if the file cannot be read, or when out of memory. */
static bool describe_contents(json_t *entry, int fd)
{
    char block[1 << 16];
    uint64_t hash = HASH_START;
    off_t size = 0;
    ssize_t got;
    for (; (got = pread(fd, block, sizeof block, size)) > 0; size += got)
        hash_bytes(&hash, block, (size_t)got);
    return got == 0 &&
           json_object_update_new(entry, json_pack("{s:I, s:s}", "bytes", (json_int_t)size,
                                                   "checksum", hexadecimal_of(hash).text)) == 0;
}

static utter_status describe_file(const shelf *s, json_t *entry, const char *name)
{
    const int fd = openat(s->lock - 1, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    const bool is_read = fd >= 0 && describe_contents(entry, fd);
    const int error = errno;
    if (fd >= 0) close(fd);
    if (is_read) return UTTER_OK;
    return fail(UTTER_EIO, "cannot read %s/%s (%s); check the file", s->folder, name,
                strerror(error));
}

/* 0 for anything but a file. */
static json_int_t size_of(const shelf *s, const char *name)
{
    struct stat info;
    const bool is_there = !strchr(name, '/') && fstatat(s->lock - 1, name, &info, 0) == 0;
    return is_there && S_ISREG(info.st_mode) ? info.st_size : 0;
}

bool shelf_lists(const shelf *s, const char *name)
{
    return json_object_get(s->files, name) && size_of(s, name) > 0;
}

bool shelf_has(const shelf *s, const char *name, uint64_t fingerprint)
{
    const char *made_from = text_at(json_object_get(s->files, name), "fingerprint");
    return strcmp(made_from, hexadecimal_of(fingerprint).text) == 0 && size_of(s, name) > 0;
}

file_name shelf_find(const shelf *s, uint64_t fingerprint)
{
    file_name found;
    snprintf(found.text, sizeof found.text, "%s",
             text_at(s->sources, hexadecimal_of(fingerprint).text));
    return shelf_has(s, found.text, fingerprint) ? found : (file_name){ "" };
}

bool shelf_is_cut_short(const shelf *s, const char *name)
{
    return size_of(s, name) < number_of(s, name, "bytes") - MOST_TAG_BYTES;
}

static utter_status find_if_replaceable(const shelf *s, const char *name, bool *may_replace)
{
    struct stat info;
    const bool is_there = fstatat(s->lock - 1, name, &info, AT_SYMLINK_NOFOLLOW) == 0;
    *may_replace = !is_there && errno == ENOENT;
    const json_t *entry = json_object_get(s->files, name);
    if (!is_there || !entry || !S_ISREG(info.st_mode)) return UTTER_OK;
    *may_replace = info.st_size == 0;
    if (*may_replace || info.st_size != number_of(s, name, "bytes")) return UTTER_OK;

    json_t *now = json_object();
    const utter_status status = describe_file(s, now, name);
    *may_replace =
        status == UTTER_OK && strcmp(text_at(now, "checksum"), text_at(entry, "checksum")) == 0;
    json_decref(now);
    return status;
}

bool shelf_may_replace(const shelf *s, const char *name)
{
    bool may_replace;
    return find_if_replaceable(s, name, &may_replace) == UTTER_OK && may_replace;
}

utter_status shelf_require_room(const shelf *s, const char *name)
{
    bool may_replace;
    TRY(find_if_replaceable(s, name, &may_replace));
    if (may_replace) return UTTER_OK;
    return fail(UTTER_EINVAL,
                "%s/%s %s, and would be replaced; move or delete it, or choose another folder",
                s->folder, name,
                json_object_get(s->files, name) ? "has been changed since utter wrote it"
                                                : "is not listed as utter's");
}

bool shelf_doubts(const shelf *s, const char *name)
{
    return shelf_lists(s, name) && !*text_at(json_object_get(s->files, name), "checksum");
}

utter_status shelf_adopt(shelf *s, const char *name)
{
    if (!json_object_get(s->files, name) && json_object_set_new(s->files, name, json_object()))
        return fail_memory();
    return describe_file(s, json_object_get(s->files, name), name);
}

/* ---- The manifest ---------------------------------------------------------------------------- */

static utter_status read_manifest(shelf *s, int *version)
{
    TRY(shelf_locate(s, MANIFEST_FILE));
    if (access(s->path.data, F_OK) != 0) {
        s->manifest = json_pack("{s:i, s:{}}", "version", MANIFEST_VERSION, "files");
        if (!s->manifest) return fail_memory();
    } else if (json_file_read(s->path.data, &s->manifest) == UTTER_ENOMEM) {
        return UTTER_ENOMEM;
    }
    if (json_unpack(s->manifest, "{s:i, s:o}", "version", version, "files", &s->files) == 0 &&
        *version >= 1 && *version <= MANIFEST_VERSION && json_is_object(s->files))
        return UTTER_OK;
    return fail(UTTER_EFORMAT,
                "%s is damaged, or from a later utter; upgrade, or choose another folder",
                s->path.data);
}

/* A last line that was cut short is of a file that never got its name. */
static utter_status read_journal(shelf *s)
{
    TRY(shelf_locate(s, JOURNAL_FILE));
    FILE *file = fopen(s->path.data, "rbe");
    if (!file)
        return errno == ENOENT ? UTTER_OK
                               : fail(UTTER_EIO, "cannot read %s (%s); check the file",
                                      s->path.data, strerror(errno));
    int error = 0;
    for (json_t *line; (line = json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL));)
        error |= json_object_update_new(s->files, line);
    fclose(file);
    return error ? fail_memory() : UTTER_OK;
}

static void forget_missing_files(shelf *s)
{
    const char *name;
    const json_t *entry;
    void *next;
    json_object_foreach_safe(s->files, next, name,
                             entry) if (strchr(name, '/') ||
                                        faccessat(s->lock - 1, name, F_OK, 0) != 0)
        json_object_del(s->files, name);
}

static utter_status index_sources(shelf *s)
{
    if (!(s->sources = json_object())) return fail_memory();
    const char *name;
    const json_t *entry;
    json_object_foreach(s->files, name, entry)
        if (json_object_set_new(s->sources, text_at(entry, "fingerprint"), json_string(name)))
            return fail_memory();
    return UTTER_OK;
}

static bool has_sound(const shelf *s)
{
    const char *name;
    const json_t *entry;
    json_object_foreach(s->files, name, entry)
        if (chapter_format(name)) return true;
    return false;
}

static utter_status load(shelf *s, utter_book *book)
{
    int version;
    TRY(read_manifest(s, &version));
    TRY(read_journal(s));
    forget_missing_files(s);
    TRY(index_sources(s));

    const short_text title = quotation(text_at(s->manifest, "title"));
    const short_text author = quotation(text_at(s->manifest, "author"));
    bool is_same_book, may_be_same_book = false;
    if (version == 1) TRY(shelf_upgrade(s, text_at(s->manifest, "title"), book, &may_be_same_book));
    if (version == 1 && json_object_set_new(s->manifest, "upgraded", json_true()))
        return fail_memory();
    s->was_upgraded = json_is_true(json_object_get(s->manifest, "upgraded"));
    TRY(edition_update(s->manifest, book, &is_same_book));
    if (has_sound(s) && !is_same_book && !may_be_same_book)
        return fail(UTTER_EINVAL,
                    "%s holds another book, or much more of this one: \"%s\"%s%s; choose another "
                    "folder, or delete its chapters",
                    s->folder, title.text, *author.text ? " by " : "", author.text);
    return json_object_set_new(s->manifest, "version", json_integer(MANIFEST_VERSION))
               ? fail_memory()
               : UTTER_OK;
}

static utter_status open_folder(shelf *s, const char *folder)
{
    if (!(s->folder = strdup(folder))) return fail_memory();
    s->lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) + 1;
    if (!s->lock && errno == ENOTDIR)
        return fail(UTTER_EINVAL, "%s is a file; give a folder for the chapters", folder);
    return s->lock && access(folder, W_OK) == 0 ? UTTER_OK : output_failure(folder, errno);
}

utter_status shelf_open(shelf *s, const char *folder, utter_book *book)
{
    const bool is_new = mkdir(folder, 0777) == 0;
    if (!is_new && errno != EEXIST) return output_failure(folder, errno);
    TRY(open_folder(s, folder));
    if (flock(s->lock - 1, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return fail(UTTER_EIO,
                    "another utter is writing to %s; wait for it, or choose another folder",
                    folder);
    s->is_new = is_new;
    return load(s, book);
}

void shelf_close(shelf *s)
{
    if (s->is_new) rmdir(s->folder);
    if (s->journal) close(s->journal - 1);
    if (s->lock) close(s->lock - 1);
    json_decref(s->manifest);
    json_decref(s->sources);
    buffer_free(&s->path);
    free(s->folder);
}

utter_status shelf_list(const char *folder, buffer *paths)
{
    shelf s = { 0 };
    utter_status status = open_folder(&s, folder);
    if (status == UTTER_OK) status = read_manifest(&s, &(int){ 0 });
    if (status == UTTER_OK) status = read_journal(&s);
    const char *name;
    const json_t *entry;
    json_object_foreach(s.files, name, entry)
        if (status == UTTER_OK) status = buffer_printf(paths, "%s/%s%c", folder, name, 0);
    shelf_close(&s);
    return status;
}

/* Gives the file for the caller to free, in any case. */
static utter_status write_json(const char *path, const json_t *json, size_t flags,
                               output_file **file)
{
    TRY(output_file_open(path, file));
    char *text = json_dumps(json, flags | JSON_SORT_KEYS);
    if (!text) return fail_memory();
    const size_t size = strlen(text);
    text[size] = '\n';
    const utter_status status = output_file_append(*file, text, size + 1);
    free(text);
    return status;
}

/* What a writer that was killed can leave; see output_file.h. */
static void remove_leftovers(const shelf *s)
{
    DIR *folder = opendir(s->folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (output_file_is_abandoned(entry->d_name)) unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder) closedir(folder);
}

utter_status shelf_save(shelf *s)
{
    s->is_new = false;
    remove_leftovers(s);
    forget_missing_files(s);
    TRY(shelf_locate(s, MANIFEST_FILE));
    output_file *file;
    utter_status status = write_json(s->path.data, s->manifest, JSON_INDENT(1), &file);
    if (status == UTTER_OK) status = output_file_commit(file);
    output_file_free(file);
    TRY(status);

    if (s->journal) close(s->journal - 1);
    s->journal = 0;
    const bool is_gone = unlinkat(s->lock - 1, JOURNAL_FILE, 0) == 0 || errno == ENOENT;
    return is_gone ? UTTER_OK : output_failure(s->folder, errno);
}

static utter_status append_to_journal(shelf *s, const json_t *line)
{
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC;
    if (!s->journal) s->journal = openat(s->lock - 1, JOURNAL_FILE, flags, 0666) + 1;
    if (!s->journal) return output_failure(s->folder, errno);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", s->journal - 1);
    output_file *file;
    const utter_status status = write_json(path, line, 0, &file);
    const int error = errno;
    output_file_free(file);
    if (status != UTTER_OK) return status == UTTER_EIO ? output_failure(s->folder, error) : status;
    return fsync(s->journal - 1) == 0 || errno == EINVAL ? UTTER_OK
                                                         : output_failure(s->folder, errno);
}

/* ---- Changing files -------------------------------------------------------------------------- */

static utter_status replace(shelf *s, const char *name, output_file *file, json_t *line)
{
    if (!line) return fail_memory();
    if (!describe_contents(json_object_get(line, name), output_file_descriptor(file)))
        return output_failure(name, errno);
    TRY(shelf_require_room(s, name)); /* again, since a book takes hours */
    if (unlinkat(s->lock - 1, name, 0) != 0 && errno != ENOENT) return output_failure(name, errno);
    TRY(append_to_journal(s, line));
    return json_object_update(s->files, line) ? fail_memory() : output_file_commit(file);
}

utter_status shelf_put(shelf *s, const char *name, output_file *file, uint64_t fingerprint,
                       uint64_t milliseconds)
{
    json_t *line =
        json_pack("{s:{s:s, s:I}}", name, "fingerprint", hexadecimal_of(fingerprint).text,
                  "milliseconds", (json_int_t)milliseconds);
    const utter_status status = replace(s, name, file, line);
    json_decref(line);
    return status;
}

utter_status shelf_copy(shelf *s, const char *from, const char *to, const char *track)
{
    const char *fingerprint = text_at(json_object_get(s->files, from), "fingerprint");
    output_file *file;
    TRY(shelf_locate(s, to));
    TRY(output_file_open(s->path.data, &file));
    utter_status status = shelf_locate(s, from);
    if (status == UTTER_OK) status = copy_with_track(s->path.data, file, track);
    if (status == UTTER_OK)
        status = shelf_put(s, to, file, strtoull(fingerprint, NULL, 16),
                           (uint64_t)number_of(s, from, "milliseconds"));
    output_file_free(file);
    return status;
}

static const char *past_number(const char *name)
{
    return name + strspn(name, "0123456789");
}

utter_status shelf_check_loss(const shelf *s, const utter_book *book, const char *extension,
                              const uint64_t *fingerprints)
{
    json_t *wanted = json_object(); /* a set of titles and fingerprints */
    int error = 0;
    const utter_chapter *c;
    for (size_t i = 0; (c = utter_book_chapter_at(book, i)); i++) {
        const file_name name = chapter_file_name(c, extension);
        error |= json_object_set_new(wanted, past_number(name.text), json_true());
        error |= json_object_set_new(wanted, hexadecimal_of(fingerprints[i]).text, json_true());
    }
    double total = 0, lost = 0;
    const char *name;
    const json_t *entry;
    json_object_foreach(s->files, name, entry) {
        if (!string_ends_with(name, extension)) continue;
        const double time = (double)number_of(s, name, "milliseconds");
        total += time;
        if (!json_object_get(wanted, past_number(name)) &&
            !json_object_get(wanted, text_at(entry, "fingerprint")) && shelf_may_replace(s, name))
            lost += time;
    }
    json_decref(wanted);
    if (error) return fail_memory();
    if (lost <= total / 2) return UTTER_OK;
    return fail(UTTER_EINVAL,
                "most of the sound in %s is of chapters that this book lacks, and would be "
                "deleted; choose another folder, or delete those chapters",
                s->folder);
}

/* Whether one of the book's chapters has that file's number and title. */
static bool is_current(const utter_book *book, const char *name)
{
    const utter_chapter *c = utter_book_chapter_at(book, strtoul(name, NULL, 10) - 1);
    const char *extension = strrchr(name, '.');
    return c && extension && strcmp(name, chapter_file_name(c, extension).text) == 0;
}

void shelf_tidy(shelf *s, const utter_book *book, const char *extension)
{
    const char *name;
    const json_t *entry;
    json_object_foreach(s->files, name, entry) {
        if (string_ends_with(name, extension) && !is_current(book, name) &&
            shelf_may_replace(s, name))
            unlinkat(s->lock - 1, name, 0);
    }
}

/* A run of part of a new edition leaves other chapters under their old numbers. Gives those files'
 * names by what follows the number, or null where two have the same. NULL when out of memory. */
static json_t *index_old_numbers(const shelf *s, const utter_book *book)
{
    json_t *names = json_object();
    int error = 0;
    const char *name;
    const json_t *entry;
    json_object_foreach(s->files, name, entry) {
        if (is_current(book, name)) continue;
        const bool is_twin = json_object_get(names, past_number(name));
        error |= json_object_set_new(names, past_number(name),
                                     is_twin ? json_null() : json_string(name));
    }
    if (error) json_decref(names);
    return error ? NULL : names;
}

static utter_status list_chapter(const shelf *s, const utter_chapter *c, utter_format wanted,
                                 const json_t *old_numbers, buffer *list)
{
    const utter_format formats[] = { wanted, UTTER_FORMAT_MP3, UTTER_FORMAT_OPUS, UTTER_FORMAT_FLAC,
                                     UTTER_FORMAT_WAV };
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const file_name own = chapter_file_name(c, format_extension(formats[i]));
        const bool may_be_old = !c->is_selected && !shelf_lists(s, own.text);
        const char *name = may_be_old ? text_at(old_numbers, past_number(own.text)) : own.text;
        if (!shelf_lists(s, name)) continue;
        const uint64_t milliseconds = (uint64_t)number_of(s, name, "milliseconds");
        return buffer_printf(list, "#EXTINF:%" PRIu64 ",%s\n%s\n", DIV_UP(milliseconds, 1000),
                             c->title, name);
    }
    return UTTER_OK;
}

utter_status shelf_write_playlist(shelf *s, const utter_book *book, utter_format format,
                                  bool *is_written)
{
    TRY(find_if_replaceable(s, PLAYLIST_FILE, is_written));
    if (!*is_written) return UTTER_OK;
    output_file *file;
    TRY(shelf_locate(s, PLAYLIST_FILE));
    TRY(output_file_open(s->path.data, &file));
    buffer list = { 0 };
    json_t *old_numbers = index_old_numbers(s, book);
    utter_status status = old_numbers
                              ? buffer_printf(&list, PLAYLIST_HEADING, utter_book_title(book))
                              : fail_memory();
    const utter_chapter *c;
    for (size_t i = 0; status == UTTER_OK && (c = utter_book_chapter_at(book, i)); i++)
        status = list_chapter(s, c, format, old_numbers, &list);
    if (status == UTTER_OK) status = output_file_append(file, list.data, list.size);
    if (status == UTTER_OK) status = shelf_put(s, PLAYLIST_FILE, file, 0, 0);
    json_decref(old_numbers);
    buffer_free(&list);
    output_file_free(file);
    return status;
}
