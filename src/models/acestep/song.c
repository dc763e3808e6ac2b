/* A song's files, prompts and schedule. */
#include "models/acestep/song.h"

#include <stdlib.h>
#include <string.h>

/* ---- Files ----------------------------------------------------------------------------------- */

#define QWEN2_PATTERN                                                                              \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}| ?[^\\s\\p{L}\\p{N}]+"      \
    "[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

static utter_status require_part(bool is_there, int part)
{
    if (is_there) return UTTER_OK;
    return fail(UTTER_EUNSUPPORTED,
                "composing needs ACE-Step's %s, which these files lack; give the part %s=PATH, or "
                "use the whole model, ace-step",
                part ? ACESTEP_FAMILY.parts[part] : "DiT", ACESTEP_FAMILY.parts[part]);
}

/* acestep.cpp's text encoder holds the tokenizer's lists, but not its pattern. */
static utter_status open_text(song *s, const char *encoder, const char *tokenizer)
{
    TRY(require_part(encoder, ACESTEP_TEXT_ENCODER));
    TRY(weights_open(encoder, &s->text_file));
    TRY(weights_rename(s->text_file, "model.", ""));
    if (tokenizer) return bpe_from_json_bare(tokenizer, &s->tokenizer);
    TRY(require_part(weights_is_gguf(s->text_file), ACESTEP_TOKENIZER));
    TRY(bpe_from_gguf(s->text_file, true, &s->tokenizer));
    return bpe_set_pattern(s->tokenizer, QWEN2_PATTERN, true);
}

utter_status song_open(song *s, const model_files *files)
{
    acestep_checkpoint *c = &s->checkpoint;
    TRY(acestep_checkpoint_open(c, &(model_source){ files->paths, .steps = files->steps }));
    const weight_file *dit = c->tokenizer.file;
    const weight *out = dit ? weights_find(dit, "decoder.proj_out.1.weight") : NULL;
    TRY(require_part(out && out->rank == 3 && out->count, ACESTEP_MODEL));
    TRY(require_part(files->paths[ACESTEP_CONFIG] || weights_is_gguf(dit), ACESTEP_CONFIG));
    TRY(require_part(c->steps & STEP_BIT(STEP_QUANTISE), ACESTEP_SILENCE));
    TRY(require_part(!(files->steps & VAE_STEPS & ~c->steps), ACESTEP_VAE));
    s->dit_width = (int)out->shape[0];
    s->width = (int)out->shape[1];
    return open_text(s, files->paths[ACESTEP_TEXT_ENCODER], files->paths[ACESTEP_TOKENIZER]);
}

void song_free(song *s)
{
    row_table *const tables[] = { &s->source,  &s->hints,     &s->reference,  &s->noise,
                                  s->prompts,  &s->lyrics,    s->prompts + 1, &s->times,
                                  &s->latents, &s->conditions };
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        buffer_free(&tables[i]->values);
    acestep_checkpoint_close(&s->checkpoint, NULL);
    weights_close(s->text_file);
    bpe_free(s->tokenizer);
    free(s->silence);
}

utter_status song_pad(const song *s, row_table *latents, int frames)
{
    latents->width = s->width;
    return table_append(latents, s->silence, frames - MIN((size_t)frames, table_length(latents)));
}

utter_status song_progress(const song *s, const char *stage, size_t done, size_t total)
{
    const utter_song_options *o = &s->options;
    if (!o->progress || o->progress(o->user, stage, done, total) == 0) return UTTER_OK;
    return fail(UTTER_ECANCELLED, "stopped by the progress callback");
}

/* ---- Prompts --------------------------------------------------------------------------------- */

enum { MOST_PROMPT_TOKENS = 256, MOST_LYRIC_TOKENS = 2048 };

static const char *const INSTRUCTIONS[] = {
    [TASK_SONG] = "Fill the audio semantic mask based on the given conditions:",
    [TASK_COVER] = "Generate audio semantic tokens based on the given conditions:",
    [TASK_REPAINT] = "Repaint the mask area based on the given conditions:",
};

/* Tokenizes TEXT<|endoftext|>TAIL<|endoftext|>, and frees the text. The maker would cut a long text
 * short without a word. In a GGUF file the end token is the one after the last. */
