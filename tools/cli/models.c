/* utter models and utter pull: list, describe and download models. */
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "measures.h"
#include "output.h"
#include "settings.h"
#include "terminal.h"

typedef struct {
    const char *filter;
    size_t shown;
    FILE *table;
} listing;

static void print_entry(void *user, const utter_model_entry *entry)
{
    listing *l = user;
    if (!strcasestr(entry->name, l->filter) && !strcasestr(entry->family, l->filter) &&
        !strcasestr(entry->language, l->filter))
        return;
    if (l->shown++ == 0)
        fprintf(l->table, "%-38s %-8s %-8s %6s %7s\n", "NAME", "FAMILY", "LANGUAGE", "VOICES",
                "SIZE");
    char voices[16] = "?";
    if (entry->voices) snprintf(voices, sizeof voices, "%u", entry->voices);
    const bool speaks = utter_family_abilities(entry->family) & UTTER_CAN_SPEAK;
    const double megabytes = (double)entry->bytes / 1e6;
    const bool large = megabytes >= 999.5;
    fprintf(l->table, "%-38s %-8s %-8s %6s %4.*f %s%s\n", entry->name, entry->family,
            *entry->language ? entry->language : "-", speaks ? voices : "-", large ? 1 : 0,
            large ? megabytes / 1000 : megabytes, large ? "GB" : "MB",
            entry->complete     ? "  downloaded"
            : entry->downloaded ? "  partly downloaded"
                                : "");
}

/* Prints all of the table or none, since the network may fail after some families. */
static int print_table(listing *l, uint32_t flags, utter_status *status)
{
    char *table = NULL;
    size_t size;
    l->shown = 0;
    l->table = open_memstream(&table, &size);
    if (!l->table) return out_of_memory();
    *status = utter_list_models(flags, print_entry, l);
    const bool whole = fclose(l->table) == 0 && table;
    if (whole && *status == UTTER_OK) fputs(table, stdout);
    free(table);
    return whole ? DONE : out_of_memory();
}

static int list(const request *r)
{
    listing l = { .filter = r->words[0] ? r->words[0] : "" };
    bool downloaded_only = r->downloaded;
    utter_status status;
    TRY(print_table(&l, downloaded_only ? UTTER_LIST_DOWNLOADED : 0, &status));
    if (status == UTTER_ENETWORK || status == UTTER_EUNSUPPORTED) {
        note("showing only downloaded models: %s", utter_last_error());
        downloaded_only = true;
        TRY(print_table(&l, UTTER_LIST_DOWNLOADED, &status));
    }
    TRY(check(status));

    if (l.shown == 0 && *l.filter)
        note("no %smodel matches \"%s\"", downloaded_only ? "downloaded " : "", l.filter);
    else if (l.shown == 0 && downloaded_only)
        note("no model is downloaded; `utter pull " UTTER_DEFAULT_MODEL "` gets one");
    return DONE;
}

/* ---- The models to try first ----------------------------------------------------------------- */

static const struct {
    const char *job; /* NULL if it is that of the row above */
    const char *name, *size, *remark;
} FIRST_TO_TRY[] = {
    { "Speak, with `utter say -m MODEL`", UTTER_DEFAULT_MODEL, "64 MB",
      "the default, and very fast" },
    { NULL, "en_GB-cori-high", "114 MB", "British; one of Piper's many voices" },
    { NULL, "kokoro", "326 MB", "more natural, with dozens of voices" },
    { "Clone a voice, with `utter say -m MODEL --voice me.wav`", "dia", "6.8 GB",
      "dialogue, with laughs and sighs" },
    { NULL, "tortoise", "4.5 GB", "narration; slow" },
    { NULL, "vall-e", "1.1 GB", "the smallest" },
    { "Transcribe, with `utter transcribe -m MODEL`", UTTER_DEFAULT_LISTENING_MODEL, "293 MB",
      "the default" },
    { NULL, "whisper-small", "969 MB", "fewer mistakes, and slower" },
    { "Continue a text, with `utter complete -m MODEL`", "pythia-160m", "325 MB",
      "the larger ones go up to 12b" },
    { "Turn audio into codes, with `utter encode -m MODEL`", "encodec", "93 MB", "24 kHz" },
    { NULL, "dac", "306 MB", "44.1 kHz" },
    { "Make a song, with `utter compose`", UTTER_DEFAULT_MUSIC_MODEL, "6.3 GB", "also covers one" },
};

