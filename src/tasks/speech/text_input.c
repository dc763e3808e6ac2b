#include "tasks/speech/text_input.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "documents/encoding.h"
#include "documents/markup.h"
#include "family/voice_names.h"
#include "tasks/speech/request.h"

enum { USUAL_PIECE = 400, LONGEST_RAW_PIECE = 1000000, MOST_LEADING_BLANKS = 256 };
enum { LONGEST_PROLOGUE = 4096 }; /* of comments before a document's first tag */

static utter_status find_dialogue_voice(const speech_model *model, const char *name, int *index)
{
    if (!model || !name) return UTTER_OK;
    if (model->voice_count > 1) return speech_find_voice(model, name, index);
    return fail(UTTER_ENOTFOUND, "this model has no second voice for dialogue; choose one with "
                                 "several, such as kokoro");
}

utter_status text_input_open(text_input *in, const speech_model *model, speech_request *request,
                             const utter_speak_options *o)
{
    const speech_model any = { .locale = o->language ? o->language : "en_US",
                               .longest_piece = USUAL_PIECE,
                               .longest_raw_piece = LONGEST_RAW_PIECE,
                               .takes_phonemes = true };
    const speech_model *m = model ? model : &any;
    const split_mode mode = request->raw        ? SPLIT_NONE
                            : request->phonemes ? SPLIT_LINES
                                                : SPLIT_PROSE;
    const bool is_prose = mode == SPLIT_PROSE;
    if (o->markup > UTTER_MARKUP_SUBTITLES)
        return fail(UTTER_EINVAL, "utter %s does not know that markup; see utter.h", UTTER_VERSION);
    if (!is_prose && (o->markup > UTTER_MARKUP_NONE || o->lexicon || o->dialogue_voice))
        return fail(UTTER_EINVAL, "raw text and phonemes take no markup or lexicon, and no "
                                  "dialogue voice; leave one of them out");
    int dialogue_voice = 0;
    TRY(find_dialogue_voice(model, o->dialogue_voice, &dialogue_voice));

    *in = (text_input){ model, request, .markup = is_prose ? o->markup : UTTER_MARKUP_NONE };
    in->script.reads_notes = o->flags & UTTER_SPEAK_NOTES;
    in->script.reads_code = o->flags & UTTER_SPEAK_CODE;
    in->is_decided = in->markup != UTTER_MARKUP_AUTO;
    in->is_held = in->markup != UTTER_MARKUP_NONE;
    TRY(splitter_new(mode, m->languages ? m->languages[request->language] : m->locale,
                     request->raw ? m->longest_raw_piece : m->longest_piece, &request->text));
    splitter_set_style(request->text, (reading_style){
                                          .spells_out = is_prose,
                                          .drops_markdown = in->markup == UTTER_MARKUP_AUTO,
                                          .reads_code = in->script.reads_code,
                                          .takes_phonemes = m->takes_phonemes,
                                          .marks_letter_a = model && model->takes_phonemes,
                                          .lexicon = o->lexicon,
                                          .marks = request->marks,
                                          .voice = &request->voice,
                                          .has_dialogue_voice = o->dialogue_voice,
                                          .dialogue_voice = dialogue_voice,
                                      });
    return UTTER_OK;
}

void text_input_free(text_input *in)
{
    buffer_free(&in->held);
    script_free(&in->script);
}

static byte_string held_text(const text_input *in)
{
    return (byte_string){ buffer_text(&in->held), in->held.size };
}

static utter_status release(text_input *in)
{
    in->is_decided = true;
    in->is_held = false;
    return splitter_write(in->request->text, held_text(in).data, held_text(in).size);
}

/* ---- What a text is ------------------------------------------------------------------------- */

typedef enum { MATCH_NONE, MATCH_SO_FAR, MATCH_WHOLE } match;

/* In an opening, "0" is one digit or more, and " " is any run of white space. */
static match match_opening(const char *text, const char *opening)
{
    for (; *opening; opening++) {
        if (!*text) return MATCH_SO_FAR;
        const size_t size = *opening == '0'   ? strspn(text, "0123456789")
                            : *opening == ' ' ? strspn(text, " \t\r\n")
                                              : tolower((uint8_t)*text) == *opening;
        if (!size) return MATCH_NONE;
        text += size;
    }
    return MATCH_WHOLE;
}

/* Passes white space, comments and XML's declaration. NULL within one of those. */
static const char *past_prologue(const char *p)
{
    for (;;) {
        p += strspn(p, " \t\r\n");
        const char *closer = strncmp(p, "<!--", 4) == 0 ? "-->"
                             : strncmp(p, "<?", 2) == 0 ? "?>"
                                                        : NULL;
        if (!closer) return p;
        if (!(p = strstr(p + 2, closer))) return NULL;
        p += strlen(closer);
    }
}

static match match_markup(const char *text, utter_markup *markup)
{
    static const struct {
        const char *opening;
        utter_markup markup;
    } kinds[] = {
        { "<speak>", UTTER_MARKUP_SSML },
        { "<speak ", UTTER_MARKUP_SSML },
        { "<!doctype speak", UTTER_MARKUP_SSML },
        { "<!doctype html", UTTER_MARKUP_HTML },
        { "<html>", UTTER_MARKUP_HTML },
        { "<html ", UTTER_MARKUP_HTML },
        { "0 0:0:0,0 -->", UTTER_MARKUP_SUBTITLES },
        { "0 0:0:0.0 -->", UTTER_MARKUP_SUBTITLES },
        { "webvtt ", UTTER_MARKUP_SUBTITLES },
    };
    const char *start = past_prologue(text);
    match best = start && !match_opening(start, "<!--") && !match_opening(start, "<?")
                     ? MATCH_NONE
                     : MATCH_SO_FAR;
    for (size_t i = 0; start && best != MATCH_WHOLE && i < COUNT_OF(kinds); i++) {
        if (*start == 'w' || (*start == 'W' && start[1] == 'e'))
            break; /* a sentence about WebVTT */
        best = MAX(best, match_opening(start, kinds[i].opening));
        *markup = kinds[i].markup;
    }
    return best;
}

