utter_folder(base SOURCES buffer.c error.c options.c USES Threads::Threads m)
