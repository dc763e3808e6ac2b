/* POST /v1/audio/speech, beside what `utter say` makes. */
#include <math.h>
#include <openssl/evp.h>
#include <sndfile.h>
#include <stdlib.h>
#include <string.h>

#include "audio/decoded.h"
#include "cli/spoken.h"
#include "server/client.h"

#define TEXT "Left. Right. Straight on."
#define SEEDED "'input':'" TEXT "','seed':7"
#define SEEDED_PCM SEEDED ",'response_format':'pcm'"

static buffer said(const char *options)
{
    return output_of(KEPT("utter say '" TEXT "' --seed 7 -o - %s", options));
}

static decoded decode(buffer sound)
{
    write_file("sound", sound.data, sound.size);
    const decoded d = decode_file("sound");
    keep_until_exit(d.samples);
    return d;
}

static void every_format_holds_the_whole_speech(void **state)
{
    (void)state;
    static const struct {
        const char *field, *type;
        int format;
    } cases[] = {
        { "", "audio/mpeg", SF_FORMAT_MPEG },
        { ",'response_format':'mp3'", "audio/mpeg", SF_FORMAT_MPEG },
        { ",'response_format':'opus'", "audio/ogg", SF_FORMAT_OGG },
        { ",'response_format':'flac'", "audio/flac", SF_FORMAT_FLAC },
        { ",'response_format':'WAV'", "audio/wav", SF_FORMAT_WAV },
    };
    const buffer wav = said("-m \"$MEDIUM\"");
    const double seconds = (double)decode(wav).count / 22050;
    serve("-m \"$MEDIUM\"");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const reply r =
            post(SPEECH, "{'model':'tts-1','voice':'nova'," SEEDED "%s}", cases[i].field);
        assert_string_equal(header(r, "Content-Type"), cases[i].type);
        const decoded d = decode(body_of(r));
        assert_int_equal(d.format & SF_FORMAT_TYPEMASK, cases[i].format);
        require(r.chunks > 2 && d.channels == 1 && fabs((double)d.count / d.rate - seconds) < 0.1);
        assert_same_bytes(body_of(post(SPEECH, "{" SEEDED "%s}", cases[i].field)), r.body);
        if (cases[i].format != SF_FORMAT_WAV) continue;
        assert_same_bytes(r.body, wav);
        assert_memory_equal(r.body.data, "RIFF\xFF\xFF\xFF\xFF", 8);
    }
}

static buffer joined_deltas(json_t *events)
{
    buffer sound = { 0 };
    for (size_t i = 0; i + 1 < json_array_size(events); i++) {
        assert_string_equal(text_at(json_array_get(events, i), "type"), "speech.audio.delta");
        const char *digits = text_at(json_array_get(events, i), "audio");
        const size_t length = strlen(digits);
        uint8_t *bytes = keep_until_exit(malloc(length));
        const int size = EVP_DecodeBlock(bytes, (const uint8_t *)digits, (int)length);
        require(size > 0);
        assert_ok(buffer_append(&sound, bytes, size - (length - strcspn(digits, "="))));
    }
    keep_until_exit(sound.data);
    return sound;
}

static void pcm_has_24_khz_in_chunks_or_events(void **state)
{
    (void)state;
    const buffer want = said("-m \"$SPEAKERS\" --format pcm --rate 24000");
    const buffer own_rate = said("-m \"$SPEAKERS\" --format pcm");
    serve("-m \"$SPEAKERS\"");
    assert_same_bytes(body_of(post(SPEECH, "{" SEEDED_PCM "}")), want);
    assert_same_bytes(body_of(post(SPEECH, "{" SEEDED_PCM ",'sample_rate':16000}")), own_rate);

    json_t *events = events_of(
        post(SPEECH, "{'model':'local','voice':'alloy'," SEEDED_PCM ",'stream_format':'sse'}"));
    assert_same_bytes(joined_deltas(events), want);
    assert_string_equal(text_at(events, "-1.type"), "speech.audio.done");
    const json_int_t out = json_integer_value(value_at(events, "-1.usage.output_tokens"));
    require(fabs((double)out - 50.0 * (double)want.size / 48000) <= 1);
    assert_int_equal(json_integer_value(value_at(events, "-1.usage.total_tokens")),
                     strlen(TEXT) + out);
}

