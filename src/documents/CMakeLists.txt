utter_folder(documents SOURCES encoding.c subtitles.c USES utter_audio utter_sentences utter_weights)
utter_optional(documents UTTER_DOCUMENTS
    SOURCES book.c book_file.c book_folder.c book_folder_v1.c book_identity.c captions.c chapters.c
            css.c docx.c entities.c epub.c html.c markdown.c markdown_mend.c mathml.c matter.c
            notes.c outline.c pdf.c pdf_layout.c plain_text.c ssml.c toc.c tree.c walk.c
            zip_reader.c
    PACKAGES libxml-2.0 libzip md4c md4c-html)
