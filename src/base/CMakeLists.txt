utter_folder(base SOURCES arena.c buffer.c error.c flow.c machine.c number.c options.c pool.c
                          random.c work.c
             USES Threads::Threads m)
