/* The graphs that ggml gets, held to what CUDA and Metal need and to what they run fast. Each rule
 * is from ggml's source, and needs neither device. */
#include "graph/twin.h"

#include <string.h>

#include "backends/ggml/plan.h"

enum { F32_DB = 100, Q16_DB = 60, FUSED_DB = 48 /* fp16 sums over 256 keys */ };

typedef void inspector(struct ggml_cgraph *g, int index);
static inspector *inspect;
static int seen; /* nodes that an inspector has found of interest */

static enum ggml_status inspect_and_compute(ggml_backend_t stream, struct ggml_cgraph *g)
{
    for (int i = 0; i < ggml_graph_n_nodes(g); i++)
        inspect(g, i);
    return ggml_backend_graph_compute(stream, g);
}

static rig open_inspected(number_type type, inspector *each_node)
{
    const rig r = rig_open(1, 2, type);
    ((device *)r.backend)->compute = inspect_and_compute;
    inspect = each_node;
    seen = 0;
    return r;
}

static void run_and_close(rig *r, twin y, double least_db)
{
    const double db = snr_db(y.values, rig_run(r, y, false, 4096), (size_t)y.rows * y.channels);
    if (!(db >= least_db)) fail_test("%d rows: %.1f dB", y.rows, db);
    assert_int_equal(r->backend->ops_on_cpu, 0);
    rig_close(r);
}

static twin conv(rig *r, twin x, int taps, int outputs)
{
    const conv_shape s = { 0, outputs, taps, 1, 1, .pad_left = taps - 1 };
    return twin_conv(r, x, s, 1, NULL, NULL, 1);
}

/* ---- Limits ---------------------------------------------------------------------------------- */

static int64_t largest_batch;

static void note_batch(struct ggml_cgraph *g, int index)
{
    const node *n = ggml_graph_node(g, index);
    if (n->op == GGML_OP_MUL_MAT) largest_batch = MAX(largest_batch, n->src[1]->ne[2]);
}

/* The first layer of EnCodec's encoder has these tiles from 1.4 s of sound. */
static void a_narrow_layer_keeps_to_metals_batch(void **state)
{
    (void)state;
    for (int rows = 1 << 14; rows <= 1 << 15; rows += 1 << 13) {
        rig r = open_inspected(TYPE_F32, note_batch);
        run_and_close(&r, conv(&r, twin_input(&r, rows, 1), 7, 4), F32_DB);
    }
    assert_in_range(largest_batch, 1 << 14, INT16_MAX);
}

static void nodes_beyond_a_limit_are_known(void **state)
{
    (void)state;
    struct ggml_context *c = ggml_init((struct ggml_init_params){ 1 << 16, NULL, true });
    node *matrix = ggml_new_tensor_2d(c, GGML_TYPE_F32, 8, 8);
    for (int beyond = 0; beyond < 2; beyond++) {
        node *batch = ggml_new_tensor_3d(c, GGML_TYPE_F32, 8, 1, INT16_MAX + beyond);
        node *planes = ggml_new_tensor_3d(c, GGML_TYPE_F32, 8, 1, UINT16_MAX + beyond);
        node *queries = ggml_new_tensor_2d(c, GGML_TYPE_F32, 8, UINT16_MAX + beyond);
        node *wide = ggml_new_tensor_2d(c, GGML_TYPE_F32, 8 + beyond, 4);
        node *columns = ggml_view_2d(c, wide, 8, 4, wide->nb[1], 0);
        node *lanes = ggml_new_tensor_4d(c, GGML_TYPE_F32, 8, 8, 1, 2);
        node *mask = ggml_new_tensor_4d(c, GGML_TYPE_F16, 8, 8, 1, 2 - beyond);
        node *thin = ggml_new_tensor_2d(c, GGML_TYPE_F32, 2 - beyond, 8);
        const node *const nodes[] = {
            ggml_flash_attn_ext(c, lanes, lanes, lanes, mask, 1, 0, 0),
            ggml_cpy(c, thin, ggml_view_2d(c, matrix, thin->ne[0], 8, matrix->nb[1], 0)),
            ggml_mul_mat(c, matrix, batch),
            ggml_mul_mat(c, matrix, columns),
            ggml_rms_norm(c, planes, 0),
            ggml_pad(c, queries, 1, 0, 0, 0),
            ggml_flash_attn_ext(c, queries, matrix, matrix, NULL, 1, 0, 0),
            ggml_sin(c, columns),
            ggml_add(c, matrix, beyond ? ggml_transpose(c, matrix) : matrix),
        };
        for (size_t i = 0; i < COUNT_OF(nodes); i++)
            if ((gpu_breach(nodes[i]) != NULL) != beyond)
                fail_test("node %zu, beyond: %d", i, beyond);
    }
    ggml_free(c);
}

/* ---- Metal ----------------------------------------------------------------------------------- */

static int64_t shaders[256];

