utter_folder(base SOURCES arena.c buffer.c channel.c cpu_features.c error.c flow.c helper.c
                          input_file.c machine.c output_file.c pool.c process.c random.c work.c
             USES Threads::Threads m)
