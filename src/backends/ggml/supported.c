/* Which jobs this back end can translate. An op, or an option of one, that is added elsewhere runs
 * on the CPU until it is named here: each struct is copied, the fields that the translation reads
 * are cleared, and nothing may be left. */
#include <string.h>

#include "backends/ggml/cache.h"

/* Clang cannot tell a field from padding, so there only new ops and new kinds are caught. */
#if __has_builtin(__builtin_clear_padding)
static bool is_zeros(const void *bytes, size_t size)
{
    static const tensor zeros;
    return size <= sizeof zeros && memcmp(bytes, &zeros, size) == 0;
}
#define IS_BLANK(rest) (__builtin_clear_padding(&(rest)), is_zeros(&(rest), sizeof(rest)))
#else
#define IS_BLANK(rest) ((void)(rest), true)
#endif

static bool supports_activation(activation rest)
{
    if (rest.kind > ACT_GATED_TANH || (rest.kind == ACT_GATED_TANH && rest.gated)) return false;
    rest.kind = ACT_NONE;
    rest.slope = 0;
    rest.gated = false;
    return IS_BLANK(rest);
}

static bool supports_conv(tensor op)
{
    __typeof__(op.conv) rest = op.conv;
    conv_shape *s = &rest.layer.shape;
    s->inputs = s->outputs = s->taps = s->stride = s->dilation = s->pad_left = s->pad_right = 0;
    s->transposed = s->mirrored = false;
    rest.layer.type = TYPE_F32;
    rest.layer.packed = NULL;
    rest.layer.lead = 0;
    rest.slope = rest.scale = 0;
    return IS_BLANK(rest);
}

static bool supports_depthwise(depthwise_layer rest)
{
    rest.weight = rest.bias = NULL;
    rest.taps = rest.dilation = 0;
    return IS_BLANK(rest);
}

static bool supports_norm(norm_layer rest)
{
    rest.gain = rest.bias = NULL;
    rest.epsilon = 0;
    rest.width = 0;
    rest.rms = false;
    return IS_BLANK(rest);
}

static bool supports_snake(snake_layer rest)
{
    rest.frequency = rest.gain = NULL;
    return IS_BLANK(rest);
}

static bool supports_time_norm(time_norm_layer rest)
{
    if (!supports_activation(rest.then) || !supports_snake(rest.snake)) return false;
    rest.gain = rest.bias = NULL;
    rest.epsilon = 0;
    rest.width = 0;
    rest.then = (activation){ 0 };
    rest.snake = (snake_layer){ 0 };
    return IS_BLANK(rest);
}

/* Ids stay on the host, since they are integers in the place of floats, which a GPU may flush. */
static bool holds_ids(const tensor *t)
{
    t = t->owner;
    return t->op == OP_ARGMAX ||
           (t->op == OP_CONCAT && (holds_ids(t->in[0]) || holds_ids(t->in[1])));
}

static bool supports_embedding(embedding_layer rest, const tensor *ids)
{
    rest.table = NULL;
    rest.entries = rest.channels = 0;
    return IS_BLANK(rest) && (ids->owner->op == OP_INPUT || holds_ids(ids));
}

static bool supports_sequence(sequence rest)
{
    rest.rows = rest.past = rest.context_rows = rest.unread = rest.prefix_rows = 0;
    rest.context = rest.prefix = rest.cache = NULL;
    rest.unmasked = false;
    return IS_BLANK(rest);
}

/* Either all sequences have their keys in one pool, or none has a cache. */
static bool supports_keys(const op_job *j)
{
    const attention_layer *layer = &j->op->attention;
    bool cached = layer->keys == KEYS_OF_CONTEXT || j->op->op == OP_STORE_KV;
    for (int i = 0; i < j->sequences.count; i++) {
        if (!supports_sequence(j->sequences.items[i])) return false;
        cached |= layer->keys == KEYS_IN_CACHE && j->sequences.items[i].cache;
    }
    return !cached || gpu_cells_of(j->sequences, layer->keys).pool;
}

static bool supports_attention(attention_layer rest)
{
    if (rest.keys > KEYS_OF_CONTEXT) return false;
    rest.head_dim = rest.slot = rest.window = rest.relative_window = rest.bias_window = 0;
    rest.relative_keys = rest.relative_values = rest.bias = NULL;
    rest.scale = 0;
    rest.keys = KEYS_OF_ROWS;
    rest.causal = false;
    return IS_BLANK(rest);
}

static bool supports_op(const op_job *j)
{
    const tensor *op = j->op;
    switch (op->op) {
    case OP_EMBED: return supports_embedding(op->embedding, op->in[0]);
    case OP_CONV: return supports_conv(*op);
    case OP_FRAME_CONV: return j->sequences.count < 2;
    case OP_DEPTHWISE: return supports_depthwise(op->depthwise);
    case OP_LAYER_NORM: return supports_norm(op->norm);
    case OP_TIME_NORM: return supports_time_norm(op->time_norm);
    case OP_ACTIVATE: return supports_activation(op->activation);
    case OP_SNAKE: return supports_snake(op->snake);
    case OP_CONCAT: return !holds_ids(op);
    case OP_REARRANGE: return op->order <= ROWS_LED_BY_MIRROR && !holds_ids(op->in[0]);
    case OP_ATTENTION:
    case OP_STORE_KV: return supports_attention(op->attention) && supports_keys(j);
    case OP_ADD:
    case OP_MODULATE:
    case OP_ROPE: return true;
    default: return false; /* ggml has no LSTM, and its argmax has no rule for ties or NaN. */
    }
}

bool gpu_supports(const op_job *j)
{
    tensor rest = *j->op;
    memset(&rest.conv, 0, sizeof rest - offsetof(tensor, conv));
    rest.op = OP_INPUT;
    rest.channels = rest.column = rest.index = 0;
    rest.in[0] = rest.in[1] = rest.in[2] = rest.owner = NULL;
    rest.single = rest.final = rest.reach.whole = rest.reach.mirrored = false;
    rest.reach.up = rest.reach.down = rest.reach.left = rest.reach.right = rest.reach.slack = 0;
    return IS_BLANK(rest) && supports_op(j);
}