typedef struct {
    bool has[COUNT_OF(FIRST_TO_TRY)];
    size_t count;
} downloads;

static void note_download(void *user, const utter_model_entry *entry)
{
    downloads *d = user;
    d->count++;
    for (size_t i = 0; i < COUNT_OF(FIRST_TO_TRY); i++)
        d->has[i] |= strcmp(entry->name, FIRST_TO_TRY[i].name) == 0;
}

static int recommend(void)
{
    downloads d = { .count = 0 };
    TRY(check(utter_list_models(UTTER_LIST_DOWNLOADED, note_download, &d)));
    for (size_t i = 0; i < COUNT_OF(FIRST_TO_TRY); i++) {
        if (FIRST_TO_TRY[i].job) printf("%s:\n", FIRST_TO_TRY[i].job);
        printf("%c %-24s %6s  %s\n", d.has[i] ? '*' : ' ', FIRST_TO_TRY[i].name,
               FIRST_TO_TRY[i].size, FIRST_TO_TRY[i].remark);
    }
    printf("\nA * marks a downloaded model; any other is downloaded when it is first used.\n"
           "  utter models --all          every model\n"
           "  utter models de_DE          those of a language or a family\n"
           "  utter models --downloaded   the %zu on this machine\n"
           "  utter models -m kokoro      one model's voices and settings\n",
           d.count);
    return DONE;
}

/* ---- One model ------------------------------------------------------------------------------- */

/* Prints a name from the model's files, which may hold a terminal's control characters. */
static int print_name(const char *name, const char *end)
{
    fflush(stdout);
    TRY(output_text(name, strlen(name)));
    fputs(end, stdout);
    return DONE;
}

static int describe_speech(const utter_model *model)
{
    printf("sample rate  %u Hz\n", utter_model_sample_rate(model));
    for (size_t i = 0; utter_model_language_at(model, i); i++) {
        fputs(i ? ", " : "language     ", stdout);
        TRY(print_name(utter_model_language_at(model, i),
                       utter_model_language_at(model, i + 1) ? "" : "\n"));
    }
    const bool clones = utter_model_abilities(model) & UTTER_CAN_CLONE;
    if (utter_model_voice_at(model, 0))
        printf("\nVoices, for --voice:\n");
    else
        printf("voices       %s\n", clones ? "cloned from a recording, with --voice FILE" : "1");
    for (size_t i = 0; utter_model_voice_at(model, i); i++) {
        printf("%5zu  ", i);
        TRY(print_name(utter_model_voice_at(model, i), "\n"));
    }
    return DONE;
}

static void describe_codec(const utter_codec_facts *c)
{
    if (c->sample_rate) printf("sample rate  %u Hz\n", c->sample_rate);
    if (c->channels) printf("channels     %u\n", c->channels);
    if (c->hop) printf("frame        %u samples\n", c->hop);
    printf("latents      %u channels\n", c->latent_width);
    if (c->codebooks) printf("codebooks    %u of %u entries\n", c->codebooks, c->entries);
    if (c->frames_per_code > 1) printf("code         %u frames\n", c->frames_per_code);
}

