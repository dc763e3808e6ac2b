utter_folder(complete SOURCES completion.c stops.c tokens.c writer.c USES utter_common)
