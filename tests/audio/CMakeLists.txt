add_library(test_decoded STATIC decoded.c)
target_link_libraries(test_decoded PUBLIC test_support PkgConfig::sndfile)

utter_test(audio.writer SOURCES writer.c USES utter_audio test_decoded)

add_library(test_inputs STATIC inputs.c)
target_link_libraries(test_inputs PUBLIC test_support)

utter_test(audio.resample SOURCES resample.c USES utter_dsp test_inputs)
utter_test(audio.reader SOURCES reader.c USES utter_audio test_decoded test_inputs)
utter_test(audio.tempo SOURCES tempo.c USES codec_run)
utter_test(audio.loudness SOURCES loudness.c USES utter_audio test_decoded)
utter_test(audio.ffmpeg SOURCES ffmpeg.c USES test_inputs test_reading)
