/* utter compose: a caption, lyrics and perhaps a song -> a song. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "measures.h"
#include "output.h"
#include "terminal.h"
#include "text.h"

/* The networks load between the stages, so the time of loading is a sum. */
typedef struct {
    measures measures;
    bool is_loading;
    double since;
} stopwatch;

static void turn_to(stopwatch *w, bool is_loading)
{
    const double time = now();
    *(w->is_loading ? &w->measures.load_seconds : &w->measures.seconds) += time - w->since;
    w->is_loading = is_loading;
    w->since = time;
}

static int hear_progress(void *user, const char *stage, uint64_t done, uint64_t total)
{
    hide_stderr(false);
    turn_to(user, strcmp(stage, "loading") == 0);
    return progress_of_stage(NULL, stage, done, total);
}

/* "A-B" in seconds, or "A-" for the rest of the song. */
static int read_region(const char *region, utter_song_options *o)
{
    if (!region != !o->repaint) return misuse("--repaint and --region go together; give both");
    if (!region) return DONE;
    char *dash, *end = NULL;
    o->region_start = strtod(region, &dash);
    if (dash > region && *dash == '-') o->region_end = strtod(dash + 1, &end);
    if (end && !*end && (end == dash + 1 || o->region_end > 0)) return DONE;
    return misuse("--region takes seconds, as in 10-20 or 45.5-, not \"%s\"", region);
}

static int read_texts(const request *r, text *caption, text *lyrics)
{
    if (!r->words[0])
        return misuse("there is no caption; describe the music, as in \"calm piano\"");
    TRY(text_read(r, MOST_TEXT_BYTES, caption));
    if (r->lyrics_file) TRY(text_read_file(r->lyrics_file, lyrics));
    while (text_drop_final(lyrics, '\n')) {
    }
    return DONE;
}

static int make_song(const request *r, utter_song_options *o)
{
    const char *output = r->output && strcmp(r->output, "-") != 0 ? r->output : STDOUT_PATH;
    if (strcmp(output, STDOUT_PATH) == 0 && isatty(STDOUT_FILENO))
        return misuse("a terminal cannot show a song; write a file with -o, or use a pipe");
    uint32_t fresh;
    if (getentropy(&fresh, sizeof fresh) != 0) return failure("no seed can be drawn; give --seed");
    o->seed = r->seed.given ? r->seed.value : fresh;

    stopwatch w = { .is_loading = true, .since = now() };
    o->progress = hear_progress;
    o->user = &w;
    utter_song_facts facts = { .size = sizeof facts };
    hide_stderr(o->cover || o->repaint || o->reference); /* The MP3 decoder may print. */
    const utter_status status = utter_compose(r->model, &r->model_options, o, output, &facts);
    hide_stderr(false);
    TRY(check(status));
    turn_to(&w, false);
    if (!r->seed.given && !o->noise) hint("the seed was %" PRIu64, o->seed);
    if (!r->json) return DONE;
    return print_json(r, NULL, &w.measures,
                      "\"precision\":\"%s\",\"cpu\":\"%s\",\"threads\":%u,\"device\":\"%s\","
                      "\"seed\":%" PRIu64 ",\"sample_rate\":%u,\"samples\":%" PRIu64 ","
                      "\"audio_seconds\":%.6f,\"seconds\":%.6f",
                      facts.precision, utter_cpu_level(), facts.threads, facts.device, o->seed,
                      facts.sample_rate, facts.samples, (double)facts.samples / facts.sample_rate,
                      w.measures.seconds);
}

static int compose(const request *given)
{
    request r = *given;
    if (!r.model) r.model = UTTER_DEFAULT_MUSIC_MODEL;
    utter_song_options *o = &r.song_options;
    o->size = sizeof *o;
    o->array_format = r.file_options.array_format;
    o->settings = r.settings;
    o->audio = &r.writer_options;
    TRY(read_region(r.region, o));

    text caption = { 0 }, lyrics = { 0 };
    int status = read_texts(&r, &caption, &lyrics);
    o->caption = caption.bytes;
    o->lyrics = lyrics.bytes;
    if (status == DONE) status = make_song(&r, o);
    text_free(&caption);
    text_free(&lyrics);
    return status;
}

const command compose_command = {
    .name = "compose",
    .arguments = "CAPTION -o OUTPUT [OPTION]...",
    .summary = "make a song, cover one, or repaint a part of one",
    .details =
        "Makes music from a caption, such as \"calm piano\", and lyrics. The default model\n"
        "is " UTTER_DEFAULT_MUSIC_MODEL ". A SONG is audio, or latents from utter encode or\n"
        "compose; a cover also takes codes. A cover sings only the lyrics that it is given.\n",
    .takes = TAKES_MODEL | TAKES_COMPOSING,
    .needs = UTTER_CAN_COMPOSE,
    .settings_of = UTTER_CAN_COMPOSE,
    .run = compose,
};
