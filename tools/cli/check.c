/* utter check: a model -> a line for each step that proves it, and "pass" or "fail". */
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "measures.h"
#include "output.h"
#include "terminal.h"

static const char *const VERDICTS[] = {
    [UTTER_PASSED] = "pass", [UTTER_FAILED] = "fail", [UTTER_NOTED] = "note"
};

typedef struct {
    utter_verdict verdict;
    json_t *findings;
    measures measures;
    double started_at, audio_seconds;
} report;

static int print_heading(void)
{
    struct utsname system;
    if (uname(&system) != 0) system = (struct utsname){ 0 };
    char line[sizeof system + 64];
    snprintf(line, sizeof line, "utter %s on %s %s", utter_version(), system.sysname,
             system.machine);
    return output_line(line);
}

static json_t *json_number(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static int add_finding(report *p, const utter_finding *f)
{
    char label[32];
    snprintf(label, sizeof label, "%s  %-11s ", VERDICTS[f->verdict], f->step);
    progress_clear();
    if (json_array_size(p->findings) == 0) TRY(print_heading());
    TRY(output_text(label, strlen(label)));
    TRY(output_line(f->text));

    if (f->verdict == UTTER_FAILED) p->verdict = UTTER_FAILED;
    p->audio_seconds += f->audio_seconds;
    json_t *entry = json_pack("{s:s, s:s, s:o, s:o, s:o?}", "step", f->step, "verdict",
                              VERDICTS[f->verdict], "value", json_number(f->value), "limit",
                              json_number(f->limit), "text", json_string(f->text));
    return json_array_append_new(p->findings, entry) == 0 ? DONE : out_of_memory();
}

static int run_steps(utter_checker *checker, report *p)
{
    for (;;) {
        const bool was_open = utter_checker_model(checker);
        const utter_finding *finding;
        progress_show("checking");
        TRY(check(utter_checker_read(checker, &finding)));
        if (!was_open) p->measures.load_seconds = now() - p->started_at;
        if (!finding) break;
        TRY(add_finding(p, finding));
    }
    progress_clear();
    return output_line(VERDICTS[p->verdict]);
}

static int print_report_json(const request *r, const utter_model *model, const report *p)
{
    const double seconds = now() - p->started_at - p->measures.load_seconds;
    char *findings = json_dumps(p->findings, JSON_COMPACT | JSON_REAL_PRECISION(6));
    if (!findings) return out_of_memory();
    const int status =
        print_json(r, model, &p->measures,
                   "\"verdict\":\"%s\",\"findings\":%s,\"audio_seconds\":%.6f,\"seconds\":%.6f",
                   VERDICTS[p->verdict], findings, p->audio_seconds, seconds);
    free(findings);
    return status;
}

static int check_model(const request *given)
{
    request r = *given;
    if (r.words[0] && (r.model || r.words[1]))
        return misuse("check takes one model; `utter models` lists them");
    if (r.words[0]) r.model = r.words[0];
    utter_checker_options options = r.checker_options;
    options.size = sizeof options;
    options.progress = progress_of_stage;

    utter_checker *checker;
    TRY(check(utter_checker_open(r.model, &r.model_options, &options, &checker)));
    report p = { UTTER_PASSED, json_array(), .started_at = now() };
    int status = run_steps(checker, &p);
    if (status == DONE && r.json) status = print_report_json(&r, utter_checker_model(checker), &p);
    json_decref(p.findings);
    utter_checker_free(checker);
    return status == DONE && p.verdict == UTTER_FAILED ? FAILED : status;
}

const command check_command = {
    .name = "check",
    .arguments = "-m MODEL [OPTION]...",
    .summary = "test whether a model is right on this machine",
    .details =
        "Compares the model's files with the hub's hashes, and runs what proves its kind: a voice\n"
        "speaks and Whisper transcribes it, a codec's round trip of speech is transcribed, "
        "Whisper\n"
        "transcribes Piper, and a text model is scored. The last line is pass or fail, and the\n"
        "status 0 or 1. The lines name no folder of yours, so they suit a bug report.\n",
    .takes = TAKES_MODEL | TAKES_TEXT_MODEL | TAKES_CHECKING,
    .run = check_model,
};
