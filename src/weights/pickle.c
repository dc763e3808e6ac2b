/* A pickle is a program for a stack machine. This knows the opcodes that Python writes for plain
 * data from protocol 2 on. Each makes at most one value and one entry in the stack or the memo, so
 * a limit on their number bounds all memory. */
#include "weights/pickle.h"

#include <stdio.h>
#include <stdlib.h>

/* As Python's pickletools names them. */
enum {
    MARK = '(',
    EMPTY_TUPLE = ')',
    STOP = '.',
    BINBYTES = 'B',
    SHORT_BINBYTES = 'C',
    BINFLOAT = 'G',
    BININT = 'J',
    BININT1 = 'K',
    BININT2 = 'M',
    NONE = 'N',
    BINPERSID = 'Q',
    REDUCE = 'R',
    BINUNICODE = 'X',
    EMPTY_LIST = ']',
    APPEND = 'a',
    BUILD = 'b',
    GLOBAL = 'c',
    APPENDS = 'e',
    BINGET = 'h',
    LONG_BINGET = 'j',
    BINPUT = 'q',
    LONG_BINPUT = 'r',
    SETITEM = 's',
    TUPLE = 't',
    SETITEMS = 'u',
    EMPTY_DICT = '}',
    PROTO = 0x80,
    TUPLE1 = 0x85,
    TUPLE2 = 0x86,
    TUPLE3 = 0x87,
    NEWTRUE = 0x88,
    NEWFALSE = 0x89,
    LONG1 = 0x8A,
    SHORT_BINUNICODE = 0x8C,
    STACK_GLOBAL = 0x93,
    MEMOIZE = 0x94,
    FRAME = 0x95,
};

enum { ORDERED_DICT = -2, SLOT = sizeof(pickle_value *) };

#define fail_malformed() fail_damaged("%s", "its pickle is malformed")
#define REMEDY "save the state_dict alone, or convert it to safetensors"

typedef struct {
    pickle *result;
    cursor code;
    pickle_names code_of;
    buffer stack, memo; /* of pointers to values; NULL on the stack is a mark */
} machine;

static pickle_value **slots(const buffer *b)
{
    return (pickle_value **)b->data;
}

size_t pickle_count(const pickle_value *v)
{
    return v->kind >= PICKLE_LIST ? v->items.size / SLOT : 0;
}

const pickle_value *pickle_item(const pickle_value *v, size_t index)
{
    static const pickle_value nothing;
    return index < pickle_count(v) ? slots(&v->items)[index] : &nothing;
}

/* The value with `above` entries over it; NULL for a mark, or below the stack. */
static pickle_value *peek(const machine *m, size_t above)
{
    const size_t depth = m->stack.size / SLOT;
    return above < depth ? slots(&m->stack)[depth - 1 - above] : NULL;
}

static bool holds(const machine *m, size_t above, pickle_kind kind)
{
    const pickle_value *v = peek(m, above);
    return v && v->kind == kind;
}

static void drop(machine *m, size_t count)
{
    buffer_set_size(&m->stack, m->stack.size - count * SLOT);
}

static utter_status push(machine *m, const pickle_value *v)
{
    if (m->stack.size / SLOT == WEIGHT_MAX_PICKLE_STACK)
        return fail_limit("the pickle stacks over %d values", WEIGHT_MAX_PICKLE_STACK);
    return buffer_append(&m->stack, &v, SLOT);
}

static pickle_value *make(machine *m, pickle_value value)
{
    pickle_value *v = malloc(sizeof *v);
    if (!v) return NULL;
    *v = value;
    v->previous = m->result->last;
    return m->result->last = v;
}

static utter_status push_new(machine *m, pickle_value value)
{
    const pickle_value *v = make(m, value);
    return v ? push(m, v) : fail_memory();
}

static utter_status push_integer(machine *m, int64_t number)
{
    return push_new(m, (pickle_value){ PICKLE_INTEGER, .number = number });
}

static utter_status push_unread(machine *m, size_t size)
{
    cursor_take(&m->code, size);
    return push_new(m, (pickle_value){ .kind = PICKLE_OTHER });
}

