/* utter_model_open: loading, with the checks before it and after it that need to know the tasks. */
#include "tasks/open/plan.h"
#include "tasks/open/qkv_order.h"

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
