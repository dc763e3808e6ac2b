/* The text front end: markup, a lexicon, sentences, spoken forms, phonemes and marks.
 *
 * An input is two bytes of options, a text, and perhaps a form feed and a lexicon. It is spoken by
 * a model that writes down what it is given, whole and in parts, and the two must agree. */
#include <stdlib.h>
#include <string.h>

#include "fuzz/fuzz.h"
#include "load/model.h"
#include "models/dia/script.h"
#include "models/kokoro/symbols.h"
#include "models/tortoise/cleaners.h"
#include "models/valle/script.h"
#include "text/normalise/lexicon.h"
#include "text/phonemes/phonemes.h"
#include "tokenizer/bpe_vocabulary.h"

const int FUZZ_ROUNDS = 1000;

/* The first byte has the markup, or one of these, in its low three bits, and then the flags. */
enum { RAW = UTTER_MARKUP_SSML + 1, PHONEMES, FORM_BITS = 7 };
enum { BRITISH = 8, GERMAN = 16, SHORT_PIECES = 32, FOR_MODELS = 64 | 128 };

static void seed(int options, const char *text, size_t size)
{
    char *input = string_printf("%c%c%.*s", options, 1 + (int)(size % 7), (int)size, text);
    require(input);
    fuzz_seed((byte_string){ input, size + 2 });
    free(input);
}

void fuzz_start(void)
{
    static const struct {
        int options;
        const char *text;
    } documents[] = {
        { UTTER_MARKUP_AUTO,
          "\uFEFF# Ebb\r\n\r\n- **One** _a_ `b` [c](d) ![e](f)\n> g[^1]\n\n* * *\n" },
        { UTTER_MARKUP_AUTO, "<!DOCTYPE html><p>Mr. Lee&rsquo;s 2<sup>nd</sup>.<br>So." },
        { FOR_MODELS, "[S1] “Café?” (laughs) [[həlˈoʊ]] A ﬁ—中。 Да, 🍲 e\u0301… [S2] नमस्ते $3." },
        { SHORT_PIECES, "SQL in New York, O'Day's, and then a very long clause; yes.\n\nII\n\nNo."
                        "\f# names\nsql = sequel\nNew York = the city\nO’Day = [[oʊ]]\na\t/eɪ/" },
        { UTTER_MARKUP_MARKDOWN, "---\na: b\n---\nA\n==\n1. b &amp; <i>c</i>\n   - [x] ~~d~~\n\n"
                                 "|e|f|\n|-|-|\n|1|2|\n\n```\ng\n```\n<http://h.i> &#233;" },
        { UTTER_MARKUP_HTML, "<html><head><title>a</title><style>b</style></head><h1>C</h1>"
                             "<ol start=3><li>d<li value=9>e</ol><table><tr><td>1<td>2</table><hr>"
                             "<img alt='f'><pre>g\nh</pre><p hidden>i<ruby>j<rt>k</ruby>" },
        { UTTER_MARKUP_SSML,
          "<?xml version='1.0'?><speak><p><s>A <break time='1.5s'/><sub alias='b'>c</sub></s></p>"
          "<say-as interpret-as='characters'>d1</say-as> <say-as interpret-as='ordinal'>2</say-as>"
          "<phoneme alphabet='ipa' ph='iː'>e</phoneme><voice name='ash'>f<![CDATA[<]]></voice>"
          "<break strength='weak'/><say-as interpret-as='date' "
          "format='dmy'>1/2/03</say-as></speak>" },
        { RAW, " As  it is.\n1 " },
        { PHONEMES, "həlˈoʊ.\nwˈɜːld!" },
    };
    for (size_t i = 0; i < COUNT_OF(documents); i++)
        for (int times = 0; times < 8; times++) /* against the many short seeds */
            seed(documents[i].options, documents[i].text, strlen(documents[i].text));

    buffer forms = read_file(TESTS_DIR "/data/text/spoken_forms.txt");
    for (char *rest = forms.data, *line; (line = strsep(&rest, "\n"));)
        if (strstr(line, " => ")) seed(UTTER_MARKUP_AUTO, line, strstr(line, " => ") - line);
    buffer_free(&forms);
}

/* ---- A model that makes a sample of each byte ------------------------------------------------ */

struct speech_state {
    const speech_request *request;
    size_t longest, bytes;
    buffer silence;
};

static buffer *record;
static bool for_models; /* espeak-ng is slow, so few inputs reach it. */

static void require_text(byte_string text)
{
    require(bpe_valid_size(text) == text.size);
}

static utter_status read_as_each_family(const char *text, buffer *out)
{
    TRY(dia_prose_tokens(text, out));
    TRY(tortoise_clean(text, false, out));
    TRY(valle_tokenize(text, strlen(text), out));
    buffer_set_size(out, 0);
    TRY(kokoro_phonemes(0, text, out));
    require_text((byte_string){ buffer_text(out), out->size });
    buffer_set_size(out, 0);
    return phonemes_from_text("en-us", text, out);
}

static utter_status begin(speech_state *s, const speech_model *m, const speech_request *request)
{
    s->request = request;
    s->longest = request->raw ? m->longest_raw_piece : m->longest_piece;
    return UTTER_OK;
}

static utter_status say(speech_state *s, text_piece *piece)
{
    TRY(splitter_next(s->request->text, piece));
    if (!piece->text) return UTTER_OK;
    s->bytes = strlen(piece->text);
    require_text((byte_string){ piece->text, s->bytes });
    size_t length = 0;
    for (const char *at = piece->text; *at; at += utf8_length(*at))
        length++;
    require(length > 0 && length <= s->longest);
    TRY(buffer_printf(record, "%d %d %s\n", piece->gap, s->request->voice, piece->text));

    buffer ipa = { 0 };
    utter_status status = for_models ? read_as_each_family(piece->text, &ipa) : UTTER_OK;
    const char *at = for_models ? buffer_text(&ipa) : piece->text;
    require_text((byte_string){ at, strlen(at) });
    for (; status == UTTER_OK && *at; at += utf8_length(*at))
        status = speech_time(s->request, for_models ? "en-us" : NULL,
                             (byte_string){ at, utf8_length(*at) }, 1);
    buffer_free(&ipa);
    return status;
}

