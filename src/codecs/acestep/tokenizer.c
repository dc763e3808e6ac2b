#include "codecs/acestep/tokenizer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Several times those of the published models. */
enum { MAX_LAYERS = 64, MAX_WIDTH = 1 << 14, MAX_LATENT_WIDTH = 1024 };

#define POOLER "attention_pooler."

/* ---- Names and sizes ------------------------------------------------------------------------- */

static const transformer_names MAKER_NAMES = {
    .q = "self_attn.q_proj",
    .k = "self_attn.k_proj",
    .v = "self_attn.v_proj",
    .attention_out = "self_attn.o_proj",
    .q_norm = "self_attn.q_norm",
    .k_norm = "self_attn.k_norm",
};

static const transformer_names DIFFUSERS_NAMES = {
    .q = "self_attn.to_q",
    .k = "self_attn.to_k",
    .v = "self_attn.to_v",
    .attention_out = "self_attn.to_out.0",
    .q_norm = "self_attn.norm_q",
    .k_norm = "self_attn.norm_k",
};

/* By either of two tensors, so that one missing tensor is reported as such. */
static acestep_place place_of(const weight_file *file, const char *root, const char *const marks[2])
{
    const char *const roots[] = { root, "" };
    for (int i = 0; file && i < 4; i++)
        if (weights_find(file, named("%s%s", roots[i / 2], marks[i % 2]).text))
            return (acestep_place){ file, roots[i / 2] };
    return (acestep_place){ 0 };
}

acestep_place tokenizer_in(const weight_file *file)
{
    return place_of(file, TOKENIZER_ROOT,
                    (const char *[]){ POOLER "special_token", "audio_acoustic_proj.weight" });
}

acestep_place detokenizer_in(const weight_file *file)
{
    return place_of(file, DETOKENIZER_ROOT,
                    (const char *[]){ "special_tokens", "proj_out.weight" });
}

static name at(acestep_place place, const char *layer)
{
    return named("%s%s", place.root, layer);
}

static const weight *layer_weight(const weight_file *file, name layers, int layer,
                                  const char *module)
{
    return weights_find(file, child(layers, "%d.%s.weight", layer, module).text);
}

static int count_layers(const weight_file *file, name layers)
{
    int count = 1;
    while (count <= MAX_LAYERS && (layer_weight(file, layers, count, "input_layernorm") ||
                                   layer_weight(file, layers, count, "mlp.up_proj")))
        count++;
    return count;
}

/* Attention is as large as one more of the three matrices of the MLP. */
static double count_parameters(const weight_file *file, name layers)
{
    const weight *up = layer_weight(file, layers, 0, "mlp.up_proj");
    return up ? 4.0 * (double)up->count * count_layers(file, layers) : 0;
}

double tokenizer_parameters(acestep_place tokenizer)
{
    return count_parameters(tokenizer.file, at(tokenizer, POOLER "layers"));
}

double detokenizer_parameters(acestep_place detokenizer)
{
    return count_parameters(detokenizer.file, at(detokenizer, "layers"));
}

/* Ends a net whose graph only gathers failures. */
static utter_status finish_reading(net *n)
{
    const utter_status status = graph_status(n->graph);
    graph_free(n->graph);
    net_finish(n);
    return status;
}

/* The size of the first axis of a weight in the first layer. */
static int size_of(net *n, name layers, const char *module, int rank)
{
    int dims[2] = { 0 };
    net_find(n, child(layers, "0.%s.weight", module), rank, dims);
    return MAX(1, dims[0]);
}