/* These start as text does, and their markup would be spoken. */
static utter_status refuse_other_formats(const char *text, match *found)
{
    static const char *const kinds[][2] = {
        { "{\\rtf1", "RTF, which utter cannot read; save it as DOCX or plain text" },
        { "%pdf-0.", "a PDF, which is read only as a book; give the file's name" },
        { "pk\3\4", "an EPUB or a DOCX, which is read only as a book; give the file's name" },
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const match own = match_opening(text, kinds[i][0]);
        if (own == MATCH_WHOLE) return fail(UTTER_EUNSUPPORTED, "the text is %s", kinds[i][1]);
        *found = MAX(*found, own);
    }
    return UTTER_OK;
}

/* Called for each byte, until the start of the text shows what it is. Any other XML is HTML. */
static utter_status decide(text_input *in, bool is_complete)
{
    const byte_string text = held_text(in);
    if (!is_complete && text.size < 3 && memcmp(text.data, "\uFEFF", text.size) == 0)
        return UTTER_OK;
    const char *start = text.data + byte_order_mark_size(text);
    start += strspn(start, " \t\r\n");
    const bool may_go_on = !is_complete && strlen(text.data) == text.size &&
                           text.size < (*start == '<' ? LONGEST_PROLOGUE : MOST_LEADING_BLANKS);
    utter_markup markup = UTTER_MARKUP_HTML;
    match found = match_markup(start, &markup);
    TRY(refuse_other_formats(start, &found));
    if (found == MATCH_SO_FAR && may_go_on) return UTTER_OK;
    if (found != MATCH_WHOLE && match_opening(start, "<?xml ") != MATCH_WHOLE) return release(in);
    in->markup = found == MATCH_WHOLE ? markup : UTTER_MARKUP_HTML;
    in->is_decided = true;
    return UTTER_OK;
}

/* ---- Writing --------------------------------------------------------------------------------- */

static utter_status hold(text_input *in, const char *bytes, size_t size)
{
    if (size <= MOST_DOCUMENT_BYTES - in->held.size) return buffer_append(&in->held, bytes, size);
    return fail(UTTER_ELIMIT,
                "the document is larger than %d MiB, the limit for markup and UTF-16; split it, or "
                "give it as plain text in UTF-8",
                MOST_DOCUMENT_BYTES >> 20);
}

utter_status text_input_write(text_input *in, const char *bytes, size_t size)
{
    if (size && !in->has_begun) in->is_wide = starts_wide_text(*bytes);
    in->has_begun |= size > 0;
    if (in->is_wide) return hold(in, bytes, size);
    for (; size && !in->is_decided; size--) {
        TRY(hold(in, bytes++, 1));
        TRY(decide(in, false));
    }
    return in->is_held ? hold(in, bytes, size) : splitter_write(in->request->text, bytes, size);
}

static utter_status write_as_utf8(text_input *in)
{
    buffer text = in->held;
    in->held = (buffer){ 0 };
    in->is_wide = false;
    utter_status status = decode_text(&text, NULL, "the text");
    if (status == UTTER_OK) status = text_input_write(in, buffer_text(&text), text.size);
    buffer_free(&text);
    return status;
}

static utter_status find_named_voice(const void *model, const char *name, int *index)
{
    return model ? speech_find_voice(model, name, index) : UTTER_OK;
}

static bool is_blank(const char *text)
{
    for (UChar32 c; (c = unicode_next(&text));)
        if (!u_isUWhiteSpace(c) && c != 0xFEFF) return false;
    return true;
}

utter_status text_input_flush(text_input *in, bool only_if_final)
{
    if (!in->is_decided && !in->is_wide && !only_if_final && !is_blank(held_text(in).data))
        TRY(decide(in, true));
    return in->is_held ? UTTER_OK : splitter_flush(in->request->text, only_if_final);
}

static utter_status read_document(text_input *in)
{
    TRY(decode_text(&in->held, NULL, "the text"));
    const byte_string text = held_text(in);
    if (is_blank(text.data))
        return fail(UTTER_EEMPTY, "the text is empty; give some words to speak");
    if (in->markup == UTTER_MARKUP_MARKDOWN) return markdown_read(text, &in->script);
    if (in->markup == UTTER_MARKUP_HTML) return html_read(text, 0, &in->script);
    if (in->markup == UTTER_MARKUP_SUBTITLES) return captions_read(text, &in->script);
    return ssml_read(text, &(voice_list){ find_named_voice, in->model, in->request->voice },
                     &in->script);
}

static utter_status pass_on_warnings(text_input *in)
{
    script *s = &in->script;
    if (!in->request->warnings) return UTTER_OK;
    if (request_check_language(in->request, in->model, buffer_text(&s->language)) != UTTER_OK)
        TRY(script_warn(s, "%s", utter_last_error()));
    return buffer_append(in->request->warnings, buffer_text(&s->warnings), s->warnings.size);
}

utter_status text_input_end(text_input *in)
{
    in->has_ended = true;
    if (in->is_wide) TRY(write_as_utf8(in));
    if (!in->is_decided) TRY(decide(in, true));
    if (!in->is_held) return splitter_end(in->request->text);
    TRY(read_document(in));
    buffer_free(&in->held);
    splitter_read_script(in->request->text, &in->script);
    return pass_on_warnings(in);
}
