#include "generate/language_model.h"

#include <string.h>

#include "family/open.h"
#include "generate/replay.h"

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

static transformer_stack stack_of(const lm_weights *w, const lm_stages *stages)
{
    return (transformer_stack){ w->shape, w->names, stages->body, .key_types = stages->keys };
}

utter_status lm_check_memory(const lm_weights *w, const model_source *from, const lm_stages *stages)
{
    const transformer_stack stack = stack_of(w, stages);
    const bool has_blocks =
        keeps_blocks(stages, from->precision) && matrix_is_quantised(&w->embeddings);
    const number_type head = has_blocks ? TYPE_Q4 : stage_narrowest(stages->head, from->precision);
    const double head_bytes = (double)w->output.inputs * w->output.outputs * type_bytes(head);
    return transformer_check_memory(w->file, from->backend,
                                    transformer_bytes(&stack, from->precision, has_blocks) +
                                        head_bytes);
}

typedef struct {
    language_model *model;
    const lm_stages *stages;
    transformer_layer *layer;
    buffer probe; /* int32 ids */
} lm_loading;

static utter_status record(void *loading, net *n)
{
    const lm_loading *l = loading;
    language_model *m = l->model;
    transformer_stack stack = stack_of(m->weights, l->stages);
    stack.layer = l->layer;
    stack.config = m;
    TRY(transformer_load(&m->decoder.body, n, &stack));
    n->allowed = net_stage(n, l->stages->head);
    return decoder_load_head(&m->decoder, n, 0, m->weights->output);
}

/* A fixed text takes one pass, where a generated one would take a pass for each token. Its topics
 * change quickly, since a token that is easy to predict shows no error. */
#define PROBE_TEXT                                                                                 \
    "The harbour froze in 1893, and Mara's uncle sold his boat.\n\n\"Why not walk?\" she asked. "  \
    "Proteins fold (within 40 ms) unless heat stops them; der Hund schl\xC3\xA4"                   \
    "ft.\n"                                                                                        \
    "for i in range(n): total += cost[i]\nMara's uncle never answered, but by spring the town "    \
    "council had voted to build a bridge."
enum { PROBE_TOKENS = 96 };

static int probe_length(const lm_loading *l)
{
    const int most = MIN(PROBE_TOKENS, l->model->shared.context);
    return MIN(most, (int)(l->probe.size / sizeof(int32_t)));
}

static utter_status lay_probe(const void *loading, branch *b, int index)
{
    (void)index;
    const lm_loading *l = loading;
    return lm_add_tokens(l->model, b, (const int32_t *)l->probe.data, probe_length(l));
}

static utter_status probe(void *loading, const buffer *input, probe_output *out)
{
    lm_loading *l = loading;
    const language_model *m = l->model;
    if (!l->probe.size)
        TRY(bpe_encode_start(m->shared.tokenizer, PROBE_TEXT, strlen(PROBE_TEXT), false,
                             &l->probe));
    if (!l->probe.size) TRY(probe_ids(PROBE_TOKENS, m->weights->output.outputs, &l->probe));
    const replay r = { &m->decoder,
                       l,
                       .steps = probe_length(l),
                       .channels = 1,
                       .choices = m->weights->output.outputs,
                       .start = lay_probe };
    return replay_logits(&r, input, out);
}

static utter_status measure_tokens(language_model *m)
{
    for (int32_t id = 0; id < m->shared.vocabulary; id++) {
        size_t size;
        bpe_token_bytes(m->shared.tokenizer, id, &size);
        if (size == 0) TRY(buffer_append(&m->textless, &id, sizeof id));
        m->longest_token = MAX(m->longest_token, size);
    }
    return UTTER_OK;
}

utter_status lm_load(language_model *m, const lm_weights *w, const model_source *from,
                     const lm_stages *stages, transformer_layer *layer)
{
    m->weights = w;
    net n = source_net(from, w->file);
    n.keep_blocks = keeps_blocks(stages, from->precision);
    static const measured_network network = { "model", OUTPUT_LOGITS, record, probe, NULL };
    lm_loading loading = { m, stages, .layer = layer };
    const utter_status status = net_record_measured(&n, &network, &loading);
    buffer_free(&loading.probe);
    net_finish(&n);
    TRY(status);
    m->shared.vocabulary = w->output.outputs;
    m->shared.types = n.used;
    TRY(measure_tokens(m));
    return scheduler_new(&m->decoder, &m->scheduler);
}

void lm_free(language_model *m)
{
    scheduler_free(m->scheduler);
    decoder_free(&m->decoder);
    buffer_free(&m->textless);
}

/* ---- Running --------------------------------------------------------------------------------- */

utter_status lm_add_tokens(const language_model *m, branch *b, const int32_t *ids, int count)
{
    for (int i = 0; i < count; i++)
        TRY(branch_add_token(b, &m->weights->embeddings, ids[i]));
    return UTTER_OK;
}

/* The softmax would not notice, but the repetition penalty is a ratio of the maker's logits. */
void lm_restore_centre(const language_model *m, const float *state, float *logits)
{
    const lm_weights *w = m->weights;
    if (!w->centre) return;
    double sum = 0;
    for (int i = 0; i < w->output.inputs; i++)
        sum += (double)w->centre[i] * state[i];
    const float shift = (float)sum;
    for (int i = 0; i < w->output.outputs; i++)
        logits[i] += shift;
}

utter_status lm_logits(const language_model *m, decoder_pass *p, branch *b, const int32_t *ids,
                       int count)
{
    TRY(branch_reserve(b, &m->decoder, b->sequence.past + count));
    TRY(lm_add_tokens(m, b, ids, count));
    TRY(decoder_run(p, &b, 1, count, 0));
    for (size_t i = 0; i < (size_t)count; i++)
        lm_restore_centre(m, (const float *)p->states.data + i * m->weights->shape->width,
                          (float *)p->logits.data + i * m->shared.vocabulary);
    return UTTER_OK;
}

bool lm_is_end_token(const language_model *m, int32_t id)
{
    for (int i = 0; i < m->shared.end_token_count; i++)
        if (id == m->shared.end_tokens[i]) return true;
    return false;
}
