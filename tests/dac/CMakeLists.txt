add_library(snake_support STATIC published.c run.c tensor_set.c)
target_link_libraries(snake_support PUBLIC checkpoint_writer codec_run tiny_checkpoint)

utter_test(dac.tiny SOURCES tiny.c USES snake_support utter_dac)
utter_test(dac.files SOURCES files.c USES snake_support utter_dac)
utter_test(dac.real SOURCES real.c USES snake_support utter_dac LABELS download)
