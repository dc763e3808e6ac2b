/* POST /v1/audio/voices: a form with recordings -> a cloned voice in the folder. */
#include <strings.h>

#include "server/form.h"
#include "server/handlers.h"
#include "server/voices.h"

enum { NAME, MODEL, TEXT, REPLACE };

typedef struct {
    form form; /* first, so that the two pointers convert */
    utter_voice *voice;
} upload;

static void free_upload(void *work)
{
    upload *u = work;
    form_free(&u->form);
    utter_voice_free(u->voice);
}

bool begin_voice_upload(exchange *x)
{
    service *s = x->service;
    problem *p = &x->problem;
    if (!voices_check_writable(s, p) || !models_choose(&s->models, NULL, UTTER_CAN_CLONE, p))
        return false;
    upload *u = exchange_new_work(x, sizeof *u, free_upload);
    if (!u) return false;
    u->form = (form){ { "name", "model", "text", "replace" },
                      "audio_sample",
                      MOST_CLIPS,
                      .needed = "name, audio_sample and text" };
    return form_begin_counted(x);
}

static bool clone_voice(upload *u, const served_model *m, problem *p)
{
    const form *f = &u->form;
    const utter_status status =
        utter_voice_open(m->model, f->paths, f->values[TEXT].data, &u->voice);
    if (succeeds(p, status == UTTER_EINVAL ? "text" : "audio_sample", status)) return true;
    form_hide_paths(f, p);
    return false;
}

bool handle_voice_upload(exchange *x)
{
    upload *u = x->work;
    const service *s = x->service;
    problem *p = &x->problem;
    if (!form_end(x)) return false;

    const char *name = bytes_text(&u->form.values[NAME]);
    const bool replaces = strcasecmp(bytes_text(&u->form.values[REPLACE]), "true") == 0;
    served_model *m = models_choose(&s->models, u->form.values[MODEL].data, UTTER_CAN_CLONE, p);
    if (!m || !voices_check_new(s, m, name, replaces, p)) return false;
    if (u->form.clip_count == 0)
        return invalid(p, "audio_sample", "there is no recording; send a file as audio_sample");

    /* Cloning takes time, in which the client may leave. */
    if (!exchange_join(x, m, (job_forecast){ 0 }) || !job_begin_turn(&x->job, p) ||
        !clone_voice(u, m, p) || !job_goes_on(&x->job, p))
        return false;
    json_t *saved = voices_save(s, m, name, replaces, u->voice, p);
    return saved && reply_json(x, saved);
}