static utter_status push_signed(machine *m, size_t size)
{
    if (size > 8) return push_unread(m, size);
    const uint64_t sign = size ? 1ull << (8 * size - 1) : 0;
    return push_integer(m, (int64_t)((cursor_number(&m->code, size) ^ sign) - sign));
}

static utter_status push_text(machine *m, size_t size)
{
    return push_new(m, (pickle_value){ PICKLE_TEXT, .text = cursor_take(&m->code, size) });
}

static cursor next_line(cursor *code)
{
    const uint8_t *end = memchr(code->at, '\n', code->left);
    const cursor line = cursor_take(code, end ? (size_t)(end - code->at) : code->left);
    cursor_byte(code);
    return line;
}

static utter_status push_name(machine *m, cursor module, cursor member)
{
    if (m->code.fault) return fail_malformed();
    char name[128];
    snprintf(name, sizeof name, "%.*s.%.*s", (int)module.left, module.at, (int)member.left,
             member.at);
    const int code = strcmp(name, "collections.OrderedDict") == 0 ? ORDERED_DICT : m->code_of(name);
    if (code == -1)
        return fail(UTTER_EUNSUPPORTED,
                    "the checkpoint needs Python's \"%s\", and utter runs no code; " REMEDY, name);
    return push_new(m, (pickle_value){ PICKLE_NAME, .number = code });
}

static utter_status push_name_from_lines(machine *m)
{
    const cursor module = next_line(&m->code);
    return push_name(m, module, next_line(&m->code));
}

static utter_status push_name_from_stack(machine *m)
{
    if (!holds(m, 0, PICKLE_TEXT) || !holds(m, 1, PICKLE_TEXT)) return fail_malformed();
    const cursor module = peek(m, 1)->text, member = peek(m, 0)->text;
    drop(m, 2);
    return push_name(m, module, member);
}

/* Moves the top `count` values, in order, to the end of a value's items. */
static utter_status move_items(machine *m, size_t count, pickle_value *to)
{
    if (count == 0) return UTTER_OK;
    for (size_t i = 0; i < count; i++)
        if (!peek(m, i)) return fail_malformed();
    TRY(buffer_append(&to->items, m->stack.data + m->stack.size - count * SLOT, count * SLOT));
    drop(m, count);
    return UTTER_OK;
}

/* Replaces the top `count` values with one that holds them. */
static utter_status wrap(machine *m, pickle_kind kind, size_t count)
{
    pickle_value *v = make(m, (pickle_value){ kind, .items = { 0 } });
    if (!v) return fail_memory();
    TRY(move_items(m, count, v));
    return push(m, v);
}

/* Adds the top `count` values to the list or dictionary under them. */
static utter_status extend(machine *m, pickle_kind kind, size_t count)
{
    if (!holds(m, count, kind) || (kind == PICKLE_DICT && count % 2)) return fail_malformed();
    return move_items(m, count, peek(m, count));
}

/* Takes the last mark out of the stack, and applies `use` to the values that were over it. */
static utter_status from_mark(machine *m, utter_status (*use)(machine *, pickle_kind, size_t),
                              pickle_kind kind)
{
    size_t count = 0;
    while (peek(m, count))
        count++;
    if (count == m->stack.size / SLOT) return fail_malformed();
    char *first = m->stack.data + m->stack.size - count * SLOT;
    memmove(first - SLOT, first, count * SLOT);
    drop(m, 1);
    return use(m, kind, count);
}

static utter_status reduce(machine *m)
{
    if (!holds(m, 0, PICKLE_LIST) || !holds(m, 1, PICKLE_NAME)) return fail_malformed();
    if (peek(m, 1)->number != ORDERED_DICT) return wrap(m, PICKLE_CALL, 2);
    if (pickle_count(peek(m, 0)) != 0) return fail_malformed();
    drop(m, 2);
    return wrap(m, PICKLE_DICT, 0);
}

/* A state_dict has attributes beside its entries, which hold only version numbers. */
static utter_status drop_attributes(machine *m)
{
    if (!peek(m, 0) || !holds(m, 1, PICKLE_DICT)) return fail_malformed();
    drop(m, 1);
    return UTTER_OK;
}

