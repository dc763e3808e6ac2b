/* utter_checker: the steps that prove each kind of model, and the finding of each. */
#include "tasks/check/checker.h"

#include <stdlib.h>

#include "tasks/check/files.h"

static utter_status check_loading(utter_checker *c)
{
    TRY(utter_model_open(c->name, &c->model_options, &c->model));
    const utter_model *m = c->model;
    if (!m->speech && (c->options.voice || c->options.language))
        return fail(UTTER_EINVAL, "%s models do not speak; leave out the voice and the language",
                    m->family->name);
    const bool is_auto = m->asked_precision == UTTER_PRECISION_AUTO;
    return buffer_printf(&c->draft, "%s, %s; on %s with the CPU level %s and %u thread%s",
                         utter_model_precision(m), is_auto ? "as auto chose" : "as asked",
                         utter_model_device(m), utter_cpu_level(), m->threads,
                         m->threads == 1 ? "" : "s");
}

static bool is_voice(const utter_model *model)
{
    return model->speech;
}

static bool clones(const utter_model *model)
{
    return utter_model_abilities(model) & UTTER_CAN_CLONE;
}

static bool is_recogniser(const utter_model *model)
{
    return model->listening;
}

static bool is_codec(const utter_model *model)
{
    return model->codec;
}

static bool composes(const utter_model *model)
{
    return model->family->composes && model->codec->codebooks;
}

static bool is_text_model(const utter_model *model)
{
    return model->text;
}

typedef struct {
    const char *name;
    utter_status (*run)(utter_checker *c);
    bool (*applies)(const utter_model *model); /* NULL for a step that needs no open model */
} step;

static const step STEPS[] = {
    { "files", check_files, NULL },
    { "precision", check_loading, NULL },
    { "speech", check_speech, is_voice },
    { "cloning", check_cloning, clones },
    { "listening", check_listening, is_recogniser },
    { "round trip", check_round_trip, is_codec },
    { "codes", check_hints, has_hints },
    { "silence", check_silence, has_known_silence },
    { "song", check_song, composes },
    { "prediction", check_prediction, is_text_model },
};

/* Any other failure, such as a missing download or a wrong option, says nothing of the model. */
static bool is_models_fault(const utter_checker *c, utter_status status)
{
    return !c->aid_failed &&
           (status == UTTER_EFORMAT || status == UTTER_ELIMIT || status == UTTER_EEMPTY);
}

static utter_status run_step(utter_checker *c, const step *s)
{
    c->finding = (utter_finding){ s->name, .verdict = UTTER_NOTED, .value = NAN, .limit = NAN };
    buffer_set_size(&c->draft, 0);
    buffer_set_size(&c->text, 0);
    const utter_status status = s->run(c);
    if (status != UTTER_OK && !is_models_fault(c, status)) return status;
    if (status != UTTER_OK) {
        c->finding.verdict = UTTER_FAILED;
        c->finding.value = c->finding.limit = NAN;
        c->has_ended = !c->model;
        if (s->run == check_loading) c->finding.step = "loading";
    }
    TRY(append_public(&c->text, status == UTTER_OK ? buffer_text(&c->draft) : utter_last_error(),
                      &c->private_folders));
    c->finding.text = buffer_text(&c->text);
    return UTTER_OK;
}

static utter_status begin(utter_checker *c, const utter_model_options *model_options,
                          const utter_checker_options *options)
{
    TRY(model_options_read(&c->model_options, model_options));
    c->model_options.size = sizeof c->model_options; /* The copy is passed on as a caller's own. */
    TRY(options_read(&c->options, sizeof c->options, options, "utter_checker_options"));
    if (c->options.flags) return fail_flag();
    if (c->model_options.flags & UTTER_TOKENIZER_ONLY)
        return fail(UTTER_EINVAL, "a check needs the weights; leave out UTTER_TOKENIZER_ONLY");
    return hide_given_folders(c);
}

utter_status utter_checker_open(const char *name, const utter_model_options *model_options,
                                const utter_checker_options *options, utter_checker **out)
{
    if (!out) return fail_null("utter_checker_open");
    utter_checker *c = *out = calloc(1, sizeof *c);
    if (!c) return fail_memory();
    c->name = name ? name : UTTER_DEFAULT_MODEL;
    const utter_status status = begin(c, model_options, options);
    if (status != UTTER_OK) {
        utter_checker_free(c);
        *out = NULL;
    }
    return status;
}

utter_status utter_checker_read(utter_checker *checker, const utter_finding **finding)
{
    if (!checker || !finding) return fail_null("utter_checker_read");
    *finding = NULL;
    TRY(kept_failure(&checker->failure));
    while (!checker->has_ended && checker->next_step < COUNT_OF(STEPS)) {
        const step *s = &STEPS[checker->next_step++];
        if (s->applies && !s->applies(checker->model)) continue;
        TRY(keep_failure(&checker->failure, run_step(checker, s)));
        *finding = &checker->finding;
        break;
    }
    return UTTER_OK;
}

const utter_model *utter_checker_model(const utter_checker *checker)
{
    return checker->model;
}

void utter_checker_free(utter_checker *checker)
{
    if (!checker) return;
    utter_model_close(checker->model);
    for (int kind = 0; kind < AID_COUNT; kind++)
        utter_model_close(checker->aids[kind].model);
    buffer_free(&checker->private_folders);
    buffer_free(&checker->draft);
    buffer_free(&checker->text);
    free(checker);
}
