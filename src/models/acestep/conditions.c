/* All that the DiT is told and that no step changes. Each network runs once, on a table whose rows
 * it replaces. */
#include "models/acestep/song.h"

/* Runs the graph that is being recorded, whose output is y, and frees it. */
static utter_status apply(net *n, const tensor *y, row_table *t)
{
    row_table out = { 0 };
    const source x = { (int64_t)table_length(t), .data = t->values.data };
    utter_status status = net_output(n, y);
    if (status == UTTER_OK) status = table_resize(&out, x.rows, y->channels);
    if (status == UTTER_OK)
        status = run_once(n->graph, n->backend, NULL, &x, table_at(&out, 0), x.rows);
    graph_free(n->graph);
    buffer_free(&t->values);
    *t = out;
    return status;
}

static utter_status project(net *n, const char *layer, int outputs, bool biased, row_table *t)
{
    TRY(net_begin(n, &(graph *){ NULL }));
    const matrix m = net_matrix(n, named("%s", layer), outputs, t->width, biased);
    return apply(n, nn_linear(n, m, op_input(n->graph, t->width), (conv_extras){ 0 }), t);
}

/* Runs the Qwen3 whose names start with `stem` on each table that has rows. */
static utter_status encode(const song *s, net *n, const char *stem, const acestep_config *config,
                           row_table *tables, int count)
{
    transformer t = { 0 };
    transformer_pass pass = { 0 };
    TRY(song_progress(s, "loading", 0, 1));
    utter_status status = qwen3_load(&t, n, named("%s", stem), tables->width, config);
    if (status == UTTER_OK) status = song_progress(s, "conditions", 0, 1);
    if (status == UTTER_OK) status = transformer_pass_init(&pass, &t, NULL);
    for (row_table *x = tables; x < tables + count && x->width && status == UTTER_OK; x++)
        status = transformer_run(&pass, &(sequence){ .rows = (int)table_length(x) }, 1,
                                 table_at(x, 0), NULL, table_at(x, 0));
    transformer_pass_free(&pass);
    transformer_free(&t);
    return status;
}

/* ---- Text ------------------------------------------------------------------------------------ */

static utter_status embed(const song *s, row_table *t)
{
    const weight *w = weights_find(s->text_file, "embed_tokens.weight");
    row_table ids = *t;
    *t = (row_table){ 0 };
    const int32_t *id = (const int32_t *)ids.values.data;
    utter_status status = UTTER_OK;
    for (size_t i = 0; i < table_length(&ids) && status == UTTER_OK; i++) {
        if (!w || w->rank != 2 || id[i] >= w->shape[0] || !w->count)
            status = fail(UTTER_EFORMAT,
                          "%s lacks the embeddings of its tokenizer; give Qwen3-Embedding-0.6B as "
                          "the part text_encoder=PATH",
                          weights_path(s->text_file));
        if (status == UTTER_OK) status = table_resize(t, i + 1, (int)w->shape[1]);
        if (status == UTTER_OK)
            status = weights_read_rows(s->text_file, w, id[i], 1, table_at(t, i));
    }
    buffer_free(&ids.values);
    return status;
}

utter_status song_encode_text(song *s, net *n)
{
    acestep_config causal = acestep_usual_config();
    causal.window = 0;
    n->file = s->text_file;
    TRY(embed(s, s->prompts));
    TRY(embed(s, s->prompts + 1));
    TRY(embed(s, &s->lyrics));
    return encode(s, n, "", &causal, s->prompts, 2);
}

/* ---- Conditions ------------------------------------------------------------------------------ */

/* The timbre is the first row's output. XL, whose DiT is wider than its encoders, puts a learned
 * row there. */