/* Python numbers the memo in order, so it needs no gaps. */
static utter_status remember(machine *m, uint64_t index)
{
    const pickle_value *v = peek(m, 0);
    if (!v || index != m->memo.size / SLOT) return fail_malformed();
    return buffer_append(&m->memo, &v, SLOT);
}

static utter_status recall(machine *m, uint64_t index)
{
    return index < m->memo.size / SLOT ? push(m, slots(&m->memo)[index]) : fail_malformed();
}

static utter_status step(machine *m, uint8_t opcode)
{
    cursor *code = &m->code;
    switch (opcode) {
    case PROTO: cursor_take(code, 1); return UTTER_OK;
    case FRAME: cursor_take(code, 8); return UTTER_OK;
    case MARK: return push(m, NULL);

    case NONE: return push_unread(m, 0);
    case BINFLOAT: return push_unread(m, 8);
    case SHORT_BINBYTES: return push_unread(m, cursor_byte(code));
    case BINBYTES: return push_unread(m, cursor_number(code, 4));
    case NEWFALSE: return push_integer(m, 0);
    case NEWTRUE: return push_integer(m, 1);
    case BININT1: return push_integer(m, cursor_byte(code));
    case BININT2: return push_integer(m, (int64_t)cursor_number(code, 2));
    case BININT: return push_signed(m, 4);
    case LONG1: return push_signed(m, cursor_byte(code));
    case SHORT_BINUNICODE: return push_text(m, cursor_byte(code));
    case BINUNICODE: return push_text(m, cursor_number(code, 4));
    case GLOBAL: return push_name_from_lines(m);
    case STACK_GLOBAL: return push_name_from_stack(m);

    case EMPTY_DICT: return wrap(m, PICKLE_DICT, 0);
    case EMPTY_LIST:
    case EMPTY_TUPLE: return wrap(m, PICKLE_LIST, 0);
    case TUPLE1:
    case TUPLE2:
    case TUPLE3: return wrap(m, PICKLE_LIST, opcode - TUPLE1 + 1);
    case TUPLE: return from_mark(m, wrap, PICKLE_LIST);
    case APPEND: return extend(m, PICKLE_LIST, 1);
    case APPENDS: return from_mark(m, extend, PICKLE_LIST);
    case SETITEM: return extend(m, PICKLE_DICT, 2);
    case SETITEMS: return from_mark(m, extend, PICKLE_DICT);
    case BINPERSID: return wrap(m, PICKLE_REFERENCE, 1);
    case REDUCE: return reduce(m);
    case BUILD: return drop_attributes(m);

    case MEMOIZE: return remember(m, m->memo.size / SLOT);
    case BINPUT: return remember(m, cursor_byte(code));
    case LONG_BINPUT: return remember(m, cursor_number(code, 4));
    case BINGET: return recall(m, cursor_byte(code));
    case LONG_BINGET: return recall(m, cursor_number(code, 4));
    default:
        return fail(UTTER_EUNSUPPORTED,
                    "the checkpoint holds more than plain data (pickle opcode 0x%02X); " REMEDY,
                    opcode);
    }
}

static utter_status run(machine *m)
{
    for (int steps = 0;; steps++) {
        const uint8_t opcode = cursor_byte(&m->code);
        if (m->code.fault) return fail_malformed();
        if (opcode == STOP) break;
        if (steps == WEIGHT_MAX_PICKLE_STEPS)
            return fail_limit("the pickle has over %d steps", WEIGHT_MAX_PICKLE_STEPS);
        TRY(step(m, opcode));
    }
    m->result->root = peek(m, 0);
    return m->result->root && m->stack.size == SLOT ? UTTER_OK : fail_malformed();
}

utter_status pickle_read(pickle *p, cursor bytes, pickle_names code_of)
{
    machine m = { .result = p, .code = bytes, .code_of = code_of };
    const utter_status status = run(&m);
    buffer_free(&m.stack);
    buffer_free(&m.memo);
    return status;
}

void pickle_free(pickle *p)
{
    while (p->last) {
        pickle_value *v = p->last;
        p->last = v->previous;
        if (v->kind >= PICKLE_LIST) buffer_free(&v->items);
        free(v);
    }
}
