#include "tasks/speech/text_input.h"

#include <string.h>
#include <strings.h>

#include "documents/markup.h"
#include "family/voice_names.h"

enum { USUAL_PIECE = 400, LONGEST_RAW_PIECE = 1000000, MOST_LEADING_BLANKS = 256 };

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
    if (o->markup > UTTER_MARKUP_SSML)
        return fail(UTTER_EINVAL, "utter %s does not know that markup; see utter.h", UTTER_VERSION);
    if (!is_prose && (o->markup > UTTER_MARKUP_NONE || o->lexicon))
        return fail(UTTER_EINVAL,
                    "raw text and phonemes take no markup or lexicon; leave one of them out");

    *in = (text_input){ model, request, .markup = is_prose ? o->markup : UTTER_MARKUP_NONE };
    in->is_decided = in->markup != UTTER_MARKUP_AUTO;
    in->is_held = in->markup != UTTER_MARKUP_NONE;
    TRY(splitter_new(mode, m->languages ? m->languages[request->language] : m->locale,
                     request->raw ? m->longest_raw_piece : m->longest_piece, &request->text));
    splitter_set_style(request->text, (reading_style){
                                          .spells_out = is_prose,
                                          .drops_markdown = in->markup == UTTER_MARKUP_AUTO,
                                          .takes_phonemes = m->takes_phonemes,
                                          .marks_letter_a = model && model->takes_phonemes,
                                          .lexicon = o->lexicon,
                                          .marks = request->marks,
                                          .voice = &request->voice,
                                      });
    return UTTER_OK;
}

void text_input_free(text_input *in)
{
    utf8_decoder_free(&in->held);
    script_free(&in->script);
}

static byte_string held_text(const text_input *in)
{
    return (byte_string){ buffer_text(&in->held.text), in->held.text.size };
}

static utter_status release(text_input *in)
{
    in->is_decided = true;
    in->is_held = false;
    return splitter_write(in->request->text, held_text(in).data, held_text(in).size);
}

/* Called for each character, until the start of the text shows what it is. */
static utter_status decide(text_input *in)
{
    static const char *const openings[] = { "<speak>",        "<speak ", "<?xml ",
                                            "<!doctype html", "<html>",  "<html " };
    const byte_string text = held_text(in);
    const char *start = text.data + byte_order_mark_size(text);
    start += strspn(start, " \t\r\n");
    for (size_t i = 0; i < COUNT_OF(openings) && start - text.data < MOST_LEADING_BLANKS; i++) {
        if (strncasecmp(start, openings[i], strlen(start)) != 0) continue;
        in->is_decided = strlen(start) == strlen(openings[i]);
        return UTTER_OK;
    }
    return release(in);
}

utter_status text_input_write(text_input *in, const char *bytes, size_t size)
{
    for (; size && !in->is_decided; size--) {
        TRY(utf8_decoder_write(&in->held, bytes++, 1));
        if (!in->held.partial_size) TRY(decide(in));
    }
    if (!in->is_held) return splitter_write(in->request->text, bytes, size);
    if (size <= MOST_DOCUMENT_BYTES - in->held.text.size)
        return utf8_decoder_write(&in->held, bytes, size);
    return fail(UTTER_ELIMIT,
                "the document is larger than %d MiB, the limit for markup; split it, or give it as "
                "plain text",
                MOST_DOCUMENT_BYTES >> 20);
}

static utter_status find_named_voice(const void *model, const char *name, int *index)
{
    return model ? speech_find_voice(model, name, index) : UTTER_OK;
}

static utter_status read_document(text_input *in)
{
    const byte_string text = held_text(in);
    if (in->markup == UTTER_MARKUP_AUTO)
        in->markup = strstr(text.data, "<speak") && !strcasestr(text.data, "<html")
                         ? UTTER_MARKUP_SSML
                         : UTTER_MARKUP_HTML;
    if (in->markup == UTTER_MARKUP_MARKDOWN) return markdown_read(text, &in->script);
    if (in->markup == UTTER_MARKUP_HTML) return html_read(text, 0, &in->script);
    return ssml_read(text, &(voice_list){ find_named_voice, in->model, in->request->voice },
                     &in->script);
}

utter_status text_input_end(text_input *in)
{
    in->has_ended = true;
    if (in->is_held) TRY(utf8_decoder_end(&in->held));
    if (!in->is_decided) TRY(release(in));
    if (!in->is_held) return splitter_end(in->request->text);
    TRY(read_document(in));
    utf8_decoder_free(&in->held);
    splitter_read_script(in->request->text, &in->script);
    return UTTER_OK;
}