/* The batch's sizes and the broadcast are constants of a matmul's shader. */
static void note_shader(struct ggml_cgraph *g, int index)
{
    const node *n = ggml_graph_node(g, index);
    if (n->op != GGML_OP_MUL_MAT) return;
    const int64_t shader = n->src[1]->ne[2] << 32 | n->src[1]->ne[3] << 16 | n->src[0]->ne[2];
    size_t i = 0;
    while (i + 1 < COUNT_OF(shaders) && shaders[i] && shaders[i] != shader)
        i++;
    shaders[i] = shader;
}

static void new_lengths_need_few_new_shaders(void **state)
{
    (void)state;
    enum { LENGTHS = 32, DOUBLINGS = 6, KINDS = 3, HOP = 4 };
    for (int rows = 1; rows <= LENGTHS; rows++) {
        rig r = open_inspected(TYPE_F32, note_shader);
        twin x = conv(&r, twin_input(&r, rows * HOP, 8), 3, FRAME_PANEL);
        x = twin_attention(&r, x, x, x, (attention_layer){ 8, .scale = 0.3f });
        const twin weights = twin_input(&r, rows, 3 * FRAME_PANEL * 2 * FRAME_PANEL);
        run_and_close(&r, twin_frame_conv(&r, x, weights, twin_input(&r, rows, 2 * FRAME_PANEL)),
                      F32_DB);
    }
    require(shaders[DOUBLINGS] && !shaders[KINDS * DOUBLINGS]);
}

enum { JOINED_WIDTH = 16 };

static void note_join(struct ggml_cgraph *g, int index)
{
    const node *n = ggml_graph_node(g, index);
    if (n->op == GGML_OP_CONCAT) seen += n->ne[0] == JOINED_WIDTH ? 1 : -1000;
}

/* One group of threads copies each row of a join. */
static void history_is_joined_row_by_row(void **state)
{
    (void)state;
    rig r = open_inspected(TYPE_Q16, note_join);
    const twin x = conv(&r, twin_input(&r, 100, JOINED_WIDTH), 3, JOINED_WIDTH);
    run_and_close(&r, conv(&r, x, 3, JOINED_WIDTH), Q16_DB);
    require(seen > 0);
}

/* ---- Fusing ---------------------------------------------------------------------------------- */

static const enum ggml_op *pattern; /* ends with GGML_OP_NONE */

/* Fused nodes follow each other with no view between them, and each reads the one before. */
static void note_pattern(struct ggml_cgraph *g, int index)
{
    for (int i = 0; pattern[i] != GGML_OP_NONE; i++) {
        if (index + i == ggml_graph_n_nodes(g)) return;
        const node *n = ggml_graph_node(g, index + i);
        if (n->op != pattern[i] || (i && n->src[0] != ggml_graph_node(g, index + i - 1))) return;
    }
    const node *first = ggml_graph_node(g, index);
    seen += pattern[1] != GGML_OP_SIN || first->src[1]->ne[0] == 1; /* a value for each row */
}

static twin biased(rig *r, twin x)
{
    return conv(r, x, 1, 32);
}

static void what_devices_fuse_lies_together(void **state)
{
    (void)state;
    static const struct {
        twin (*build)(rig *r, twin x);
        enum ggml_op ops[6];
    } cases[] = {
        { twin_layer_norm, { GGML_OP_NORM, GGML_OP_MUL, GGML_OP_ADD } },
        { biased, { GGML_OP_MUL_MAT, GGML_OP_ADD } },
        { twin_snake, { GGML_OP_MUL, GGML_OP_SIN, GGML_OP_SQR, GGML_OP_MUL, GGML_OP_ADD } },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        rig r = open_inspected(TYPE_F32, note_pattern);
        pattern = cases[i].ops;
        run_and_close(&r, cases[i].build(&r, twin_input(&r, 2, 32)), F32_DB);
        assert_int_equal(seen, 1);
    }
}

/* ---- CUDA ------------------------------------------------------------------------------------ */

static void note_widening(struct ggml_cgraph *g, int index)
{
    const node *n = ggml_graph_node(g, index);
    seen += n->op == GGML_OP_MUL_MAT && n->src[0]->type == GGML_TYPE_F16 && n->ne[1] > 16;
}

static utter_status read_zeros(const void *user, int first, int count, float *values)
{
    (void)user, (void)first;
    for (int i = 0; i < count * 64; i++)
        values[i] = 0;
    return UTTER_OK;
}

static void cuda_widens_no_matrix_for_a_step_or_a_convolution(void **state)
{
    (void)state;
    for (int rows = 16; rows <= 64; rows += 12) {
        for (int is_linear = 0; is_linear < 2; is_linear++) {
            rig r = open_inspected(TYPE_Q16, note_widening);
            device *d = (device *)r.backend;
            d->is_cuda = !is_linear; /* twin_conv() loads every layer as a convolution. */
            const twin y = conv(&r, twin_input(&r, rows, 64), is_linear ? 1 : 3, 40);
            assert_int_equal(y.tensor->conv.layer.type, is_linear ? TYPE_Q16 : TYPE_F32);
            d->is_cuda = true;
            conv_layer layer = { .shape = { 64, 40, .taps = 1, .stride = 1, .dilation = 1 } };
            assert_ok(r.backend->load_linear(r.backend, &layer, r.allowed,
                                             &(row_source){ .read = read_zeros }, NULL));
            assert_int_equal(layer.type, TYPE_Q16);
            run_and_close(&r, y, Q16_DB);
            assert_int_equal(seen, 0);
        }
    }
}

