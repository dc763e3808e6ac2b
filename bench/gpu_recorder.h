/* Records the graphs that a model gives to ggml, with the copies around each. */
#ifndef UTTER_BENCH_GPU_RECORDER_H
#define UTTER_BENCH_GPU_RECORDER_H

#include "graph/backend.h"

/* Graphs that had the same counts. */
typedef struct {
    int times;
    int nodes;       /* that launch a kernel */
    int layer_nodes; /* from one layer's storing of keys to the next's; 0 without two such layers */
    bool is_fused;   /* Attention is one node. */
    int uploads, copies_within;  /* since the graph before */
    int downloads;               /* until the next graph */
    int64_t bytes_in, bytes_out; /* the means */
} graph_kind;

typedef struct {
    graph_kind kinds[256]; /* the most frequent first */
    int count;
} graph_record;

/* For one back end at a time, which must be one of ggml's devices. */
void recorder_start(backend *b);
const graph_record *recorder_stop(void);

#endif
