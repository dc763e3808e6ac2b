/* Piper voices with the real layout, a few channels and seeded weights. They speak noise, from
 * "en-us" phonemes, at about two frames of 256 samples per id.
 *
 *   medium     22,050 Hz, resblocks of type 2
 *   high       22,050 Hz, resblocks of type 1
 *   speakers   16,000 Hz, type 2, speakers "ash", "birch" and "cedar"; like an old export, it
 *              numbers its nodes and stores exp(-logs) for dp.flows.0.logs */
#ifndef UTTER_TESTS_TINY_VOICE_H
#define UTTER_TESTS_TINY_VOICE_H

#include "base/buffer.h"

/* Writes NAME.onnx and NAME.onnx.json to the scratch folder, unless NAME.onnx is there already,
 * and returns the path of the first. */
const char *tiny_voice(const char *name);

/* Its ONNX graph, for a test to add to and to save. */
buffer tiny_voice_graph(const char *name);
buffer graph_of_manifest(buffer manifest); /* Frees the manifest. */

#endif
