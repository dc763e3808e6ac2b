/* For a family's open(), which serves both to run a model and to convert it. */
#ifndef UTTER_FAMILY_OPEN_H
#define UTTER_FAMILY_OPEN_H

#include "family/family.h"
#include "nn/converter.h"

/* A net on `file` that loads into the source's back end, or lists its tensors for the converter. */
static inline net source_net(const model_source *from, const weight_file *file)
{
    return (net){ file, from->backend, .found = from->converter ? &from->converter->found : NULL,
                  .precision = from->precision, .verdicts = from->verdicts };
}

/* For a model that needs its main file only while it loads: calls load() with such a net on that
 * file. A NULL model means that there was no memory for it. */
typedef utter_status model_loader(void *model, net *n, const model_source *from);
utter_status source_load(const model_source *from, model_loader *load, void *model);

/* source_load() for a file that the family has opened in its own way. The call takes the file. */
utter_status source_load_file(const model_source *from, weight_file *file, model_loader *load,
                              void *model);

#endif
