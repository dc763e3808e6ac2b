/* utter_compose(): from files to a song's latents, and from those to a file. Whatever can be
 * refused is refused before the first network loads. */
#include "tasks/music/compose.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "audio/files/reader.h"
#include "base/hash.h"
#include "base/random.h"
#include "load/file_identity.h"
#include "load/route.h"
#include "nn/precision.h"
#include "tasks/codec/coding.h"
#include "tasks/common/languages.h"
#include "tasks/open/plan.h"

enum { CHANNELS = 2, USUAL_SECONDS = 30 };
enum { KEY_NOISE, KEY_EXCERPTS };

/* The maker's list. */
static const char *const LANGUAGES[] = {
    "ar", "az", "bg", "bn", "ca", "cs", "da", "de", "el", "en", "es",  "fa",      "fi",
    "fr", "he", "hi", "hr", "ht", "hu", "id", "is", "it", "ja", "ko",  "la",      "lt",
    "ms", "ne", "nl", "no", "pa", "pl", "pt", "ro", "ru", "sa", "sk",  "sr",      "sv",
    "sw", "ta", "te", "th", "tl", "tr", "uk", "ur", "vi", "zh", "yue", "unknown", NULL,
};

/* ---- The request ----------------------------------------------------------------------------- */

static utter_status check_request(song *s)
{
    utter_song_options *o = &s->options;
    const unsigned of_covers =
        1u << SONG_COVER_STRENGTH | 1u << SONG_COVER_NOISE | 1u << SONG_COVER_FROM;
    TRY(settings_read(&s->settings, ACESTEP_FAMILY.name, ACESTEP_FAMILY.settings, NULL,
                      o->settings));
    if (!o->caption || !o->caption[strspn(o->caption, " \t\r\n")])
        return fail(UTTER_EEMPTY, "the caption is empty; describe the music, as in \"calm piano\"");
    if (!!o->cover + !!o->repaint + !!o->seconds > 1)
        return fail(UTTER_EINVAL, "a cover or a repainting is as long as its source; give only one "
                                  "of a duration, a song to cover and a song to repaint");
    if (!o->repaint && (o->region_start || o->region_end))
        return fail(UTTER_EINVAL, "a region is for repainting; give the song to repaint");
    if (!o->cover && s->settings.given & of_covers)
        return fail(UTTER_EINVAL, "the settings of a cover need a song to cover; give one");
    if (o->seconds && !(seconds_to_frames(o->seconds) >= 1 && o->seconds <= MOST_SECONDS))
        return fail(UTTER_EINVAL, "a song cannot last %g s; choose from 0.04 to %d", o->seconds,
                    MOST_SECONDS);
    int index;
    TRY(language_find(LANGUAGES, o->language ? o->language : "unknown", &index));
    o->language = LANGUAGES[index];
    return UTTER_OK;
}

/* Only audio needs the VAE. The codec's own precisions stop at 16 bits. */
static utter_status locate(composer *c, const char *model, const char *output)
{
    const utter_song_options *o = &c->song.options;
    const char *const paths[INPUTS] = { o->cover ? o->cover : o->repaint, o->reference, o->noise };
    const char *given[INPUTS + 1] = { NULL }, **next = given;
    utter_model_options needs = c->model_options;
    needs.from = UTTER_LATENTS | UTTER_CODES;
    needs.to = UTTER_CODES | UTTER_HINTS | (c->output.to & UTTER_AUDIO);
    for (int i = 0; i < INPUTS; i++) {
        array_format format;
        if (!paths[i]) continue;
        TRY(input_file_open(*next++ = paths[i], NULL, &c->inputs[i]));
        TRY(array_recognise(c->inputs[i], &format));
        if (format == ARRAY_UNKNOWN) needs.from |= UTTER_AUDIO;
    }
    needs.precision = UTTER_PRECISION_AUTO;
    needs.plan = &(utter_plan){ sizeof(utter_plan), UTTER_CAN_COMPOSE, given,
                                .outputs = (const char *[]){ output, NULL } };
    return model_files_locate(&c->files, model, &needs, LOCATE_ALL_PARTS, &PLAN_CHECKS);
}

