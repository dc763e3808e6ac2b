/* The check of a music model. One step of a trained DiT takes most of the noise off the latents of
 * silence, whereas a wrong one adds to it. */
#include "tasks/check/checker.h"
#include "tasks/music/compose.h"

#define MOST_NOISE_LEFT 0.8

static utter_status denoise_silence(utter_checker *c, composer *m)
{
    song *s = &m->song;
    setting_give(&s->settings, SONG_STEPS, 8);
    setting_give(&s->settings, SONG_SHIFT, 3);
    setting_give(&s->settings, SONG_GUIDANCE, 1);
    setting_give(&s->settings, SONG_COVER_NOISE, 0.7); /* leaves the last step, from 0.3 */
    TRY(composer_run(m));
    double before = 0, after = 0;
    for (int i = 0; i < s->frames * s->width; i++) {
        before += pow(s->flow.times[0] * (table_at(&s->noise, 0)[i] - s->silence[i]), 2);
        after += pow(table_at(&s->latents, 0)[i] - s->silence[i], 2);
    }
    judge(c, sqrt(after / before), MOST_NOISE_LEFT);
    return buffer_printf(&c->draft, "one step of diffusion leaves %.0f%% of the noise on silence",
                         100 * c->finding.value);
}

utter_status check_song(utter_checker *c)
{
    composer m = { .song.options = { .seconds = 10,
                                     .caption = "silence",
                                     .progress = c->options.progress,
                                     .user = c->options.user } };
    utter_status status = composer_open(&m, c->name, &c->model_options, NULL);
    if (status == UTTER_OK)
        status = denoise_silence(c, &m);
    else if (status == UTTER_EUNSUPPORTED)
        status = buffer_printf(&c->draft, "not checked, as %s", utter_last_error());
    composer_free(&m);
    return status;
}
