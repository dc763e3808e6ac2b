/* A voice of latents is the mean of those of its recordings, or of other such voices. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tasks/speech/voice.h"

typedef struct {
    const utter_model *model;
    utter_voice *mean;
    int count;
} blend;

bool is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

/* Mels stand for a share of the last latent, and go with it. */
static utter_status add_mels(blend *b, const utter_voice *voice)
{
    utter_voice *mean = b->mean;
    if (!mean->latents[VOICE_LATENTS - 1].size) {
        buffer_free(&mean->mels);
        buffer_free(&mean->mel_weights);
        return UTTER_OK;
    }
    const size_t earlier = mean->mel_weights.size / sizeof(float);
    if (voice->mels.size) {
        TRY(buffer_append(&mean->mels, voice->mels.data, voice->mels.size));
        TRY(buffer_append(&mean->mel_weights, voice->mel_weights.data, voice->mel_weights.size));
    }
    float *weights = (float *)mean->mel_weights.data;
    for (size_t i = 0; i < mean->mel_weights.size / sizeof *weights; i++)
        weights[i] *= (float)(i < earlier ? b->count - 1 : 1) / (float)b->count;
    return UTTER_OK;
}

/* A latent that some of the voices lack is left out. */
static utter_status add_voice(blend *b, const utter_voice *voice)
{
    b->count++;
    for (int i = 0; i < VOICE_LATENTS; i++) {
        const buffer *from = &voice->latents[i];
        buffer *to = &b->mean->latents[i];
        if (b->count == 1 && from->size) TRY(buffer_append(to, from->data, from->size));
        if (to->size && from->size && to->size != from->size)
            return fail(UTTER_EFORMAT, "it has another size than those before it; leave it out");
        if (to->size != from->size) buffer_free(to);
        float *mean = (float *)to->data;
        for (size_t k = 0; k < to->size / sizeof *mean; k++)
            mean[k] += (((const float *)from->data)[k] - mean[k]) / (float)b->count;
    }
    return add_mels(b, voice);
}

static utter_status add_file(blend *b, const char *path)
{
    utter_voice *voice;
    utter_status status =
        utter_voice_open(b->model, (const char *const[]){ path, NULL }, NULL, &voice);
    if (status == UTTER_OK) status = add_voice(b, voice);
    utter_voice_free(voice);
    if (status == UTTER_OK || strstr(utter_last_error(), path)) return status;
    return fail(status, "%s: %s", path, utter_last_error());
}

static int is_recording(const struct dirent *entry)
{
    static const char *const endings[] = { ".wav", ".mp3", ".flac", ".ogg", ".opus" };
    for (size_t i = 0; entry->d_name[0] != '.' && i < COUNT_OF(endings); i++)
        if (string_ends_with(entry->d_name, endings[i])) return true;
    return false;
}

static int is_latent_file(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && string_ends_with(entry->d_name, ".pth");
}

utter_status voice_list_files(const char *path, buffer *names)
{
    DIR *folder = opendir(path);
    if (!folder) return buffer_append(names, path, strlen(path) + 1);
    utter_status status = UTTER_OK;
    for (const struct dirent *entry; status == UTTER_OK && (entry = readdir(folder));)
        if (is_recording(entry) || is_latent_file(entry))
            status = buffer_printf(names, "%s/%s%c", path, entry->d_name, 0);
    closedir(folder);
    return status;
}

static int by_bytes(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static utter_status add_entries(blend *b, const char *folder, int (*wanted)(const struct dirent *))
{
    struct dirent **entries;
    const int count = scandir(folder, &entries, wanted, by_bytes);
    if (count < 0)
        return fail(UTTER_EIO, "cannot read %s (%s); check the path", folder, strerror(errno));
    utter_status status = UTTER_OK;
    for (int i = 0; i < count; i++) {
        char *path = string_printf("%s/%s", folder, entries[i]->d_name);
        if (status == UTTER_OK && !path) status = fail_memory();
        if (status == UTTER_OK && !is_folder(path)) status = add_file(b, path);
        free(path);
        free(entries[i]);
    }
    free(entries);
    return status;
}

/* Tortoise's own code leaves a copy of the recordings beside them, in a .pth file. */
static utter_status add_folder(blend *b, const char *folder)
{
    const int before = b->count;
    TRY(add_entries(b, folder, is_recording));
    if (b->count == before) TRY(add_entries(b, folder, is_latent_file));
    if (b->count > before) return UTTER_OK;
    return fail(UTTER_ENOTFOUND, "%s holds no recording or .pth voice; give a folder that does",
                folder);
}

utter_status voice_blend(utter_voice *voice, const utter_model *model, const char *const *paths)
{
    blend b = { model, voice, 0 };
    for (; *paths; paths++)
        TRY(is_folder(*paths) ? add_folder(&b, *paths) : add_file(&b, *paths));
    return UTTER_OK;
}
