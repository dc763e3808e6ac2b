/* utter text: a text -> its words as they will be spoken. */
#include "document.h"
#include "measures.h"
#include "output.h"
#include "terminal.h"

static int print_part(document *d, utter_reader *reader)
{
    for (;;) {
        const char *text;
        size_t size;
        const utter_status status = utter_reader_read(reader, &text);
        if (status == UTTER_NEED_TEXT) {
            TRY(document_read(d, &text, &size));
            TRY(check(size ? utter_reader_write(reader, text, size) : utter_reader_end(reader)));
            continue;
        }
        TRY(check(status));
        if (!text) return DONE;
        TRY(output_line(text));
    }
}

static int print_parts(const request *r, document *d, utter_model **model)
{
    TRY(document_open(d, r));
    if (chapters_are_asked_for(r)) return document_list_chapters(d);
    if (r->model) TRY(load_model(r, model, &(measures){ 0 }));
    if (d->input.is_typed) hint("type the text, and Ctrl-D to end it");
    utter_speak_options options = r->speak_options;
    document_describe(d, &options);
    while (document_next_part(d)) {
        utter_reader *reader;
        TRY(check(utter_reader_open(*model, &options, &reader)));
        const int status = print_part(d, reader);
        utter_reader_free(reader);
        TRY(status);
    }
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
               "and no language, they are read as US English.\n",
    .takes = TAKES_MODEL | TAKES_DOCUMENT,
    .needs = UTTER_CAN_SPEAK,
    .run = print_words,
};
