/* utter_reader and utter_lexicon: the front end with no voice behind it. */
#include "tasks/speech/reader.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/input_file.h"
#include "documents/book.h"
#include "documents/encoding.h"
#include "documents/markup.h"
#include "tasks/speech/request.h"
#include "tasks/speech/text_input.h"
#include "text/normalise/lexicon.h"
#include "text/normalise/rules.h"
#include "text/phonemes/english.h"
#include "text/phonemes/phonemes.h"

struct utter_reader {
    speech_request request;
    text_input input;
    first_failure failure;

    bool gives_ipa;
    const utter_model *model;              /* may be NULL */
    char espeak_voice[ESPEAK_VOICE_BYTES]; /* if it is */
    bool follows_voice;                    /* in its language, as SSML changes the voice */
    buffer respelled, ipa;
};

/* ---- Phonemes -------------------------------------------------------------------------------- */

/* The voice of a locale such as "pt_BR", or else of its language. */
static utter_status find_espeak_voice(const char *locale, char voice[ESPEAK_VOICE_BYTES])
{
    const dialect *english = dialect_for(locale);
    if (english) locale = english == &BRITISH_ENGLISH ? "en-gb" : "en-us";
    snprintf(voice, ESPEAK_VOICE_BYTES, "%s", locale);
    const size_t language = strcspn(voice, "_-");
    if (voice[language]) voice[language] = '-';
    if (voice[language] && phonemes_check_voice(voice) != UTTER_OK) voice[language] = '\0';
    return phonemes_check_voice(voice);
}

static utter_status prepare_phonemes(utter_reader *r, const utter_speak_options *o)
{
    if (!r->model) return find_espeak_voice(o->language ? o->language : "en_US", r->espeak_voice);
    const speech_model *m = r->model->speech;
    r->follows_voice = m->language_of_mix && !o->language;
    if (m->takes_phonemes) return UTTER_OK;
    return fail(UTTER_EUNSUPPORTED,
                "this model reads letters, and gets no phonemes; ask for its words instead");
}

static utter_status phonemise(utter_reader *r, const char *text)
{
    if (r->model) {
        const speech_model *m = r->model->speech;
        speech_request request = r->request;
        request.warnings = &r->respelled; /* Missing symbols show in the result. */
        request.missing = &(missing_symbols){ 0 };
        buffer_set_size(request.warnings, 0);
        if (r->follows_voice && request.voice != VOICE_MIXED)
            request.language = m->language_of_mix(m->voices[request.voice]);
        return r->model->family->speech->phonemise(m, &request, text, &r->ipa);
    }
    buffer_set_size(&r->ipa, 0);
    if (r->request.phonemes) return buffer_printf(&r->ipa, "%s", text);
    buffer_set_size(&r->respelled, 0);
    TRY(buffer_printf(&r->respelled, "%s", text));
    if (!r->request.raw) TRY(english_respell(r->espeak_voice, &r->respelled));
    return phonemes_from_text(r->espeak_voice, buffer_text(&r->respelled), &r->ipa);
}

/* ---- Readers --------------------------------------------------------------------------------- */

static utter_status prepare(utter_reader *r, const utter_model *model,
                            const utter_speak_options *options)
{
    utter_speak_options o;
    TRY(options_read(&o, sizeof o, options, "utter_speak_options"));
    r->request.raw = o.flags & UTTER_SPEAK_RAW;
    r->request.phonemes = o.flags & UTTER_SPEAK_PHONEMES;
    r->model = model;
    r->gives_ipa = o.flags & UTTER_SPEAK_TO_IPA;
    o.flags &= ~(uint64_t)UTTER_SPEAK_TO_IPA;
    if (model) TRY(model_require(model, UTTER_CAN_SPEAK));
    if (model) TRY(request_from_options(&r->request, model, &o));
    if (r->gives_ipa) TRY(prepare_phonemes(r, &o));
    return text_input_open(&r->input, model ? model->speech : NULL, &r->request, &o);
}

utter_status utter_reader_open(const utter_model *model, const utter_speak_options *options,
                               utter_reader **out)
{
    if (!out) return fail_null("utter_reader_open");
    utter_reader *r = calloc(1, sizeof *r);
    const utter_status status = r ? prepare(r, model, options) : fail_memory();
    if (status != UTTER_OK) utter_reader_free(r);
    *out = status == UTTER_OK ? r : NULL;
    return status;
}

utter_status utter_reader_write(utter_reader *reader, const char *text, size_t bytes)
{
    if (!reader || (!text && bytes)) return fail_null("utter_reader_write");
    TRY(kept_failure(&reader->failure));
    if (reader->input.has_ended)
        return fail(UTTER_EINVAL, "this reader's text has ended; open another for more");
    return keep_failure(&reader->failure, text_input_write(&reader->input, text, bytes));
}

utter_status utter_reader_end(utter_reader *reader)
{
    if (!reader) return fail_null("utter_reader_end");
    TRY(kept_failure(&reader->failure));
    return reader->input.has_ended ? UTTER_OK
                                   : keep_failure(&reader->failure, text_input_end(&reader->input));
}

