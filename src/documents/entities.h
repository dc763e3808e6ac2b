/* HTML's and XML's escapes: reading them, writing them, and mending those that libxml2 misreads. */
#ifndef UTTER_DOCUMENTS_ENTITIES_H
#define UTTER_DOCUMENTS_ENTITIES_H

#include "base/buffer.h"

typedef struct {
    size_t size;   /* of the entity in its source; 0 if none is there */
    char text[12]; /* one or two characters */
} entity;

/* Reads any entity of HTML5, such as "&half;" or "&#33;", at the start of a string. */
entity entity_at(const char *source);

/* Appends text as the content of an element. */
utter_status append_escaped(buffer *out, byte_string text);

/* Appends XML with every "&" escaped that starts none of XML's own entities. */
utter_status append_mended_xml(buffer *out, byte_string xml);

/* Appends HTML with each CDATA section as escaped text, and without Word's conditions, such as
 * "<![if !supportLists]>", and the bullets between them. */
utter_status append_without_marked_sections(buffer *out, byte_string html);

#endif
