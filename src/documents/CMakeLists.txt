utter_folder(documents SOURCES subtitles.c USES utter_audio utter_sentences utter_weights)
utter_optional(documents UTTER_DOCUMENTS
    SOURCES book.c book_folder.c book_folder_v1.c book_identity.c contents.c epub.c epub_archive.c
            html.c markdown.c ssml.c tree.c walk.c
    PACKAGES libxml-2.0 libzip md4c)
