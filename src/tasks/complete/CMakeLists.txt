utter_folder(complete SOURCES completion.c scores.c stops.c tokens.c writer.c USES utter_common)