static utter_status cut(speech_state *s, speech_phrase *phrase)
{
    (void)s;
    phrase->is_last = true;
    return UTTER_OK;
}

/* A sample for each byte. */
static utter_status render(speech_state *s, speech_phrase *phrase, flow **sound)
{
    (void)phrase;
    buffer_set_size(&s->silence, 0);
    for (size_t i = 0; i < s->bytes; i++)
        TRY(buffer_append(&s->silence, &(float){ 0 }, sizeof(float)));
    return flow_from_array(sound, s->silence.data, s->bytes, 1);
}

static void end(speech_state *s)
{
    buffer_free(&s->silence);
}

static const synthesis SYNTHESIS = {
    sizeof(speech_state), sizeof(speech_phrase), begin, end, say, cut, .render = render,
};

static const family SCRIBE = {
    .name = "piper", /* for its abilities */
    .settings = (const utter_setting[]){ SPEECH_SETTINGS, { 0 } },
    .speech = &(const speech_family){ .synthesis = &SYNTHESIS },
};

/* ---- The request ----------------------------------------------------------------------------- */

typedef struct {
    utter_stream *stream;
    size_t written;
    uint64_t samples, ends[2]; /* of the last mark of each kind */
    buffer pieces, marks;
} reading;

static void reading_free(reading *r)
{
    buffer_free(&r->pieces);
    buffer_free(&r->marks);
}

static utter_status take_ready(reading *r)
{
    float samples[1024];
    size_t count;
    utter_status status;
    do {
        status = utter_stream_read(r->stream, samples, COUNT_OF(samples), &count);
        r->samples += count;
    } while (count);
    for (const utter_mark *m; (m = utter_stream_mark(r->stream));) {
        require(r->ends[m->kind] <= m->start && m->start <= m->end && m->end <= r->samples);
        require(m->offset <= r->written && m->bytes <= r->written - m->offset);
        require_text((byte_string){ m->text, strlen(m->text) });
        r->ends[m->kind] = m->end;
        TRY(buffer_append(&r->marks, m, offsetof(utter_mark, text)));
        TRY(buffer_printf(&r->marks, "%s\n", m->text));
    }
    return status == UTTER_NEED_TEXT ? UTTER_OK : status;
}

static utter_status write_text_in_parts(reading *r, byte_string text, size_t part)
{
    while (r->written < text.size) {
        const size_t size = MIN(part, text.size - r->written);
        TRY(utter_stream_write(r->stream, text.data + r->written, size));
        r->written += size;
        TRY(take_ready(r));
    }
    TRY(utter_stream_end(r->stream));
    return take_ready(r);
}

static bool speak_text(reading *r, int options, const utter_lexicon *lexicon, byte_string text,
                       size_t part)
{
    const int form = options & FORM_BITS;
    speech_model speech = {
        .sample_rate = 20,
        .locale = options & GERMAN    ? "de"
                  : options & BRITISH ? "en_GB"
                                      : "en_US",
        .voices = (char *[]){ "ash", "birch" },
        .voice_count = 2,
        .longest_piece = options & SHORT_PIECES ? 30 : 400,
        .longest_raw_piece = 1000,
        .takes_phonemes = !(options & BRITISH),
    };
    const utter_model model = { &SCRIBE, .speech = &speech };
    const utter_speak_options how = {
        sizeof how,
        .seed = 1,
        .flags = UTTER_SPEAK_MARKS | (form == RAW) * UTTER_SPEAK_RAW |
                 (form == PHONEMES) * UTTER_SPEAK_PHONEMES,
        .markup = form <= UTTER_MARKUP_SSML ? form : UTTER_MARKUP_AUTO,
        .lexicon = lexicon,
    };
    record = &r->pieces;
    utter_status status = utter_stream_open(&model, &how, &r->stream);
    if (status == UTTER_OK) status = write_text_in_parts(r, text, part);
    utter_stream_free(r->stream);
    return fuzz_verdict(status);
}

static bool are_equal(const buffer *a, const buffer *b)
{
    return a->size == b->size && memcmp(buffer_text(a), buffer_text(b), a->size) == 0;
}

bool fuzz_try(byte_string input)
{
    if (input.size < 2) return false;
    const int options = (uint8_t)input.data[0], part = 1 + (uint8_t)input.data[1];
    byte_string text = { input.data + 2, input.size - 2 };
    const char *feed = memchr(text.data, '\f', text.size);
    utter_lexicon *lexicon = NULL;
    if (feed) {
        const byte_string lines = { feed + 1, text.data + text.size - feed - 1 };
        if (!fuzz_verdict(lexicon_parse(lines, "lexicon", &lexicon))) return false;
        text.size = feed - text.data;
    }

    reading whole = { 0 }, parts = { 0 };
    for_models = (options & FOR_MODELS) == FOR_MODELS;
    const bool taken = speak_text(&whole, options, lexicon, text, SIZE_MAX);
    require(speak_text(&parts, options, lexicon, text, part) == taken);
    if (taken) {
        assert_string_equal(buffer_text(&whole.pieces), buffer_text(&parts.pieces));
        require(whole.samples == parts.samples && are_equal(&whole.marks, &parts.marks));
    }
    reading_free(&whole);
    reading_free(&parts);
    utter_lexicon_free(lexicon);
    return taken;
}
