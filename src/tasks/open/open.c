/* utter_model_open(): loading, with the plan's checks before it, and after it the check of a text
 * model's order of query, key and value rows. No key in another program's GPT-NeoX GGUF file
 * records that order, and the wrong order gives nonsense, so the model's own scores decide. */
#include "tasks/open/open.h"

#include <math.h>
#include <string.h>

#include "tasks/open/plan.h"

/* ---- The order of a GGUF file's query, key and value rows ------------------------------------ */

/* A trained model of any language predicts a run of tokens that it has just seen, and only
 * attention can do that. So the text is some numbers, twice, and the second time is scored. */
#define TEXT " 4, 19, 7, 32,"
enum { RUN = 7 }; /* tokens */

/* A score runs from 0, for a model that is no better than chance, to 1. The small Pythias score
 * over 0.8 in the right order, and 0 in the wrong one. */
#define CONVINCING 0.5
#define CLEAR_LEAD 0.15

static utter_status measure_skill(const utter_model *model, double *skill)
{
    int32_t ids[2 * sizeof TEXT];
    float log_probabilities[2 * RUN];
    size_t count;
    *skill = 0;
    TRY(utter_tokenize(model, TEXT, strlen(TEXT), 0, ids, COUNT_OF(ids), &count));
    const int run = (int)MIN(count, (size_t)MIN(RUN, model->text->context / 2));
    if (run < 2) return UTTER_OK;
    memcpy(ids + run, ids, run * sizeof *ids);
    TRY(utter_score(model, ids, (size_t)2 * run, log_probabilities));

    double loss = 0;
    for (int i = run; i < 2 * run - 1; i++)
        loss -= log_probabilities[i];
    *skill = MAX(0, 1 - loss / (run - 1) / log(model->text->vocabulary));
    return UTTER_OK;
}

/* The old model is closed first, so that two are never held. */
static utter_status reopen(utter_model **model, const char *name, utter_model_options o,
                           uint32_t order)
{
    utter_model_close(*model);
    o.flags |= order;
    return model_load(name, &o, NULL, model);
}

/* Replaces *model, which was opened by this name and these options, if the order was a guess and
 * the other order is clearly better. The caller closes *model in any case. */
static utter_status qkv_order_settle(utter_model **model, const char *name,
                                     const utter_model_options *o)
{
    const text_model *text = (*model)->text;
    if (!text || !text->order_is_guess) return UTTER_OK;
    const uint32_t guess = text->qkv_order;
    double skill, other_skill;
    TRY(measure_skill(*model, &skill));
    if (skill >= CONVINCING) return UTTER_OK;

    TRY(reopen(model, name, *o, guess ^ QKV_ORDERS));
    TRY(measure_skill(*model, &other_skill));
    /* With no flag the guess is the same, and so is the file in the cache. */
    return other_skill >= skill + CLEAR_LEAD ? UTTER_OK : reopen(model, name, *o, 0);
}

utter_status qkv_order_find(const model_files *files, const char *name, utter_model_options *o)
{
    if (!files->family->text || o->flags & QKV_ORDERS) return UTTER_OK;
    weight_file *file;
    TRY(weights_open(files->paths[0], &file));
    const bool is_in_doubt = hides_qkv_order(file);
    weights_close(file);
    if (!is_in_doubt) return UTTER_OK;

    utter_model *model;
    utter_model_options smallest = *o;
    smallest.precision = UTTER_PRECISION_Q4;
    utter_status status = model_load(name, &smallest, NULL, &model);
    if (status == UTTER_OK) status = qkv_order_settle(&model, name, &smallest);
    if (status == UTTER_OK) o->flags |= model->text->qkv_order;
    utter_model_close(model);
    return status;
}

/* ---- Opening --------------------------------------------------------------------------------- */

utter_status utter_model_open(const char *name, const utter_model_options *options,
                              utter_model **out)
{
    if (!out) return fail_null("utter_model_open");
    *out = NULL;
    utter_model_options o;
    TRY(model_options_read(&o, options));

    if (!name) name = UTTER_DEFAULT_MODEL;
    utter_model *m;
    utter_status status = model_load(name, &o, &PLAN_CHECKS, &m);
    if (status == UTTER_OK) status = qkv_order_settle(&m, name, &o);
    if (status == UTTER_OK)
        *out = m;
    else
        utter_model_close(m);
    return status;
}
