/* sd_utter, with this test in the place of speech-dispatcher. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/shell.h"
#include "cli/voices.h"
#include "documents/reading.h"
#include "support/speech.h"

#define TEXT "Row to the mill."

static process *module;
static FILE *replies;

typedef struct {
    buffer pcm;
    const char *events; /* such as "701 a@120 702", with each mark's place in samples */
    unsigned rate;
} heard;

static const char *next_line(size_t *size)
{
    char *line = NULL;
    const ssize_t length = getline(&line, &(size_t){ 0 }, replies);
    require(length > 0);
    line[length - 1] = '\0';
    if (size) *size = (size_t)length - 1;
    return keep_until_exit(line);
}

/* Gives the reply's lines, each with a bar after it. */
static const char *ask(const char *command)
{
    type_text(module->in, KEPT("%s\n", command));
    const char *reply = "", *line;
    do
        reply = KEPT("%s%s|", reply, line = next_line(NULL));
    while (line[3] == '-');
    return reply;
}

static void assert_accepted(const char *command, const char *block)
{
    require(*ask(command) == '2');
    if (block) require(*ask(KEPT("%s\n.", block)) == '2');
}

static const char *start_module(const char *config)
{
    write_file("utter.conf", config, strlen(config));
    module = start("exec sd_utter utter.conf");
    replies = fdopen(dup(module->out), "r");
    return ask("INIT");
}

static void start_with_voices(const char *more)
{
    require(*start_module(KEPT("# Two.\r\nUtterModel \"%s\"\r\nuttermodel %s\n%s", getenv("MEDIUM"),
                               getenv("SPEAKERS"), more)) == '2');
    assert_accepted("AUDIO", "audio_output_method=server");
    assert_accepted("LOGLEVEL", "log_level=3");
}

static void quit(void)
{
    assert_string_equal(ask("QUIT"), "210 OK QUIT|");
    fclose(replies);
    succeeded(finish(module));
}

/* `interruption` is sent after the first sound, unless it is NULL. */
static heard hear(const char *interruption)
{
    heard h = { .events = "" };
    for (size_t size;;) {
        const char *line = next_line(&size);
        if (strncmp(line, "705-sample_rate=", 16) == 0) h.rate = strtoul(line + 16, NULL, 10);
        if (strncmp(line, "700-", 4) == 0)
            h.events = KEPT("%s%s@%zu ", h.events, line + 4, h.pcm.size / 2);
        if (strncmp(line, "706-", 4) == 0) h.events = KEPT("%s%s ", h.events, line + 4);
        if (strncmp(line, "200 ", 4) == 0) h.events = KEPT("%slisted ", h.events);
        if (line[3] == ' ' && line[0] == '7' && strchr("234", line[2])) {
            h.events = KEPT("%s%s", h.events, line + 4);
            if (h.pcm.data) keep_until_exit(h.pcm.data);
            return h;
        }
        if (strcmp(line, "705-AUDIO") != 0) continue;
        for (const char *c = line + sizeof "705-AUDIO"; c < line + size; c++) {
            const char byte = (char)(*c == 0x7D ? *++c ^ 0x20 : *c);
            assert_ok(buffer_append(&h.pcm, &byte, 1));
        }
        if (interruption) type_text(module->in, interruption);
        interruption = NULL;
    }
}

static heard say(const char *settings, const char *text)
{
    assert_accepted("SET", KEPT("rate=0\npitch=0\nvolume=100\nvoice=male1\nlanguage=NULL\n"
                                "synthesis_voice=NULL\n%s",
                                settings));
    assert_accepted("SPEAK", KEPT("<speak>%s</speak>", text));
    return hear(NULL);
}

static bool sounds_as(heard h, buffer want)
{
    return h.pcm.size == want.size && memcmp(h.pcm.data, want.data, want.size) == 0;
}

static buffer from_command(const char *options)
{
    buffer sound = { 0 };
    const process *p = run_ok("utter say '" TEXT "' --seed 0 --format pcm %s", options);
    assert_ok(buffer_append(&sound, p->output.data, p->output.size));
    keep_until_exit(sound.data);
    return sound;
}

static double crossings_a_sample(heard h)
{
    const int16_t *samples = (const int16_t *)h.pcm.data;
    const size_t count = h.pcm.size / sizeof *samples;
    size_t crossings = 0;
    for (size_t i = 2; i < count; i++)
        crossings += (samples[i] < samples[i - 1]) != (samples[i - 1] < samples[i - 2]);
    return (double)crossings / (double)count;
}

