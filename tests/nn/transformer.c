/* The forms of the shared blocks that GPT-NeoX lacks, against Qwen3 and Dia's decoder. */
#include <math.h>
#include <string.h>

#include "support/reference.h"
#include "support/support.h"
#include "support/tiny_checkpoint.h"

#include "backends/devices.h"
#include "nn/transformer.h"

enum { ROWS = 150, WIDTH = 48, CONTEXT_ROWS = 70, CONTEXT_WIDTH = 40, WINDOW = 20 };
#define TOLERANCE 1e-4

typedef struct {
    const char *name;
    transformer_shape shape;
    transformer_names names;
    number_type type;
    int threads;
    bool causal;
    int window;
} recipe;

#define COMMON_SHAPE                                                                               \
    .layers = 2, .width = WIDTH, .hidden = 80, .heads = 4, .kv_heads = 2, .head_dim = 32,          \
    .rms = true, .activation = { ACT_SILU, 0, true }, .rope_dim = 32, .fits_fp16 = true

static const recipe QWEN3 = {
    "qwen3",
    { COMMON_SHAPE, .score_scale = 0.17677669529f, .epsilon = 1e-6f, .rope_theta = 1e6f },
    { .layers = "layers",
      .final_norm = "norm",
      .attention_norm = "input_layernorm",
      .q = "self_attn.q_proj",
      .k = "self_attn.k_proj",
      .v = "self_attn.v_proj",
      .q_norm = "self_attn.q_norm",
      .k_norm = "self_attn.k_norm",
      .attention_out = "self_attn.o_proj",
      .mlp_norm = "post_attention_layernorm",
      .gate = "mlp.gate_proj",
      .up = "mlp.up_proj",
      .down = "mlp.down_proj" },
    TYPE_F32,
    2,
    .causal = true,
};

static const recipe DIA = {
    "dia",
    { COMMON_SHAPE, .score_scale = 1, .epsilon = 1e-5f, .rope_theta = 1e4f,
      .context_width = CONTEXT_WIDTH, .context_heads = 3 },
    { .layers = "layers",
      .final_norm = "norm",
      .attention_norm = "pre_sa_norm",
      .q = "self_attention.q_proj",
      .k = "self_attention.k_proj",
      .v = "self_attention.v_proj",
      .attention_out = "self_attention.o_proj",
      .cross_norm = "pre_ca_norm",
      .cross_q = "cross_attention.q_proj",
      .cross_k = "cross_attention.k_proj",
      .cross_v = "cross_attention.v_proj",
      .cross_out = "cross_attention.o_proj",
      .mlp_norm = "pre_mlp_norm",
      .up = "mlp.gate_up_proj",
      .down = "mlp.down_proj" },
    TYPE_F32,
    2,
    .causal = true,
};

typedef float rows[ROWS][WIDTH];
static rows input;
static float context[CONTEXT_ROWS][CONTEXT_WIDTH];

typedef struct {
    backend *backend;
    transformer model;
    transformer_pass pass;
    bool causal;
} rig;

static const tensor *record_layer(const transformer_builder *b, const tensor *x)
{
    const recipe *how = b->config;
    const transformer_names *names = b->names;
    const tensor *h = nn_norm(b, names->attention_norm, x);
    h = nn_self_attention(b, h, .q_norm = names->q_norm, .k_norm = names->k_norm, .rope = b->rope,
                          .causal = how->causal, .window = how->window);
    x = nn_attention_out(b, names->attention_out, h, x);
    if (names->cross_q) {
        h = nn_cross_attention(b, nn_norm(b, names->cross_norm, x), NULL);
        x = nn_attention_out(b, names->cross_out, h, x);
    }
    return nn_mlp(b, nn_norm(b, names->mlp_norm, x), x);
}

static utter_status record_model(transformer *t, net *n, const recipe *how)
{
    const stage_types types = { .usual = n->allowed };
    const transformer_stack stack = { &how->shape, &how->names,  types,
                                      types,       record_layer, .config = how };
    return transformer_load(t, n, &stack);
}

static void open_rig(rig *r, const recipe *how)
{
    tiny_checkpoint("nn", how->name);
    weight_file *file;
    assert_ok(weights_open(scratch_path("nn-%s/model.safetensors", how->name), &file));
    assert_ok(backend_open(NULL, how->threads, &r->backend));
    net n = { .file = file, .backend = r->backend, .allowed = TYPE_BIT(how->type) };
    assert_ok(record_model(&r->model, &n, how));
    r->causal = how->causal;
    assert_ok(transformer_pass_init(&r->pass, &r->model, NULL));
    net_finish(&n);
    weights_close(file);
}

