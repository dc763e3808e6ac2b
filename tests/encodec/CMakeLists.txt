add_library(codec_run STATIC ../support/codec_run.c)
target_link_libraries(codec_run PUBLIC speech_support utter_cpu)

add_library(edited_checkpoint STATIC edited.c)
target_link_libraries(edited_checkpoint PUBLIC checkpoint_writer codec_run tiny_checkpoint)

utter_test(encodec.tiny SOURCES tiny.c USES edited_checkpoint utter_encodec)
