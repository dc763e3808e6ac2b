#include "documents/toc.h"

#include <string.h>

typedef struct {
    toc *toc;
    const zip_reader *zip;
    const char *name; /* of the table's own member */
    buffer target, title;
} toc_reader;

static const char *link_of(const xmlNode *entry)
{
    const char *link = attribute(child_element(entry, "content"), "src");
    return link ? link : attribute(child_element(entry, "a"), "href");
}

/* Of two entries for one place, the first counts. */
static utter_status add_entry(toc_reader *r, const xmlNode *entry, int level)
{
    TRY(follow_link(r->name, link_of(entry), &r->target));
    const char *member = r->target.data, *fragment = member + strlen(member) + 1;
    if (!zip_reader_has(r->zip, member)) return UTTER_OK;
    json_t *files = r->toc->files;
    if (!json_object_get(files, member) &&
        json_object_set_new_nocheck(files, member, json_object()))
        return fail_memory();
    json_t *places = json_object_get(files, member);
    if (json_object_get(places, fragment)) return UTTER_OK;
    r->toc->count++;
    r->toc->roots += level == 1;
    buffer_set_size(&r->title, 0);
    TRY(append_words(child_element(entry, "navLabel a"), TITLE_BYTES, &r->title));
    json_t *value = json_pack("[o, i]", json_string_nocheck(buffer_text(&r->title)), level);
    return json_object_set_new_nocheck(places, fragment, value) ? fail_memory() : UTTER_OK;
}

/* An item with no link only groups others, and adds no level. */
static utter_status add_entries(toc_reader *r, const xmlNode *parent, int level)
{
    for (const xmlNode *e = parent ? parent->children : NULL; e; e = e->next) {
        const bool is_entry = node_is(e, "li navPoint") && link_of(e);
        if (is_entry) TRY(add_entry(r, e, level));
        if (e->type == XML_ELEMENT_NODE) TRY(add_entries(r, e, level + is_entry));
    }
    return UTTER_OK;
}

/* The page may also list landmarks and printed pages. */
static const xmlNode *find_table(const xmlNode *top)
{
    for (const xmlNode *n = top; (n = next_element(top, n, "nav"));)
        if (has_role(n, "toc")) return n;
    return next_element(top, top, "nav navMap");
}

utter_status toc_read(toc *t, const zip_reader *zip, const char *name, const xmlNode *top)
{
    if (!(t->files = json_object())) return fail_memory();
    toc_reader r = { t, zip, .name = name };
    const utter_status status = add_entries(&r, find_table(top), 1);
    buffer_free(&r.target);
    buffer_free(&r.title);
    return status;
}

/* The entry for the id or name whose "=" is at text[at], or NULL. */
static const json_t *entry_at(const char *text, size_t at, const json_t *places)
{
    const bool is_id =
        at > 2 && memcmp(text + at - 2, "id", 2) == 0 && (uint8_t)text[at - 3] <= ' ';
    const bool is_name = at > 4 && memcmp(text + at - 5, " name", 5) == 0;
    if ((!is_id && !is_name) || (text[at + 1] != '"' && text[at + 1] != '\'')) return NULL;
    const size_t size = strcspn(text + at + 2, "\"'");
    return size ? json_object_getn(places, text + at + 2, size) : NULL;
}

static utter_status add_to_outline(outline *o, size_t start, const json_t *entry)
{
    return outline_add(o, start, (int)json_integer_value(json_array_get(entry, 1)),
                       json_string_value(json_array_get(entry, 0)));
}

utter_status toc_find_entries(const toc *t, const char *member, byte_string html, outline *o)
{
    json_t *places = json_object_get(t->files, member);
    if (!places) return UTTER_OK;
    if (json_object_get(places, "")) TRY(add_to_outline(o, 0, json_object_get(places, "")));
    for (size_t at = 0, last = 0; at < html.size; at++) {
        const json_t *entry = html.data[at] == '=' ? entry_at(html.data, at, places) : NULL;
        if (!entry) continue;
        const size_t start = element_start(html.data, last, at);
        last = at;
        if (start != at)
            TRY(add_to_outline(o, start, entry)); /* Or one tag has an id and a name. */
    }
    /* A link to a place that the file lacks leads to the file's start, as in a browser. */
    return outline_count(o)
               ? UTTER_OK
               : add_to_outline(o, 0, json_object_iter_value(json_object_iter(places)));
}
