/* An open file, and the reader of each format that fills it. gguf.h has GGUF's. */
#ifndef UTTER_WEIGHTS_FORMATS_H
#define UTTER_WEIGHTS_FORMATS_H

#include <jansson.h>

#include "weights/gguf.h"

struct weight_file {
    char *path;
    buffer files; /* of pointers to checked_file */
    weight_table table;
    bool is_gguf, is_ggml;
    metadata metadata;     /* of a GGUF file */
    json_t *json_metadata; /* of a safetensors or PyTorch file; may be NULL */
};

bool onnx_recognise(cursor file);
utter_status onnx_read(cursor file, weight_table *table);

/* The GGML files of encodec.cpp and tortoise.cpp. Other programs' files have the same magic number,
 * and are not recognised. */
bool ggml_file_recognise(cursor file);
utter_status ggml_file_read(cursor file, weight_table *table);

/* The path decides only for a file that is too short to tell. */
bool safetensors_recognise(cursor file, const char *path);

/* *json_metadata gets the file's __metadata__, if any, for the caller to release. The pointer may
 * be NULL. */
utter_status safetensors_read(cursor file, weight_table *table, json_t **json_metadata);

/* Also true of PyTorch's format from before the zip file, which torch_read() refuses. */
bool torch_recognise(cursor file);

/* *json_metadata gets the integers in the checkpoint's dictionaries, which are named as tensors
 * are, for the caller to release. The pointer may be NULL. */
utter_status torch_read(cursor file, weight_table *table, json_t **json_metadata);

#endif