static void close_rig(rig *r)
{
    transformer_pass_free(&r->pass);
    transformer_free(&r->model);
    r->backend->close(r->backend);
}

static sequence new_sequence(rig *r, int context_rows)
{
    sequence s = { 0 };
    if (r->causal) assert_ok(transformer_cache(&r->model, &s.cache));
    if (!r->model.context) return s;
    kv_cache *keys;
    assert_ok(transformer_context(&r->pass, context[0], context_rows, &keys));
    s.context = keys;
    s.context_rows = context_rows;
    return s;
}

static void free_sequence(rig *r, const sequence *s)
{
    r->backend->cache_free(r->backend, s->cache);
    r->backend->cache_free(r->backend, (kv_cache *)s->context);
}

/* `count` rows of the input from `first`, `step` at a time. */
static void run_alone(rig *r, int first, int count, int step, int context_rows,
                      const int32_t *positions, rows out)
{
    sequence s = new_sequence(r, context_rows);
    for (int at = 0; at < count; at += s.rows) {
        s.rows = MIN(step, count - at);
        assert_ok(transformer_run(&r->pass, &s, 1, input[first + at],
                                  positions ? positions + at : NULL, out[at]));
    }
    free_sequence(r, &s);
}

static double error_of(recipe how, const char *stage, bool own_positions)
{
    int32_t positions[ROWS];
    for (int i = 0; own_positions && i < ROWS; i++)
        positions[i] = (int32_t)reference_stage("nn", how.name, "positions").values[i];
    rig r;
    static rows got;
    open_rig(&r, &how);
    run_alone(&r, 0, ROWS, ROWS, CONTEXT_ROWS, own_positions ? positions : NULL, got);
    close_rig(&r);

    const reference kept = reference_stage("nn", how.name, "rows"),
                    want = reference_stage("nn", how.name, stage);
    double worst = 0;
    for (size_t i = 0; i < want.count; i++) {
        const double error = fabsf(got[(int)kept.values[i / WIDTH]][i % WIDTH] - want.values[i]);
        require(isfinite(error));
        worst = MAX(worst, error);
    }
    return worst;
}

static recipe with_mask(bool causal, int window)
{
    recipe how = QWEN3;
    how.causal = causal;
    how.window = window;
    return how;
}

static void matches_transformers(void **state)
{
    (void)state;
    require(error_of(QWEN3, "causal", true) < TOLERANCE);
    require(error_of(with_mask(false, 0), "full", true) < TOLERANCE);
    require(error_of(with_mask(false, WINDOW), "window", true) < TOLERANCE);
    require(error_of(DIA, "causal", false) < TOLERANCE);
}

static void a_wrong_detail_fails(void **state)
{
    (void)state;
    require(error_of(QWEN3, "causal", false) > 10 * TOLERANCE);
    require(error_of(with_mask(false, WINDOW + 1), "window", true) > 10 * TOLERANCE);
    recipe how = QWEN3;
    how.names.k_norm = NULL;
    require(error_of(how, "causal", true) > 10 * TOLERANCE);
    how = DIA;
    how.shape.activation.kind = ACT_GELU;
    require(error_of(how, "causal", false) > 10 * TOLERANCE);
}

static void assert_agree(number_type type, const float *want, const float *got, int count)
{
    require(results_agree(want, got, (size_t)count * WIDTH,
                          type == TYPE_F32 ? GGML_F32_DB : GGML_ROUNDED_DB));
}

static void steps_and_threads_change_no_bit(void **state)
{
    (void)state;
    recipe recipes[] = { with_mask(true, WINDOW), DIA };
    static rows want, got;
    for (size_t i = 0; i < COUNT_OF(recipes) * TYPE_COUNT; i++) {
        recipe how = recipes[i / TYPE_COUNT];
        how.type = i % TYPE_COUNT;
        for (how.threads = 1; how.threads <= 3; how.threads++) {
            const int step = (int[]){ ROWS, 1, 37 }[how.threads - 1];
            rig r;
            open_rig(&r, &how);
            run_alone(&r, 0, ROWS, step, CONTEXT_ROWS, NULL, how.threads == 1 ? want : got);
            close_rig(&r);
            if (how.threads > 1) assert_agree(how.type, want[0], got[0], ROWS);
        }
    }
}

static void run_as(recipe how, number_type type, bool fits_fp16, rows out)
{
    rig r;
    how.type = type;
    how.shape.fits_fp16 = fits_fp16;
    open_rig(&r, &how);
    require(r.model.fp16_cache == (fits_fp16 && is_blocked(type)));
    run_alone(&r, 0, ROWS, 37, CONTEXT_ROWS, NULL, out);
    close_rig(&r);
}

