/* Compares a file with the hub's hash of it, as it is downloaded or at any later time. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hub/download.h"

static utter_status fail_digest(void)
{
    return fail(UTTER_EUNSUPPORTED, "OpenSSL cannot hash a file; check its configuration");
}

static utter_status start_digest(EVP_MD_CTX *context, const hub_file *file)
{
    if (strlen(file->etag) == SHA256_DIGITS)
        return EVP_DigestInit_ex(context, EVP_sha256(), NULL) ? UTTER_OK : fail_digest();

    char header[32]; /* git hashes this first, with its zero byte. */
    const int length = snprintf(header, sizeof header, "blob %" PRIu64, file->size);
    const bool started = EVP_DigestInit_ex(context, EVP_sha1(), NULL) &&
                         EVP_DigestUpdate(context, header, (size_t)length + 1);
    return started ? UTTER_OK : fail_digest();
}

static utter_status digest_contents(EVP_MD_CTX *context, int fd, const hub_file *file)
{
    char block[16384];
    for (off_t offset = 0;;) {
        const ssize_t size = pread(fd, block, sizeof block, offset);
        if (size == 0) return UTTER_OK;
        if (size < 0 && errno == EINTR) continue;
        if (size < 0)
            return fail(UTTER_EIO, "cannot read back %s: %s; check the disk of the cache",
                        file->name, strerror(errno));
        if (!EVP_DigestUpdate(context, block, (size_t)size)) return fail_digest();
        offset += size;
    }
}

static utter_status compare_digest(EVP_MD_CTX *context, const char *etag, bool *equal)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size;
    if (!EVP_DigestFinal_ex(context, digest, &size)) return fail_digest();
    char hex[2 * EVP_MAX_MD_SIZE + 1] = "";
    for (unsigned i = 0; i < size; i++)
        snprintf(hex + 2 * i, 3, "%02x", digest[i]);
    *equal = strcmp(hex, etag) == 0;
    return UTTER_OK;
}

utter_status hub_check_hash(int fd, const hub_file *file, bool *intact)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    utter_status status = context ? start_digest(context, file) : fail_memory();
    if (status == UTTER_OK) status = digest_contents(context, fd, file);
    if (status == UTTER_OK) status = compare_digest(context, file->etag, intact);
    EVP_MD_CTX_free(context);
    return status;
}

static bool is_blob(const char *path)
{
    const char *etag = base_name(path), *folder = strstr(path, "/blobs/");
    while (folder && folder + strlen("/blobs/") != etag)
        folder = strstr(folder + 1, "/blobs/");
    return folder && hub_is_etag(etag);
}

/* A blob may itself be a link to a store, whose names are no hashes, so the first link counts. */
static bool find_etag(const char *path, hub_file *file)
{
    char target[PATH_MAX] = "";
    const bool links_to_blob = readlink(path, target, sizeof target - 1) > 0 && is_blob(target);
    if (!links_to_blob && !(realpath(path, target) && is_blob(target))) return false;
    memcpy(file->etag, base_name(target), strlen(base_name(target)) + 1);
    return true;
}

utter_status hub_verify(const char *path, hub_integrity *integrity)
{
    *integrity = HUB_HASH_UNKNOWN;
    const int64_t size = file_size(path);
    hub_file file = { .name = path, .size = (uint64_t)size };
    if (size < 0 || !find_etag(path, &file)) return UTTER_OK;

    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail(UTTER_EIO, "cannot read %s (%s); check its permissions", path, strerror(errno));
    bool intact = false;
    const utter_status status = hub_check_hash(fd, &file, &intact);
    close(fd);
    *integrity = intact ? HUB_INTACT : HUB_DAMAGED;
    return status;
}
