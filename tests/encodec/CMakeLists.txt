utter_test(encodec.tiny SOURCES tiny.c USES codec_run utter_encodec)
utter_test(encodec.files SOURCES files.c USES codec_run utter_encodec)
utter_test(encodec.flows SOURCES flows.c USES codec_run)
utter_test(encodec.real SOURCES real.c USES codec_run utter_encodec test_proof LABELS download)
