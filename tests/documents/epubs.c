#include "documents/epubs.h"

#include <string.h>
#include <zip.h>

const char *write_zip(const char *path, const char *const *members, const char *password)
{
    zip_t *zip = zip_open(path, ZIP_CREATE | ZIP_TRUNCATE, NULL);
    require(zip);
    for (; *members; members += 2) {
        zip_source_t *content = zip_source_buffer(zip, members[1], strlen(members[1]), 0);
        const zip_int64_t index = zip_file_add(zip, members[0], content, ZIP_FL_OVERWRITE);
        require(index >= 0 && zip_set_file_compression(zip, index, ZIP_CM_DEFLATE, 1) == 0);
        if (password) require(zip_file_set_encryption(zip, index, ZIP_EM_AES_128, password) == 0);
        if (!*members[1]) zip_delete(zip, index);
    }
    require(zip_close(zip) == 0);
    return path;
}

static const char *package_of(const char *metadata, const char *lists)
{
    return KEPT("<package xmlns='http://www.idpf.org/2007/opf'>"
                "<metadata xmlns:dc='http://purl.org/dc/elements/1.1/'>%s</metadata>%s</package>",
                metadata ? metadata
                         : "<dc:title>Tides</dc:title><dc:creator>Zoë Marsh</dc:creator>",
                lists);
}

const char *package_with(const char *lists)
{
    return package_of(NULL, lists);
}

static void add_members(buffer *list, const char *const *members)
{
    for (; members && *members; members++)
        assert_ok(buffer_append(list, members, sizeof *members));
}

static const char *const *members_of(const char *metadata, const char *const *bodies,
                                     const char *const *changes)
{
    static const char container[] =
        "<container><rootfiles><rootfile full-path='OPS/book.opf'/></rootfiles></container>";
    buffer list = { 0 };
    const char *items = "", *spine = "";
    add_members(&list,
                LIST("mimetype", "application/epub+zip", "META-INF/container.xml", container));
    for (int i = 0; bodies[i]; i++) {
        items = KEPT("<item id='c%d' href='%d.html'/>%s", i, i, items); /* in the other order */
        spine = KEPT("%s<itemref idref='c%d'/>", spine, i);
        add_members(&list, LIST(KEPT("OPS/%d.html", i),
                                KEPT("<?xml version='1.0'?><html><head><title/><script src='a'/>"
                                     "</head><body>%s</body></html>",
                                     bodies[i])));
    }
    add_members(&list, LIST("OPS/book.opf",
                            package_of(metadata, KEPT("<manifest>%s</manifest><spine>%s</spine>",
                                                      items, spine))));
    add_members(&list, changes);
    assert_ok(buffer_append(&list, &(const char *){ NULL }, sizeof(char *)));
    return keep_until_exit(list.data);
}

const char *const *book_members(const char *const *bodies, const char *const *changes)
{
    return members_of(NULL, bodies, changes);
}

const char *const *listed_members(const char *items, const char *const *bodies, const char *more)
{
    const char *lists = "<item id='n' href='n.html' properties='nav'/>";
    for (int i = 0; bodies[i]; i++)
        lists = KEPT("%s<item id='c%d' href='%d.html'/><itemref idref='c%d'/>", lists, i, i, i);
    return book_members(bodies, LIST("OPS/book.opf", package_with(KEPT("%s%s", lists, more)),
                                     "OPS/n.html", KEPT("<nav><ol>%s</ol></nav>", items)));
}

const char *write_edition(const char *path, const char *metadata, const char *const *bodies)
{
    return write_zip(path, members_of(metadata, bodies, NULL), NULL);
}

const char *write_book(const char *path, const char *const *bodies)
{
    return write_edition(path, NULL, bodies);
}
