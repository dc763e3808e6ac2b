utter_folder(book USES utter_speech)
utter_optional(book UTTER_DOCUMENTS
    SOURCES folder_layout.c narration.c one_file_layout.c recording.c)
