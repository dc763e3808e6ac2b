/* utter text: a text -> its words as they will be spoken. */
#include "document.h"
#include "measures.h"
#include "output.h"
#include "terminal.h"

static int print_parts(const request *r, document *d, utter_model **model)
{
    TRY(document_open(d, r));
    if (chapters_are_asked_for(r)) return document_list_chapters(d);
    if (r->model) TRY(document_load_model(d, r, model, &(measures){ 0 }));
    if (d->input.is_typed) hint("type the text, and Ctrl-D to end it");
    utter_speak_options options = r->speak_options;
    document_describe(d, &options);
    if (r->ipa) options.flags |= UTTER_SPEAK_TO_IPA;
    while (document_next_part(d))
        TRY(document_read_words(d, *model, &options, output_line));
    return DONE;
}

static int print_words(const request *r)
{
    document d = { 0 };
    utter_model *model = NULL;
    const int status = print_parts(r, &d, &model);
    utter_model_close(model);
    document_close(&d);
    return status;
}

const command text_command = {
    .name = "text",
    .arguments = "[TEXT... | -f FILE] [OPTION]...",
    .summary = "print a text as it will be spoken",
    .details = "Prints the words that say would give a model, a sentence a line. With no model\n"
               "and no language, they are read as US English. --ipa prints their phonemes,\n"
               "which say --phonemes takes.\n",
    .takes = TAKES_MODEL | TAKES_DOCUMENT | TAKES_WORDS,
    .needs = UTTER_CAN_SPEAK,
    .run = print_words,
};
