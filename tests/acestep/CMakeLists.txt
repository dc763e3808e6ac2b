add_library(tiny_acestep STATIC tiny_files.c)
target_link_libraries(tiny_acestep PUBLIC codec_run utter_acestep)

utter_test(acestep.tiny SOURCES tiny.c USES tiny_acestep)
utter_test(acestep.files SOURCES files.c USES tiny_acestep)
utter_test(acestep.real SOURCES real.c USES codec_run utter_acestep test_proof LABELS download)
