#include "base/options.h"

#include <string.h>

#include "base/common.h"
#include "base/error.h"

enum {
    LARGEST_OPTIONS = 4096
}; /* More than this is an uninitialised field, not a later version. */

utter_status options_read(void *ours, size_t our_size, const void *theirs, const char *type_name)
{
    memset(ours, 0, our_size);
    if (!theirs) return UTTER_OK;

    uint32_t size;
    memcpy(&size, theirs, sizeof size);
    if (size < sizeof size || size > LARGEST_OPTIONS || size % sizeof size != 0)
        return fail(UTTER_EINVAL, "%s.size is %u; start from the struct's _INIT macro", type_name,
                    size);
    for (size_t i = our_size; i < size; i++)
        if (((const char *)theirs)[i])
            return fail(UTTER_EINVAL, "%s sets a field that utter %s lacks; update the library",
                        type_name, UTTER_VERSION);
    memcpy(ours, theirs, MIN(our_size, size));
    return UTTER_OK;
}
