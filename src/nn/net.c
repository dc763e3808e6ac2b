#include "nn/net.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Far above any published model, and low enough that sizes and positions cannot overflow. */
enum { MAX_DIMENSION = 1 << 20 };

name named(const char *format, ...)
{
    name result;
    va_list args;
    va_start(args, format);
    vsnprintf(result.text, sizeof result.text, format, args);
    va_end(args);
    return result;
}

name child(name parent, const char *format, ...)
{
    name last;
    va_list args;
    va_start(args, format);
    vsnprintf(last.text, sizeof last.text, format, args);
    va_end(args);
    return *parent.text ? named("%s.%s", parent.text, last.text) : last;
}

void net_finish(net *n)
{
    buffer_free(&n->values);
    buffer_free(&n->bias);
}

utter_status net_begin(net *n, graph **out)
{
    n->graph = *out = graph_new();
    return n->graph ? UTTER_OK : fail_memory();
}

utter_status net_output(net *n, const tensor *x)
{
    graph_output(n->graph, x);
    return graph_status(n->graph);
}

bool net_has(const net *n, name tensor_name)
{
    return !graph_failed(n->graph) && weights_find(n->file, tensor_name.text);
}

name net_weight_name(const net *n, name layer)
{
    return n->bare_names ? layer : child(layer, "weight");
}

weight weight_at_rank(const weight_file *file, const weight *w, int rank)
{
    weight form = *w;
    for (; weights_drop_axes(file) && form.rank < rank; form.rank++) {
        memmove(form.shape + 1, form.shape, form.rank * sizeof *form.shape);
        form.shape[0] = 1;
    }
    return form;
}

void net_refuse(net *n, const char *reason, ...)
{
    char text[ERROR_MESSAGE_BYTES];
    va_list args;
    va_start(args, reason);
    vsnprintf(text, sizeof text, reason, args);
    va_end(args);
    graph_fail(n->graph, fail(UTTER_EFORMAT, "%s %s; check that it is a model that utter supports",
                              weights_path(n->file), text));
}

const weight *net_find(net *n, name tensor_name, int rank, int *shape)
{
    const weight *w = weights_find(n->file, tensor_name.text);
    const weight form = w ? weight_at_rank(n->file, w, rank) : (weight){ 0 };
    if (!w)
        net_refuse(n, "has no tensor %s", tensor_name.text);
    else if (w->type == WEIGHT_OTHER && w->stored_as)
        graph_fail(n->graph, fail(UTTER_EUNSUPPORTED,
                                  "%s stores %s as %s, a type that utter cannot read; use a file "
                                  "in F16, Q8_0, Q4_0 or a K type",
                                  weights_path(n->file), tensor_name.text, w->stored_as));
    else if (form.rank != rank)
        net_refuse(n, "has %d axes in %s, where %d are needed", w->rank, tensor_name.text, rank);
    for (int i = 0; w && i < rank && !graph_failed(n->graph); i++) {
        const int64_t size = form.shape[i];
        if (shape[i] ? size != shape[i] : size < 1 || size > MAX_DIMENSION)
            net_refuse(n, "has the wrong size, %d, on axis %d of %s", (int)size, i,
                       tensor_name.text);
        else
            shape[i] = (int)size;
    }
    if (n->found && !graph_failed(n->graph)) {
        const found_tensor found = { tensor_name, n->file, .weight = w };
        graph_fail(n->graph, buffer_append(n->found, &found, sizeof found));
    }
    return graph_failed(n->graph) ? NULL : w;
}

const weight *net_find_any(net *n, name tensor_name)
{
    const weight *w = weights_find(n->file, tensor_name.text);
    return net_find(n, tensor_name, w ? w->rank : 0, (int[WEIGHT_MAX_RANK]){ 0 });
}

found_tensor *net_last_found(const net *n)
{
    if (!n->found || graph_failed(n->graph)) return NULL;
    return (found_tensor *)(n->found->data + n->found->size) - 1;
}

void net_rename_found(net *n, name proper_name)
{
    found_tensor *found = net_last_found(n);
    if (found) found->name = proper_name;
}

static float *read_into(net *n, buffer *b, const weight *w)
{
    if (!w) return NULL;
    utter_status status = buffer_reserve(b, w->count * sizeof(float));
    if (status == UTTER_OK) status = weights_read(n->file, w, (float *)b->data);
    graph_fail(n->graph, status);
    return status == UTTER_OK ? (float *)b->data : NULL;
}

float *net_read_found(net *n, const weight *w)
{
    return read_into(n, &n->values, graph_failed(n->graph) ? NULL : w);
}

float *net_read(net *n, name tensor_name, int rank, int *shape)
{
    return net_read_found(n, net_find(n, tensor_name, rank, shape));
}

float *net_read_second(net *n, name tensor_name, int rank, int *shape)
{
    return read_into(n, &n->bias, net_find(n, tensor_name, rank, shape));
}

const float *net_load(net *n, const float *values, size_t count)
{
    const float *loaded = NULL;
    if (values && n->backend)
        graph_fail(n->graph, n->backend->load_values(n->backend, values, count, &loaded));
    return loaded;
}

const float *net_load_vector(net *n, name tensor_name, int count)
{
    return net_load(n, net_read(n, tensor_name, 1, &(int){ count }), count);
}
