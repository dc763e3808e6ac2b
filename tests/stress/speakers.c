#include "stress/speakers.h"

#include <stdlib.h>

#include "base/hash.h"
#include "dia/tiny_dia.h"
#include "kokoro/run.h"
#include "support/tiny_voice.h"
#include "tortoise/tiny_tortoise.h"
#include "valle/tiny_valle.h"

static speaker valle_with(const char *called, const char *setting, const char *steps)
{
    return (speaker){ called,
                      tiny_valle("tiny"),
                      { KEPT("codec=%s", valle_encodec()), KEPT("vocoder=%s", valle_vocos()) },
                      { "max_duration=3", setting, steps } };
}

speaker speaker_at(speaker_id id)
{
    setenv("UTTER_CACHE", "off", 1);
    setenv("HF_HUB_OFFLINE", "1", 1);
    setenv("HF_HUB_CACHE", scratch_path("hub"), 1);
    switch (id) {
    case PIPER: return (speaker){ "piper", .path = tiny_voice("speakers") };
    case KOKORO: return (speaker){ "kokoro", .path = tiny_kokoro() };
    case DIA:
        return (speaker){ "dia", tiny_dia("small"), { dac_part("small") }, { "max_tokens=40" } };
    case VALLE: return valle_with("vall-e", "cfg_strength=2", NULL);
    case VALLE_DEMASKING: return valle_with("vall-e, demasking", "modality=nar-len", "max_steps=2");
    case TORTOISE: return (speaker){ "tortoise", .path = tiny_tortoise(2) };
    default:
        return (speaker){ "tortoise, diffusing", tiny_tortoise(2),
                          .settings = { TWO_STEPS, "num_autoregressive_samples=2",
                                        "max_mel_tokens=3" } };
    }
}

utter_status try_open_speaker(const speaker *s, utter_model **out)
{
    const utter_model_options options = { sizeof options, 1, UTTER_PRECISION_F32,
                                          .parts = s->parts };
    return utter_model_open(s->path, &options, out);
}

utter_status start_saying(const speaker *s, const utter_model *model, const char *text,
                          utter_speak_options options, utter_stream **out)
{
    options.seed = 1;
    options.speed = 4;
    options.settings = s->settings;
    return utter_speak(model, text, &options, out);
}

utter_status digest_stream(utter_stream *stream, sound_digest *sound)
{
    float samples[4096];
    *sound = (sound_digest){ 0, HASH_START };
    for (size_t count = 1; count; sound->count += count) {
        TRY(utter_stream_read(stream, samples, COUNT_OF(samples), &count));
        for (size_t i = 0; i < count; i++)
            require(isfinite(samples[i]));
        hash_bytes(&sound->hash, samples, count * sizeof *samples);
    }
    return UTTER_OK;
}

utter_status try_saying(const speaker *s, const utter_model *model, const char *text,
                        utter_speak_options options, sound_digest *sound)
{
    utter_stream *stream;
    TRY(start_saying(s, model, text, options, &stream));
    const utter_status status = digest_stream(stream, sound);
    utter_stream_free(stream);
    return status;
}
