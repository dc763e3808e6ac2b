#include "weights/onnx_layers.h"

#include <stdio.h>
#include <string.h>

#include "weights/values.h"

enum { GATES = 4 };

static weight *nameless(const weight_table *table, const char *name, int rank)
{
    weight *w = strstr(name, "onnx::") == name ? table_find(table, name) : NULL;
    return w && w->type != WEIGHT_OTHER && w->rank == rank && w->count ? w : NULL;
}

/* The table's own entry becomes unreadable, so a layer that runs many times is copied once. */
static weight take(weight *w)
{
    const weight taken = *w;
    w->type = WEIGHT_OTHER;
    return taken;
}

/* Adds a tensor of this form. Its data, at *room, is yet to be filled; NULL if it is not needed. */
static utter_status add_copy(weight_table *table, weight form, const char *layer, const char *last,
                             uint8_t **room)
{
    char name[2 * WEIGHT_MAX_NAME];
    const int length = snprintf(name, sizeof name, "%s%s", layer, last);
    size_t size;
    *room = NULL;
    if (length > WEIGHT_MAX_NAME || table_find(table, name)) return UTTER_OK;
    TRY(table_name(table, (cursor){ .at = (const uint8_t *)name, .left = length }, &form.name));
    TRY(weight_measure(&form, &size));
    TRY(table_copy(table, size, room));
    form.data = (cursor){ .at = *room, .left = size };
    return table_add(table, form);
}

static inline void transpose(uint8_t *to, const char *from, size_t rows, size_t columns,
                             size_t size)
{
    enum { BAND = 16 }; /* rows whose lines stay in cache */
    for (size_t first = 0; first < rows; first += BAND)
        for (size_t c = 0; c < columns; c++)
            for (size_t r = first; r < MIN(rows, first + BAND); r++)
                memcpy(to + (c * rows + r) * size, from + (r * columns + c) * size, size);
}

utter_status onnx_restore_linear(weight_table *table, const char *layer, const weight_node *node)
{
    weight *found = nameless(table, node->inputs[1], 2);
    if (!found) return UTTER_OK;
    const weight w = take(found);
    const weight form = { .type = w.type, .rank = 2, .shape = { w.shape[1], w.shape[0] } };
    uint8_t *room;
    TRY(add_copy(table, form, layer, "weight", &room));
    if (!room) return UTTER_OK;

    buffer stored = { 0 };
    const utter_status status = cursor_append(w.data, &stored);
    if (status == UTTER_OK && w.type == WEIGHT_F32)
        transpose(room, stored.data, w.shape[0], w.shape[1], sizeof(float));
    else if (status == UTTER_OK)
        transpose(room, stored.data, w.shape[0], w.shape[1], sizeof(uint16_t));
    buffer_free(&stored);
    return status;
}

/* `all` holds tensors of this form one after the other. Their gates go from i, o, f, c to
 * PyTorch's i, f, g, o. */
static utter_status add_gates(weight_table *table, const char *layer, const char *last, weight form,
                              const weight *all, int index)
{
    static const int source[GATES] = { 0, 2, 3, 1 };
    const size_t values = form.shape[0] / GATES * (form.rank == 2 ? form.shape[1] : 1);
    const size_t size = values_bytes(all->type, values);
    uint8_t *room;
    form.type = all->type;
    TRY(add_copy(table, form, layer, last, &room));
    for (int gate = 0; room && gate < GATES; gate++)
        TRY(cursor_read(cursor_slice(all->data, (index * GATES + source[gate]) * size, size),
                        room + gate * size));
    return UTTER_OK;
}

/* The two matrices are [directions][4 width][inputs], and the biases [directions][2 * 4 width]. */
utter_status onnx_restore_lstm(weight_table *table, const char *layer, const weight_node *node)
{
    static const char *const names[2][2][2] = {
        { { "weight_ih_l0", "bias_ih_l0" }, { "weight_hh_l0", "bias_hh_l0" } },
        { { "weight_ih_l0_reverse", "bias_ih_l0_reverse" },
          { "weight_hh_l0_reverse", "bias_hh_l0_reverse" } },
    };
    weight *inner = nameless(table, node->inputs[1], 3), *own = nameless(table, node->inputs[2], 3);
    const weight *both = nameless(table, node->inputs[3], 2);
    if (!inner || !own || !both || inner == own) return UTTER_OK;
    const int64_t directions = own->shape[0], rows = GATES * own->shape[2];
    if (directions > 2 || inner->shape[0] != directions || both->shape[0] != directions ||
        own->shape[1] != rows || inner->shape[1] != rows || both->shape[1] != 2 * rows)
        return UTTER_OK;

    const weight matrices[2] = { take(inner), take(own) }, biases = *both;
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