static void marks_tell_when_each_part_is_heard(void **state)
{
    (void)state;
    serve("-m \"$MEDIUM\"");
    const double seconds = (double)body_of(post(SPEECH, "{" SEEDED_PCM "}")).size / 48000;
    json_t *events = events_of(post(SPEECH, "{" SEEDED_PCM ",'stream_format':'sse','marks':true}"));
    buffer listed = { 0 };
    double end = 0, sent = 0; /* seconds */
    for (size_t i = 0; i < json_array_size(events); i++) {
        json_t *mark = json_array_get(events, i);
        sent += (double)json_string_length(json_object_get(mark, "audio")) * 3 / 4 / 48000;
        if (strcmp(text_at(mark, "type"), "speech.mark") != 0) continue;
        require(sent <= json_number_value(value_at(mark, "start")) + 0.001);
        assert_ok(buffer_printf(&listed, "%c%d:%s|", *text_at(mark, "kind"),
                                (int)json_integer_value(value_at(mark, "offset")),
                                text_at(mark, "text")));
        end = fmax(end, json_number_value(value_at(mark, "end")));
    }
    assert_string_equal(
        keep_until_exit(listed.data),
        "s0:Left.|w0:Left.|s6:Right.|w6:Right.|s13:Straight on.|w13:Straight|w22:on.|");
    require(fabs(end - seconds) < 0.01);
    assert_refused(post(SPEECH, "{" SEEDED ",'marks':true}"), 400, "marks", "sse");
}

static void fields_mean_what_the_commands_options_do(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "--speed 1.5", "'speed':1.5" },
        { "--set noise_w=0.1 --set volume=0.5", "'noise_w':0.1,'volume':0.5" },
        { "--raw", "'raw':true" },
        { "--phonemes", "'phonemes':true" },
        { "--voice cedar", "'voice':{'id':'cedar'}" },
        { "--voice cedar", "'voice':'2'" },
        { "--voice cedar", "'voice':'ballad'" },
        { "--voice cedar", "'voice':' Cedar\\n'" },
        { "--voice birch", "'voice':'nova'" },
        { "--voice birch", "'voice':'Nova'" },
        { "--voice birch", "'voice':' echo'" },
        { "--voice birch", "'voice':'NARRATOR '" },
        { "--voice birch", "'voice':'narrator'" },
        { "", "'voice':null,'speed':null,'instructions':'Sing.','stream':true,'unheard_of':[1]" },
    };
    buffer want[COUNT_OF(cases)];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *options = keep_until_exit(string_printf("-m \"$SPEAKERS\" %s", cases[i][0]));
        want[i] = i && strcmp(cases[i][0], cases[i - 1][0]) == 0 ? want[i - 1] : said(options);
    }
    serve("-m \"$SPEAKERS\" --alias narrator=birch");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_same_bytes(
            body_of(post(SPEECH, "{" SEEDED ",'response_format':'wav',%s}", cases[i][1])), want[i]);

    const reply first = post(SPEECH, "{'input':'Hm.'}");
    assert_same_bytes(body_of(first),
                      body_of(post(SPEECH, "\xEF\xBB\xBF{'input':'Hm.',\r\n'seed':%s}\r\n",
                                   header(first, "X-Utter-Seed"))));
    assert_string_equal(header(post(SPEECH, "{'input':'Hm.','seed':0}"), "X-Utter-Seed"), "0");
}

