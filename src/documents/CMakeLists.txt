utter_folder(documents
    SOURCES book.c contents.c epub.c epub_archive.c html.c markdown.c shelf.c ssml.c subtitles.c
            tree.c walk.c
    USES utter_audio utter_text
    PACKAGES libxml-2.0 libzip md4c)