static void an_fp16_cache_adds_nothing_to_the_error_of_q8(void **state)
{
    (void)state;
    const recipe recipes[] = { QWEN3, DIA };
    const size_t count = (size_t)ROWS * WIDTH;
    static rows exact, plain, fp16;
    for (size_t i = 0; i < COUNT_OF(recipes); i++) {
        run_as(recipes[i], TYPE_F32, true, exact);
        run_as(recipes[i], TYPE_Q8, false, plain);
        run_as(recipes[i], TYPE_Q8, true, fp16);
        /* ggml rounds the activations too, and any change draws those errors anew. */
        const double chance_db = on_ggml() ? 0.5 : 0.1;
        require(snr_db(exact[0], fp16[0], count) > snr_db(exact[0], plain[0], count) - chance_db);
    }
}

enum { BATCH = 4, STEPS = 3 };

/* Each sequence has its own prompt length and context, and then they take single steps together. */
static void check_batch(rig *r, number_type type)
{
    static const int prompts[BATCH] = { 33, 1, 70, 5 }, contexts[BATCH] = { 70, 1, 33, 9 };
    static rows alone[BATCH], x, together;
    const int steps = r->causal ? STEPS : 0;
    sequence batch[BATCH];
    for (int i = 0; i < BATCH; i++) {
        run_alone(r, 10 * i, prompts[i] + steps, ROWS, contexts[i], NULL, alone[i]);
        batch[i] = new_sequence(r, contexts[i]);
    }
    for (int pass = 0; pass <= steps; pass++) {
        int done[BATCH];
        for (int i = 0, at = 0; i < BATCH; at += batch[i++].rows) {
            done[i] = batch[i].past;
            batch[i].rows = pass ? 1 : prompts[i];
            memcpy(x[at], input[10 * i + done[i]], batch[i].rows * sizeof x[0]);
        }
        assert_ok(transformer_run(&r->pass, batch, BATCH, x[0], NULL, together[0]));
        for (int i = 0, at = 0; i < BATCH; at += batch[i++].rows)
            assert_agree(type, alone[i][done[i]], together[at], batch[i].rows);
    }
    for (int i = 0; i < BATCH; i++)
        free_sequence(r, &batch[i]);
}

static void a_fork_goes_on_as_its_parent_would(void **state)
{
    (void)state;
    static rows want, got;
    rig r;
    const recipe how = DIA;
    open_rig(&r, &how);
    run_alone(&r, 0, ROWS, ROWS, CONTEXT_ROWS, NULL, want);
    sequence parent = new_sequence(&r, CONTEXT_ROWS), child;
    for (parent.rows = 32; parent.past < 4 * 32;) {
        assert_ok(transformer_fork(&r.model, &parent, &child));
        child.rows = ROWS - child.past;
        assert_ok(transformer_run(&r.pass, &child, 1, input[parent.past], NULL, got[0]));
        assert_agree(how.type, want[parent.past], got[0], child.rows);
        r.backend->cache_free(r.backend, child.cache);
        assert_ok(transformer_run(&r.pass, &parent, 1, input[parent.past], NULL, got[0]));
    }

    child = (sequence){ .rows = 1, .cache = parent.cache };
    assert_fails(transformer_run(&r.pass, &child, 1, input[0], NULL, got[0]), UTTER_EINVAL,
                 "no context");
    free_sequence(&r, &parent);
    close_rig(&r);
}

static void company_changes_no_bit(void **state)
{
    (void)state;
    const recipe recipes[] = { QWEN3, with_mask(false, WINDOW), DIA };
    for (size_t i = 0; i < COUNT_OF(recipes) * TYPE_COUNT; i++) {
        recipe how = recipes[i / TYPE_COUNT];
        how.type = i % TYPE_COUNT;
        rig r;
        open_rig(&r, &how);
        check_batch(&r, how.type);
        close_rig(&r);
    }
}

int main(void)
{
    uint64_t input_seed = 11, context_seed = 12;
    for (int i = 0; i < ROWS * WIDTH; i++)
        input[i / WIDTH][i % WIDTH] = test_random_float(&input_seed);
    for (int i = 0; i < CONTEXT_ROWS * CONTEXT_WIDTH; i++)
        context[i / CONTEXT_WIDTH][i % CONTEXT_WIDTH] = test_random_float(&context_seed);

    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matches_transformers),
        cmocka_unit_test(a_wrong_detail_fails),
        cmocka_unit_test(steps_and_threads_change_no_bit),
        cmocka_unit_test(an_fp16_cache_adds_nothing_to_the_error_of_q8),
        cmocka_unit_test(a_fork_goes_on_as_its_parent_would),
        cmocka_unit_test(company_changes_no_bit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
