/* utter_writer, for a caller that gives the file its name itself. */
#ifndef UTTER_AUDIO_WRITER_H
#define UTTER_AUDIO_WRITER_H

#include "base/output_file.h"

/* As utter_writer_finish(), but leaves the file, which stays the writer's, uncommitted. */
utter_status writer_end(utter_writer *writer, output_file **file);

#endif