static utter_status tokenize(const song *s, char *text, const char *tail, const char *what,
                             size_t most, row_table *ids)
{
    const int32_t found = bpe_find(s->tokenizer, "<|endoftext|>", strlen("<|endoftext|>"));
    const int32_t end = found < 0 ? (int32_t)bpe_size(s->tokenizer) : found;
    ids->width = 1;
    const utter_status status =
        text ? bpe_encode(s->tokenizer, text, strlen(text), false, &ids->values) : fail_memory();
    free(text);
    TRY(status);
    TRY(table_append(ids, &end, 1));
    TRY(bpe_encode(s->tokenizer, tail, strlen(tail), false, &ids->values));
    TRY(table_append(ids, &end, 1));
    if (table_length(ids) <= most) return UTTER_OK;
    return fail(UTTER_ELIMIT,
                "the %s %zu tokens over ACE-Step's limit of %zu; leave out some words", what,
                table_length(ids) - most, most);
}

static name number_or_none(const song *s, int setting)
{
    return setting_is_given(&s->settings, setting) ? named("%g", s->settings.at[setting])
                                                   : named("N/A");
}

static utter_status make_prompt(const song *s, song_task task, row_table *ids)
{
    const utter_song_options *o = &s->options;
    char *text = string_printf(
        "# Instruction\n%s\n\n# Caption\n%s\n\n# Metas\n- bpm: %s\n- timesignature: %s\n"
        "- keyscale: %s\n- duration: %d seconds\n",
        INSTRUCTIONS[task], o->caption, number_or_none(s, SONG_BPM).text,
        number_or_none(s, SONG_METRE).text, o->key && *o->key ? o->key : "N/A",
        s->frames / FRAME_RATE);
    return tokenize(s, text, "\n", "caption is", MOST_PROMPT_TOKENS, ids);
}

/* ---- The plan -------------------------------------------------------------------------------- */

static utter_status set_region(song *s)
{
    const utter_song_options *o = &s->options;
    const double first = seconds_to_frames(o->region_start);
    const double end = o->region_end ? seconds_to_frames(o->region_end) : s->frames;
    if (!(first >= 0 && first < end && end <= s->frames))
        return fail(UTTER_EINVAL,
                    "the region from %g to %g s is not a part of the song; choose a start and a "
                    "later end from 0 to %g s",
                    o->region_start, end / FRAME_RATE, (double)s->frames / FRAME_RATE);
    s->flow.first = (int)first;
    s->flow.end = (int)end;
    return UTTER_OK;
}

static utter_status set_schedule(song *s)
{
    const setting_values *v = &s->settings;
    const bool is_turbo = s->checkpoint.config.is_turbo;
    rectified_flow *f = &s->flow;
    f->guidance = (float)setting_or(v, SONG_GUIDANCE, is_turbo ? 1 : 7);
    if (is_turbo && f->guidance > 1)
        return fail(UTTER_EINVAL, "a turbo model has its guidance built in; leave out "
                                  "guidance_scale, or use a base or SFT model");
    f->low_correction = (float)setting_or(v, SONG_DCW_LOW, is_turbo ? 0.05 : 0);
    f->high_correction = (float)setting_or(v, SONG_DCW_HIGH, is_turbo ? 0.02 : 0);
    solver_schedule(f, (int)setting_or(v, SONG_STEPS, is_turbo ? 8 : 50),
                    setting_or(v, SONG_SHIFT, is_turbo ? 3 : 1), 1 - v->at[SONG_COVER_NOISE]);
    s->cover_steps = (int)(f->steps * v->at[SONG_COVER_STRENGTH]);
    return UTTER_OK;
}

utter_status song_plan(song *s, int frames)
{
    const utter_song_options *o = &s->options;
    s->task = o->cover ? TASK_COVER : o->repaint ? TASK_REPAINT : TASK_SONG;
    s->frames = frames;
    s->flow.width = s->width;
    s->flow.frames = s->flow.end = MAX(frames, FEWEST_FRAMES);
    if (o->repaint) TRY(set_region(s));
    TRY(set_schedule(s));

    TRY(make_prompt(s, s->task, s->prompts));
    if (s->cover_steps < s->flow.steps) TRY(make_prompt(s, TASK_SONG, s->prompts + 1));
    const bool is_sung = o->lyrics && o->lyrics[strspn(o->lyrics, " \t\r\n")];
    char *text =
        string_printf("# Languages\n%s\n\n# Lyric\n%s", o->language ? o->language : "unknown",
                      is_sung ? o->lyrics : "[Instrumental]");
    TRY(tokenize(s, text, "", "lyrics are", MOST_LYRIC_TOKENS, &s->lyrics));
    return acestep_read_silence(&s->checkpoint, s->width, MAX(frames, TIMBRE_SECONDS * FRAME_RATE),
                                &s->silence);
}