utter_status utter_reader_read(utter_reader *reader, const char **words)
{
    if (!reader || !words) return fail_null("utter_reader_read");
    *words = NULL;
    TRY(kept_failure(&reader->failure));
    text_piece piece;
    TRY(keep_failure(&reader->failure, splitter_next(reader->request.text, &piece)));
    const bool gives_ipa = piece.text && reader->gives_ipa;
    if (gives_ipa) TRY(keep_failure(&reader->failure, phonemise(reader, piece.text)));
    *words = gives_ipa ? buffer_text(&reader->ipa) : piece.text;
    return piece.text || reader->input.has_ended ? UTTER_OK : UTTER_NEED_TEXT;
}

void utter_reader_free(utter_reader *reader)
{
    if (!reader) return;
    splitter_free(reader->request.text);
    text_input_free(&reader->input);
    buffer_free(&reader->respelled);
    buffer_free(&reader->ipa);
    free(reader);
}

static utter_status mix_request(uint64_t *hash, const utter_model *model, uint64_t model_hash,
                                bool as_version_1, const speech_request *r)
{
    hash_number(hash, r->voice);
    hash_number(hash, r->language);
    hash_number(hash, r->speed);
    hash_bytes(hash, &r->seed, sizeof r->seed);
    hash_bytes(hash, &model_hash, sizeof model_hash);
    for (size_t i = 0; model->family->settings[i].name; i++) {
        if (!setting_is_given(&r->settings, (int)i)) continue; /* A later release may have more. */
        hash_text(hash, model->family->settings[i].name);
        hash_number(hash, r->settings.at[i]);
    }
    const speech_family *f = model->family->speech;
    if (!r->cloned) return f->hash_voice ? f->hash_voice(model->speech, r, hash) : UTTER_OK;
    hash_text(hash, buffer_text(&r->cloned->text));
    hash_bytes(hash, r->cloned->codes.data, r->cloned->codes.size);
    /* A recording's later latents depend on which of the model's parts were downloaded. */
    for (int i = 0; i < (as_version_1 ? VOICE_LATENTS : 1); i++)
        hash_bytes(hash, r->cloned->latents[i].data, r->cloned->latents[i].size);
    return UTTER_OK;
}

static utter_status mix_pieces(uint64_t *hash, utter_reader *r, byte_string text)
{
    TRY(utter_reader_write(r, text.data, text.size));
    TRY(utter_reader_end(r));
    const int narrator = r->request.voice;
    for (text_piece piece;;) {
        TRY(splitter_next(r->request.text, &piece));
        if (!piece.text) return UTTER_OK;
        hash_bytes(hash, &piece.gap, sizeof piece.gap);
        hash_text(hash, piece.text);
        if (r->request.voice != narrator) hash_number(hash, r->request.voice);
    }
}

utter_status fingerprint_speech(const utter_model *model, const utter_speak_options *options,
                                uint64_t model_hash, bool as_version_1, byte_string text,
                                uint64_t *hash, uint64_t *length)
{
    utter_reader *r;
    TRY(utter_reader_open(model, options, &r));
    if (as_version_1) splitter_cut_as_version_1(r->request.text);
    utter_status status = mix_request(hash, model, model_hash, as_version_1, &r->request);
    if (status == UTTER_OK) status = mix_pieces(hash, r, text);
    *length = splitter_reach(r->request.text);
    utter_reader_free(r);
    return status;
}

utter_status utter_book_check_language(const utter_book *book, const utter_model *model,
                                       const utter_speak_options *options)
{
    if (!book || !model) return fail_null("utter_book_check_language");
    utter_reader *r;
    TRY(utter_reader_open(model, options, &r));
    const utter_status status =
        request_check_language(&r->request, model->speech, buffer_text(&book->language));
    utter_reader_free(r);
    return status;
}

static utter_status read_lexicon(const input_file *file, buffer *text, utter_lexicon **out)
{
    if (file->size > MOST_DOCUMENT_BYTES)
        return fail(UTTER_ELIMIT, "%s is larger than %d MiB, the limit for a lexicon; shorten it",
                    file->name, MOST_DOCUMENT_BYTES >> 20);
    TRY(buffer_reserve(text, file->size));
    TRY(input_file_read(file, 0, text->data, file->size));
    buffer_set_size(text, file->size);
    if (starts_wide_text(*text->data)) TRY(decode_text(text, NULL, file->name));
    return lexicon_parse((byte_string){ buffer_text(text), text->size }, file->name, out);
}

utter_status utter_lexicon_open(const char *path, utter_lexicon **out)
{
    if (out) *out = NULL;
    if (!path || !out) return fail_null("utter_lexicon_open");
    input_file *file;
    buffer text = { 0 };
    utter_status status = input_file_open(path, NULL, &file);
    if (status == UTTER_EEMPTY) return lexicon_parse((byte_string){ "", 0 }, path, out);
    if (status == UTTER_OK) status = read_lexicon(file, &text, out);
    buffer_free(&text);
    input_file_free(file);
    return status;
}
