#include "server/form.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_VALUE = 16384, PARSER_BYTES = 16384 };

static bool refuse_storage(problem *p)
{
    return fault(p, "the file could not be stored (%s); the server needs room in /tmp",
                 strerror(errno));
}

static bool add_to_clip(form *f, bool starts, const char *data, size_t size, problem *p)
{
    if (starts || f->clip_count == 0) {
        if (f->clip_count == f->most_clips)
            return invalid(p, f->clip_name, "send at most %zu file%s", f->most_clips,
                           f->most_clips > 1 ? "s" : "");
        if (!(f->clips[f->clip_count] = tmpfile())) return refuse_storage(p);
        f->clip_count++;
    }
    FILE *clip = f->clips[f->clip_count - 1];
    return (fwrite(data, 1, size, clip) == size && fflush(clip) == 0) || refuse_storage(p);
}

static bool add_to_value(form *f, size_t index, bool starts, const char *data, size_t size,
                         problem *p)
{
    const char *name = f->names[index];
    bytes *value = &f->values[index];
    if (starts && value->size) {
        if (!strstr(name, "[]")) return invalid(p, name, "%s is given twice; give it once", name);
        bytes_add(value, ",", 1);
    }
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
    form *f = x->work;
    if (!name || size == 0) return MHD_YES;
    bool ok = true;
    if (strcmp(name, f->clip_name) == 0 || strcmp(name, "file") == 0)
        ok = add_to_clip(f, offset == 0, data, size, &x->problem);
    for (size_t i = 0; f->names[i]; i++)
        if (strcmp(name, f->names[i]) == 0)
            ok = add_to_value(f, i, offset == 0, data, size, &x->problem);
    return ok ? MHD_YES : MHD_NO;
}

/* Unless a field has been refused already. */
static bool refuse_form(exchange *x)
{
    const form *f = x->work;
    return !x->problem.status &&
           invalid(&x->problem, NULL,
                   "the body is not a whole multipart/form-data form; send one with %s", f->needed);
}

bool form_begin(exchange *x)
{
    static const char form_type[] = MHD_HTTP_POST_ENCODING_MULTIPART_FORMDATA;
    form *f = x->work;
    const char *type = exchange_header(x, "Content-Type");
    if (type && strncasecmp(type, form_type, strlen(form_type)) == 0)
        f->parser = MHD_create_post_processor(x->http, PARSER_BYTES, take_field, x);
    return f->parser || refuse_form(x);
}

bool form_begin_counted(exchange *x)
{
    form *f = x->work;
    const uint32_t most = x->service->config->limits.uploads;
    f->uploads = &x->service->uploads;
    const bool has_room = ++*f->uploads <= most;
    return form_begin(x) &&
           (has_room || refuse(&x->problem, UNAVAILABLE, NULL, "server_busy",
                               "%u uploads are under way; try again shortly", most));
}

bool form_receive(exchange *x, const char *data, size_t size)
{
    const form *f = x->work;
    return MHD_post_process(f->parser, data, size) == MHD_YES || refuse_form(x);
}

bool form_end(exchange *x)
{
    form *f = x->work;
    const bool is_whole = MHD_destroy_post_processor(f->parser) == MHD_YES;
    f->parser = NULL;
    for (size_t i = 0; i < f->clip_count; i++) {
        rewind(f->clips[i]);
        snprintf(f->path_texts[i], sizeof f->path_texts[i], "/dev/fd/%d", fileno(f->clips[i]));
        f->paths[i] = f->path_texts[i];
    }
    return is_whole || refuse_form(x);
}

void form_hide_paths(const form *f, problem *p)
{
    for (size_t i = f->clip_count; i-- > 0;)
        problem_hide_path(p, f->paths[i], "the recording");
}

void form_free(form *f)
{
    if (f->parser) MHD_destroy_post_processor(f->parser);
    for (size_t i = 0; f->names[i]; i++)
        bytes_free(&f->values[i]);
    for (size_t i = 0; i < f->clip_count; i++)
        fclose(f->clips[i]);
    if (f->uploads) --*f->uploads;
}
