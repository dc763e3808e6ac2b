#include "tasks/book/narration.h"

#include "base/hash.h"
#include "tasks/speech/reader.h"

const char *const SUBTITLE_EXTENSIONS[FILE_KINDS] = { NULL, ".srt", ".vtt", ".json" };

utter_status narration_warn(narration *n, const char *name, const char *line)
{
    return buffer_printf(&n->warning, "%s%s%s", n->warning.size ? "; " : "", name, line);
}

utter_status fingerprint_chapter(const narration *n, size_t index, utter_format format,
                                 bool as_version_1, chapter_plan *plan)
{
    byte_string text;
    TRY(utter_book_text(n->book, index, &text.data, &text.size));
    uint64_t hash = HASH_START;
    const double audio[] = { format, n->audio.sample_format, n->audio.output_rate,
                             n->audio.loudness };
    for (size_t i = 0; i < COUNT_OF(audio); i++)
        hash_number(&hash, audio[i]);
    hash_text(&hash, as_version_1 ? utter_book_author(n->book) : buffer_text(&n->author));
    hash_text(&hash, utter_book_chapter_at(n->book, index)->title);
    TRY(fingerprint_speech(n->model, &n->speech, as_version_1 ? n->model_sample : n->model_checksum,
                           as_version_1, text, &hash, &plan->length));

    plan->fingerprints[SOUND] = hash;
    for (int kind = SOUND + 1; kind < FILE_KINDS; kind++) { /* Subtitles also show the spelling. */
        plan->fingerprints[kind] = hash;
        hash_text(&plan->fingerprints[kind], SUBTITLE_EXTENSIONS[kind]);
        hash_bytes(&plan->fingerprints[kind], text.data, text.size);
    }
    return UTTER_OK;
}
