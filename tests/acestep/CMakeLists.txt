add_library(tiny_acestep STATIC tiny_files.c)
target_link_libraries(tiny_acestep PUBLIC checkpoint_writer codec_run tiny_checkpoint utter_acestep)

utter_test(acestep.tiny SOURCES tiny.c USES snake_support tiny_acestep)
utter_test(acestep.files SOURCES files.c USES snake_support tiny_acestep)
utter_test(acestep.real SOURCES real.c USES snake_support utter_acestep LABELS download)
