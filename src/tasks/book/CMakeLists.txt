utter_folder(book SOURCES recording.c USES utter_speech)
