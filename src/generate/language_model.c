#include "generate/language_model.h"

#include <stdlib.h>

/* ---- Loading --------------------------------------------------------------------------------- */

const char *const LM_PARTS[] = { "model", "config", "tokenizer", "generation_config", NULL };

char *lm_part_file(const char *main_file, int part)
{
    static const char *const files[] = { [LM_PART_CONFIG] = CONFIG_FILE,
                                         [LM_PART_TOKENIZER] = "tokenizer.json",
                                         [LM_PART_GENERATION] = GENERATION_CONFIG_FILE };
    return path_beside(main_file, files[part]);
}

utter_status lm_find_matrices(lm_weights *w, const char *embeddings, const char *output, bool tied)
{
    net n = { .file = w->file };
    graph *failures;
    TRY(net_begin(&n, &failures));
    const int width = w->shape->width, layers = w->shape->layers;
    w->embeddings = net_matrix(&n, named("%s", embeddings), 0, width, false);
    w->output = tied && !net_has(&n, named("%s.weight", output))
                    ? w->embeddings
                    : net_matrix(&n, named("%s", output), w->embeddings.outputs, width, false);
    if (w->embeddings.outputs > BPE_MAX_TOKENS)
        net_refuse(&n, "has over %d tokens", BPE_MAX_TOKENS);
    const char *queries = w->names->qkv ? w->names->qkv : w->names->q;
    if (net_has(&n, named("%s.%d.%s.weight", w->names->layers, layers, queries)))
        net_refuse(&n, "has more layers than the %d of its settings", layers);

    const utter_status status = graph_status(failures);
    graph_free(failures);
    return status;
}

utter_status lm_check_tokenizer(const lm_weights *w, const bpe *tokenizer)
{
    if (bpe_size(tokenizer) <= (size_t)w->embeddings.outputs) return UTTER_OK;
    return fail(UTTER_EFORMAT,
                "the tokenizer has %zu tokens, but %s has only %d; use the one published with "
                "the model",
                bpe_size(tokenizer), weights_path(w->file), w->embeddings.outputs);
}

static bool keeps_blocks(const lm_stages *stages, utter_precision precision)
{
    return stages->keeps_blocks && precision_keeps_blocks(precision);
}

/* A low estimate, since a file's own blocks may be smaller than the types that were asked for. */
utter_status lm_check_memory(const lm_weights *w, const model_source *from, const lm_stages *stages)
{
    number_type body = stage_narrowest(stages->body, from->precision);
    number_type keys = stage_narrowest(stages->keys, from->precision);
    number_type head = stage_narrowest(stages->head, from->precision);
    if (keeps_blocks(stages, from->precision) && matrix_is_quantised(&w->embeddings))
        body = keys = head = TYPE_Q4;
    const double head_bytes = (double)w->output.inputs * w->output.outputs * type_bytes(head);
    return transformer_check_memory(w->file, from->backend,
                                    transformer_bytes(w->shape, body, keys) + head_bytes);
}

static utter_status record(language_model *m, net *n, const lm_stages *stages,
                           utter_precision precision, lm_layer *layer)
{
    const lm_weights *w = m->weights;
    n->allowed = stage_allowed(stages->body, precision);
    transformer_builder b = { n, w->shape, w->names,
                              .key_types = stage_allowed(stages->keys, precision) };
    const tensor *x;
    TRY(transformer_begin(&b, &m->body, &x));
    for (; b.layer < w->shape->layers; b.layer++)
        x = layer(m, &b, x);
    TRY(transformer_end(&b, &m->body, x));

    n->allowed = stage_allowed(stages->head, precision);
    TRY(net_begin(n, &m->head));
    x = op_input(m->head, w->shape->width);
    graph_output(m->head, nn_linear(n, w->output, x, (conv_extras){ 0 }));
    return graph_status(m->head);
}

utter_status lm_load(language_model *m, const lm_weights *w, const model_source *from,
                     const lm_stages *stages, lm_layer *layer)
{
    m->weights = w;
    net n = { .file = w->file, .backend = from->backend };
    n.keep_blocks = keeps_blocks(stages, from->precision);
    const utter_status status = record(m, &n, stages, from->precision, layer);
    net_finish(&n);
    m->shared.vocabulary = w->output.outputs;
    m->shared.types = n.used;
    return status;
}

void lm_free(language_model *m)
{
    graph_free(m->head);
    transformer_free(&m->body);
}

/* ---- Running --------------------------------------------------------------------------------- */

struct text_state {
    const language_model *model;
    transformer_pass pass;
    sequence sequence;
    runner *head;
    buffer rows; /* [T][width]: the embeddings, and then the transformer's output */
};

void lm_end(text_state *s)
{
    backend *b = s->model->body.backend;
    b->cache_free(b, s->sequence.cache);
    transformer_pass_free(&s->pass);
    runner_free(s->head);
    buffer_free(&s->rows);
    free(s);
}

utter_status lm_begin(const text_model *model, const atomic_bool *cancel, text_state **out)
{
    const language_model *m = (const language_model *)model;
    text_state *s = *out = calloc(1, sizeof *s);
    if (!s) return fail_memory();
    s->model = m;
    TRY(transformer_pass_init(&s->pass, &m->body, cancel));
    TRY(transformer_cache(&m->body, &s->sequence.cache));
    return runner_new(m->head, m->body.backend, cancel, &s->head);
}

/* The softmax would not notice, but the repetition penalty is a ratio of the maker's logits. */
static void restore_centre(const lm_weights *w, const float *x, float *logits)
{
    double sum = 0;
    for (int i = 0; i < w->output.inputs; i++)
        sum += (double)w->centre[i] * x[i];
    const float shift = (float)sum;
    for (int i = 0; i < w->output.outputs; i++)
        logits[i] += shift;
}

utter_status lm_feed(text_state *s, const int32_t *ids, int count, int wanted, float *logits)
{
    const lm_weights *w = s->model->weights;
    const size_t width = w->shape->width;
    TRY(buffer_reserve(&s->rows, count * width * sizeof(float)));
    float *x = (float *)s->rows.data;
    for (int i = 0; i < count; i++)
        TRY(matrix_read_row(&w->embeddings, ids[i], x + i * width));

    s->sequence.rows = count;
    TRY(transformer_run(&s->pass, &s->sequence, 1, x, NULL, x));
    if (wanted == 0) return UTTER_OK;

    x += (count - wanted) * width;
    TRY(runner_start(s->head, &(source){ wanted, .data = x }, false));
    TRY(runner_read(s->head, 0, logits, wanted, &(size_t){ 0 }));
    for (int i = 0; w->centre && i < wanted; i++)
        restore_centre(w, x + i * width, logits + (size_t)i * w->output.outputs);
    return UTTER_OK;
}
