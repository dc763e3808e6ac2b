utter_folder(listen SOURCES transcribe.c USES utter_speech)
