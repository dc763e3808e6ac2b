#include "documents/toc.h"

#include <string.h>

typedef struct {
    const zip_reader *archive;
    const char *name; /* of the table's own member */
    json_t *titles;
    buffer target, title;
} table;

static const char *link_of(const xmlNode *entry)
{
    const char *link = attribute(child_element(entry, "content"), "src");
    return link ? link : attribute(child_element(entry, "a"), "href");
}

static const xmlNode *outer_entry(const xmlNode *entry)
{
    const xmlNode *outer =
        node_is(entry, "li") && entry->parent ? entry->parent->parent : entry->parent;
    return node_is(outer, "li navPoint") ? outer : NULL;
}

static utter_status add_entry(table *t, const xmlNode *entry)
{
    const char *link = link_of(entry);
    if (!link) return UTTER_OK;
    TRY(follow_link(t->name, link, &t->target));
    const char *member = t->target.data, *fragment = member + strlen(member) + 1;
    if (!zip_reader_has(t->archive, member)) return UTTER_OK;
    if (!json_object_get(t->titles, member) &&
        json_object_set_new_nocheck(t->titles, member, json_object()))
        return fail_memory();

    /* The node keeps where it leads, so that its many inner entries need not work that out. */
    json_t *places = ((xmlNode *)entry)->_private = json_object_get(t->titles, member);
    const xmlNode *outer = outer_entry(entry);
    if ((outer && outer->_private == places) || json_object_get(places, fragment)) return UTTER_OK;
    buffer_set_size(&t->title, 0);
    TRY(append_words(child_element(entry, "navLabel a"), TITLE_BYTES, &t->title));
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

utter_status toc_read(zip_reader *a, const char *name, bool is_html, json_t *titles)
{
    xmlDoc *document;
    TRY(zip_reader_load_tree(a, name, is_html, &document));
    table t = { a, name, .titles = titles };
    const xmlNode *top = find_table((const xmlNode *)document);
    utter_status status = UTTER_OK;
    for (const xmlNode *n = top; status == UTTER_OK && (n = next_element(top, n, "li navPoint"));)
        status = add_entry(&t, n);
    buffer_free(&t.target);
    buffer_free(&t.title);
    xmlFreeDoc(document);
    return status;
}
