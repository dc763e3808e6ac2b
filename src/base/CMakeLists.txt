utter_folder(base SOURCES arena.c buffer.c cores.c error.c options.c pool.c random.c
             USES Threads::Threads m)
