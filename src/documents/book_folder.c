#include "documents/book_folder.h"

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

#include "audio/files/writer.h"
#include "base/hash.h"
#include "base/input_file.h"
#include "documents/book.h"
#include "documents/book_identity.h"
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
    utter_format format = UTTER_FORMAT_OPUS;
    while (format && !string_ends_with(name, format_extension(format)))
        format--;
    return format;
}

utter_status book_folder_locate(book_folder *f, const char *name)
{
    buffer_set_size(&f->path, 0);
    return buffer_printf(&f->path, "%s/%s", f->directory, name);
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

static json_int_t number_of(const book_folder *f, const char *name, const char *key)
{
    return json_integer_value(json_object_get(json_object_get(f->files, name), key));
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

static utter_status describe_file(const book_folder *f, json_t *entry, const char *name)
{
    const int fd = openat(f->lock - 1, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    const bool is_read = fd >= 0 && describe_contents(entry, fd);
    const int error = errno;
    if (fd >= 0) close(fd);
    if (is_read) return UTTER_OK;
    return fail(UTTER_EIO, "cannot read %s/%s (%s); check the file", f->directory, name,
                strerror(error));
}

/* 0 for anything but a file. */
static json_int_t size_of(const book_folder *f, const char *name)
{
    struct stat info;
    const bool is_there = !strchr(name, '/') && fstatat(f->lock - 1, name, &info, 0) == 0;
    return is_there && S_ISREG(info.st_mode) ? info.st_size : 0;
}

bool book_folder_lists(const book_folder *f, const char *name)
{
    return json_object_get(f->files, name) && size_of(f, name) > 0;
}

bool book_folder_has(const book_folder *f, const char *name, uint64_t fingerprint)
{
    const char *made_from = text_at(json_object_get(f->files, name), "fingerprint");
    return strcmp(made_from, hexadecimal_of(fingerprint).text) == 0 && size_of(f, name) > 0;
}

file_name book_folder_find(const book_folder *f, uint64_t fingerprint)
{
    file_name found;
    snprintf(found.text, sizeof found.text, "%s",
             text_at(f->sources, hexadecimal_of(fingerprint).text));
    return book_folder_has(f, found.text, fingerprint) ? found : (file_name){ "" };
}

bool book_folder_is_cut_short(const book_folder *f, const char *name)
{
    const json_int_t tags =
        MOST_TAG_BYTES + (json_int_t)f->cover_size * 3 / 2; /* Opus has base64. */
    return size_of(f, name) < number_of(f, name, "bytes") - tags;
}

bool book_folder_lacks_cover(const book_folder *f, const char *name)
{
    const char *cover = text_at(json_object_get(f->files, name), "cover");
    return f->cover_size && strcmp(cover, hexadecimal_of(f->cover_checksum).text) != 0;
}

static utter_status find_if_replaceable(const book_folder *f, const char *name, bool *may_replace)
{
    struct stat info;
    const bool is_there = fstatat(f->lock - 1, name, &info, AT_SYMLINK_NOFOLLOW) == 0;
    *may_replace = !is_there && errno == ENOENT;
    const json_t *entry = json_object_get(f->files, name);
    if (!is_there || !entry || !S_ISREG(info.st_mode)) return UTTER_OK;
    *may_replace = info.st_size == 0;
    if (*may_replace || info.st_size != number_of(f, name, "bytes")) return UTTER_OK;

    json_t *now = json_object();
    const utter_status status = describe_file(f, now, name);
    *may_replace =
        status == UTTER_OK && strcmp(text_at(now, "checksum"), text_at(entry, "checksum")) == 0;
    json_decref(now);
    return status;
}

bool book_folder_may_replace(const book_folder *f, const char *name)
{
    bool may_replace;
    return find_if_replaceable(f, name, &may_replace) == UTTER_OK && may_replace;
}

utter_status book_folder_require_room(const book_folder *f, const char *name)
{
    bool may_replace;
    TRY(find_if_replaceable(f, name, &may_replace));
    if (may_replace) return UTTER_OK;
    return fail(UTTER_EINVAL,
                "%s/%s %s, and would be replaced; move or delete it, or choose another folder",
                f->directory, name,
                json_object_get(f->files, name) ? "has been changed since utter wrote it"
                                                : "is not listed as utter's");
}

bool book_folder_doubts(const book_folder *f, const char *name)
{
    return book_folder_lists(f, name) && !*text_at(json_object_get(f->files, name), "checksum");
}

utter_status book_folder_adopt(book_folder *f, const char *name)
{
    if (!json_object_get(f->files, name) && json_object_set_new(f->files, name, json_object()))
        return fail_memory();
    return describe_file(f, json_object_get(f->files, name), name);
}

/* ---- The manifest ---------------------------------------------------------------------------- */

static utter_status read_manifest(book_folder *f)
{
    TRY(book_folder_locate(f, MANIFEST_FILE));
    if (access(f->path.data, F_OK) != 0) {
        f->manifest = json_pack("{s:i, s:{}}", "version", MANIFEST_VERSION, "files");
        if (!f->manifest) return fail_memory();
    } else if (json_file_read(f->path.data, &f->manifest) == UTTER_ENOMEM) {
        return UTTER_ENOMEM;
    }
    if (json_unpack(f->manifest, "{s:i, s:o}", "version", &f->version, "files", &f->files) == 0 &&
        f->version >= 1 && f->version <= MANIFEST_VERSION && json_is_object(f->files))
        return UTTER_OK;
    return fail(UTTER_EFORMAT,
                "%s is damaged, or from a later utter; upgrade, or choose another folder",
                f->path.data);
}

/* A last line that was cut short is of a file that never got its name. */
static utter_status read_journal(book_folder *f)
{
    TRY(book_folder_locate(f, JOURNAL_FILE));
    FILE *file = fopen(f->path.data, "rbe");
    if (!file)
        return errno == ENOENT ? UTTER_OK
                               : fail(UTTER_EIO, "cannot read %s (%s); check the file",
                                      f->path.data, strerror(errno));
    int error = 0;
    for (json_t *line; (line = json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL));)
        error |= json_object_update_new(f->files, line);
    fclose(file);
    return error ? fail_memory() : UTTER_OK;
}

static void forget_missing_files(book_folder *f)
{
    const char *name;
    const json_t *entry;
    void *next;
    json_object_foreach_safe(f->files, next, name,
                             entry) if (strchr(name, '/') ||
                                        faccessat(f->lock - 1, name, F_OK, 0) != 0)
        json_object_del(f->files, name);
}

static utter_status index_sources(book_folder *f)
{
    if (!(f->sources = json_object())) return fail_memory();
    const char *name;
    const json_t *entry;
    json_object_foreach(f->files, name, entry)
        if (json_object_set_new(f->sources, text_at(entry, "fingerprint"), json_string(name)))
            return fail_memory();
    return UTTER_OK;
}

static bool has_sound(const book_folder *f)
{
    const char *name;
    const json_t *entry;
    json_object_foreach(f->files, name, entry)
        if (chapter_format(name)) return true;
    return false;
}

const char *book_folder_title(const book_folder *f)
{
    return text_at(f->manifest, "title");
}

utter_status book_folder_assign(book_folder *f, utter_book *book, bool may_be_same_book)
{
    const short_text title = quotation(book_folder_title(f));
    const short_text author = quotation(text_at(f->manifest, "author"));
    if (f->version == 1 && json_object_set_new(f->manifest, "upgraded", json_true()))
        return fail_memory();
    f->was_upgraded = json_is_true(json_object_get(f->manifest, "upgraded"));
    bool is_same_book;
    TRY(book_identity_update(f->manifest, book, &is_same_book));
    if (has_sound(f) && !is_same_book && !may_be_same_book)
        return fail(UTTER_EINVAL,
                    "%s holds another book, or much more of this one: \"%s\"%s%s; choose another "
                    "folder, or delete its chapters",
                    f->directory, title.text, *author.text ? " by " : "", author.text);
    return json_object_set_new(f->manifest, "version", json_integer(MANIFEST_VERSION))
               ? fail_memory()
               : UTTER_OK;
}

static utter_status open_folder(const char *folder, int *lock)
{
    *lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) + 1;
    if (!*lock && errno == ENOTDIR)
        return fail(UTTER_EINVAL, "%s is a file; give a folder for the chapters", folder);
    return *lock && access(folder, W_OK) == 0 ? UTTER_OK : output_failure(folder, errno);
}

utter_status folder_make_and_lock(const char *folder, int *lock, bool *is_new)
{
    const bool was_made = mkdir(folder, 0777) == 0;
    if (!was_made && errno != EEXIST) return output_failure(folder, errno);
    TRY(open_folder(folder, lock));
    if (flock(*lock - 1, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(*lock - 1);
        *lock = 0;
        return fail(UTTER_EIO, "another utter is writing to %s; wait for it, or write elsewhere",
                    folder);
    }
    *is_new = was_made;
    return UTTER_OK;
}

utter_status book_folder_open(book_folder *f, const char *folder)
{
    if (!(f->directory = strdup(folder))) return fail_memory();
    TRY(folder_make_and_lock(folder, &f->lock, &f->is_new));
    TRY(read_manifest(f));
    TRY(read_journal(f));
    forget_missing_files(f);
    return index_sources(f);
}

void book_folder_close(book_folder *f)
{
    if (f->is_new) rmdir(f->directory);
    if (f->journal) close(f->journal - 1);
    if (f->lock) close(f->lock - 1);
    json_decref(f->manifest);
    json_decref(f->sources);
    buffer_free(&f->path);
    free(f->directory);
}

utter_status book_folder_list(const char *folder, buffer *paths)
{
    book_folder f = { .directory = strdup(folder) };
    utter_status status = f.directory ? open_folder(folder, &f.lock) : fail_memory();
    if (status == UTTER_OK) status = read_manifest(&f);
    if (status == UTTER_OK) status = read_journal(&f);
    const char *name;
    const json_t *entry;
    json_object_foreach(f.files, name, entry)
        if (status == UTTER_OK) status = buffer_printf(paths, "%s/%s%c", folder, name, 0);
    book_folder_close(&f);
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
static void remove_leftovers(const book_folder *f)
{
    DIR *folder = opendir(f->directory);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (output_file_is_abandoned(entry->d_name)) unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder) closedir(folder);
}

utter_status book_folder_save(book_folder *f)
{
    f->is_new = false;
    remove_leftovers(f);
    forget_missing_files(f);
    TRY(book_folder_locate(f, MANIFEST_FILE));
    output_file *file;
    utter_status status = write_json(f->path.data, f->manifest, JSON_INDENT(1), &file);
    if (status == UTTER_OK) status = output_file_commit(file);
    output_file_free(file);
    TRY(status);

    if (f->journal) close(f->journal - 1);
    f->journal = 0;
    const bool is_gone = unlinkat(f->lock - 1, JOURNAL_FILE, 0) == 0 || errno == ENOENT;
    return is_gone ? UTTER_OK : output_failure(f->directory, errno);
}

static utter_status append_to_journal(book_folder *f, const json_t *line)
{
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC;
    if (!f->journal) f->journal = openat(f->lock - 1, JOURNAL_FILE, flags, 0666) + 1;
    if (!f->journal) return output_failure(f->directory, errno);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", f->journal - 1);
    output_file *file;
    const utter_status status = write_json(path, line, 0, &file);
    const int error = errno;
    output_file_free(file);
    if (status != UTTER_OK)
        return status == UTTER_EIO ? output_failure(f->directory, error) : status;
    return fsync(f->journal - 1) == 0 || errno == EINVAL ? UTTER_OK
                                                         : output_failure(f->directory, errno);
}

/* ---- Changing files -------------------------------------------------------------------------- */

static utter_status replace(book_folder *f, const char *name, output_file *file, json_t *line)
{
    if (!line) return fail_memory();
    if (!describe_contents(json_object_get(line, name), output_file_descriptor(file)))
        return output_failure(name, errno);
    TRY(book_folder_require_room(f, name)); /* again, since a book takes hours */
    if (unlinkat(f->lock - 1, name, 0) != 0 && errno != ENOENT) return output_failure(name, errno);
    TRY(append_to_journal(f, line));
    return json_object_update(f->files, line) ? fail_memory() : output_file_commit(file);
}

utter_status book_folder_put(book_folder *f, const char *name, output_file *file,
                             uint64_t fingerprint, uint64_t milliseconds)
{
    const hexadecimal cover = hexadecimal_of(f->cover_checksum);
    json_t *line =
        json_pack("{s:{s:s, s:I, s:s*}}", name, "fingerprint", hexadecimal_of(fingerprint).text,
                  "milliseconds", (json_int_t)milliseconds, "cover",
                  f->cover_size && chapter_format(name) ? cover.text : NULL);
    const utter_status status = replace(f, name, file, line);
    json_decref(line);
    return status;
}

static utter_status copy_file(const char *from, const audio_tags *tags, output_file *to)
{
    if (chapter_format(from)) return audio_copy_with_tags(from, chapter_format(from), tags, to);
    input_file *in;
    TRY(input_file_open(from, NULL, &in));
    const utter_status status = input_file_pour(in, 0, in->size, output_file_sink, to);
    input_file_free(in);
    return status;
}

utter_status book_folder_copy(book_folder *f, const char *from, const char *to,
                              const audio_tags *tags)
{
    const char *fingerprint = text_at(json_object_get(f->files, from), "fingerprint");
    output_file *file;
    TRY(book_folder_locate(f, to));
    TRY(output_file_open(f->path.data, &file));
    utter_status status = book_folder_locate(f, from);
    if (status == UTTER_OK) status = copy_file(f->path.data, tags, file);
    if (status == UTTER_OK)
        status = book_folder_put(f, to, file, strtoull(fingerprint, NULL, 16),
                                 (uint64_t)number_of(f, from, "milliseconds"));
    output_file_free(file);
    return status;
}

static const char *past_number(const char *name)
{
    return name + strspn(name, "0123456789");
}

utter_status book_folder_check_loss(const book_folder *f, const utter_book *book,
                                    const char *extension, const uint64_t *fingerprints)
{
    json_t *wanted = json_object(); /* a set of titles and fingerprints */
    int error = 0;
    const utter_chapter *c;
    for (size_t i = 0; (c = utter_book_chapter_at(book, i)); i++) {
        const file_name name = chapter_file_name(c, extension);
        error |= json_object_set_new(wanted, past_number(name.text), json_true());
        error |= json_object_set_new(wanted, hexadecimal_of(fingerprints[i]).text, json_true());
    }
    const utter_book by_files = book_by_files(book); /* A file may now be part of a chapter. */
    for (size_t i = 0; (c = utter_book_chapter_at(&by_files, i)); i++)
        error |= json_object_set_new(wanted, past_number(chapter_file_name(c, extension).text),
                                     json_true());
    double total = 0, lost = 0;
    const char *name;
    const json_t *entry;
    json_object_foreach(f->files, name, entry) {
        if (!string_ends_with(name, extension)) continue;
        const double time = (double)number_of(f, name, "milliseconds");
        total += time;
        if (!json_object_get(wanted, past_number(name)) &&
            !json_object_get(wanted, text_at(entry, "fingerprint")) &&
            book_folder_may_replace(f, name))
            lost += time;
    }
    json_decref(wanted);
    if (error) return fail_memory();
    if (lost <= total / 2) return UTTER_OK;
    return fail(UTTER_EINVAL,
                "most of the sound in %s is of chapters that this book lacks, and would be "
                "deleted; choose another folder, or delete those chapters",
                f->directory);
}

/* Whether one of the book's chapters has that file's number and title. */
static bool is_current(const utter_book *book, const char *name)
{
    const utter_chapter *c = utter_book_chapter_at(book, strtoul(name, NULL, 10) - 1);
    const char *extension = strrchr(name, '.');
    return c && extension && strcmp(name, chapter_file_name(c, extension).text) == 0;
}

void book_folder_tidy(book_folder *f, const utter_book *book, const char *extension)
{
    const char *name;
    const json_t *entry;
    json_object_foreach(f->files, name, entry) {
        if (string_ends_with(name, extension) && !is_current(book, name) &&
            book_folder_may_replace(f, name))
            unlinkat(f->lock - 1, name, 0);
    }
}

/* A run of part of a new edition leaves other chapters under their old numbers. Gives those files'
 * names by what follows the number, or null where two have the same. NULL when out of memory. */
static json_t *index_old_numbers(const book_folder *f, const utter_book *book)
{
    json_t *names = json_object();
    int error = 0;
    const char *name;
    const json_t *entry;
    json_object_foreach(f->files, name, entry) {
        if (is_current(book, name)) continue;
        const bool is_twin = json_object_get(names, past_number(name));
        error |= json_object_set_new(names, past_number(name),
                                     is_twin ? json_null() : json_string(name));
    }
    if (error) json_decref(names);
    return error ? NULL : names;
}

static utter_status list_chapter(const book_folder *f, const utter_chapter *c, utter_format wanted,
                                 const json_t *old_numbers, buffer *list)
{
    const utter_format formats[] = { wanted, UTTER_FORMAT_MP3, UTTER_FORMAT_OPUS, UTTER_FORMAT_FLAC,
                                     UTTER_FORMAT_WAV };
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const file_name own = chapter_file_name(c, format_extension(formats[i]));
        const bool may_be_old = !c->is_selected && !book_folder_lists(f, own.text);
        const char *name = may_be_old ? text_at(old_numbers, past_number(own.text)) : own.text;
        if (!book_folder_lists(f, name)) continue;
        const uint64_t milliseconds = (uint64_t)number_of(f, name, "milliseconds");
        return buffer_printf(list, "#EXTINF:%" PRIu64 ",%s\n%s\n", DIV_UP(milliseconds, 1000),
                             c->title, name);
    }
    return UTTER_OK;
}

utter_status book_folder_write_playlist(book_folder *f, const utter_book *book, utter_format format,
                                        bool *is_written)
{
    TRY(find_if_replaceable(f, PLAYLIST_FILE, is_written));
    if (!*is_written) return UTTER_OK;
    output_file *file;
    TRY(book_folder_locate(f, PLAYLIST_FILE));
    TRY(output_file_open(f->path.data, &file));
    buffer list = { 0 };
    json_t *old_numbers = index_old_numbers(f, book);
    utter_status status = old_numbers
                              ? buffer_printf(&list, PLAYLIST_HEADING, utter_book_title(book))
                              : fail_memory();
    const utter_chapter *c;
    for (size_t i = 0; status == UTTER_OK && (c = utter_book_chapter_at(book, i)); i++)
        status = list_chapter(f, c, format, old_numbers, &list);
    if (status == UTTER_OK) status = output_file_append(file, list.data, list.size);
    if (status == UTTER_OK) status = book_folder_put(f, PLAYLIST_FILE, file, 0, 0);
    json_decref(old_numbers);
    buffer_free(&list);
    output_file_free(file);
    return status;
}
