#include "documents/contents.h"

#include <string.h>

typedef struct {
    const char *name; /* of the table's own member */
    json_t *titles;
    buffer target, outer, title;
} table;

static const xmlNode *child(const xmlNode *parent, const char *names)
{
    const xmlNode *n = parent ? parent->children : NULL;
    while (n && !node_is(n, names))
        n = n->next;
    return n;
}

static const char *link_of(const xmlNode *entry)
{
    const char *link = attribute(child(entry, "content"), "src");
    return link ? link : attribute(child(entry, "a"), "href");
}

static const xmlNode *outer_entry(const xmlNode *entry)
{
    const xmlNode *outer =
        node_is(entry, "li") && entry->parent ? entry->parent->parent : entry->parent;
    return node_is(outer, "li navPoint") ? outer : NULL;
}

static utter_status add_entry(table *t, const xmlNode *entry)
{
    const char *link = link_of(entry), *outer = link_of(outer_entry(entry));
    if (!link) return UTTER_OK;
    TRY(epub_follow(t->name, link, &t->target));
    if (outer) TRY(epub_follow(t->name, outer, &t->outer));
    if (outer && strcmp(t->outer.data, t->target.data) == 0) return UTTER_OK;

    buffer_set_size(&t->title, 0);
    TRY(append_words(child(entry, "navLabel a"), TITLE_BYTES, &t->title));
    const char *member = t->target.data, *fragment = member + strlen(member) + 1;
    if (!json_object_get(t->titles, member) &&
        json_object_set_new_nocheck(t->titles, member, json_object()))
        return fail_memory();
    json_t *places = json_object_get(t->titles, member);
    if (json_object_get(places, fragment)) return UTTER_OK;
    return json_object_set_new_nocheck(places, fragment,
                                       json_string_nocheck(buffer_text(&t->title)))
               ? fail_memory()
               : UTTER_OK;
}

/* The page may also list landmarks and printed pages. */
static const xmlNode *find_table(const xmlNode *root)
{
    for (const xmlNode *n = root; (n = next_element(root, n, "nav"));)
        if (has_word(attribute(n, "epub:type"), "toc")) return n;
    return next_element(root, root, "nav navMap");
}

utter_status contents_read(epub_archive *a, const char *name, bool is_html, json_t *titles)
{
    xmlDoc *document;
    TRY(epub_read_tree(a, name, is_html, &document));
    table t = { name, .titles = titles };
    const xmlNode *top = find_table((const xmlNode *)document);
    utter_status status = UTTER_OK;
    for (const xmlNode *n = top; status == UTTER_OK && (n = next_element(top, n, "li navPoint"));)
        status = add_entry(&t, n);
    buffer_free(&t.target);
    buffer_free(&t.outer);
    buffer_free(&t.title);
    xmlFreeDoc(document);
    return status;
}
