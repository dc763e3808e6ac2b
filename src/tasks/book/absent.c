/* The build without UTTER_DOCUMENTS, which has no book to record. */
#include "base/error.h"

static utter_status refuse(void)
{
    return fail(UTTER_EUNSUPPORTED,
                "this build cannot record books; build utter with -DUTTER_DOCUMENTS=ON");
}

utter_status utter_check_recording(utter_book *book, const char *path,
                                   const utter_recording_options *options)
{
    (void)book, (void)path, (void)options;
    return refuse();
}

utter_status utter_recording_open(const utter_model *model, utter_book *book, const char *path,
                                  const utter_recording_options *options, utter_recording **out)
{
    (void)model, (void)book, (void)path, (void)options;
    if (out) *out = NULL;
    return refuse();
}

utter_status utter_recording_step(utter_recording *recording, const utter_recording_facts **facts)
{
    (void)recording, (void)facts;
    return refuse();
}

void utter_recording_free(utter_recording *recording)
{
    (void)recording;
}
