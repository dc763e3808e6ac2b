/* The public coder: a codec between the caller's function and the caller's reads. */
#include <stdlib.h>

#include "base/error.h"
#include "tasks/codec/coding.h"

#define INPUT_NAME "the input"

struct utter_coder {
    coding coding;
    first_failure failure;
};

typedef struct {
    flow flow;
    utter_rows_fn give;
    void *user;
    bool ended;
} callback;

static utter_status read_callback(flow *f, void *rows, size_t wanted, size_t *count)
{
    callback *c = (callback *)f;
    for (*count = 0; *count < wanted && !c->ended;) {
        size_t given = 0;
        if (c->give(c->user, (float *)rows + *count * f->width, wanted - *count, &given) != 0)
            return fail(UTTER_ECANCELLED, "stopped by the input's callback");
        if (given > wanted - *count)
            return fail(UTTER_EINVAL, "the input's callback gave more rows than fit; see utter.h");
        *count += given;
        c->ended = given == 0;
    }
    return UTTER_OK;
}

static utter_status prepare(coding *c, const utter_model *model, const utter_coder_options *options,
                            utter_rows_fn give, void *user)
{
    utter_coder_options o;
    TRY(options_read(&o, sizeof o, options, "utter_coder_options"));
    TRY(coding_begin(c, model, &o));
    if (!o.width) o.width = form_width(model->codec, o.from);
    TRY(coding_check_width(c, o.width, INPUT_NAME, UTTER_EINVAL));

    callback *input =
        flow_append(&c->chain, sizeof *input, (flow){ (int)o.width, .read = read_callback });
    if (!input) return fail_memory();
    input->give = give;
    input->user = user;
    return coding_connect(c, INPUT_NAME);
}

utter_status utter_coder_open(const utter_model *model, const utter_coder_options *options,
                              utter_rows_fn input, void *user, utter_coder **out)
{
    if (out) *out = NULL;
    if (!model || !input || !out) return fail_null("utter_coder_open");
    utter_coder *coder = calloc(1, sizeof *coder);
    if (!coder) return fail_memory();
    const utter_status status = prepare(&coder->coding, model, options, input, user);
    if (status == UTTER_OK)
        *out = coder;
    else
        utter_coder_free(coder);
    return status;
}

uint32_t utter_coder_width(const utter_coder *coder)
{
    return coder->coding.chain->width;
}

utter_status utter_coder_read(utter_coder *coder, void *rows, size_t capacity, size_t *count)
{
    if (count) *count = 0;
    if (!coder || !rows || !count) return fail_null("utter_coder_read");
    if (capacity == 0)
        return fail(UTTER_EINVAL, "there is no room for rows; give a capacity above 0");
    TRY(kept_failure(&coder->failure));

    flow *chain = coder->coding.chain;
    size_t made = 0;
    const utter_status status = coder->coding.cancelled ? fail(UTTER_ECANCELLED, "cancelled")
                                                        : chain->read(chain, rows, capacity, &made);
    TRY(keep_failure(&coder->failure, status));
    *count = made;
    return UTTER_OK;
}

void utter_coder_cancel(utter_coder *coder)
{
    if (coder) coder->coding.cancelled = true;
}

void utter_coder_free(utter_coder *coder)
{
    if (!coder) return;
    flow_free(coder->coding.chain);
    free(coder);
}
