#include "documents/notes.h"

#include <string.h>

#include "documents/entities.h"
#include "documents/zip_reader.h"

enum { MOST_IDS_OF_A_NOTE = 4 };

bool is_group_of_notes(const xmlNode *e)
{
    return e && e->type == XML_ELEMENT_NODE &&
           (has_role(e, "footnotes endnotes rearnotes") || has_class(e, "footnotes"));
}

bool is_note(const xmlNode *e)
{
    return (has_role(e, "footnote endnote rearnote") && !node_is(e, "a")) ||
           (has_class(e, "footnote") && node_is(e, "div aside p")) ||
           (node_is(e, "li") && is_group_of_notes(e->parent->parent));
}

bool is_note_reference(const xmlNode *e)
{
    return has_role(e, "noteref") || has_class(e, "fnanchor noteref footnote-ref") ||
           (node_is(e, "sup") && (node_is(e->parent, "a") || next_element(e, e, "a")));
}

const char *note_link(const xmlNode *reference)
{
    const char *link = attribute(reference, "href");
    if (!link && node_is(reference->parent, "a")) link = attribute(reference->parent, "href");
    if (!link) link = attribute(next_element(reference, reference, "a"), "href");
    return link ? link : "";
}

/* The id is the note's own, or that of an anchor at its start. */
utter_status for_each_note(const xmlNode *top, note_fn *use, void *user)
{
    for (const xmlNode *note = top; (note = next_element(top, note, NULL));) {
        const xmlNode *e = is_note(note) ? note : NULL;
        for (int i = 0; e && i < MOST_IDS_OF_A_NOTE; i++, e = next_element(note, e, NULL)) {
            const char *id = attribute(e, attribute(e, "id") ? "id" : "name");
            if (id) TRY(use(user, id, note));
        }
    }
    return UTTER_OK;
}

/* ---- Notes in other chapters ----------------------------------------------------------------- */

typedef struct {
    json_t *notes;
    const char *name;
    buffer key, words;
    size_t room; /* for words: notes within notes would otherwise multiply the text */
} collection;

static bool is_label(const xmlNode *e)
{
    return has_role(e, "backlink") || has_class(e, "label");
}

static utter_status collect(void *user, const char *id, const xmlNode *note)
{
    collection *c = user;
    buffer_set_size(&c->key, 0);
    buffer_set_size(&c->words, 0);
    TRY(buffer_printf(&c->key, "%s#%s", c->name, id));
    TRY(append_words_without(note, is_label, c->room, &c->words));
    c->room -= MIN(c->room, c->words.size);
    return json_object_set_new_nocheck(c->notes, c->key.data,
                                       json_string_nocheck(buffer_text(&c->words)))
               ? fail_memory()
               : UTTER_OK;
}

utter_status notes_collect(json_t *notes, const char *name, byte_string html)
{
    if (!memmem(html.data, html.size, "footnote", 8) &&
        !memmem(html.data, html.size, "endnote", 7) && !memmem(html.data, html.size, "rearnote", 8))
        return UTTER_OK;
    xmlDoc *document;
    TRY(parse_html(html, *name ? name : "the HTML", &document));
    collection c = { notes, name, .room = MOST_IDS_OF_A_NOTE * html.size };
    const utter_status status = for_each_note((const xmlNode *)document, collect, &c);
    buffer_free(&c.key);
    buffer_free(&c.words);
    xmlFreeDoc(document);
    return status;
}

static utter_status note_as_present(void *ids, const char *id, const xmlNode *note)
{
    (void)note;
    return json_object_set_new_nocheck(ids, id, json_true()) ? fail_memory() : UTTER_OK;
}

static utter_status append_distant(const json_t *notes, json_t *present, buffer *target,
                                   buffer *out)
{
    char *id = target->data + strlen(target->data) + 1;
    id[-1] = '#';
    const char *words = json_string_value(json_object_get(notes, target->data));
    if (!words || json_object_get(present, id) || strpbrk(id, "\"&")) return UTTER_OK;
    TRY(buffer_printf(out, "<aside role=\"doc-endnote\" id=\"%s\" hidden>", id));
    TRY(append_escaped(out, (byte_string){ words, strlen(words) }));
    TRY(buffer_printf(out, "</aside>"));
    return note_as_present(present, id, NULL);
}

utter_status notes_append_distant(const json_t *notes, const char *name, const xmlNode *top,
                                  buffer *out)
{
    if (!json_object_size(notes)) return UTTER_OK;
    json_t *present = json_object();
    buffer target = { 0 };
    utter_status status = for_each_note(top, note_as_present, present);
    for (const xmlNode *e = top; status == UTTER_OK && (e = next_element(top, e, NULL));) {
        if (!is_note_reference(e)) continue;
        status = follow_link(name, note_link(e), &target);
        if (status == UTTER_OK) status = append_distant(notes, present, &target, out);
    }
    buffer_free(&target);
    json_decref(present);
    return status;
}