static utter_status encode_timbre(song *s, net *n)
{
    row_table *x = &s->reference, rows = { .width = s->lyrics.width };
    TRY(song_pad(s, x, TIMBRE_SECONDS * FRAME_RATE));
    TRY(project(n, "encoder.timbre_encoder.embed_tokens", rows.width, true, x));
    if (rows.width != s->dit_width)
        TRY(append_learned(n, named("encoder.timbre_encoder.special_token"), 1, &rows));
    const utter_status status = table_append(&rows, table_at(x, 0), table_length(x));
    buffer_free(&x->values);
    *x = rows;
    TRY(status);
    return encode(s, n, "encoder.timbre_encoder.", &s->checkpoint.config, x, 1);
}

static const tensor *embed_time(net *n, const char *module, const tensor *waves, int width)
{
    const tensor *e = nn_dense(n, named("decoder.%s.linear_1", module), waves, width);
    e = op_activate(n->graph, ACTIVATION(ACT_SILU), e);
    e = nn_dense(n, named("decoder.%s.linear_2", module), e, width);
    const tensor *h = op_activate(n->graph, ACTIVATION(ACT_SILU), e);
    return op_concat(n->graph, nn_dense(n, named("decoder.%s.time_proj", module), h, 6 * width), e);
}

/* The second embedding is that of the gap between two times in training, which is 0 in use. */
static utter_status encode_times(song *s, net *n)
{
    enum { WAVES = 256 };
    TRY(table_resize(&s->times, s->flow.steps + 1, 2 * WAVES));
    for (int step = 0; step <= s->flow.steps; step++) {
        const float time = step < s->flow.steps ? s->flow.times[step] : PROBE_TIME;
        timestep_embedding(1000 * time, WAVES, table_at(&s->times, step));
        timestep_embedding(0, WAVES, table_at(&s->times, step) + WAVES);
    }
    graph *g;
    TRY(net_begin(n, &g));
    const tensor *x = op_input(g, 2 * WAVES);
    const tensor *time = embed_time(n, "time_embed", op_columns(g, x, 0, WAVES), s->dit_width);
    const tensor *gap = embed_time(n, "time_embed_r", op_columns(g, x, WAVES, WAVES), s->dit_width);
    return apply(n, op_add(g, time, gap), &s->times);
}

/* Cross-attention ignores order, so the two prompts lie on either side of the rows they share. The
 * maker repeats the null row, which changes nothing. The probe's rows are noise. */
utter_status song_encode_conditions(song *s, net *n)
{
    enum { PROBE_ROWS = 16 };
    n->file = s->checkpoint.tokenizer.file;
    TRY(project(n, "encoder.lyric_encoder.embed_tokens", ANY_WIDTH, true, &s->lyrics));
    TRY(encode(s, n, "encoder.lyric_encoder.", &s->checkpoint.config, &s->lyrics, 1));
    TRY(encode_timbre(s, n));

    row_table *all = &s->conditions, *prompts = s->prompts;
    const int first = (int)table_length(prompts), second = (int)table_length(prompts + 1);
    TRY(table_append(prompts, table_at(prompts + 1, 0), second));
    all->width = s->lyrics.width;
    TRY(project(n, "encoder.text_projector", all->width, false, prompts));
    TRY(table_append(all, table_at(prompts, 0), first));
    TRY(table_append(all, table_at(&s->lyrics, 0), table_length(&s->lyrics)));
    TRY(table_append(all, table_at(&s->reference, 0), 1));
    TRY(table_append(all, table_at(prompts, first), second));
    const int end = (int)table_length(all);
    s->contexts[FIRST_CONTEXT] = (row_span){ 0, end - second };
    s->contexts[SECOND_CONTEXT] = (row_span){ first, end - first };
    s->contexts[NULL_CONTEXT] = (row_span){ end, 1 };
    s->contexts[PROBE_CONTEXT] = (row_span){ end + 1, PROBE_ROWS };
    TRY(append_learned(n, named("null_condition_emb"), 1, all));
    TRY(table_resize(all, end + 1 + PROBE_ROWS, all->width));
    random_normal(1, 0, (size_t)PROBE_ROWS * all->width, table_at(all, end + 1));
    TRY(project(n, "decoder.condition_embedder", s->dit_width, true, all));
    return encode_times(s, n);
}
