/* sd_utter: an output module for speech-dispatcher 0.11 or later, which plays the sound itself.
 *
 *   server ─ channel.c ─▶ commands, here ─▶ voices.c, message.c ─▶ speech.c ─ channel.c ─▶ server
 *
 * The protocol is written out here, since Debian 12 does not ship the server's library for it. */
#include <string.h>
#include <unistd.h>

#include "channel.h"
#include "speech.h"
#include "voices.h"

typedef struct {
    config config;
    voice_list voices;
    symbol_table symbols;
    utter_lexicon *lexicon;
    speech_settings settings;
    bool has_listed, is_speaking, has_ended;
} module;

static void answer(void *user);

/* ---- Settings -------------------------------------------------------------------------------- */

static int percent_in(const char *value)
{
    const long percent = strtol(value, NULL, 10);
    return percent < -100 ? -100 : percent > 100 ? 100 : (int)percent;
}

/* Any other setting, such as pitch_range, has no counterpart in the models. */
static void set(speech_settings *s, const char *key, const char *value)
{
    const char *name = strcmp(value, "NULL") == 0 ? "" : value;
    if (strcmp(key, "language") == 0) snprintf(s->language, NAME_BYTES, "%s", name);
    if (strcmp(key, "voice") == 0) snprintf(s->voice_type, NAME_BYTES, "%s", name);
    if (strcmp(key, "synthesis_voice") == 0) snprintf(s->voice_name, NAME_BYTES, "%s", name);
    if (strcmp(key, "rate") == 0) s->rate = percent_in(value);
    if (strcmp(key, "pitch") == 0) s->pitch = percent_in(value);
    if (strcmp(key, "volume") == 0) s->volume = percent_in(value);
    if (strcmp(key, "punctuation_mode") == 0) s->punctuation = symbol_level_named(value);
    if (strcmp(key, "spelling_mode") == 0) s->spells = strcmp(value, "on") == 0;
    if (strcmp(key, "cap_let_recogn") == 0)
        s->capitals = strcmp(value, "spell") == 0  ? CAPITALS_SPOKEN
                      : strcmp(value, "icon") == 0 ? CAPITALS_ICON
                                                   : CAPITALS_PLAIN;
}

static void receive_settings(module *m)
{
    channel_send("203 OK RECEIVING SETTINGS");
    char *block = channel_read_block();
    for (char *rest = block, *value; (value = strsep(&rest, "\n"));) {
        const char *key = strsep(&value, "=");
        if (value) set(&m->settings, key, value);
    }
    free(block);
    channel_send("203 OK SETTINGS RECEIVED");
}

static void receive_audio_settings(void)
{
    channel_send("207 OK RECEIVING AUDIO SETTINGS");
    char *block = channel_read_block();
    const bool server_plays = block && strstr(block, "audio_output_method=server");
    channel_send(server_plays ? "203 OK AUDIO INITIALIZED"
                              : "300-this module needs speech-dispatcher 0.11\n300 MODULE ERROR");
    free(block);
}

static void receive_log_level(void)
{
    channel_send("207 OK RECEIVING LOGLEVEL SETTINGS");
    free(channel_read_block());
    channel_send("203 OK LOGLEVEL SET");
}

/* ---- Voices and messages --------------------------------------------------------------------- */

/* The server asks once as it starts, only to see that there is a voice, and its other modules would
 * wait while the models load. */
static void list_voices(module *m, const char *filter)
{
    char language[NAME_BYTES] = "";
    sscanf(filter, "%255s", language);
    if (m->has_listed) voices_expand(&m->voices);
    m->has_listed = true;
    size_t listed = 0;
    for (size_t i = 0; i < m->voices.voice_count; i++) {
        voice v = m->voices.voices[i];
        if (*language && language_likeness(v.language, language) < (strchr(language, '-') ? 2 : 1))
            continue;
        for (char *joint; (joint = strchr(v.language, '_'));)
            *joint = '-';
        channel_send("200-%s\t%s\tnone", v.name, v.language);
        listed++;
    }
    channel_send(listed ? "200 OK VOICE LIST SENT" : "304 CANT LIST VOICES");
}

typedef struct {
    char text[PATH_BYTES + NAME_BYTES];
} icon_path;

static bool find_icon(const module *m, const char *name, icon_path *path)
{
    snprintf(path->text, sizeof path->text, "%s/%.200s", m->config.icon_folder.text, name);
    return *name && !strpbrk(name, "/\n") && access(path->text, R_OK) == 0;
}

