add_library(tiny_acestep STATIC tiny_files.c)
target_link_libraries(tiny_acestep PUBLIC codec_run utter_acestep)

utter_test(acestep.tiny SOURCES tiny.c USES tiny_acestep)
utter_test(acestep.files SOURCES files.c USES tiny_acestep)
utter_test(acestep.real SOURCES real.c USES codec_run utter_acestep test_proof LABELS download)

add_library(tiny_song STATIC song_files.c)
target_link_libraries(tiny_song PUBLIC test_codec_models utter_check)
utter_test(acestep.song SOURCES song.c USES tiny_song)
utter_test(acestep.command SOURCES command.c USES tiny_song)