/* The repositories of the other DiTs hold no VAE and no text encoder. */
static utter_status borrow_parts(composer *c)
{
    const hub_options hub = locate_hub_options(&c->model_options, LOCATE_TO_OPEN);
    const bool is_alone = strcmp(c->files.on_hub.main_file, base_name(ACESTEP_MAIN_FILE)) == 0 ||
                          string_ends_with(c->files.on_hub.main_file, ".index.json");
    for (int part = ACESTEP_VAE; is_alone && part <= ACESTEP_TOKENIZER; part++) {
        if (c->files.paths[part] || !(ACESTEP_FAMILY.part_steps[part] & c->files.steps)) continue;
        char *file = acestep_part_file(ACESTEP_MAIN_FILE, part);
        const utter_status status =
            file ? hub_fetch(ACESTEP_REPO, file, &hub, &c->files.paths[part]) : fail_memory();
        free(file);
        TRY(status);
    }
    return UTTER_OK;
}

/* 0 if the files cannot be listed. */
static uint64_t stamp_of(const model_files *files)
{
    file_identity id = { HASH_START, HASH_START };
    return identity_mix_model(&id, files) == UTTER_OK ? id.contents : 0;
}

utter_status composer_open(composer *c, const char *model, const utter_model_options *options,
                           const char *output)
{
    TRY(model_options_read(&c->model_options, options));
    TRY(check_request(&c->song));
    TRY(locate(c, model, output));
    TRY(borrow_parts(c));
    for (int part = ACESTEP_CONFIG, count = 0; part <= ACESTEP_VAE; part++) {
        const char *path = c->files.paths[part];
        if (path && !(c->parts[count++] = string_printf("%s=%s", ACESTEP_FAMILY.parts[part], path)))
            return fail_memory();
    }
    c->stamp = stamp_of(&c->files);
    return song_open(&c->song, &c->files);
}

void composer_free(composer *c)
{
    song_free(&c->song);
    model_files_free(&c->files);
    for (char **part = c->parts; *part; part++)
        free(*part);
    for (int i = 0; i < INPUTS; i++)
        input_file_free(c->inputs[i]);
}

/* ---- Inputs ---------------------------------------------------------------------------------- */

static size_t rows_per_second(const song *s, uint32_t form)
{
    return form == UTTER_AUDIO ? s->checkpoint.config.sample_rate : FRAME_RATE;
}

static size_t frames_in(const song *s, uint32_t form, size_t rows)
{
    if (form == UTTER_CODES) return rows * s->checkpoint.config.frames_per_code;
    return rows * FRAME_RATE / rows_per_second(s, form);
}

static utter_status read_input(composer *c, int input, uint32_t allowed, flow **chain, row_table *t)
{
    const song *s = &c->song;
    const input_file *file = c->inputs[input];
    file_forms forms = { .from = allowed, .to = ALL_FORMS };
    uint64_t rows = 0;
    TRY(forms_of_input(&forms, file, s->width, chain, &rows));
    const uint32_t form = c->forms[input] = forms.from, rate = rows_per_second(s, form);
    if (form == UTTER_AUDIO) TRY(flow_from_audio(chain, file, rate, CHANNELS, &rows));
    TRY(table_read(t, *chain, (size_t)(MOST_SECONDS + 1) * rate));
    const size_t frames = frames_in(s, form, table_length(t));
    if (frames > (size_t)MOST_SECONDS * FRAME_RATE)
        return fail(UTTER_ELIMIT, "%s is longer than %d s; give a part of it", file->name,
                    MOST_SECONDS);
    return frames
               ? UTTER_OK
               : fail(UTTER_EEMPTY, "%s is shorter than a frame; give at least 0.04 s", file->name);
}

static utter_status read_inputs(composer *c)
{
    song *s = &c->song;
    row_table *const tables[INPUTS] = { &s->source, &s->reference, &s->noise };
    const uint32_t sound = UTTER_AUDIO | UTTER_LATENTS;
    const uint32_t allowed[INPUTS] = { sound | (s->options.cover ? UTTER_CODES : 0), sound,
                                       UTTER_LATENTS };
    for (int i = 0; i < INPUTS; i++) {
        flow *chain = NULL;
        const utter_status status =
            c->inputs[i] ? read_input(c, i, allowed[i], &chain, tables[i]) : UTTER_OK;
        flow_free(chain);
        TRY(status);
    }
    return UTTER_OK;
}

