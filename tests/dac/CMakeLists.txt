utter_test(dac.tiny SOURCES tiny.c USES codec_run utter_dac)
utter_test(dac.files SOURCES files.c USES codec_run utter_dac)
utter_test(dac.real SOURCES real.c USES codec_run utter_dac test_proof LABELS download)