enum { HEAD_DIM = 64, MASK_TILE_ROWS = 64 };

/* CUDA scans a mask in whole tiles of rows, and has no broadcast over the lanes there. */
static void note_mask(struct ggml_cgraph *g, int index)
{
    const node *n = ggml_graph_node(g, index), *mask = n->src[3];
    if (n->op != GGML_OP_FLASH_ATTN_EXT) return;
    const size_t start = (char *)mask->data - (char *)ggml_backend_buffer_get_base(mask->buffer);
    const size_t scanned =
        (n->src[0]->ne[3] - 1) * mask->nb[3] + ROUND_UP(mask->ne[1], MASK_TILE_ROWS) * mask->nb[1];
    seen += start + scanned <= ggml_backend_buffer_get_size(mask->buffer) ? 1 : -1000;
}

static void sequences_of_one_length_have_a_mask_each(void **state)
{
    (void)state;
    enum { ROWS = 256, LANES = 3 };
    rig r = open_inspected(TYPE_Q16, note_mask);
    const twin x = conv(&r, twin_input(&r, ROWS, 8), 1, HEAD_DIM);
    twin y = twin_attention(&r, x, x, x, (attention_layer){ HEAD_DIM, 0.1f, .causal = true });
    const size_t count = (size_t)ROWS * HEAD_DIM;

    static float inputs[LANES][ROWS * 8];
    for (int lane = 0; lane < LANES; lane++)
        memcpy(inputs[lane], r.inputs[0].data, sizeof inputs[lane]);
    r.inputs[0] = (source){ y.rows = LANES * ROWS, .data = inputs };
    const sequence lanes[LANES] = { { .rows = ROWS }, { .rows = ROWS }, { .rows = ROWS } };
    r.sequences = (sequence_list){ lanes, LANES };
    const float *got = rig_run(&r, y, false, 4096);
    for (int lane = 0; lane < LANES; lane++)
        require(snr_db(y.values, got + lane * count, count) > FUSED_DB);
    require(seen >= 0 && r.backend->ops_on_cpu == 0);
    rig_close(&r);
}

/* Attends with one row at position 1, and then at position 0. */
static void step_back(rig *r, bool fp16)
{
    backend *b = r->backend;
    const twin x = twin_input(r, 1, HEAD_DIM);
    const attention_layer layer = { HEAD_DIM, 0.1f, KEYS_IN_CACHE, .causal = true };
    const twin y = twin_attention(r, x, x, x, layer);
    sequence s = { .rows = 1 };
    assert_ok(b->cache_new(b, (cache_shape){ 1, 1, HEAD_DIM, fp16 }, &s.cache));
    r->sequences = (sequence_list){ &s, 1 };
    for (s.past = 1; s.past >= 0; s.past--) { /* The second step cuts a position off. */
        assert_ok(b->cache_reserve(b, s.cache, s.past + 1));
        const float *got = rig_run(r, y, false, 1);
        if (s.past == 0) require(snr_db(y.values, got, HEAD_DIM) > Q16_DB);
    }
    b->cache_free(b, s.cache);
}

static void cuda_scans_no_mask_beyond_its_buffer(void **state)
{
    (void)state;
    rig r = open_inspected(TYPE_F32, note_mask);
    step_back(&r, true);
    require(seen > 0 || (seen == 0 && ((device *)r.backend)->is_gpu));
    rig_close(&r);
}

/* In an f32 cache, the values of one position are a column. */
static void one_position_is_cleared_within_cudas_limits(void **state)
{
    (void)state;
    rig r = rig_open(1, 2, TYPE_F32);
    step_back(&r, false);
    rig_close(&r);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_narrow_layer_keeps_to_metals_batch),
        cmocka_unit_test(nodes_beyond_a_limit_are_known),
        cmocka_unit_test(new_lengths_need_few_new_shaders),
        cmocka_unit_test(history_is_joined_row_by_row),
        cmocka_unit_test(what_devices_fuse_lies_together),
        cmocka_unit_test(cuda_widens_no_matrix_for_a_step_or_a_convolution),
        cmocka_unit_test(sequences_of_one_length_have_a_mask_each),
        cmocka_unit_test(cuda_scans_no_mask_beyond_its_buffer),
        cmocka_unit_test(one_position_is_cleared_within_cudas_limits),
    };
    if (!on_ggml()) skip_program("UTTER_DEVICE must be ggml-cpu or a GPU");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
