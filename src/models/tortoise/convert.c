/* Each network is recorded with no back end, which checks it and lists the tensors that it uses. */
#include "models/tortoise/convert.h"

#include <stdlib.h>

#include "models/tortoise/clone.h"
#include "models/tortoise/clvp.h"
#include "models/tortoise/denoiser.h"
#include "models/tortoise/random_voice.h"
#include "models/tortoise/script.h"
#include "models/tortoise/vocoders.h"
#include "models/tortoise/voices.h"
#include "nn/net_gguf.h"

typedef struct {
    tortoise model;
    net net;
    buffer found;
    matrix_writer writer;
} converter;

static utter_status list_network(converter *c, const late_network *which)
{
    if (!late_is_there(&c->model, which)) return UTTER_OK;
    graph *graphs[LATE_MAX_GRAPHS] = { 0 };
    c->net.file = c->model.files.at[which->part];
    const utter_status status = which->record(&c->model, &c->net, graphs);
    for (int i = 0; i < LATE_MAX_GRAPHS; i++)
        graph_free(graphs[i]);
    return status;
}

/* What no network of the part asks for. */
static utter_status list_the_rest(converter *c, tortoise_part part)
{
    net *n = &c->net;
    n->file = c->model.files.at[part];
    n->graph = c->model.gpt.head; /* only to hold a failure */
    if (!n->file || part == PART_GPT) return UTTER_OK;
    if (part == PART_HIFIGAN) return record_hifigan(&c->model, n, &c->model.hifigan);
    if (part >= PART_RANDOM_GPT) return find_random_layers(n, (matrix[RANDOM_LAYERS]){ 0 });
    if (net_has(n, named(STOCK_LATENT))) net_find_any(n, named(STOCK_LATENT));
    return graph_status(n->graph);
}

static weight_type stored_type(const weight *w, utter_precision precision)
{
    enum { SMALL = 4096 };
    if (w->rank == 1 || w->count <= SMALL) return WEIGHT_F32;
    return stage_stored(TORTOISE_STAGES.others, precision);
}

static utter_status put_listed(converter *c, utter_precision precision)
{
    found_tensor *found = (found_tensor *)c->found.data;
    const size_t count = c->found.size / sizeof *found;
    for (found_tensor *t = found; t < found + count; t++) {
        tortoise_part part = PART_GPT;
        while (c->model.files.at[part] != t->file)
            part++;
        t->name = converted_name(part, t->name);
        t->type = stored_type(t->weight, precision);
        t->stride = t->dilation = 0; /* The code knows them. */
    }
    net_put_tensors(c->writer.out, found, count);
    return gguf_writer_finish(c->writer.out);
}

static utter_status put_tokenizer(converter *c, char *const *paths)
{
    const json_t *given = c->model.files.tokenizer;
    TRY(tortoise_tokenizer(given, tokenizer_path(paths), &c->model.tokenizer));
    if (!given) return UTTER_OK;
    char *text = json_dumps(given, JSON_COMPACT);
    if (!text) return fail_memory();
    gguf_put_string(c->writer.out, TOKENIZER_KEY, text);
    free(text);
    return UTTER_OK;
}

static utter_status convert(converter *c, const model_source *from)
{
    const late_network *const networks[] = { &VOICE_ENCODERS[VOICE_OF_GPT],
                                             &VOICE_ENCODERS[VOICE_OF_DIFFUSION], &CLVP, &DENOISER,
                                             &UNIVNET };
    TRY(tortoise_files_open(&c->model.files, from));
    for (tortoise_part part = PART_GPT; part < PART_TOKENIZER; part++)
        TRY(kept_failure(&c->model.files.damage[part]));
    TRY(put_tokenizer(c, from->paths));
    c->net = (net){ c->model.files.at[PART_GPT], .found = &c->found };
    TRY(gpt_put(&c->model.gpt, &c->net, &c->writer, from->precision));
    for (size_t i = 0; i < COUNT_OF(networks); i++)
        TRY(list_network(c, networks[i]));
    for (tortoise_part part = PART_GPT; part < PART_TOKENIZER; part++)
        TRY(list_the_rest(c, part));
    return put_listed(c, from->precision);
}

utter_status tortoise_convert(const model_source *from, gguf_writer *out)
{
    converter c = { .writer = { out, .keep_blocks = from->precision == UTTER_PRECISION_AUTO } };
    const utter_status status = convert(&c, from);
    matrix_writer_free(&c.writer);
    buffer_free(&c.found);
    net_finish(&c.net);
    tortoise_release(&c.model);
    return status;
}