utter_status qwen3_measure(transformer_shape *s, net *n, const transformer_names *names, int width,
                           const acestep_config *config)
{
    n = &(net){ n->file, .found = n->found };
    TRY(net_begin(n, &n->graph));
    const name layers = named("%s", names->layers);
    const int head_dim = size_of(n, layers, names->q_norm, 1);
    *s = (transformer_shape){
        .layers = count_layers(n->file, layers),
        .width = width,
        .hidden = size_of(n, layers, names->up, 2),
        .heads = DIV_UP(size_of(n, layers, names->q, 2), head_dim),
        .kv_heads = DIV_UP(size_of(n, layers, names->k, 2), head_dim),
        .head_dim = head_dim,
        .score_scale = (float)(1 / sqrt(head_dim)),
        .rms = true,
        .epsilon = config->epsilon,
        .activation = GATED(ACT_SILU),
        .attention_bias = net_has(n, child(layers, "0.%s.bias", names->q)) ||
                          net_has(n, child(layers, "0.%s.bias", names->k)),
        .rope_dim = head_dim,
        .rope_theta = config->rope_theta,
    };
    if (s->layers > MAX_LAYERS) net_refuse(n, "has over %d layers in %s", MAX_LAYERS, layers.text);
    return finish_reading(n);
}

/* ---- The layer ------------------------------------------------------------------------------- */

/* Qwen3's layer (Yang et al. 2025, section 2): grouped queries, RMSNorm on each head of q and k,
 * RoPE and SwiGLU. In place of the causal mask, the even layers may have a sliding window. */
static const tensor *qwen3_layer(const transformer_builder *b, const tensor *x)
{
    const int window = *(const int *)b->config;
    const transformer_names *names = b->names;
    const tensor *h = nn_norm(b, names->attention_norm, x); /* [T][width] */
    h = nn_self_attention(b, h, .q_norm = names->q_norm, .k_norm = names->k_norm, .rope = b->rope,
                          .causal = !window,
                          .window = b->layer % 2 ? 0 : window); /* [T][heads * head_dim] */
    x = nn_attention_out(b, names->attention_out, h, x);        /* [T][width] */
    return nn_mlp(b, nn_norm(b, names->mlp_norm, x), x);        /* through [T][hidden] */
}

/* ---- Loading --------------------------------------------------------------------------------- */

/* ggml drops the leading axes of size 1 from [1][rows][width]. */
utter_status append_learned(net *n, name tensor_name, int rows, row_table *t)
{
    n = &(net){ n->file, .found = n->found };
    TRY(net_begin(n, &n->graph));
    const weight *w = weights_find(n->file, tensor_name.text);
    const int rank = w && w->rank < 3 ? MAX(w->rank, rows > 1 ? 2 : 1) : 3;
    const float *values = net_read(n, tensor_name, rank, (int[]){ 1, rows, t->width } + 3 - rank);
    if (values) graph_fail(n->graph, table_append(t, values, rows));
    return finish_reading(n);
}

utter_status qwen3_load(transformer *t, net *n, name stem, int width, const acestep_config *config)
{
    const name layers = named("%slayers", stem.text), final_norm = named("%snorm", stem.text);
    transformer_names names =
        layer_weight(n->file, layers, 0, DIFFUSERS_NAMES.q) ? DIFFUSERS_NAMES : MAKER_NAMES;
    names.layers = layers.text;
    names.final_norm = final_norm.text;
    names.attention_norm = "input_layernorm";
    names.mlp_norm = "post_attention_layernorm";
    names.gate = "mlp.gate_proj";
    names.up = "mlp.up_proj";
    names.down = "mlp.down_proj";

    transformer_shape shape;
    TRY(qwen3_measure(&shape, n, &names, width, config));
    const stage_types types = { .usual = n->allowed };
    const transformer_stack stack = { &shape, &names,      types,
                                      types,  qwen3_layer, .config = &config->window };
    return transformer_load(t, n, &stack);
}

static utter_status load_groups(group_transformer *t, net *n, name stem, int width,
                                const acestep_config *config)
{
    TRY(graph_status(n->graph));
    t->frames = config->frames_per_code;
    t->learned.width = width;
    TRY(append_learned(n, named("%sspecial_token%s", stem.text, t->pools ? "" : "s"),
                       t->pools ? 1 : t->frames, &t->learned));
    return qwen3_load(&t->body, n, stem, width, config);
}

