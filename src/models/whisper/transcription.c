/* A recording of any length, a window at a time (Radford et al. 2022, section 4.5). The timestamps
 * cut a window's tokens into segments, and the next window starts where the last whole one ends. */
#include "models/whisper/transcription.h"

#include <stdlib.h>
#include <string.h>

#include "models/whisper/alignment.h"
#include "models/whisper/features.h"
#include "text/unicode.h"

/* Text that needed a higher temperature would mislead the next window. */
#define HOTTEST_CONTEXT 0.5

struct listening_state {
    const whisper *model;
    listening_request request;
    mel_window window;
    window_decoder decoder;
    buffer audio;       /* the encoder's output */
    buffer previous;    /* int32_t: the latest tokens of the prompt and the segments */
    buffer text, times; /* the text tokens of the window's segments, and whisper_align()'s times */
};

/* A frame of the window as a sample of the whole sound. */
static uint64_t sample_at(const listening_state *s, int frame)
{
    const mel_window *w = &s->window;
    return MIN(w->start + (uint64_t)frame * WHISPER_HOP, mel_window_end(w));
}

/* ---- Words ----------------------------------------------------------------------------------- */

/* In frames. This bounds a token whose pause is hidden by noise. */
enum { LONGEST_TOKEN = 70 };

static bool is_written_without_spaces(const listening_state *s)
{
    static const char *const codes[] = { "ja", "lo", "my", "th", "yue", "zh" };
    const char *language = s->model->config.languages[s->decoder.language];
    for (size_t i = 0; i < COUNT_OF(codes) && !s->request.translates; i++)
        if (strcmp(language, codes[i]) == 0) return true;
    return false;
}

static bool is_spoken(const char *text)
{
    while (*text)
        if (!unicode_is(unicode_next(&text), U_GC_P_MASK | U_GC_Z_MASK | U_GC_C_MASK)) return true;
    return false;
}

static heard_word *last_word(const heard_segment *segment)
{
    const buffer *words = &segment->words;
    return words->size ? (heard_word *)(words->data + words->size) - 1 : NULL;
}

/* A mark of punctuation gets the pause after its word, but also the word's last sound. */
static uint64_t end_before_pause(const listening_state *s, const heard_word *word, frame_range mark)
{
    const int first = (int)((word->start - s->window.start) / WHISPER_HOP);
    const int end = MIN(mark.end, mark.first + LONGEST_TOKEN / 2);
    return MAX(word->end,
               sample_at(s, mel_window_trim(&s->window, (frame_range){ first, end }).end));
}

/* Adds the segment's text from `offset` on to its words. Punctuation joins the word beside it. */
static utter_status add_to_words(const listening_state *s, heard_segment *segment, size_t offset,
                                 frame_range frames)
{
    const char *text = segment->text.data + offset;
    const size_t spaces = strspn(text, " \t\r\n");
    if (!text[spaces]) return UTTER_OK;
    const bool has_sound = is_spoken(text);
    const frame_range sound = mel_window_trim(&s->window, frames);
    heard_word *word = last_word(segment);
    const bool follows_space = !word || spaces || word->offset + word->bytes < offset;
    if (follows_space || (has_sound && word->end > word->start && is_written_without_spaces(s))) {
        const uint64_t first =
            sample_at(s, has_sound ? MAX(sound.first, sound.end - LONGEST_TOKEN) : frames.end);
        TRY(buffer_append(&segment->words, &(heard_word){ first, first, offset + spaces, 0 },
                          sizeof *word));
        word = last_word(segment);
    }
    word->bytes = segment->text.size - word->offset;
    word->end = has_sound                 ? sample_at(s, sound.end)
                : word->end > word->start ? end_before_pause(s, word, frames)
                                          : word->end;
    return UTTER_OK;
}

/* Gives a segment its text, and with *times, which moves past the segment's, its words. A token may
 * be a part of a character. */
static utter_status spell(const listening_state *s, heard_segment *segment, const int **times)
{
    const int32_t *ids = (const int32_t *)segment->tokens.data;
    const int *start = *times;
    bpe_stream stream = { 0 };
    for (size_t i = 0, size; i < segment->tokens.size / sizeof *ids; i++) {
        if (ids[i] >= s->model->config.tokens.end) continue;
        const size_t offset = segment->text.size;
        const char *bytes = bpe_token_bytes(s->model->tokenizer, ids[i], &size);
        if (!memchr(bytes, '\0', size)) TRY(bpe_stream_add(&stream, bytes, size, &segment->text));
        if (!*times) continue;
        ++*times;
        if (segment->text.size == offset) continue;
        TRY(add_to_words(
            s, segment, offset,
            (frame_range){ *start * FRAMES_PER_POSITION, **times * FRAMES_PER_POSITION }));
        start = *times;
    }
    if (segment->words.size) {
        segment->facts.start = ((const heard_word *)segment->words.data)->start;
        segment->facts.end = last_word(segment)->end;
    }
    return UTTER_OK;
}

/* The segments are those of one window. */
static utter_status spell_segments(listening_state *s, heard_segment *segments, size_t count)
{
    const int *times = NULL, tokens = (int)(s->text.size / sizeof(int32_t));
    if (s->request.times_words && tokens) {
        TRY(buffer_reserve(&s->times, (tokens + 1) * sizeof *times));
        TRY(whisper_align(&s->decoder, (const float *)s->audio.data,
                          MAX(1, s->window.sound_frames / FRAMES_PER_POSITION),
                          (const int32_t *)s->text.data, tokens, (int *)s->times.data));
        times = (const int *)s->times.data;
    }
    for (size_t i = 0; i < count; i++)
        TRY(spell(s, &segments[i], &times));
    return UTTER_OK;
}

/* ---- Segments -------------------------------------------------------------------------------- */

