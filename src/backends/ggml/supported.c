/* Which jobs this back end can translate. A new op, or a new kind of one, runs on the CPU until it
 * is named here. A new field stops the build until it is named here. */
#include "backends/ggml/cache.h"

/* Each initialiser has a value for every field that the translation knows. Before giving a new
 * field its value, translate the field, or have gpu_supports() refuse the jobs that set it. */
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wmissing-field-initializers"
#define KNOWN_FIELDS(type, ...) static const type known_##type __attribute__((unused)) = __VA_ARGS__
#define AN_ACTIVATION                                                                              \
    {                                                                                              \
        ACT_LEAKY, 0, false                                                                        \
    }
#define A_SHAPE                                                                                    \
    {                                                                                              \
        1, 1, 1, 1, 1, 0, 0, false, false, false                                                   \
    }
#define A_REACH                                                                                    \
    {                                                                                              \
        1, 1, 0, 0, 0, false, false, false                                                         \
    }
KNOWN_FIELDS(tensor, { OP_CONV,
                       1,
                       { NULL, NULL, NULL },
                       A_REACH,
                       false,
                       false,
                       NULL,
                       0,
                       0,
                       { { { A_SHAPE, TYPE_F32, NULL, 0, 0, NULL }, 1, 1, AN_ACTIVATION } } });
KNOWN_FIELDS(depthwise_layer, { NULL, NULL, 1, 1 });
KNOWN_FIELDS(norm_layer, { NULL, NULL, 0, 1, false });
KNOWN_FIELDS(embedding_layer, { NULL, 1, 1 });
KNOWN_FIELDS(time_norm_layer, { NULL, NULL, 0, 1, AN_ACTIVATION, { NULL, NULL } });
KNOWN_FIELDS(attention_layer, { 1, 1, KEYS_OF_ROWS, 0, false, 0, NULL, NULL, 0, NULL, 0 });
KNOWN_FIELDS(sequence, { 1, 0, NULL, NULL, 0, 0, NULL, 0, false, false });
#pragma GCC diagnostic pop

static bool supports_activation(activation f)
{
    return f.kind < ACT_GATED_TANH || (f.kind == ACT_GATED_TANH && !f.gated);
}

/* Ids stay on the host, since they are integers in the place of floats, which a GPU may flush. */
static bool holds_ids(const tensor *t)
{
    t = t->owner;
    return t->op == OP_ARGMAX ||
           (t->op == OP_CONCAT && (holds_ids(t->in[0]) || holds_ids(t->in[1])));
}

/* Either all sequences have their keys in one pool, or none has a cache. */
static bool supports_keys(const device *d, const op_job *j)
{
    const key_source keys = j->op->attention.keys;
    bool cached = keys == KEYS_OF_CONTEXT || j->op->op == OP_STORE_KV;
    for (int i = 0; i < j->sequences.count; i++)
        cached |= keys == KEYS_IN_CACHE && j->sequences.items[i].cache;
    return keys <= KEYS_OF_CONTEXT && (!cached || gpu_lanes(d, keys)->pool);
}

bool gpu_supports(const device *d, const op_job *j)
{
    const tensor *op = j->op;
    if (d->lacking >> op->op & 1) return false;
    switch (op->op) {
    case OP_EMBED: return op->in[0]->owner->op == OP_INPUT || holds_ids(op->in[0]);
    case OP_FRAME_CONV: return j->sequences.count < 2;
    case OP_CONV: return supports_activation(op->conv.then);
    case OP_TIME_NORM: return supports_activation(op->time_norm.then);
    case OP_ACTIVATE: return supports_activation(op->activation);
    case OP_CONCAT: return !holds_ids(op);
    case OP_REARRANGE: return op->order <= ROWS_LED_BY_MIRROR && !holds_ids(op->in[0]);
    case OP_ATTENTION:
    case OP_STORE_KV: return supports_keys(d, j);
    case OP_DEPTHWISE:
    case OP_LAYER_NORM:
    case OP_SNAKE:
    case OP_ADD:
    case OP_MODULATE:
    case OP_ROPE: return true;
    default: return false; /* ggml has no LSTM, and its argmax has no rule for ties or NaN. */
    }
}
