#include "load/families.h"

#include <string.h>

#include "codecs/acestep/acestep.h"
#include "codecs/acestep/catalogue.h"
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

const family *const FAMILIES[] = {
    &ACESTEP_FAMILY,  &DAC_FAMILY,   &DIA_FAMILY,   &ENCODEC_FAMILY,
    &KOKORO_FAMILY,   &LLAMA_FAMILY, &NEOX_FAMILY,  &PIPER_FAMILY,
    &TORTOISE_FAMILY, &VALLE_FAMILY, &VOCOS_FAMILY, NULL,
};

const other_layout OTHER_LAYOUTS[] = {
    { &ACESTEP_FAMILY, ACESTEP_PIPELINE_TOKENIZER, ACESTEP_PIPELINE_DETOKENIZER, NULL },
    { &KOKORO_FAMILY, KOKORO_CHECKPOINT, NULL, NULL },
    { &TORTOISE_FAMILY, TORTOISE_MAIN_FILE, NULL, NULL },
    { &TORTOISE_FAMILY, ".models/" TORTOISE_MAIN_FILE, NULL, NULL },
    { &TORTOISE_FAMILY, TORTOISE_CPP_MAIN_FILE, NULL, TORTOISE_CPP_DIFFUSION_FILE },
    { 0 },
};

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
    if (f->codec) return UTTER_CAN_DECODE | (f->decodes_only ? 0 : UTTER_CAN_ENCODE);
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
