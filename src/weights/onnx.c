/* Reads the main graph's tensors and nodes. Subgraphs are skipped, so nothing here recurses.
 *
 * PyTorch's exporter loses names. A weight that it computes, as under weight norm, becomes
 * "onnx::Conv_8168", as do those that it lays out anew, and of several equal tensors one is kept
 * and the rest become Identity nodes. All that is undone once the whole graph is read. */
#include <stdio.h>
#include <string.h>

#include "weights/formats.h"
#include "weights/values.h"

/* ---- Protocol Buffers' wire format ----------------------------------------------------------- */

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

/* A key joins a field's number and wire type, so a field of the wrong type is an unknown one. */
#define PROTO_KEY(number, wire) ((number) << 3 | (wire))

typedef struct {
    uint64_t key;
    uint64_t number; /* the value of a varint */
    cursor bytes;    /* the value as stored; for a varint, a packed list of one */
} proto_field;

static uint64_t proto_varint(cursor *c)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        const uint8_t byte = cursor_byte(c);
        if (shift == 63 && byte > 1) break;
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) return value;
    }
    cursor_fail(c, CURSOR_INVALID);
    return 0;
}

/* False at the end of the message, or at a fault, which the cursor keeps. */
static bool proto_next(cursor *message, proto_field *field)
{
    if (message->left == 0) return false;
    *field = (proto_field){ .key = proto_varint(message) };
    if (field->key >> 3 == 0) cursor_fail(message, CURSOR_INVALID);

    switch (field->key & 7) {
    case WIRE_VARINT:
        field->bytes = *message;
        field->number = proto_varint(message);
        field->bytes.left -= message->left;
        break;
    case WIRE_BYTES: field->bytes = cursor_take(message, proto_varint(message)); break;
    case WIRE_FIXED32: field->bytes = cursor_take(message, 4); break;
    case WIRE_FIXED64: field->bytes = cursor_take(message, 8); break;
    default: cursor_fail(message, CURSOR_INVALID);
    }
    return !message->fault;
}

/* ---- Reading the graph ----------------------------------------------------------------------- */

/* From onnx.proto. */
enum {
    MODEL_IR_VERSION = PROTO_KEY(1, WIRE_VARINT),
    MODEL_GRAPH = PROTO_KEY(7, WIRE_BYTES),
    MODEL_OPSET = PROTO_KEY(8, WIRE_BYTES),

    GRAPH_NODE = PROTO_KEY(1, WIRE_BYTES),
    GRAPH_INITIALIZER = PROTO_KEY(5, WIRE_BYTES),

    NODE_INPUT = PROTO_KEY(1, WIRE_BYTES),
    NODE_OUTPUT = PROTO_KEY(2, WIRE_BYTES),
    NODE_NAME = PROTO_KEY(3, WIRE_BYTES),
    NODE_OP = PROTO_KEY(4, WIRE_BYTES),
    NODE_ATTRIBUTE = PROTO_KEY(5, WIRE_BYTES),

    ATTRIBUTE_NAME = PROTO_KEY(1, WIRE_BYTES),
    ATTRIBUTE_TENSOR = PROTO_KEY(5, WIRE_BYTES),
    ATTRIBUTE_INT = PROTO_KEY(8, WIRE_VARINT),
    ATTRIBUTE_INTS = PROTO_KEY(8, WIRE_BYTES),

    TENSOR_DIM = PROTO_KEY(1, WIRE_VARINT),
    TENSOR_DIMS = PROTO_KEY(1, WIRE_BYTES),
    TENSOR_TYPE = PROTO_KEY(2, WIRE_VARINT),
    TENSOR_FLOAT = PROTO_KEY(4, WIRE_FIXED32),
    TENSOR_FLOATS = PROTO_KEY(4, WIRE_BYTES),
    TENSOR_INT32 = PROTO_KEY(5, WIRE_VARINT),
    TENSOR_INT32S = PROTO_KEY(5, WIRE_BYTES),
    TENSOR_NAME = PROTO_KEY(8, WIRE_BYTES),
    TENSOR_RAW = PROTO_KEY(9, WIRE_BYTES),
    TENSOR_EXTERNAL = PROTO_KEY(13, WIRE_BYTES),
    TENSOR_LOCATION = PROTO_KEY(14, WIRE_VARINT),
};
enum { TYPE_FLOAT = 1, TYPE_FLOAT16 = 10, TYPE_BFLOAT16 = 16 };

/* A node whose weights may have lost their names. */
typedef struct {
    weight_node node;
    cursor name;
    int stride, dilation; /* 0 unless the node is a convolution */
} layer_node;

