#include "cli/text_models.h"

#include <stdlib.h>

#include "support/reference.h"
#include "support/support.h"
#include "support/tiny_checkpoint.h"
#include "tokenizer/bpe.h"

void export_text_models(void)
{
    setenv("PARALLEL", tiny_checkpoint("neox", "parallel"), 1);
    setenv("SEQUENTIAL", tiny_checkpoint("neox", "sequential"), 1);
    setenv("WIDE", tiny_checkpoint("neox", "wide"), 1);
}

const char *greedy_text(const char *model_name, int count)
{
    static buffer text;
    buffer_free(&text);
    utter_model *model;
    assert_ok(utter_model_open(tiny_checkpoint("neox", model_name), NULL, &model));
    const reference ids = reference_stage("neox", model_name, "greedy");
    bpe_stream characters = { 0 }; /* Random weights write bytes that are not UTF-8. */
    for (int i = 0; i < count; i++) {
        size_t size;
        const char *bytes = utter_token_bytes(model, (int32_t)ids.values[i], &size);
        assert_ok(bpe_stream_add(&characters, bytes, size, &text));
    }
    assert_ok(bpe_stream_end(&characters, &text));
    utter_model_close(model);
    return buffer_text(&text);
}