static float peak_of(const row_table *t)
{
    float peak = 0;
    for (size_t i = 0; i < t->values.size / sizeof(float); i++)
        peak = MAX(peak, fabsf(table_at(t, 0)[i]));
    return peak;
}

/* As the maker does, repeats the reference until it is long enough, and joins a random excerpt of
 * each third. A silent reference is none. */
static utter_status take_excerpts(song *s, uint32_t form)
{
    row_table whole = s->reference;
    const size_t rows = table_length(&whole),
                 length = TIMBRE_SECONDS / 3 * rows_per_second(s, form);
    if (rows == 0) return UTTER_OK;
    const size_t third = ROUND_UP(3 * length, rows) / 3;
    s->reference = (row_table){ .width = whole.width };
    utter_status status = UTTER_OK;
    for (size_t i = 0, count = peak_of(&whole) < 1e-6f ? 0 : 3; i < count; i++) {
        size_t at = i * third + random_key(s->options.seed, i, KEY_EXCERPTS) % (third - length + 1);
        for (const size_t end = at + length; at < end && status == UTTER_OK; at++)
            status = table_append(&s->reference, table_at(&whole, at % rows), 1);
    }
    buffer_free(&whole.values);
    return status;
}

static utter_status draw_noise(composer *c)
{
    song *s = &c->song;
    const size_t frames = s->flow.frames;
    if (c->inputs[NOISE] && table_length(&s->noise) != frames)
        return fail(UTTER_EFORMAT, "%s has %zu frames of noise; give %zu, for this song",
                    c->inputs[NOISE]->name, table_length(&s->noise), frames);
    if (c->inputs[NOISE]) return UTTER_OK;
    TRY(table_resize(&s->noise, frames, s->width));
    random_normal(random_key(s->options.seed, 0, KEY_NOISE), 0, frames * s->width,
                  table_at(&s->noise, 0));
    return UTTER_OK;
}

/* ---- Stages ---------------------------------------------------------------------------------- */

typedef struct {
    flow flow;
    const song *song;
    const char *stage;
    size_t done, total;
} meter;

static utter_status read_metered(flow *f, void *rows, size_t wanted, size_t *count)
{
    meter *m = (meter *)f;
    TRY(song_progress(m->song, m->stage, MIN(m->done, m->total), m->total));
    TRY(f->input->read(f->input, rows, wanted, count));
    m->done += *count;
    return UTTER_OK;
}

static utter_status run_codec(composer *c, coding *job, const char *what, row_table *t)
{
    const song *s = &c->song;
    const codec *m = job->model->codec;
    if (m->hop && (m->hop * FRAME_RATE != (int)m->sample_rate || m->channels != CHANNELS ||
                   m->latent_width != s->width))
        return fail(UTTER_EFORMAT, "%s is not the VAE of this DiT; use files of one model",
                    c->files.paths[ACESTEP_VAE]);
    const size_t frames = frames_in(s, job->from, table_length(t));
    TRY(coding_start_table(job, t, what, UTTER_EFORMAT));
    meter *link =
        flow_append(&job->chain, sizeof *link, (flow){ job->chain->width, .read = read_metered });
    if (!link) return fail_memory();
    *link = (meter){ link->flow, s, job->to == UTTER_AUDIO ? "decoding" : "encoding", 0,
                     job->to == UTTER_CODES ? DIV_UP(frames, m->frames_per_code)
                                            : frames * rows_per_second(s, job->to) / FRAME_RATE };
    c->types |= m->types;
    return table_read(t, job->chain, SIZE_MAX);
}

/* Only the DiT runs in q8 or q4. */
static utter_model_options options_beside_dit(const composer *c)
{
    utter_model_options o = c->model_options;
    if (o.precision >= UTTER_PRECISION_Q8) o.precision = UTTER_PRECISION_AUTO;
    return o;
}