typedef struct {
    weight_table *table;
    buffer layers;
} reader;

/* The graph as a whole fits in the file, so a fault inside it is damage and not a cut. */
static utter_status check_message(const cursor *message, const char *kind)
{
    return message->fault ? fail_damaged("%s is malformed", kind) : UTTER_OK;
}

static weight_type type_from(uint64_t code)
{
    switch (code) {
    case TYPE_FLOAT: return WEIGHT_F32;
    case TYPE_FLOAT16: return WEIGHT_F16;
    case TYPE_BFLOAT16: return WEIGHT_BF16;
    default: return WEIGHT_OTHER;
    }
}

static utter_status read_dims(cursor dims, weight *w)
{
    while (dims.left)
        TRY(weight_add_axis(w, proto_varint(&dims)));
    return check_message(&dims, "a shape");
}

/* `name`, if given, replaces the tensor's own. */
static utter_status read_tensor(weight_table *table, cursor message, const char *name)
{
    weight w = { .name = "" };
    size_t runs = 0;
    bool external = false, varints = false;
    for (proto_field f; proto_next(&message, &f);) {
        switch (f.key) {
        case TENSOR_DIM:
        case TENSOR_DIMS: TRY(read_dims(f.bytes, &w)); break;
        case TENSOR_TYPE: w.type = type_from(f.number); break;
        case TENSOR_NAME: TRY(table_name(table, f.bytes, &w.name)); break;
        case TENSOR_FLOAT:
        case TENSOR_FLOATS:
        case TENSOR_RAW: w.data = f.bytes, runs++; break;
        case TENSOR_INT32:
        case TENSOR_INT32S: varints = true; break;
        case TENSOR_EXTERNAL: external = true; break;
        case TENSOR_LOCATION: external |= f.number != 0; break;
        default: break;
        }
    }
    TRY(check_message(&message, "a tensor"));
    if (name) w.name = name;
    if (external)
        return fail(UTTER_EUNSUPPORTED,
                    "tensor \"%s\" is external data, kept in another file; export the model as one "
                    "file",
                    w.name);
    if (varints || runs > 1) w.type = WEIGHT_OTHER; /* The values are not one plain run. */
    return table_add(table, w);
}

/* The value of a node's attribute: a tensor's message, or integers (only the first, if they are not
 * packed). A missing attribute gives a zeroed cursor. */
static utter_status find_attribute(cursor node, const char *name, cursor *found)
{
    *found = (cursor){ 0 };
    for (proto_field attribute; proto_next(&node, &attribute);) {
        if (attribute.key != NODE_ATTRIBUTE) continue;
        bool named = false;
        cursor value = { 0 };
        for (proto_field f; proto_next(&attribute.bytes, &f);) {
            if (f.key == ATTRIBUTE_NAME) named = cursor_holds(f.bytes, name);
            const bool is_value =
                f.key == ATTRIBUTE_TENSOR || f.key == ATTRIBUTE_INT || f.key == ATTRIBUTE_INTS;
            if (is_value && !cursor_exists(value)) value = f.bytes;
        }
        TRY(check_message(&attribute.bytes, "an attribute"));
        if (named) *found = value;
    }
    return UTTER_OK;
}

static utter_status read_constant(weight_table *table, cursor node, const char *name)
{
    cursor tensor;
    TRY(find_attribute(node, "value", &tensor));
    return cursor_exists(tensor) ? read_tensor(table, tensor, name) : UTTER_OK;
}

static utter_status read_step(cursor node, const char *name, int *step)
{
    cursor values;
    TRY(find_attribute(node, name, &values));
    const uint64_t value = cursor_exists(values) ? proto_varint(&values) : 1;
    if (values.fault || value < 1 || value > WEIGHT_MAX_STEP)
        return fail_damaged("a convolution's %s are not between 1 and %d", name, WEIGHT_MAX_STEP);
    *step = (int)value;
    return UTTER_OK;
}

static utter_status read_layer(reader *r, cursor message, const weight_node *node, cursor name)
{
    layer_node layer = { *node, .name = name };
    if (strcmp(node->op, "Conv") == 0 || strcmp(node->op, "ConvTranspose") == 0) {
        TRY(read_step(message, "strides", &layer.stride));
        TRY(read_step(message, "dilations", &layer.dilation));
    } else if (strcmp(node->op, "MatMul") != 0 && strcmp(node->op, "LSTM") != 0) {
        return UTTER_OK;
    }
    return buffer_append(&r->layers, &layer, sizeof layer);
}

