#include "documents/zip_reader.h"

#include <errno.h>
#include <libxml/uri.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "documents/encoding.h"

enum { LONGEST_NAME = 1024 }; /* Each link of a member starts from that member's name. */

static utter_status refuse(const zip_reader *a, const char *name, zip_error_t *error)
{
    switch (zip_error_code_zip(error)) {
    case ZIP_ER_MEMORY: return fail_memory();
    case ZIP_ER_NOZIP:
        return fail(UTTER_EFORMAT,
                    "%s is not an EPUB, or is cut short: it is not a whole zip file; "
                    "download or export it again",
                    a->path);
    case ZIP_ER_NOPASSWD:
    case ZIP_ER_ENCRNOTSUPP:
        return fail(UTTER_EUNSUPPORTED, "%s is encrypted with a password; use a copy without one",
                    a->path);
    default: return fail_book(a, "%.100s cannot be read (%s)", name, zip_error_strerror(error));
    }
}

utter_status zip_reader_open(zip_reader *a, const char *path)
{
    if (!(a->path = strdup(path))) return fail_memory();
    if (access(path, R_OK) != 0)
        return fail(UTTER_ENOTFOUND, "cannot read %s (%s); check the path", path, strerror(errno));
    int code = 0;
    if ((a->zip = zip_open(path, ZIP_RDONLY, &code))) return UTTER_OK;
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
    free(a->path);
}

bool zip_reader_has(const zip_reader *a, const char *name)
{
    return zip_name_locate(a->zip, name, 0) >= 0;
}

size_t zip_reader_size(const zip_reader *a, const char *name)
{
    zip_stat_t facts;
    return zip_stat(a->zip, name, 0, &facts) == 0 ? MIN(facts.size, MOST_DOCUMENT_BYTES + 1) : 0;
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

utter_status zip_reader_load(zip_reader *a, const char *name)
{
    if (!zip_reader_has(a, name)) return fail_book(a, "it lacks %.100s", name);
    if (strlen(name) >= LONGEST_NAME)
        return fail(UTTER_ELIMIT, "%s has a file whose name has %d bytes or more; rename that file",
                    a->path, LONGEST_NAME);
    const size_t size = zip_reader_size(a, name);
    if (size > MOST_DOCUMENT_BYTES)
        return fail(UTTER_ELIMIT,
                    "%.100s in %s expands to more than %d MiB, the limit for one file; split it "
                    "into chapters",
                    name, a->path, MOST_DOCUMENT_BYTES >> 20);
    zip_file_t *file = zip_fopen(a->zip, name, 0);
    if (!file) return refuse(a, name, zip_get_error(a->zip));
    const utter_status status = expand(a, name, file, size);
    zip_fclose(file);
    return status;
}

utter_status zip_reader_load_text(zip_reader *a, const char *name)
{
    TRY(zip_reader_load(a, name));
    char whole_name[ERROR_MESSAGE_BYTES / 2];
    snprintf(whole_name, sizeof whole_name, "%.100s in %s", name, a->path);
    return decode_text(&a->member, NULL, whole_name);
}

utter_status zip_reader_load_tree(zip_reader *a, const char *name, bool is_html, xmlDoc **out)
{
    *out = NULL;
    TRY(zip_reader_load_text(a, name));
    const byte_string text = { a->member.data, a->member.size };
    const utter_status status = is_html ? parse_html(text, name, out) : parse_xml(text, name, out);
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
