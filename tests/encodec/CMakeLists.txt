add_library(codec_run STATIC ../support/codec_run.c)
target_link_libraries(codec_run PUBLIC speech_support utter_cpu)