/* Changes a table's form, with only the codec's networks for that. `what` is for messages. */
static utter_status convert(composer *c, uint32_t from, uint32_t to, const char *what, row_table *t)
{
    if (from == to || !table_length(t)) return UTTER_OK;
    utter_model_options o = options_beside_dit(c);
    o.from = from;
    o.to = to;
    o.parts = (const char *const *)c->parts;
    utter_model *model = NULL;
    coding job = { 0 };
    utter_status status = song_progress(&c->song, "loading", 0, 1);
    if (status == UTTER_OK) status = model_load(c->files.paths[ACESTEP_MODEL], &o, NULL, &model);
    if (status == UTTER_OK)
        status = coding_begin(&job, model, &(utter_coder_options){ .from = from, .to = to });
    if (status == UTTER_OK) status = run_codec(c, &job, what, t);
    flow_free(job.chain);
    utter_model_close(model);
    return status;
}

/* A cover sees the hints that its source's codes give, which keep the tune and not the sound. */
static utter_status encode_source(composer *c)
{
    song *s = &c->song;
    const uint32_t form = c->forms[SOURCE];
    const char *what = form ? c->inputs[SOURCE]->name : "";
    TRY(convert(c, form, form == UTTER_CODES ? UTTER_HINTS : UTTER_LATENTS, what, &s->source));
    TRY(song_pad(s, &s->source, s->flow.frames));
    if (s->task != TASK_COVER || form == UTTER_CODES || s->settings.at[SONG_COVER_FROM])
        return UTTER_OK;
    s->hints.width = s->width;
    TRY(table_append(&s->hints, table_at(&s->source, 0), s->flow.frames));
    TRY(convert(c, UTTER_LATENTS, UTTER_CODES, what, &s->hints));
    return convert(c, UTTER_CODES, UTTER_HINTS, what, &s->hints);
}

/* Each stage has a back end and a cache of packed weights of its own, which its number names. The
 * encoders take little of a song's time, so they stay in 16 bits. */
static utter_status run_stage(composer *c, unsigned stage, int part, const utter_model_options *o,
                              utter_status (*run)(song *s, net *n))
{
    const stage_types encoders = { .usual = IN_F32 | IN_Q16 };
    net n = { .allowed = stage_allowed(encoders, o->precision), .precision = o->precision };
    TRY(model_backend_open(o, &c->facts.threads, &n.backend));
    snprintf(c->facts.device, sizeof c->facts.device, "%s", n.backend->name);
    char *const *paths = c->files.paths;
    const model_files file = { &ACESTEP_FAMILY,
                               { paths[part], paths[ACESTEP_CONFIG], paths[ACESTEP_SILENCE] },
                               .steps = stage << STEP_COUNT };
    packed_cache cache = { .holds_weights = true };
    n.backend->store = packed_cache_open(&cache, &file, o, n.backend->name);

    /* The song reads the files that it opened at its start. If the paths led elsewhere when the
     * cache took its label, the cache is that of other files. A later change spoils neither. */
    if (!c->stamp || stamp_of(&c->files) != c->stamp) n.backend->store = NULL;
    const bool is_cached = n.backend->store;
    const utter_status status = run(&c->song, &n);
    (void)packed_cache_finish(&cache, &file, is_cached ? status : UTTER_ECANCELLED);
    c->types |= n.used;
    net_finish(&n);
    n.backend->close(n.backend);
    return status;
}

utter_status composer_run(composer *c)
{
    song *s = &c->song;
    TRY(read_inputs(c));
    const double seconds = s->options.seconds ? s->options.seconds : USUAL_SECONDS;
    TRY(song_plan(s, c->forms[SOURCE]
                         ? (int)frames_in(s, c->forms[SOURCE], table_length(&s->source))
                         : (int)seconds_to_frames(seconds)));
    TRY(draw_noise(c));
    TRY(encode_source(c));
    TRY(take_excerpts(s, c->forms[REFERENCE]));
    TRY(convert(c, c->forms[REFERENCE], UTTER_LATENTS, "the reference", &s->reference));
    const utter_model_options encoders = options_beside_dit(c);
    TRY(run_stage(c, 1, ACESTEP_TEXT_ENCODER, &encoders, song_encode_text));
    TRY(run_stage(c, 2, ACESTEP_MODEL, &encoders, song_encode_conditions));
    return run_stage(c, 3, ACESTEP_MODEL, &c->model_options, song_denoise);
}

/* ---- The output ------------------------------------------------------------------------------ */

/* The VAE alters all that it encodes, so the maker puts the source's samples back outside the
 * region, with a linear fade of 25 ms. */
