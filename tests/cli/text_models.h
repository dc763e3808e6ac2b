/* The tiny GPT-NeoX models, and what transformers wrote with them. */
#ifndef UTTER_TESTS_CLI_TEXT_MODELS_H
#define UTTER_TESTS_CLI_TEXT_MODELS_H

#define PROMPT "The ferry left"
#define COMPLETE "utter complete -m \"$PARALLEL\" --precision f32 "
#define GREEDY COMPLETE "--temp 0 "

/* Writes on for minutes. */
#define ENDLESS                                                                                    \
    "utter complete -m \"$PARALLEL\" --part config=long.json -s 1 -n -1 --set min_tokens=100000 "
#define PREPARE_ENDLESS "sed s/160/100000/ \"$PARALLEL/config.json\" > long.json"

/* Writes the models, and puts their paths in $PARALLEL, $SEQUENTIAL and $WIDE. */
void export_text_models(void);

/* The text of the first `count` of the 20 tokens that follow PROMPT. Valid until the next call. */
const char *greedy_text(const char *model_name, int count);

#endif