static utter_status read_node(reader *r, const cursor message)
{
    weight_node node = { .op = "", .inputs = { "", "", "", "" }, .output = "" };
    cursor fields = message, name = { 0 };
    size_t inputs = 0, outputs = 0, ops = 0;
    for (proto_field f; proto_next(&fields, &f);) {
        if (f.key == NODE_INPUT && inputs < COUNT_OF(node.inputs))
            TRY(table_name(r->table, f.bytes, &node.inputs[inputs++]));
        if (f.key == NODE_OUTPUT && outputs++ == 0)
            TRY(table_name(r->table, f.bytes, &node.output));
        if (f.key == NODE_OP && ops++ == 0) TRY(table_name(r->table, f.bytes, &node.op));
        if (f.key == NODE_NAME) name = f.bytes;
    }
    TRY(check_message(&fields, "a node"));

    if (strcmp(node.op, "Constant") == 0) TRY(read_constant(r->table, message, node.output));
    TRY(read_layer(r, message, &node, name));
    return table_add_node(r->table, &node);
}

static utter_status read_graph(reader *r, cursor graph)
{
    for (proto_field f; proto_next(&graph, &f);) {
        if (f.key == GRAPH_NODE) TRY(read_node(r, f.bytes));
        if (f.key == GRAPH_INITIALIZER) TRY(read_tensor(r->table, f.bytes, NULL));
    }
    TRY(check_message(&graph, "the graph"));
    return table_sort(r->table);
}

/* ---- Restoring PyTorch's layouts ------------------------------------------------------------- */

enum { GATES = 4 };

static const weight *nameless(const weight_table *table, const char *name, int rank)
{
    const weight *w = strstr(name, "onnx::") == name ? table_find(table, name) : NULL;
    return w && w->type != WEIGHT_OTHER && w->rank == rank && w->count ? w : NULL;
}

/* Adds a tensor whose data is a part of a nameless one's, and stays in the file. */
static utter_status add_view(weight_table *table, weight view, const char *layer, const char *last)
{
    char name[2 * WEIGHT_MAX_NAME];
    const int length = snprintf(name, sizeof name, "%s%s", layer, last);
    if (length > WEIGHT_MAX_NAME || table_find(table, name)) return UTTER_OK;
    TRY(table_name(table, (cursor){ .at = (const uint8_t *)name, .left = length }, &view.name));
    return table_add(table, view);
}

/* `layer` is the module's name and a dot. This and restore_lstm() add tensors to the table, if the
 * node's operands are nameless tensors of the right shapes. */
static utter_status restore_linear(weight_table *table, const char *layer, const weight_node *node)
{
    const weight *w = nameless(table, node->inputs[1], 2);
    if (!w) return UTTER_OK;
    const weight view = { .type = w->type,
                          .rank = 2,
                          .shape = { w->shape[1], w->shape[0] },
                          .data = w->data,
                          .order = WEIGHT_TRANSPOSED };
    return add_view(table, view, layer, "weight");
}

/* `all` holds several tensors with the shape of `view`. */
static utter_status add_gates(weight_table *table, const char *layer, const char *last, weight view,
                              const weight *all, int index)
{
    const size_t size =
        values_bytes(all->type, view.shape[0] * (view.rank == 2 ? view.shape[1] : 1));
    view.type = all->type;
    view.data = cursor_slice(all->data, index * size, size);
    view.order = WEIGHT_ONNX_GATES;
    return add_view(table, view, layer, last);
}

/* The two matrices are [directions][4 width][inputs], and the biases [directions][2 * 4 width]. */
static utter_status restore_lstm(weight_table *table, const char *layer, const weight_node *node)
{
    static const char *const names[2][2][2] = {
        { { "weight_ih_l0", "bias_ih_l0" }, { "weight_hh_l0", "bias_hh_l0" } },
        { { "weight_ih_l0_reverse", "bias_ih_l0_reverse" },
          { "weight_hh_l0_reverse", "bias_hh_l0_reverse" } },
    };
    const weight *inner = nameless(table, node->inputs[1], 3);
    const weight *own = nameless(table, node->inputs[2], 3);
    const weight *both = nameless(table, node->inputs[3], 2);
    if (!inner || !own || !both || inner == own) return UTTER_OK;
    const int64_t directions = own->shape[0], rows = GATES * own->shape[2];
    if (directions > 2 || inner->shape[0] != directions || both->shape[0] != directions ||
        own->shape[1] != rows || inner->shape[1] != rows || both->shape[1] != 2 * rows)
        return UTTER_OK;

    const weight matrices[2] = { *inner, *own }, biases = *both;
    for (int way = 0; way < directions; way++) {
        for (int i = 0; i < 2; i++) {
            const weight matrix = { .rank = 2, .shape = { rows, matrices[i].shape[2] } };
            const weight bias = { .rank = 1, .shape = { rows } };
            TRY(add_gates(table, layer, names[way][i][0], matrix, &matrices[i], way));
            TRY(add_gates(table, layer, names[way][i][1], bias, &biases, 2 * way + i));
        }
    }
    return UTTER_OK;
}

