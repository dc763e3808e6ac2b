utter_folder(documents SOURCES encoding.c subtitles.c USES utter_audio utter_sentences utter_weights)
utter_optional(documents UTTER_DOCUMENTS
    SOURCES book.c book_folder.c book_folder_v1.c book_identity.c toc.c epub.c captions.c css.c entities.c notes.c
            html.c markdown.c ssml.c tree.c walk.c zip_reader.c
    PACKAGES libxml-2.0 libzip md4c md4c-html)
