#include "load/families.h"

#include <fnmatch.h>
#include <string.h>

#include "codecs/acestep/acestep.h"
#include "codecs/dac/dac.h"
#include "codecs/encodec/encodec.h"
#include "codecs/vocos/vocos.h"
#include "models/dia/dia.h"
#include "models/kokoro/kokoro.h"
#include "models/llama/llama.h"
#include "models/neox/neox.h"
#include "models/piper/piper.h"
#include "models/tortoise/tortoise.h"
#include "models/valle/valle.h"
#include "models/whisper/whisper.h"

const family *const FAMILIES[] = {
    &ACESTEP_FAMILY, &DAC_FAMILY,     &DIA_FAMILY,   &ENCODEC_FAMILY,  &KOKORO_FAMILY,
    &LLAMA_FAMILY,   &NEOX_FAMILY,    &PIPER_FAMILY, &TORTOISE_FAMILY, &VALLE_FAMILY,
    &VOCOS_FAMILY,   &WHISPER_FAMILY, NULL,
};

/* ---- The names of main files ----------------------------------------------------------------- */

/* A maker's own files come before anyone's conversion of them. */
const file_pattern USUAL_FILES[] = {
    { .names = { "model.safetensors" } },
    { .names = { "model.safetensors.index.json" } },
    { .names = { "pytorch_model.bin" } },
    { .names = { "pytorch_model.bin.index.json" } },
    { { "*.onnx" }, &PIPER_FAMILY },
    { { "*.sft" }, &VALLE_FAMILY },
    { .names = { "*.gguf" } },
    { .names = { NULL } },
};

/* PyTorch's files come last, since one may be a trainer's state. */
const file_pattern OTHER_FILES[] = {
    { .names = { "*.index.json" } },
    { .names = { "*.safetensors" } },
    { .names = { "*.bin", "*.pt", "*.pth", "*.th" } },
    { .names = { NULL } },
};

const layout LAYOUTS[] = {
    { ACESTEP_PIPELINE_TOKENIZER, &ACESTEP_FAMILY, .companion = ACESTEP_PIPELINE_DETOKENIZER },
    { ACESTEP_MAIN_FILE, .family = &ACESTEP_FAMILY },
    { ACESTEP_MAIN_FILE, &ACESTEP_FAMILY, .sign = "vae/" ACESTEP_DIFFUSERS_FILE },
    { KOKORO_CHECKPOINT, .family = &KOKORO_FAMILY },
    { .main_file = KOKORO_MAIN_FILE }, /* Many other models have a file of this name. */
    { TORTOISE_MAIN_FILE, .family = &TORTOISE_FAMILY },
    { ".models/" TORTOISE_MAIN_FILE, .family = &TORTOISE_FAMILY },
    { TORTOISE_CPP_MAIN_FILE, &TORTOISE_FAMILY, .sign = TORTOISE_CPP_DIFFUSION_FILE },
    { VALLE_MAIN_FILE, .family = &VALLE_FAMILY },
    { 0 },
};

bool pattern_matches(const file_pattern *pattern, const char *file)
{
    for (size_t i = 0; i < COUNT_OF(pattern->names) && pattern->names[i]; i++)
        if (fnmatch(pattern->names[i], base_name(file), FNM_CASEFOLD) == 0) return true;
    return false;
}

static const file_pattern *first_match(const file_pattern *rows, const char *file)
{
    while (rows->names[0] && !pattern_matches(rows, file))
        rows++;
    return rows->names[0] ? rows : NULL;
}

const file_pattern *pattern_of(const char *file)
{
    const file_pattern *usual = first_match(USUAL_FILES, file);
    return usual ? usual : first_match(OTHER_FILES, file);
}

bool is_checkpoint(const char *file)
{
    return first_match(OTHER_FILES, file);
}

/* ---- Names, settings and abilities ----------------------------------------------------------- */

const char *utter_family_at(size_t index)
{
    return index < COUNT_OF(FAMILIES) - 1 ? FAMILIES[index]->name : NULL;
}

static const family *family_called(const char *name)
{
    for (const family *const *f = FAMILIES; name && *f; f++)
        if (strcmp((*f)->name, name) == 0) return *f;
    return NULL;
}

const utter_setting *utter_setting_at(const char *family_name, size_t index)
{
    const family *f = family_called(family_name);
    for (const utter_setting *s = f ? f->settings : NULL; s && s->name; s++)
        if (index-- == 0) return s;
    return NULL;
}

uint32_t utter_family_abilities(const char *family_name)
{
    const family *f = family_called(family_name);
    if (!f) return 0;
    if (f->codec)
        return UTTER_CAN_DECODE | (f->decodes_only ? 0 : UTTER_CAN_ENCODE) |
               (f->composes ? UTTER_CAN_COMPOSE : 0);
    if (f->listening) return UTTER_CAN_LISTEN;
    if (f->text) return UTTER_CAN_COMPLETE | UTTER_CAN_TOKENIZE;
    return UTTER_CAN_SPEAK | (f->speech->clone ? UTTER_CAN_CLONE : 0) |
           (f->speech->transcribe ? UTTER_CAN_TRANSCRIBE : 0) |
           (f->speech->denoises ? UTTER_CAN_DENOISE : 0);
}

utter_status fail_ability(const family *f, uint32_t ability)
{
    const bool speech = ability == UTTER_CAN_SPEAK;
    if (ability == UTTER_CAN_CLONE)
        return fail(UTTER_EUNSUPPORTED, "%s models do not clone voices; choose one such as dia",
                    f->name);
    if (ability == UTTER_CAN_COMPOSE)
        return fail(UTTER_EUNSUPPORTED, "%s models make no music; choose one such as %s", f->name,
                    UTTER_DEFAULT_MUSIC_MODEL);
    if (ability & UTTER_CAN_LISTEN)
        return fail(UTTER_EUNSUPPORTED,
                    "this %s model was not taught to transcribe words; choose one such as %s",
                    f->name, UTTER_DEFAULT_LISTENING_MODEL);
    if (ability & (UTTER_CAN_TRANSCRIBE | UTTER_CAN_DENOISE))
        return fail(UTTER_EUNSUPPORTED,
                    "this %s model was not taught to %s; choose one such as vall-e", f->name,
                    ability == UTTER_CAN_DENOISE ? "denoise" : "transcribe");
    if (ability & (UTTER_CAN_ENCODE | UTTER_CAN_DECODE))
        return fail(UTTER_EUNSUPPORTED, "%s models are not codecs; choose one such as encodec",
                    f->name);
    return fail(UTTER_EUNSUPPORTED, "%s models do not %s; choose one such as %s", f->name,
                speech ? "speak" : "work on text", speech ? UTTER_DEFAULT_MODEL : "pythia-160m");
}
