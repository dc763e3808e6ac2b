#include "recogniser.h"

#include "terminal.h"

static utter_model *recogniser;

utter_status recogniser_open(void *user, const utter_model **out)
{
    const request *r = user;
    utter_status status = UTTER_OK;
    if (!recogniser) {
        const utter_plan plan = { sizeof plan, .ability = UTTER_CAN_LISTEN };
        utter_model_options options = r->model_options;
        options.precision = UTTER_PRECISION_AUTO;
        options.parts = NULL;
        options.plan = &plan;
        status = utter_model_open(r->listen_with ? r->listen_with : UTTER_DEFAULT_LISTENING_MODEL,
                                  &options, &recogniser);
        progress_clear();
    }
    *out = recogniser;
    return status;
}

void recogniser_close(void)
{
    utter_model_close(recogniser);
    recogniser = NULL;
}

/* Finds a mistake in the options now, rather than after a download. */
static int try_options(const utter_model *model, utter_speak_options options)
{
    utter_stream *stream;
    options.codes_file = NULL;
    TRY(check(utter_stream_open(model, &options, &stream)));
    utter_stream_free(stream);
    return DONE;
}

/* The models that clone are those that sample their words, and so can skip or invent one. */
int recogniser_choose(const request *r, const utter_model *model, bool writes_a_file,
                      utter_speak_options *options)
{
    const bool is_usual =
        writes_a_file && utter_model_abilities(model) & UTTER_CAN_CLONE && !r->raw && !r->phonemes;
    if (r->no_verify || !(r->verify || is_usual)) return DONE;
    TRY(try_options(model, *options));
    const utter_status status = recogniser_open((void *)r, &options->verifier);
    if (status == UTTER_ECANCELLED) return FAILED; /* The callback has said why. */
    if (r->listen_with) return check(status);
    if (status != UTTER_OK && !r->quiet)
        note("the speech will not be checked by ear: %s", utter_last_error());
    return DONE;
}
