utter_folder(documents SOURCES subtitles.c USES utter_audio utter_sentences utter_weights)
utter_optional(documents UTTER_DOCUMENTS
    SOURCES book.c contents.c edition.c epub.c epub_archive.c html.c markdown.c shelf.c
            shelf_upgrade.c ssml.c tree.c walk.c
    PACKAGES libxml-2.0 libzip md4c)