/* An icon that has no file is spoken by its name, and a capital's by that word. */
static void speak(module *m, message_kind kind, const char *text)
{
    icon_path icon;
    if (kind == MESSAGE_ICON && find_icon(m, text, &icon)) {
        channel_send("706-%s\n706 ICON\n702 END", icon.text);
        return;
    }
    speech_settings settings = m->settings;
    const bool has_icon = settings.capitals == CAPITALS_ICON && find_icon(m, "capital", &icon);
    if (settings.capitals == CAPITALS_ICON && !has_icon) settings.capitals = CAPITALS_SPOKEN;

    const voice v = voices_choose(&m->voices, &settings);
    const utter_model *model = voices_load(&m->voices, v.model);
    const size_t usual = m->voices.voices[0].model;
    if (model && !*v.own_name && v.model != usual && !voice_is_at_hand(model, NULL)) {
        log_line("%s", utter_last_error());
        model = NULL;
    }
    symbols_load(&m->symbols, m->config.symbol_folder.text, v.language);
    speech_send(&(speech_request){
        .model = model ? model : voices_load(&m->voices, usual),
        .voice = model && *v.own_name ? v.own_name : NULL,
        .lexicon = m->lexicon,
        .capital_icon = has_icon ? icon.text : NULL,
        .source = { kind, text, &settings, &m->symbols, false },
        .answer = answer,
        .user = m,
    });
}

static void receive_message(module *m, message_kind kind)
{
    channel_send("202 OK RECEIVING MESSAGE");
    char *text = channel_read_block();
    if (text && !m->is_speaking) {
        channel_send("200 OK SPEAKING\n701 BEGIN");
        m->is_speaking = true;
        speak(m, kind, text);
        m->is_speaking = false;
    } else {
        channel_send("301 ERROR CANT SPEAK");
    }
    free(text);
}

/* ---- Commands -------------------------------------------------------------------------------- */

/* A STOP or a PAUSE here has crossed the end of its message, and gets no reply. */
static void answer(void *user)
{
    static const char *const kinds[] = { "SPEAK", "CHAR", "KEY", "SOUND_ICON" };
    static const char list[] = "LIST VOICES";
    module *m = user;
    const char *command = channel_read();
    m->has_ended = !command || strcmp(command, "QUIT") == 0;
    if (!command) return;
    message_kind kind = MESSAGE_TEXT;
    while (kind < COUNT_OF(kinds) && strcmp(command, kinds[kind]) != 0)
        kind++;
    if (kind < COUNT_OF(kinds))
        receive_message(m, kind);
    else if (strcmp(command, "SET") == 0)
        receive_settings(m);
    else if (strcmp(command, "AUDIO") == 0)
        receive_audio_settings();
    else if (strcmp(command, "LOGLEVEL") == 0)
        receive_log_level();
    else if (strncmp(command, list, strlen(list)) == 0)
        list_voices(m, command + strlen(list));
    else if (strncmp(command, "DEBUG ", strlen("DEBUG ")) == 0)
        channel_send("200 OK DEBUGGING %s", strstr(command, "DEBUG ON") ? "ON" : "OFF");
    else if (m->has_ended)
        channel_send("210 OK QUIT");
    else if (strcmp(command, "STOP") != 0 && strcmp(command, "PAUSE") != 0)
        channel_send("300 ERR UNKNOWN COMMAND");
}

static bool initialise(module *m)
{
    const char *command = channel_read(), *lexicon = m->config.lexicon.text;
    if (!command || strcmp(command, "INIT") != 0) {
        log_line("%s", "speech-dispatcher runs this program; try `spd-say -o utter Hello`");
        return false;
    }
    if (*lexicon && utter_lexicon_open(lexicon, &m->lexicon) != UTTER_OK)
        log_line("%s", utter_last_error());
    voices_open(&m->voices, &m->config);
    channel_send(m->voices.voice_count
                     ? "299-utter " UTTER_VERSION "\n299 OK LOADED SUCCESSFULLY"
                     : "399-no voice is downloaded; run `utter pull " UTTER_DEFAULT_MODEL
                       "`\n399 ERR CANT INIT MODULE");
    return m->voices.voice_count;
}

int main(int argc, char **argv)
{
    setenv("HF_HUB_OFFLINE", "1", 1); /* A download would leave a screen reader silent. */
    channel_start();
    module m = { .settings = { .volume = 100 } };
    config_read(&m.config, argc > 1 ? argv[1] : NULL);
    const bool has_started = initialise(&m);
    while (has_started && !m.has_ended)
        answer(&m);
    voices_close(&m.voices);
    symbols_free(&m.symbols);
    utter_lexicon_free(m.lexicon);
    config_free(&m.config);
    return has_started ? EXIT_SUCCESS : EXIT_FAILURE;
}
