#include "documents/zip_reader.h"

#include <fcntl.h>
#include <libxml/uri.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "documents/encoding.h"
#include "documents/entities.h"

enum { LONGEST_NAME = 1024 }; /* Each link of a member starts from that member's name. */

static utter_status refuse(const zip_reader *a, const char *name, zip_error_t *error)
{
    switch (zip_error_code_zip(error)) {
    case ZIP_ER_MEMORY: return fail_memory();
    case ZIP_ER_NOZIP:
        return fail(UTTER_EFORMAT,
                    "%s is not an EPUB or a DOCX, or is cut short: it is not a whole zip file; "
                    "download or export it again",
                    a->path);
    case ZIP_ER_NOPASSWD:
    case ZIP_ER_ENCRNOTSUPP:
        return fail(UTTER_EUNSUPPORTED, "%s is encrypted with a password; use a copy without one",
                    a->path);
    default: return fail_book(a, "%.100s cannot be read (%s)", name, zip_error_strerror(error));
    }
}

utter_status zip_reader_open(zip_reader *a, const input_file *file)
{
    a->path = file->name;
    int code = ZIP_ER_OPEN;
    const int fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0); /* libzip closes it, unless it fails. */
    if (fd >= 0 && (a->zip = zip_fdopen(fd, 0, &code))) return UTTER_OK;
    if (fd >= 0) close(fd);
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    const utter_status status = refuse(a, "its list of files", &error);
    zip_error_fini(&error);
    return status;
}

void zip_reader_close(zip_reader *a)
{
    if (a->zip) zip_discard(a->zip);
    buffer_free(&a->member);
}

bool zip_reader_has(const zip_reader *a, const char *name)
{
    return zip_name_locate(a->zip, name, 0) >= 0;
}

static size_t size_up_to(const zip_reader *a, const char *name, size_t most)
{
    zip_stat_t facts;
    return zip_stat(a->zip, name, 0, &facts) == 0 ? MIN(facts.size, most + 1) : 0;
}

size_t zip_reader_size(const zip_reader *a, const char *name)
{
    return size_up_to(a, name, MOST_DOCUMENT_BYTES);
}

/* The size that the archive states may be false. The checksum is tested at the file's end. */
static utter_status expand(zip_reader *a, const char *name, zip_file_t *file, size_t size)
{
    buffer_set_size(&a->member, 0);
    TRY(buffer_reserve(&a->member, size + 1));
    for (zip_int64_t got = 1; got > 0;) {
        got = zip_fread(file, a->member.data + a->member.size, size + 1 - a->member.size);
        if (got < 0) return refuse(a, name, zip_file_get_error(file));
        buffer_set_size(&a->member, a->member.size + (size_t)got);
        if (a->member.size > size) return fail_book(a, "%.100s expands past its stated size", name);
    }
    return UTTER_OK;
}

static utter_status load(zip_reader *a, const char *name, size_t most)
{
    if (!zip_reader_has(a, name)) return fail_book(a, "it lacks %.100s", name);
    if (strlen(name) >= LONGEST_NAME)
        return fail(UTTER_ELIMIT, "%s has a file whose name has %d bytes or more; rename that file",
                    a->path, LONGEST_NAME);
    const size_t size = size_up_to(a, name, most);
    if (size > most)
        return fail(UTTER_ELIMIT,
                    "%.100s in %s expands to more than %zu MiB, the limit for one file; split it "
                    "into chapters",
                    name, a->path, most >> 20);
    zip_file_t *file = zip_fopen(a->zip, name, 0);
    if (!file) return refuse(a, name, zip_get_error(a->zip));
    const utter_status status = expand(a, name, file, size);
    zip_fclose(file);
    return status;
}

utter_status zip_reader_load(zip_reader *a, const char *name)
{
    return load(a, name, MOST_DOCUMENT_BYTES);
}

utter_status zip_reader_load_large_text(zip_reader *a, const char *name, size_t most)
{
    TRY(load(a, name, most));
    char whole_name[ERROR_MESSAGE_BYTES / 2];
    snprintf(whole_name, sizeof whole_name, "%.100s in %s", name, a->path);
    return decode_text(&a->member, NULL, whole_name);
}

utter_status zip_reader_load_text(zip_reader *a, const char *name)
{
    return zip_reader_load_large_text(a, name, MOST_DOCUMENT_BYTES);
}

utter_status zip_reader_load_tree(zip_reader *a, const char *name, bool is_html, xmlDoc **out)
{
    *out = NULL;
    TRY(zip_reader_load_text(a, name));
    const byte_string text = { buffer_text(&a->member), a->member.size };
    utter_status status = is_html ? parse_html(text, name, out) : parse_xml(text, name, out);
    a->was_mended = status == UTTER_EFORMAT && !is_html;
    buffer mended = { 0 };
    if (a->was_mended && (status = append_mended_xml(&mended, text)) == UTTER_OK)
        status = parse_xml((byte_string){ buffer_text(&mended), mended.size }, name, out);
    buffer_free(&mended);
    if (status != UTTER_EFORMAT) return status;
    return fail(status, "%s is damaged: %s", a->path, utter_last_error());
}

static utter_status append_unescaped(const char *text, size_t size, buffer *out)
{
    TRY(buffer_reserve(out, size + 1));
    if (size) xmlURIUnescapeString(text, (int)size, out->data + out->size);
    buffer_set_size(out, out->size + (size ? strlen(out->data + out->size) : 0));
    return UTTER_OK;
}

utter_status follow_link(const char *from, const char *link, buffer *name)
{
    /* Beyond the longest name with each byte escaped, and a fragment, it can name nothing. */
    char whole[4 * LONGEST_NAME];
    snprintf(whole, sizeof whole, "%.*s", (int)sizeof whole - 1, link);
    link = whole;
    const size_t size = strcspn(link, "#");
    buffer_set_size(name, 0);
    TRY(buffer_append(name, from,
                      *link == '/' ? 0
                      : size       ? (size_t)(base_name(from) - from)
                                   : strlen(from)));
    TRY(append_unescaped(link + (*link == '/'), size - (*link == '/'), name));
    xmlNormalizeURIPath(name->data);
    buffer_set_size(name, strlen(name->data) + 1);
    const char *fragment = link + size + (link[size] == '#');
    return append_unescaped(fragment, strlen(fragment), name);
}
