#include "whisper/listening.h"

#include <stdlib.h>
#include <string.h>

#include "load/model.h"

sound bursts(size_t count)
{
    enum { BURST = 2400 };
    const sound s = { keep_until_exit(calloc(count + 1, sizeof(float))), count };
    uint64_t seed = 31;
    for (size_t i = 0; i < count; i++)
        s.samples[i] = test_random_float(&seed) * (i / BURST % 2 ? 1 / 32.0f
                                                   : i < BURST   ? 1
                                                                 : 0.5f);
    return s;
}

void save_sound(const char *path, sound s, uint32_t rate)
{
    const utter_writer_options exact = { sizeof exact, .sample_format = UTTER_SAMPLE_F32 };
    utter_writer *writer;
    assert_ok(utter_writer_open_file(path, rate, &exact, &writer));
    assert_ok(utter_writer_write(writer, s.samples, s.count));
    assert_ok(utter_writer_finish(writer));
    utter_writer_free(writer);
}

utter_model *open_whisper(const char *which, utter_precision precision, uint32_t threads)
{
    const utter_model_options options = { sizeof options, threads, .precision = precision };
    utter_model *model;
    assert_ok(utter_model_open(which, &options, &model));
    return model;
}

/* ---- Through the public interface ------------------------------------------------------------ */

utter_status read_listener(utter_listener *listener, heard *h)
{
    const utter_segment *s;
    utter_status status;
    while ((status = utter_listener_read(listener, &s)) == UTTER_OK && s) {
        assert_ok(buffer_append(&h->text, s->text, strlen(s->text)));
        assert_ok(buffer_append(&h->tokens, s->tokens, s->token_count * sizeof *s->tokens));
        assert_ok(buffer_append(&h->segments, s, sizeof *s));
        for (const utter_mark *m; (m = utter_listener_mark(listener));) {
            require(m->bytes == strlen(m->text) && m->offset + m->bytes <= h->text.size);
            assert_memory_equal(h->text.data + m->offset, m->text, m->bytes);
            utter_mark kept = *m;
            kept.text = NULL;
            assert_ok(buffer_append(&h->marks, &kept, sizeof kept));
        }
    }
    h->language = utter_listener_report(listener)->language;
    h->samples = utter_listener_report(listener)->samples;
    return status;
}

heard hear_all(utter_listener *listener)
{
    heard *h = keep_until_exit(calloc(1, sizeof *h));
    assert_ok(utter_listener_end(listener));
    assert_ok(read_listener(listener, h));
    utter_listener_free(listener);
    return *h;
}

heard hear(const utter_model *model, sound s, const utter_listen_options *options)
{
    utter_listener *listener;
    assert_ok(utter_listener_open(model, NULL, options, &listener));
    assert_ok(utter_listener_write(listener, s.samples, s.count));
    return hear_all(listener);
}

bool has_tokens(heard h, reference want)
{
    const int32_t *ids = (const int32_t *)h.tokens.data;
    const size_t count = COUNT_IN(h.tokens, int32_t);
    size_t same = 0;
    while (same < MIN(count, want.count) && ids[same] == (int32_t)want.values[same])
        same++;
    if (same == count && same == want.count) return true;
    print_message("%zu tokens of %zu and %zu agree: %s\n", same, count, want.count,
                  buffer_text(&h.text));
    return false;
}

/* ---- Stage by stage -------------------------------------------------------------------------- */

void first_window_open(first_window *w, const utter_model *model, sound s)
{
    const whisper *m = (const whisper *)model->listening;
    const int positions = m->config.audio_positions;
    *w = (first_window){ m, .window = { .bands = m->config.bands,
                                        .frames = FRAMES_PER_POSITION * positions } };
    window_decoder_init(&w->decoder, m, &w->request);
    flow *chain = NULL;
    assert_ok(flow_from_array(&chain, s.samples, s.count, 1));
    assert_ok(mel_window_fill(&w->window, chain));
    flow_free(chain);
    assert_ok(whisper_encode(m, (const float *)w->window.mel.data, NULL, &w->audio));
    assert_ok(branch_set_context(w->decoder.generation.branches, &m->decoder,
                                 (const float *)w->audio.data, positions, NULL));
}

void first_window_close(first_window *w)
{
    window_decoder_free(&w->decoder);
    mel_window_free(&w->window);
    buffer_free(&w->audio);
}

const float *logits_after(first_window *w, reference ids)
{
    branch *b = w->decoder.generation.branches;
    for (size_t i = 0; i < ids.count; i++)
        assert_ok(whisper_add_tokens(w->model, b, &(int32_t){ (int32_t)ids.values[i] }, 1));
    assert_ok(branch_reserve(b, &w->model->decoder, b->position));
    assert_ok(decoder_run(&w->decoder.generator.pass, &b, 1, (int)ids.count, 0));
    return (const float *)w->decoder.generator.pass.logits.data;
}

double worst_error(reference want, const float *got, size_t step)
{
    double worst = 0;
    for (size_t i = 0; i < want.count; i++) {
        const float value = got[i / want.columns * step * want.columns + i % want.columns];
        require(isfinite(value));
        worst = MAX(worst, fabsf(value - want.values[i]));
    }
    return worst;
}