/* ---- Restoring PyTorch's names --------------------------------------------------------------- */

static utter_status name_identities(weight_table *table)
{
    const weight_node *nodes = (const weight_node *)table->nodes.data;
    for (size_t i = 0; i < table->nodes.size / sizeof *nodes; i++) {
        if (strcmp(nodes[i].op, "Identity") != 0) continue;
        const weight *w = table_find(table, nodes[i].inputs[0]);
        if (w) TRY(table_alias(table, *w, nodes[i].output));
    }
    return table_sort(table);
}

/* The layer's PyTorch name and a separator, from a bias "dec.ups.0.bias" or a node named
 * "/dec/ups.0/ConvTranspose". The bias comes first, because old exports only number their nodes. */
static cursor layer_path(const layer_node *layer)
{
    const char *bias = layer->node.inputs[2];
    if (string_ends_with(bias, ".bias"))
        return (cursor){ .at = (const uint8_t *)bias, .left = strlen(bias) - strlen("bias") };

    cursor path = layer->name;
    if (cursor_byte(&path) != '/' || path.left > FILE_WINDOW) return (cursor){ 0 };
    const uint8_t *text = cursor_peek(path, path.left);
    while (path.left > 0 && text[path.left - 1] != '/')
        path.left--;
    return path;
}

static utter_status restore_layer(weight_table *table, const layer_node *layer)
{
    weight *w = table_find(table, layer->node.inputs[1]);
    if (!w) return UTTER_OK;
    if (w->rank == 3 && layer->stride) w->stride = layer->stride, w->dilation = layer->dilation;

    static const char last[] = "weight";
    char text[WEIGHT_MAX_NAME + 1] = "";
    const cursor path = layer_path(layer);
    if (path.left == 0 || path.left + sizeof last > sizeof text) return UTTER_OK;
    const uint8_t *stored = cursor_peek(path, path.left);
    for (size_t i = 0; i < path.left; i++)
        text[i] = (char)(stored[i] == '/' ? '.' : stored[i]);
    if (strcmp(layer->node.op, "MatMul") == 0) return restore_linear(table, text, &layer->node);
    if (strcmp(layer->node.op, "LSTM") == 0) return restore_lstm(table, text, &layer->node);

    memcpy(text + path.left, last, sizeof last);
    const cursor whole = { .at = (const uint8_t *)text, .left = path.left + strlen(last) };
    const char *name;
    TRY(table_name(table, whole, &name));
    return table_alias(table, *w, name);
}

static utter_status restore_names(reader *r)
{
    TRY(name_identities(r->table));
    const layer_node *layers = (const layer_node *)r->layers.data;
    for (size_t i = 0; i < r->layers.size / sizeof *layers; i++)
        TRY(restore_layer(r->table, &layers[i]));
    return table_sort(r->table);
}

/* Every model has an operator set, written after the graph, so a cut between fields shows too. */
static utter_status find_graph(cursor file, cursor *graph)
{
    size_t graphs = 0, opsets = 0;
    for (proto_field f; proto_next(&file, &f);) {
        if (f.key == MODEL_GRAPH) *graph = f.bytes, graphs++;
        if (f.key == MODEL_OPSET) opsets++;
    }
    if (file.fault == CURSOR_INVALID || graphs > 1)
        return fail_damaged("%s", "the model is malformed");
    return file.fault || !graphs || !opsets ? fail_cut_off() : UTTER_OK;
}

/* ONNX has no magic number, but writers put fields in order and the version is the first. */
bool onnx_recognise(cursor file)
{
    return cursor_byte(&file) == MODEL_IR_VERSION;
}

utter_status onnx_read(cursor file, weight_table *table)
{
    cursor graph = { 0 };
    TRY(find_graph(file, &graph));

    reader r = { .table = table };
    utter_status status = read_graph(&r, graph);
    if (status == UTTER_OK) status = restore_names(&r);
    buffer_free(&r.layers);
    return status;
}