static void names_choose_the_model(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "'model':'gpt-4o-mini-tts','voice':'marin'", "medium" },
        { "'model':'piper'", "medium" },
        { "'model':'TTS-1 ','voice':'Alloy'", "medium" },
        { "'model':' High'", "high" },
        { "'model':'tts-1-hd'", "voix été" },
        { "'model':'voix été'", "voix été" },
        { "'model':'tts-1','voice':'birch'", "voix été" },
        { "'model':'tts-1','voice':'onyx'", "high" },
    };
    serve("-m \"$PARALLEL\" -m \"$MEDIUM\" -m \"voix été=$SPEAKERS\" -m \"$HIGH\" "
          "--alias 'tts-1-hd=voix été' --alias onyx=high");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(header(post(SPEECH, "{'input':'A.',%s}", cases[i][0]), "X-Utter-Model"),
                            cases[i][1]);
    assert_refused(post(SPEECH, "{'input':'A.','model':'meduim'}"), 404, "model", "meduim");
    assert_refused(post(SPEECH, "{'input':'A.','model':'neox'}"), 400, "model", "ask for medium");
    assert_refused(post(SPEECH, "{'input':'A.','model':'medium','voice':'birch'}"), 400, "voice",
                   "birch");
    assert_refused(post(SPEECH, "{'input':'A.','model':'voix été','voice':'oak'}"), 400, "voice",
                   "oak");

    json_t *models = value_at(json_of(call("GET", "/v1/models", "")), "data");
    assert_int_equal(json_array_size(models), 4);
    assert_string_equal(text_at(models, "0.abilities.0"), "complete");
    assert_string_equal(text_at(models, "2.settings.2.name"), "noise_scale");
    require(json_real_value(value_at(models, "2.settings.2.default")) == 0.667);
    require(json_equal(json_of(call("GET", "/v1/models/voix%20%C3%A9t%C3%A9", "")),
                       value_at(models, "2")));
    assert_string_equal(text_at(json_of(call("GET", "/v1/models/tts-1", "")), "id"), "medium");
    assert_refused(call("GET", "/v1/models/other", ""), 404, "model", "other");
    json_t *speaking = value_at(json_of(call("GET", "/v1/audio/models", "")), "models");
    assert_int_equal(json_array_size(speaking), 3);
    assert_string_equal(text_at(speaking, "0.id"), "medium");
    json_t *voices = value_at(json_of(call("GET", VOICES, "")), "data");
    assert_string_equal(text_at(voices, "0.language"), text_at(speaking, "0.languages.0"));
    assert_int_equal(json_array_size(voices), 5);
    assert_string_equal(text_at(voices, "2.id"), "birch");
    assert_string_equal(text_at(json_of(call("GET", VOICES "?model=high", "")), "data.0.id"),
                        "high");
}

static void bad_requests_name_their_field(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        { "", NULL, "JSON" },
        { "[]", NULL, "object" },
        { "{'input':'A','input':'B'}", NULL, "duplicate" },
        { "{'input':'\xFF'}", NULL, "UTF-8" },
        { "{'input':'A\\u0000B'}", NULL, "u0000" },
        { "{}", "input", "no input" },
        { "{'input':''}", "input", "no input" },
        { "{'input':'   \\n'}", "input", "no input" },
        { "{'input':'\\u00a0'}", "input", "" },
        { "{'input':5}", "input", "string" },
        { "{'input':'A','model':[]}", "model", "string" },
        { "{'input':'A','voice':{}}", "voice", "id" },
        { "{'input':'A','voice':'../clip.wav'}", "voice", "no voice" },
        { "{'input':'A','response_format':'wma'}", "response_format", "\"wma\"" },
        { "{'input':'A','stream_format':'ws'}", "stream_format", "sse" },
        { "{'input':'A','speed':0.24}", "speed", "0.25 to 4" },
        { "{'input':'A','speed':4.01}", "speed", "0.25 to 4" },
        { "{'input':'A','speed':'1'}", "speed", "number" },
        { "{'input':'A','seed':1.5}", "seed", "whole" },
        { "{'input':'A','markup':'rtf'}", "markup", "markdown" },
        { "{'input':'\\ud83c'}", "input", "no input" },
        { "{'input':'A','raw':1}", "raw", "true or false" },
        { "{'input':'A','noise_w':-1}", "noise_w", "0 to 2" },
        { "{'input':'A','language':'xx'}", "language", "xx" },
        { "{'input':'A','sample_rate':9000}", "sample_rate", "MP3" },
    };
    serve("-m \"$MEDIUM\" --limit text=10");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(post(SPEECH, "%s", cases[i][0]), 400, cases[i][1], cases[i][2]);
    assert_refused(post(SPEECH, "%s", repeated("[", 4096)), 400, NULL, "depth");
    assert_refused(post(SPEECH, "{'x':[%s0]}", repeated("{},", 2048)), 400, NULL, "4096 values");
    assert_refused(post(SPEECH, "{'x':'\\'%s'}", repeated("{},", 2048)), 400, "input", "no input");
    assert_refused(post(SPEECH, "{'input':'A','seed':18446744073709551616}"), 400, NULL, "too big");
    assert_refused(post(SPEECH, "{'input':'A','model':'dia'}"), 404, "model", "dia");
    assert_refused(post(SPEECH, "{'input':'A','model':'%s'}", getenv("HIGH")), 404, "model",
                   "no model");
    assert_refused(post(COMPLETIONS, "{'prompt':'A'}"), 400, "model", "cannot complete");

    assert_refused(post(SPEECH, "{'input':'%s'}", repeated("é", 11)), 400, "input", "limit is 10");
    body_of(post(SPEECH, "{'input':'%s','model':'any-name','speed':4}", repeated("é", 10)));
    require(decode(body_of(post(SPEECH, "{'input':'?! …','speed':0.25}"))).count > 0);
}

