utter_folder(complete SOURCES completion.c stops.c tokens.c USES utter_common)
