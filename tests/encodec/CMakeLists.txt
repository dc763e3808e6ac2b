add_library(codec_run STATIC ../support/codec_run.c)
target_link_libraries(codec_run PUBLIC speech_support utter_cpu)

add_library(edited_checkpoint STATIC edited.c)
target_link_libraries(edited_checkpoint PUBLIC checkpoint_writer codec_run tiny_checkpoint)

utter_test(encodec.tiny SOURCES tiny.c USES edited_checkpoint utter_encodec)
utter_test(encodec.files SOURCES files.c USES edited_checkpoint utter_encodec)
utter_test(encodec.flows SOURCES flows.c USES codec_run)
utter_test(encodec.real SOURCES real.c published.c USES codec_run utter_encodec LABELS download)