static utter_status splice(const song *s, flow *original, row_table *t)
{
    enum { BLOCK = 2048 };
    const double rate = s->checkpoint.config.sample_rate, rows = (double)table_length(t);
    const double first = floor(s->options.region_start * rate), fade = floor(rate / 40);
    const double end = s->options.region_end ? floor(s->options.region_end * rate) : rows;
    float block[BLOCK * CHANNELS];
    for (size_t at = 0, count = BLOCK; count == BLOCK; at += count) {
        TRY(original->read(original, block, BLOCK, &count));
        for (size_t i = 0; i < MIN(count, table_length(t) - MIN(at, table_length(t))); i++) {
            const double row = (double)(at + i), distance = MAX(first - row, row + 1 - end);
            if (distance <= 0) continue;
            const double length = MIN(fade, row < first ? first : rows - end);
            const float kept = (float)MIN(1, distance / (length + 1));
            float *out = table_at(t, at + i);
            for (int c = 0; c < CHANNELS; c++)
                out[c] = (1 - kept) * out[c] + kept * block[i * CHANNELS + c];
        }
    }
    return UTTER_OK;
}

/* The source is decoded again, since holding it beside the DiT would take up to 230 MB. */
static utter_status restore_source(composer *c, row_table *t)
{
    flow *chain = NULL;
    utter_status status =
        flow_from_audio(&chain, c->inputs[SOURCE], c->song.checkpoint.config.sample_rate, CHANNELS,
                        &(uint64_t){ 0 });
    if (status == UTTER_OK) status = splice(&c->song, chain, t);
    flow_free(chain);
    return status;
}

/* The maker brings the peak to -1 dB. */
static utter_status decode(composer *c, row_table *t)
{
    TRY(convert(c, UTTER_LATENTS, UTTER_AUDIO, "the song", t));
    if (c->song.task == TASK_REPAINT && c->forms[SOURCE] == UTTER_AUDIO) TRY(restore_source(c, t));
    const float peak = peak_of(t);
    if (peak < 1e-6f)
        return fail(UTTER_EFORMAT, "the song is silent; the model's files may be damaged, so "
                                   "download them again");
    for (size_t i = 0; i < table_length(t) * CHANNELS; i++)
        table_at(t, 0)[i] *= 0.89125094f / peak;
    return UTTER_OK;
}

static utter_status compose(composer *c, const char *model,
                            const utter_model_options *model_options,
                            const utter_song_options *options, const char *path)
{
    song *s = &c->song;
    TRY(options_read(&s->options, sizeof s->options, options, "utter_song_options"));
    const utter_file_options wanted = { sizeof wanted, .to = UTTER_AUDIO | UTTER_LATENTS,
                                        .array_format = s->options.array_format,
                                        .audio = s->options.audio };
    TRY(forms_of_output(&c->output, path, &wanted));
    TRY(composer_open(c, model, model_options, path));
    if (c->output.format) TRY(array_check_output(c->output.format, ARRAY_LATENTS, s->width));
    TRY(composer_run(c));
    if (c->output.to == UTTER_AUDIO) TRY(decode(c, &s->latents));

    c->facts.sample_rate = s->checkpoint.config.sample_rate;
    c->facts.samples = (uint64_t)s->frames * c->facts.sample_rate / FRAME_RATE;
    buffer types = { 0 };
    flow *chain = NULL;
    utter_status status = types_describe(c->types, &types);
    snprintf(c->facts.precision, sizeof c->facts.precision, "%s", buffer_text(&types));
    buffer_free(&types);
    if (status == UTTER_OK) status = flow_from_table(&chain, &s->latents);
    if (status == UTTER_OK)
        status = forms_write(&c->output, path, c->output.to, c->facts.sample_rate, chain);
    flow_free(chain);
    return status;
}

utter_status utter_compose(const char *model, const utter_model_options *model_options,
                           const utter_song_options *options, const char *output,
                           utter_song_facts *facts)
{
    if (!output) return fail_null("utter_compose");
    composer c = { .facts.size = facts ? facts->size : 0 };
    const utter_status status =
        compose(&c, model ? model : UTTER_DEFAULT_MUSIC_MODEL, model_options, options, output);
    if (facts && status == UTTER_OK) memcpy(facts, &c.facts, MIN(facts->size, sizeof c.facts));
    composer_free(&c);
    return status;
}
