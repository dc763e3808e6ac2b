/* POST /v1/audio/voices: a form with recordings -> a cloned voice in the folder. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "server/handlers.h"
#include "server/voices.h"

enum { MOST_CLIPS = 16, LONGEST_VALUE = 16384, PARSER_BYTES = 16384 };

enum { NAME, MODEL, TEXT, REPLACE, VALUES };
static const char *const value_names[VALUES] = { "name", "model", "text", "replace" };

typedef struct {
    atomic_uint *uploads;
    struct MHD_PostProcessor *parser;
    bytes values[VALUES];
    FILE *clips[MOST_CLIPS]; /* They have no names, so nothing can leave them behind. */
    size_t clip_count;
    utter_voice *voice;
} upload;

static void free_upload(void *work)
{
    upload *u = work;
    if (u->parser) MHD_destroy_post_processor(u->parser);
    for (size_t i = 0; i < VALUES; i++)
        bytes_free(&u->values[i]);
    for (size_t i = 0; i < u->clip_count; i++)
        fclose(u->clips[i]);
    utter_voice_free(u->voice);
    --*u->uploads;
}

/* ---- The form -------------------------------------------------------------------------------- */

static bool refuse_storage(problem *p)
{
    return fault(p, "the recording could not be stored (%s); the server needs room in /tmp",
                 strerror(errno));
}

static bool add_to_clip(upload *u, bool starts, const char *data, size_t size, problem *p)
{
    if (starts || u->clip_count == 0) {
        if (u->clip_count == MOST_CLIPS)
            return invalid(p, "audio_sample", "send at most %d recordings", MOST_CLIPS);
        if (!(u->clips[u->clip_count] = tmpfile())) return refuse_storage(p);
        u->clip_count++;
    }
    FILE *clip = u->clips[u->clip_count - 1];
    return (fwrite(data, 1, size, clip) == size && fflush(clip) == 0) || refuse_storage(p);
}

static bool add_to_value(upload *u, size_t index, bool starts, const char *data, size_t size,
                         problem *p)
{
    const char *name = value_names[index];
    bytes *value = &u->values[index];
    if (starts && value->size) return invalid(p, name, "%s is given twice; give it once", name);
    if (value->size + size > LONGEST_VALUE || memchr(data, '\0', size))
        return invalid(p, name, "%s must be text of at most %d bytes", name, LONGEST_VALUE);
    bytes_add(value, data, size);
    return bytes_whole(value, p);
}

static enum MHD_Result take_field(void *user, enum MHD_ValueKind kind, const char *name,
                                  const char *file, const char *type, const char *encoding,
                                  const char *data, uint64_t offset, size_t size)
{
    (void)kind, (void)file, (void)type, (void)encoding;
    exchange *x = user;
    if (!name || size == 0) return MHD_YES;
    bool ok = true;
    if (strcmp(name, "audio_sample") == 0 || strcmp(name, "file") == 0)
        ok = add_to_clip(x->work, offset == 0, data, size, &x->problem);
    for (size_t i = 0; i < VALUES; i++)
        if (strcmp(name, value_names[i]) == 0)
            ok = add_to_value(x->work, i, offset == 0, data, size, &x->problem);
    return ok ? MHD_YES : MHD_NO;
}

/* Unless a field has been refused already. */
static bool refuse_form(problem *p)
{
    return !p->status && invalid(p, NULL,
                                 "the body is not a whole multipart/form-data form; send "
                                 "one with name, audio_sample and text");
}

bool upload_begin(exchange *x)
{
    static const char form_type[] = MHD_HTTP_POST_ENCODING_MULTIPART_FORMDATA;
    service *s = x->service;
    problem *p = &x->problem;
    if (!voices_check_writable(s, p) || !models_choose(&s->models, NULL, UTTER_CAN_CLONE, p))
        return false;
    const char *type = exchange_header(x, "Content-Type");
    if (!type || strncasecmp(type, form_type, strlen(form_type)) != 0) return refuse_form(p);

    upload *u = exchange_new_work(x, sizeof *u, free_upload);
    if (!u) return false;
    u->uploads = &s->uploads;
    if (++s->uploads > s->config->limits.uploads)
        return refuse(p, UNAVAILABLE, NULL, "server_busy",
                      "%u uploads are under way; try again shortly", s->config->limits.uploads);
    u->parser = MHD_create_post_processor(x->http, PARSER_BYTES, take_field, x);
    return u->parser || refuse_form(p);
}

bool upload_receive(exchange *x, const char *data, size_t size)
{
    const upload *u = x->work;
    return MHD_post_process(u->parser, data, size) == MHD_YES || refuse_form(&x->problem);
}

/* ---- Cloning --------------------------------------------------------------------------------- */

static const char *value_of(const upload *u, size_t index)
{
    return u->values[index].data;
}

static bool clone_voice(upload *u, const served_model *m, problem *p)
{
    char names[MOST_CLIPS][32];
    const char *paths[MOST_CLIPS + 1] = { 0 };
    for (size_t i = 0; i < u->clip_count; i++) {
        rewind(u->clips[i]);
        snprintf(names[i], sizeof names[i], "/dev/fd/%d", fileno(u->clips[i]));
        paths[i] = names[i];
    }
    const utter_status status = utter_voice_open(m->model, paths, value_of(u, TEXT), &u->voice);
    if (succeeds(p, status == UTTER_EINVAL ? "text" : "audio_sample", status)) return true;
    for (size_t i = u->clip_count; i-- > 0;)
        problem_hide_path(p, paths[i], "the recording");
    return false;
}

bool handle_voice_upload(exchange *x)
{
    upload *u = x->work;
    const service *s = x->service;
    problem *p = &x->problem;
    const bool is_whole = MHD_destroy_post_processor(u->parser) == MHD_YES;
    u->parser = NULL;
    if (!is_whole) return refuse_form(p);

    const char *name = bytes_text(&u->values[NAME]);
    const bool replaces = strcasecmp(bytes_text(&u->values[REPLACE]), "true") == 0;
    served_model *m = models_choose(&s->models, value_of(u, MODEL), UTTER_CAN_CLONE, p);
    if (!m || !voices_check_new(s, m, name, replaces, p)) return false;
    if (u->clip_count == 0)
        return invalid(p, "audio_sample", "there is no recording; send a file as audio_sample");

    /* Cloning takes time, in which the client may leave. */
    if (!exchange_join(x, m, (job_forecast){ 0 }) || !job_begin_turn(&x->job, p) ||
        !clone_voice(u, m, p) || !job_goes_on(&x->job, p))
        return false;
    json_t *saved = voices_save(s, m, name, replaces, u->voice, p);
    return saved && reply_json(x, saved);
}
