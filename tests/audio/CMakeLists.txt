add_library(test_decoded STATIC decoded.c)
target_link_libraries(test_decoded PUBLIC test_support PkgConfig::sndfile)

utter_test(audio.writer SOURCES writer.c USES utter_audio test_decoded)
utter_test(audio.output_file SOURCES output_file.c USES utter_audio test_decoded)
