#include "audio/destination.h"

bool destination_is_stream(const destination *to)
{
    return !to->file || output_file_is_stream(to->file);
}

static utter_status append(destination *to, const void *bytes, size_t size)
{
    to->size += size;
    if (to->file) return output_file_append(to->file, bytes, size);
    const int error = to->sink(to->user, bytes, size);
    return error ? output_failure("the audio", error) : UTTER_OK;
}

utter_status destination_put(destination *to, uint64_t offset, const void *bytes, size_t size)
{
    const size_t replaced = (size_t)MIN(size, to->size - offset);
    if (replaced && !destination_is_stream(to))
        TRY(output_file_rewrite(to->file, offset, bytes, replaced));
    if (replaced == size) return UTTER_OK;
    return append(to, (const char *)bytes + replaced, size - replaced);
}
