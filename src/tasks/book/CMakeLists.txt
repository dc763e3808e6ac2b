utter_folder(book USES utter_speech)
utter_optional(book UTTER_DOCUMENTS SOURCES recording.c)