/* The weight and bias of second(first(x)), which are far smaller than those of `second`. */
static utter_status fold(net *n, const matrix *first, const matrix *second, conv_weights *out)
{
    const size_t inputs = first->inputs, middle = first->outputs, outputs = second->outputs;
    TRY(buffer_reserve(&n->values, (outputs + middle) * (inputs + 2) * sizeof(float)));
    float *folded = (float *)n->values.data, *bias = folded + outputs * inputs;
    float *inner = bias + outputs, *inner_bias = inner + middle * inputs,
          *row = inner_bias + middle;
    TRY(weights_read(first->file, first->slices[0].weight, inner));
    TRY(matrix_read_bias(first, inner_bias));
    TRY(matrix_read_bias(second, bias));

    memset(folded, 0, outputs * inputs * sizeof *folded);
    for (size_t o = 0; o < outputs; o++) {
        TRY(matrix_read_row(second, (int)o, row));
        for (size_t m = 0; m < middle; m++) {
            for (size_t i = 0; i < inputs; i++)
                folded[o * inputs + i] += row[m] * inner[m * inputs + i];
            bias[o] += row[m] * inner_bias[m];
        }
    }
    const conv_shape shape = { first->inputs, second->outputs, .taps = 1, .stride = 1,
                               .dilation = 1 };
    *out = (conv_weights){ shape, folded, bias };
    return UTTER_OK;
}

static void record_before(net *n, matrix first, matrix second)
{
    if (first.inputs > MAX_LATENT_WIDTH || MAX(second.inputs, second.outputs) > MAX_WIDTH)
        net_refuse(n, "has a width of over %d, or latents of over %d", MAX_WIDTH, MAX_LATENT_WIDTH);
    conv_weights both = { 0 };
    if (!graph_failed(n->graph)) graph_fail(n->graph, fold(n, &first, &second, &both));

    const type_set usual = n->allowed;
    n->allowed = TYPE_BIT(TYPE_F32);
    const tensor *x = op_input(n->graph, first.inputs);
    graph_output(n->graph, net_apply_conv(n, both, x, (conv_extras){ 0 }));
    n->allowed = usual;
}

static utter_status record_after(acestep_stack *s, net *n, name layer, int outputs)
{
    const int width = s->groups.body.shape.width;
    TRY(net_begin(n, &s->after));
    const type_set usual = n->allowed;
    n->allowed = TYPE_BIT(TYPE_F32);
    graph_output(s->after, nn_dense(n, layer, op_input(s->after, width), outputs));
    n->allowed = usual;
    return graph_status(s->after);
}

utter_status tokenizer_load(acestep_stack *s, net *n, acestep_place tokenizer,
                            const acestep_config *config)
{
    TRY(net_begin(n, &s->before));
    n->file = tokenizer.file;
    const matrix first = net_matrix(n, at(tokenizer, "audio_acoustic_proj"), 0, 0, true);
    const matrix second =
        net_matrix(n, at(tokenizer, POOLER "embed_tokens"), 0, first.outputs, true);
    record_before(n, first, second);
    s->latent_width = first.inputs;

    s->groups.pools = true;
    TRY(load_groups(&s->groups, n, at(tokenizer, POOLER), second.outputs, config));
    return record_after(s, n, at(tokenizer, "quantizer.project_in"), config->quantiser.digits);
}

utter_status detokenizer_load(acestep_stack *s, net *n, acestep_place tokenizer,
                              acestep_place detokenizer, const acestep_config *config)
{
    TRY(net_begin(n, &s->before));
    n->file = tokenizer.file;
    const matrix first =
        net_matrix(n, at(tokenizer, "quantizer.project_out"), 0, config->quantiser.digits, true);
    n->file = detokenizer.file;
    const matrix second = net_matrix(n, at(detokenizer, "embed_tokens"), 0, first.outputs, true);
    record_before(n, first, second);

    TRY(load_groups(&s->groups, n, at(detokenizer, ""), second.outputs, config));
    TRY(record_after(s, n, at(detokenizer, "proj_out"), ANY_WIDTH));
    s->latent_width = graph_outputs(s->after).items[0]->channels;
    return UTTER_OK;
}