TEST(settings_mean_what_the_commands_options_do)
{
    const buffer plain = from_command("-m \"$MEDIUM\"");
    const buffer changed = from_command("-m \"$MEDIUM\" --speed 3 --set volume=0.5");
    const buffer cedar = from_command("-m \"$SPEAKERS\" --voice cedar");
    start_with_voices("AddVoice \"en\" \"FEMALE1\" \"speakers:cedar\"\nBogus 1");
    require(sounds_as(say("", TEXT), plain));
    require(sounds_as(say("rate=100\nvolume=0", TEXT), changed));
    require(sounds_as(say("synthesis_voice=Speakers:Cedar", TEXT), cedar));
    require(sounds_as(say("language=en-GB\nvoice=female1", TEXT), cedar));
    require(sounds_as(say("language=xx\nsynthesis_voice=nobody", TEXT), plain));

    const heard usual = say("", TEXT), low = say("pitch=-100", TEXT);
    require(low.rate == 22050 && fabs((double)low.pcm.size / (double)usual.pcm.size - 1) < 0.05);
    require(crossings_a_sample(low) < 0.85 * crossings_a_sample(usual));
    quit();
    assert_contains(&module->errors, "line 5 of utter.conf");
}

TEST(voices_are_listed_in_full_after_the_first_time)
{
    start_with_voices("UtterModel \"missing.onnx\"");
    assert_null(strstr(ask("LIST VOICES"), "cedar"));
    require(strstr(ask("LIST VOICES en"), "|200-speakers:cedar\ten"));
    assert_string_equal(ask("LIST VOICES de"), "304 CANT LIST VOICES|");
    assert_string_equal(ask("SING"), "300 ERR UNKNOWN COMMAND|");
    quit();
    require(strstr(start_module(""), "run `utter pull"));
    fclose(replies);
    assert_int_equal(finish(module)->status, 1);
}

TEST(marks_come_where_their_words_start)
{
    utter_model *model = open_model(getenv("MEDIUM"), 1, UTTER_PRECISION_AUTO);
    const early_marks words =
        speak_with_early_marks(model, "Zoë & I row. Stop.", SPEAKING(.flags = UTTER_SPEAK_SEEDED));
    utter_model_close(model);
    const utter_mark *last = &words.at[words.count - 1];
    const char *want = KEPT("a@0 b@%d c@%d d@%zu END", (int)last[-2].start, (int)last[-1].start,
                            words.sound.count);
    const char *text = "<mark name=\"a\"/>Zo&#235; &amp; I <mark name='b'/>row.<mark name=\"c\"/> "
                       "Stop.<mark name=\"d\"/>";
    start_with_voices("");
    assert_string_equal(say("", text).events, want);
    assert_string_equal(say("", KEPT("%s</prosody>", text)).events, want);
    require(strstr(say("", "<mark name=\"a\"/>").events, "a@"));
    quit();
}

/* A pipe holds 1 MiB at most, so the module cannot finish before it is interrupted. */
TEST(stop_and_pause_end_a_message_and_the_next_is_whole)
{
    const char *text = repeated("Row on.<mark name=\"__spd_1\"/> ", 2000);
    start_with_voices("");
    const heard before = say("", TEXT);
    assert_accepted("SPEAK", text);
    require(string_ends_with(hear("STOP\n").events, "STOP"));
    assert_accepted("SPEAK", text);
    const heard paused = hear("LIST VOICES\nPAUSE\n");
    require(strstr(paused.events, "listed"));
    require(string_ends_with(paused.events, KEPT("__spd_1@%zu PAUSE", paused.pcm.size / 2)));
    assert_accepted("SPEAK", repeated("row on ", 80));
    assert_string_equal(hear("PAUSE\n").events, "STOP");
    type_text(module->in, "STOP\n");
    require(sounds_as(say("", TEXT), before.pcm));
    assert_accepted("SPEAK", text);
    require(string_ends_with(hear("QUIT\n").events, "STOP"));
    assert_string_equal(next_line(NULL), "210 OK QUIT");
    fclose(replies);
    succeeded(finish(module));
}

TEST(an_icon_is_its_file_or_its_name)
{
    write_file("capital", "RIFF", 4);
    start_with_voices("UtterSoundIconFolder .");
    assert_accepted("SOUND_ICON", "capital");
    assert_string_equal(hear(NULL).events, "./capital END");
    assert_accepted("SOUND_ICON", "new_line");
    require(hear(NULL).pcm.size > 0);
    assert_accepted("SET", "cap_let_recogn=icon");
    assert_accepted("CHAR", "Q");
    const heard letter = hear(NULL);
    require(letter.pcm.size > 0 && strcmp(letter.events, "./capital END") == 0);
    quit();
}

int main(void)
{
    export_voices();
    const struct CMUnitTest tests[] = {
        shell_test(settings_mean_what_the_commands_options_do),
        shell_test(voices_are_listed_in_full_after_the_first_time),
        shell_test(marks_come_where_their_words_start),
        shell_test(stop_and_pause_end_a_message_and_the_next_is_whole),
        shell_test(an_icon_is_its_file_or_its_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
