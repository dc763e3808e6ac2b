/* The starts of commands, for a model that export_codecs() has put in the environment. */
#ifndef UTTER_TESTS_CLI_CODEC_COMMANDS_H
#define UTTER_TESTS_CLI_CODEC_COMMANDS_H

#define ENCODE(model) "utter encode -m \"$" model "\" "
#define DECODE(model) "utter decode -m \"$" model "\" --precision f32 "

#endif