/* Leaves out a segment with no text, and one that lies in the padding after the sound. */
static utter_status add_segment(listening_state *s, const int32_t *ids, int count, int start,
                                int end, transcript *out)
{
    const window_decoder *d = &s->decoder;
    if (start * FRAMES_PER_POSITION >= s->window.sound_frames) return UTTER_OK;
    const size_t earlier_text = s->text.size;
    for (int i = 0; i < count; i++)
        if (ids[i] < s->model->config.tokens.end)
            TRY(buffer_append(&s->text, ids + i, sizeof *ids));
    if (s->text.size == earlier_text) return UTTER_OK;

    const heard_segment segment = {
        .facts = { sample_at(s, start * FRAMES_PER_POSITION),
                   sample_at(s, end * FRAMES_PER_POSITION), .log_probability = d->log_probability,
                   .no_speech_probability = d->no_speech_probability,
                   .compression_ratio = d->compression_ratio, .temperature = d->temperature }
    };
    TRY(buffer_append(&out->segments, &segment, sizeof segment));
    heard_segment *added = (heard_segment *)(out->segments.data + out->segments.size) - 1;
    TRY(buffer_append(&added->tokens, ids, count * sizeof *ids));
    return buffer_append(&s->previous, ids, count * sizeof *ids);
}

/* Two times in a row lie between two segments. One time at the very end says that no speech follows
 * in the window. Otherwise the last segment is unfinished, and *frames stops short of it. */
static utter_status cut_segments(listening_state *s, transcript *out, int *frames)
{
    const int32_t *ids = (const int32_t *)s->decoder.tokens.data;
    const int count = (int)(s->decoder.tokens.size / sizeof *ids);
    const int32_t zero = s->model->config.tokens.first_time;
    int first = 0;
    for (int i = 1; i < count; i++) {
        if (ids[i] < zero || ids[i - 1] < zero) continue;
        TRY(add_segment(s, ids + first, i - first, ids[first] - zero, ids[i - 1] - zero, out));
        first = i;
    }
    const bool is_finished = count > first + 1 && ids[count - 1] >= zero;
    if (first > 0 && !is_finished) {
        *frames = MIN(*frames, (ids[first - 1] - zero) * FRAMES_PER_POSITION);
        return UTTER_OK;
    }
    const int end = is_finished ? ids[count - 1] - zero : s->model->config.audio_positions;
    return add_segment(s, ids + first, count - first, first ? ids[first] - zero : 0, end, out);
}

static void trim_previous(listening_state *s)
{
    const bool keeps = s->request.settings.at[WHISPER_USES_PREVIOUS_TEXT] != 0 &&
                       s->decoder.temperature <= HOTTEST_CONTEXT;
    const size_t kept = keeps ? s->model->config.text_positions * sizeof(int32_t) : 0;
    if (s->previous.size > kept) buffer_drop_first(&s->previous, s->previous.size - kept);
}

/* The language is settled by the first window that has words. */
static utter_status transcribe_window(listening_state *s, transcript *out, int *frames)
{
    window_decoder *d = &s->decoder;
    branch_free(d->generation.branches, &s->model->decoder); /* before the encoder takes memory */
    TRY(whisper_encode(s->model, (const float *)s->window.mel.data, s->request.cancel, &s->audio));
    TRY(whisper_decode(d, (const float *)s->audio.data, &s->previous, out->language,
                       s->window.start));
    if (!d->is_speech) return UTTER_OK;

    buffer_set_size(&s->text, 0);
    TRY(cut_segments(s, out, frames));
    trim_previous(s);
    if (s->text.size) out->language = d->language;
    return spell_segments(s, (heard_segment *)out->segments.data,
                          out->segments.size / sizeof(heard_segment));
}

utter_status whisper_hear(listening_state *s, flow *sound, transcript *out)
{
    mel_window *w = &s->window;
    TRY(mel_window_fill(w, sound));
    int frames = w->sound_frames;
    out->is_over = frames == 0;
    if (frames && w->silent_frames)
        frames = w->silent_frames;
    else if (frames)
        TRY(transcribe_window(s, out, &frames));
    if (frames) mel_window_advance(w, frames);
    out->position = frames ? w->start : mel_window_end(w);
    return UTTER_OK;
}

/* ---- A request ------------------------------------------------------------------------------- */

/* The prompt stands for earlier speech, so it has one space before it and none after. */
static utter_status read_prompt(listening_state *s, const char *prompt)
{
    static const char SPACES[] = " \t\r\n";
    prompt += strspn(prompt, SPACES);
    size_t size = strlen(prompt);
    while (size && strchr(SPACES, prompt[size - 1]))
        size--;
    if (size == 0) return UTTER_OK;
    TRY(buffer_append(&s->text, " ", 1));
    TRY(buffer_append(&s->text, prompt, size));
    return bpe_encode(s->model->tokenizer, s->text.data, s->text.size, false, &s->previous);
}

utter_status whisper_begin(const listening_model *model, const listening_request *request,
                           listening_state **out)
{
    listening_state *s = *out = calloc(1, sizeof *s);
    if (!s) return fail_memory();
    s->model = (const whisper *)model;
    s->request = *request;
    s->window.bands = s->model->config.bands;
    s->window.frames = s->model->config.audio_positions * FRAMES_PER_POSITION;
    window_decoder_init(&s->decoder, s->model, &s->request);
    return request->prompt ? read_prompt(s, request->prompt) : UTTER_OK;
}

void whisper_end(listening_state *s)
{
    window_decoder_free(&s->decoder);
    mel_window_free(&s->window);
    buffer_free(&s->audio);
    buffer_free(&s->previous);
    buffer_free(&s->text);
    buffer_free(&s->times);
    free(s);
}