static void describe_mix(const utter_mix *mix)
{
    printf("  %-10s %s\n  %-10s ", mix->network, mix->stages, "");
    if (isnan(mix->divergence) && isnan(mix->decibels))
        printf("not measured\n");
    else if (mix->divergence == 0 || isinf(mix->decibels))
        printf("the same as f32 on the probe\n");
    else if (isnan(mix->decibels))
        printf("a mean KL divergence of %.2g from f32 on the probe\n", mix->divergence);
    else
        printf("within %.1f dB of f32 on the probe\n", mix->decibels);
}

static int print_description_json(const request *r, const utter_model *model, const measures *m)
{
    json_t *mixes = json_array();
    const utter_mix *mix;
    bool whole = mixes;
    for (size_t i = 0; whole && (mix = utter_model_mix_at(model, i)); i++)
        whole = json_array_append_new(mixes, json_pack("{s:s, s:s, s:o?, s:o?}", "network",
                                                       mix->network, "stages", mix->stages,
                                                       "divergence", json_real(mix->divergence),
                                                       "decibels", json_real(mix->decibels))) == 0;
    char *text = whole ? json_dumps(mixes, JSON_COMPACT | JSON_REAL_PRECISION(4)) : NULL;
    json_decref(mixes);
    if (!text) return out_of_memory();
    const int status =
        print_json(r, model, m, "\"family\":\"%s\",\"mixes\":%s", utter_model_family(model), text);
    free(text);
    return status;
}

static int describe(const request *r)
{
    utter_model *model;
    measures m = { 0 };
    TRY(load_model(r, &model, &m));
    printf("model        %s\nfamily       %s\nprecision    %s\n", r->model,
           utter_model_family(model), utter_model_precision(model));
    for (size_t i = 0; utter_model_mix_at(model, i); i++)
        describe_mix(utter_model_mix_at(model, i));
    if (utter_model_abilities(model) & UTTER_CAN_COMPLETE)
        printf("context      %u tokens\nvocabulary   %u tokens\n",
               utter_model_context_length(model), utter_model_vocabulary_size(model));
    int status = utter_model_abilities(model) & UTTER_CAN_SPEAK ? describe_speech(model) : DONE;
    if (utter_model_codec(model)) describe_codec(utter_model_codec(model));
    settings_print(utter_model_family(model), model);
    if (status == DONE && r->json) status = print_description_json(r, model, &m);
    utter_model_close(model);
    return status;
}

static int models(const request *r)
{
    const bool lists = r->words[0] || r->downloaded || r->all;
    if (r->model && lists)
        return misuse("-m describes one model; leave out the filter, --all and --downloaded");
    if (r->json && !r->model) return misuse("--json describes one model; name it with -m");
    if (r->words[0] && r->words[1]) return misuse("models takes one filter, such as en_GB");
    return r->model ? describe(r) : lists ? list(r) : recommend();
}

const command models_command = {
    .name = "models",
    .arguments = "[FILTER | -m MODEL] [OPTION]...",
    .summary = "list the models, or show one model's voices and settings",
    .details = "Shows the models to try first for each job, or lists those whose name, family\n"
               "or language holds FILTER. With -m, loads one model and shows its voices or its\n"
               "sizes, the types that it runs in, and its settings.\n",
    .takes = TAKES_MODEL | TAKES_LISTING,
    .run = models,
};

/* ---- utter pull ------------------------------------------------------------------------------ */

static int pull(const request *r)
{
    if (!r->words[0]) return misuse("pull needs a model; `utter models` lists them");
    for (char *const *name = r->words; *name; name++) {
        TRY(check(utter_pull(*name, progress_of_download, NULL)));
        progress_clear();
        if (!r->quiet) printf("%s is ready\n", *name);
    }
    return DONE;
}

const command pull_command = {
    .name = "pull",
    .arguments = "MODEL... [OPTION]...",
    .summary = "download models, or bring them up to date",
    .details = "Brings the newest version of each model into the Hugging Face cache, after which\n"
               "it works without a network. A download that was stopped resumes.\n",
    .run = pull,
};
