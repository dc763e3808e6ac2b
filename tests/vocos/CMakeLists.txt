utter_test(vocos.fourier SOURCES fourier.c USES codec_run utter_dsp)
utter_test(vocos.tiny SOURCES tiny.c USES codec_run utter_vocos)
utter_test(vocos.real SOURCES real.c USES codec_run utter_encodec utter_vocos test_proof LABELS download)
