/* utter pull: downloads models for later. */
#include <stdio.h>

#include "terminal.h"

static int pull(const request *r)
{
    if (!r->words[0]) return misuse("pull needs a model; `utter models` lists them");
    for (char *const *name = r->words; *name; name++) {
        TRY(check(utter_pull(*name, progress_of_download, NULL)));
        progress_clear();
        if (!r->quiet) printf("%s is ready\n", *name);
    }
    return DONE;
}

const command pull_command = {
    .name = "pull",
    .arguments = "MODEL... [OPTION]...",
    .summary = "download models, or bring them up to date",
    .details = "Brings the newest version of each model into the Hugging Face cache, after which\n"
               "it works without a network. A download that was stopped resumes.\n",
    .run = pull,
};
