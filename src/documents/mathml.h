/* MathML, which is read by way of TeX. */
#ifndef UTTER_DOCUMENTS_MATHML_H
#define UTTER_DOCUMENTS_MATHML_H

#include "documents/walk.h"

/* Adds a <math> element to the walk's script as one formula. With no markup to read, its alttext
 * is used. */
utter_status mathml_read(walk *w, const xmlNode *math);

#endif
