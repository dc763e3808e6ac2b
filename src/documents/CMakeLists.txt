utter_folder(documents
    SOURCES book.c contents.c edition.c epub.c epub_archive.c html.c markdown.c shelf.c
            shelf_upgrade.c ssml.c subtitles.c tree.c walk.c
    USES utter_audio utter_sentences utter_weights
    PACKAGES libxml-2.0 libzip md4c)
