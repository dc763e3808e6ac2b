/* utter encode and utter decode: files -> codec -> files. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "file_pairs.h"
#include "measures.h"
#include "output.h"
#include "terminal.h"

typedef struct {
    request request; /* with the forms that its files need */
    utter_file_options options;
    file_pairs pairs;
    utter_model *model;
    measures measures;

    const file_pair *current;
    uint64_t samples; /* of the current pair */
    size_t failures;
} code_run;

static const char *extension_of(const utter_file_options *o)
{
    static const char *const arrays[] = { "npy", "npy", "vae", "txt", "txt" };
    static const char *const sounds[] = {
        "wav", "wav", "flac", "mp3", "opus", "pcm", "aac", "m4a"
    };
    const bool is_audio = o->to & UTTER_AUDIO && !o->array_format;
    return is_audio ? sounds[o->audio->format] : arrays[o->array_format];
}

static int refuse_terminal(const code_run *j)
{
    const bool is_text = j->options.array_format >= UTTER_ARRAY_LIST;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): file_pairs_make() has set `at`. */
    if (is_text || strcmp(j->pairs.at->output, STDOUT_PATH) != 0 || !isatty(STDOUT_FILENO))
        return DONE;
    return misuse("a terminal cannot show a .%s file; write one with -o, or use a pipe",
                  extension_of(&j->options));
}

/* A bad file does not stop the other files. Wrong usage would fail for every file, so it stops the
 * run. */
static int note_result(code_run *j, file_pair *pair, utter_status status)
{
    if (status == UTTER_OK || status == UTTER_EINVAL || j->pairs.count == 1) return check(status);
    pair->failed = true;
    j->failures++;
    const bool is_named = strstr(utter_last_error(), pair->input);
    if (!reader_has_left())
        note("%s%s%s", is_named ? "" : pair->input, is_named ? "" : ": ", utter_last_error());
    return DONE;
}

/* Checks the files before any download, which then brings only the parts that they need. */
static int check_pairs(code_run *j)
{
    utter_model_options *needs = &j->request.model_options;
    j->request.plan.inputs = j->pairs.inputs;
    j->request.plan.outputs = j->pairs.outputs;
    needs->plan = &j->request.plan;
    TRY(check(utter_check_plan(needs)));
    for (file_pair *pair = j->pairs.at; pair < j->pairs.at + j->pairs.count; pair++) {
        const utter_status status =
            utter_check_file(pair->input, pair->output, &j->options, &needs->from, &needs->to);
        TRY(note_result(j, pair, status));
    }
    return DONE;
}

static void show_progress(const code_run *j, uint64_t done, uint64_t total)
{
    char place[48] = "";
    if (j->pairs.count > 1)
        snprintf(place, sizeof place, "%zu of %zu  ", (size_t)(j->current - j->pairs.at) + 1,
                 j->pairs.count);
    const double share = total ? (double)done / (double)total : 0;
    progress_show("%s  %s%s", progress_bar(share).text, place, j->current->input);
}

static int hear_progress(void *user, const char *file, uint64_t done, uint64_t total)
{
    (void)file;
    code_run *j = user;
    j->samples = done;
    show_progress(j, done, total);
    return 0;
}

static int code_pair(code_run *j, file_pair *pair)
{
    j->current = pair;
    hide_stderr(true); /* The MP3 decoder prints about odd files. */
    const utter_status status = utter_code_file(j->model, pair->input, pair->output, &j->options);
    hide_stderr(false);
    if (status == UTTER_OK) j->measures.samples += j->samples;
    return note_result(j, pair, status);
}

static int code_pairs(code_run *j)
{
    const request *r = &j->request;
    measures *m = &j->measures;
    TRY(load_model(r, &j->model, m));
    if (strcmp(j->pairs.at->output, STDOUT_PATH) == 0 && isatty(STDOUT_FILENO))
        progress_allow(false); /* A progress line would be drawn over the codes. */
    const double start = now();
    for (file_pair *pair = j->pairs.at; pair < j->pairs.at + j->pairs.count; pair++)
        if (!pair->failed) TRY(code_pair(j, pair));
    if (!r->json) return DONE;

    const bool has_time = utter_model_codec(j->model)->hop && utter_model_sample_rate(j->model);
    return print_json(r, j->model, m,
                      "\"seed\":%" PRIu64 ",\"files\":%zu,\"failed_files\":%zu,"
                      "\"audio_seconds\":%s,\"seconds\":%.6f",
                      r->seed.value, j->pairs.count, j->failures,
                      has_time ? figure(audio_seconds(j->model, m)).text : "null", now() - start);
}

static int run_job(code_run *j)
{
    if (!j->request.model) return misuse("no model is given; choose a codec, such as -m encodec");
    TRY(file_pairs_make(&j->pairs, &j->request, extension_of(&j->options)));
    TRY(refuse_terminal(j));
    TRY(check_pairs(j));
    if (j->failures < j->pairs.count) TRY(code_pairs(j));
    return j->failures ? failure("%zu of %zu files failed", j->failures, j->pairs.count) : DONE;
}

/* `from` and `to` are the command's default forms. */
static int code(const request *r, uint32_t from, uint32_t to)
{
    code_run j = { .request = *r, .options = r->file_options };
    if (!j.options.from) j.options.from = from;
    if (!j.options.to) j.options.to = to;
    j.options.progress = hear_progress;
    j.options.user = &j;
    const int status = run_job(&j);
    utter_model_close(j.model);
    file_pairs_free(&j.pairs);
    return status;
}

static int encode(const request *r)
{
    return code(r, UTTER_AUDIO | UTTER_LATENTS, UTTER_LATENTS | UTTER_CODES);
}

static int decode(const request *r)
{
    return code(r, UTTER_CODES | UTTER_LATENTS, UTTER_LATENTS | UTTER_HINTS | UTTER_AUDIO);
}

const command encode_command = {
    .name = "encode",
    .arguments = "-m CODEC INPUT... -o OUTPUT [OPTION]...",
    .summary = "turn audio into a codec's codes or latents",
    .details = "Encodes audio of any common format, rate and channels, or latents. A .npy file\n"
               "gets codes as int32 [codebooks, frames], a .vae file latents, and a .txt file\n"
               "a list of codes. Several inputs need a folder; - is stdin or stdout.\n",
    .takes = TAKES_MODEL | TAKES_ENCODING,
    .settings_of = UTTER_CAN_ENCODE,
    .run = encode,
};

const command decode_command = {
    .name = "decode",
    .arguments = "-m CODEC INPUT... -o OUTPUT [OPTION]...",
    .summary = "turn a codec's codes or latents into audio",
    .details = "Decodes codes or latents to audio. From codes, a .npy or .vae file gets latents,\n"
               "or ace-step's hints. Several inputs need a folder; - is stdin or stdout.\n",
    .takes = TAKES_MODEL | TAKES_DECODING,
    .settings_of = UTTER_CAN_DECODE,
    .run = decode,
};