void acestep_stack_free(acestep_stack *s)
{
    graph_free(s->before);
    graph_free(s->after);
    transformer_free(&s->groups.body);
    buffer_free(&s->groups.learned.values);
}

/* ---- Running --------------------------------------------------------------------------------- */

/* The groups are independent, so many share each pass over the weights. */
typedef struct {
    flow flow;
    const group_transformer *model;
    transformer_pass pass;
    sequence groups[GROUPS_PER_PASS];
    float *input, *x;    /* each [GROUPS_PER_PASS * rows in a group][width] */
    size_t ready, given; /* results at the start of x */
} group_flow;

static int group_rows(const group_transformer *t)
{
    return t->frames + t->pools;
}

static void lay_out_group(const group_transformer *t, const float *input, float *x)
{
    const size_t width = t->body.shape.width;
    if (t->pools) {
        memcpy(x, table_at(&t->learned, 0), width * sizeof *x);
        memcpy(x + width, input, t->frames * width * sizeof *x);
        return;
    }
    for (size_t row = 0; row < (size_t)t->frames; row++)
        for (size_t c = 0; c < width; c++)
            x[row * width + c] = input[c] + table_at(&t->learned, row)[c];
}

static utter_status run_pass(group_flow *f)
{
    const group_transformer *t = f->model;
    const size_t width = f->flow.width, rows = group_rows(t), inputs = t->pools ? t->frames : 1;
    size_t got;
    TRY(f->flow.input->read(f->flow.input, f->input, GROUPS_PER_PASS * inputs, &got));
    const size_t count = got / inputs;
    for (size_t g = 0; g < count; g++)
        lay_out_group(t, f->input + g * inputs * width, f->x + g * rows * width);
    if (count) TRY(transformer_run(&f->pass, f->groups, (int)count, f->x, NULL, f->x));

    for (size_t g = 1; t->pools && g < count; g++)
        memcpy(f->x + g * width, f->x + g * rows * width, width * sizeof *f->x);
    f->ready = t->pools ? count : count * rows;
    f->given = 0;
    return UTTER_OK;
}

static utter_status read_groups(flow *link, void *rows, size_t wanted, size_t *count)
{
    group_flow *f = (group_flow *)link;
    const size_t width = link->width;
    for (*count = 0; *count < wanted;) {
        if (f->given == f->ready) TRY(run_pass(f));
        const size_t run = MIN(wanted - *count, f->ready - f->given);
        if (run == 0) break;
        memcpy((float *)rows + *count * width, f->x + f->given * width, run * width * sizeof *f->x);
        f->given += run;
        *count += run;
    }
    return UTTER_OK;
}

static void close_groups(flow *link)
{
    group_flow *f = (group_flow *)link;
    transformer_pass_free(&f->pass);
    free(f->input);
    free(f->x);
}

static utter_status flow_groups(flow **chain, const group_transformer *t, const flow_setting *how)
{
    const int width = t->body.shape.width;
    group_flow *f = flow_append(chain, sizeof *f, (flow){ width, NULL, read_groups, close_groups });
    if (!f) return fail_memory();
    f->model = t;
    for (int g = 0; g < GROUPS_PER_PASS; g++)
        f->groups[g].rows = group_rows(t);
    const size_t bytes = sizeof(float) * GROUPS_PER_PASS * group_rows(t) * width;
    f->input = malloc(bytes);
    f->x = malloc(bytes);
    if (!f->input || !f->x) return fail_memory();
    return transformer_pass_init(&f->pass, &t->body, how->cancel);
}

/* A back end sizes a tile by its outputs, so a projection to a few values would ask for hours of
 * the transformer's wide rows at once. */
utter_status flow_stack(flow **chain, const acestep_stack *s, const flow_setting *how)
{
    TRY(flow_through_tiles(chain, s->before, GROUPS_PER_PASS, how));
    TRY(flow_groups(chain, &s->groups, how));
    return flow_through_tiles(chain, s->after, GROUPS_PER_PASS, how);
}