static const char *first_sentence(const char *fields)
{
    json_t *events = events_of(post(SPEECH, "{%s,'stream_format':'sse','marks':true}", fields));
    return text_at(events, "0.text");
}

static void loose_text_is_taken(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "'input':'Go \\ud83con\\uDF89 \\ud83c\\ud840\\udc00 now\\uD83C'", "Go on 𠀀 now" },
        { "'input':'Type \\\\ud83c','markup':'none'", "Type \\ud83c" },
        { "'input':'<html> is <b>a</b> tag'", "is a tag" },
        { "'input':'<html> is a tag','markup':'none'", "<html> is a tag" },
        { "'input':'A <b>bold</b> &amp; plain','markup':'html'", "A bold & plain" },
    };
    serve("-m \"$MEDIUM\"");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(first_sentence(cases[i][0]), cases[i][1]);
}

static void a_seed_has_64_bits(void **state)
{
    (void)state;
    const buffer top = said("-m \"$MEDIUM\" --seed 18446744073709551615");
    const buffer middle = said("-m \"$MEDIUM\" --seed 9223372036854775808");
    serve("-m \"$MEDIUM\"");
    for (const char *const *seed =
             LIST("18446744073709551615", "-1", "9223372036854775808", "-9223372036854775808");
         *seed; seed++) {
        const reply r = post(SPEECH, "{'x':'seed', 'seed' : %s,'input':'" TEXT "',%s}", *seed,
                             "'response_format':'wav'");
        assert_same_bytes(body_of(r), strchr(*seed, '9') == *seed + (**seed == '-') ? middle : top);
        assert_string_equal(header(r, "X-Utter-Seed"), *seed);
    }
}

static void a_clients_text_stays_text_in_the_log(void **state)
{
    (void)state;
    serve("-m \"$MEDIUM\"");
    post(SPEECH, "{'input':'A','model':'é/\\u009B2J\\u001B\\n\\u2028\\u202E.'}");
    call("GET", "/%9B%C2%9B.", "");
    const buffer *log = &stop_server()->errors;
    assert_contains(log, "no model \"é/?2J????.\"");
    assert_contains(log, "no route /??.;");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        server_test(every_format_holds_the_whole_speech),
        server_test(pcm_has_24_khz_in_chunks_or_events),
        server_test(marks_tell_when_each_part_is_heard),
        server_test(fields_mean_what_the_commands_options_do),
        server_test(names_choose_the_model),
        server_test(bad_requests_name_their_field),
        server_test(loose_text_is_taken),
        server_test(a_seed_has_64_bits),
        server_test(a_clients_text_stays_text_in_the_log),
    };
    export_models();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
