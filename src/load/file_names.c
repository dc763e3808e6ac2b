#include "load/file_names.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "load/families.h"

const family *family_of_extension(const char *file)
{
    const family *const *f = FAMILIES;
    while (*f && !((*f)->extension && string_ends_with(file, (*f)->extension)))
        f++;
    return *f;
}

file_kind file_kind_of(const char *file)
{
    static const char *const checkpoints[] = { ".safetensors", ".index.json", ".bin",
                                               ".pt",          ".pth",        ".th" };
    for (size_t i = 0; i < COUNT_OF(checkpoints); i++)
        if (string_ends_with(file, checkpoints[i])) return FILE_CHECKPOINT;
    if (string_ends_with(file, ".gguf")) return FILE_GGUF;
    return family_of_extension(file) ? FILE_OF_FAMILY : FILE_UNKNOWN;
}

int shard_stem_length(const char *file)
{
    const char *name = base_name(file), *dot = strrchr(name, '.');
    const int stem = dot ? (int)(dot - name) - (int)strlen("-00001-of-00002") : 0;
    const bool is_shard = stem > 0 && file_kind_of(file) == FILE_CHECKPOINT &&
                          fnmatch("-0[0-9]*-of-0[0-9]*.*", name + stem, 0) == 0;
    return is_shard && !strstr(name, "-of-00001.") ? stem : 0;
}

file_rank file_rank_of(const char *file)
{
    static const char *const usual[] = { "pytorch_model.bin.index.json", "pytorch_model.bin",
                                         "model.safetensors.index.json", "model.safetensors" };
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (strcasecmp(base_name(file), usual[i]) == 0) return RANK_TORCH_INDEX + i;
    switch (file_kind_of(file)) {
    case FILE_UNKNOWN: return RANK_NONE;
    case FILE_OF_FAMILY: return RANK_OF_FAMILY;
    case FILE_GGUF: return RANK_GGUF;
    case FILE_CHECKPOINT: break;
    }
    if (shard_stem_length(file)) return RANK_SHARD;
    if (string_ends_with(file, ".index.json")) return RANK_ANY_INDEX;
    return string_ends_with(file, ".safetensors") ? RANK_ANY_SAFETENSORS : RANK_ANY_TORCH;
}
