utter_folder(listen SOURCES listener.c transcribe.c USES utter_speech)
