/* The build without UTTER_DOCUMENTS, which reads plain text alone. No book ever opens. */
#include "documents/book_folder.h"
#include "documents/markup.h"

static utter_status refuse(const char *what)
{
    return fail(UTTER_EUNSUPPORTED,
                "this build cannot read %s; give plain text, or build utter with "
                "-DUTTER_DOCUMENTS=ON",
                what);
}

utter_status markdown_read(byte_string text, script *out)
{
    (void)text, (void)out;
    return refuse("Markdown");
}

utter_status html_read(byte_string text, size_t offset, script *out)
{
    (void)text, (void)offset, (void)out;
    return refuse("HTML");
}

utter_status captions_read(byte_string text, script *out)
{
    (void)text, (void)out;
    return refuse("subtitles");
}

utter_status ssml_read(byte_string text, const voice_list *voices, script *out)
{
    (void)text, (void)voices, (void)out;
    return refuse("SSML");
}

utter_status book_folder_list(const char *folder, buffer *paths)
{
    (void)folder, (void)paths;
    return UTTER_OK; /* This build writes no file in a book's folder. */
}

utter_status utter_book_open(const char *path, utter_book **out)
{
    return utter_book_open_with(path, NULL, out);
}

utter_status utter_book_open_with(const char *path, const utter_book_options *options,
                                  utter_book **out)
{
    (void)path, (void)options;
    if (out) *out = NULL;
    return refuse("EPUB, PDF or other books");
}

int utter_is_book(const char *path)
{
    return path && (string_ends_with(path, ".epub") || string_ends_with(path, ".pdf") ||
                    string_ends_with(path, ".docx"));
}

const char *utter_book_warning_at(const utter_book *book, size_t index)
{
    (void)book, (void)index;
    return NULL;
}

void utter_book_close(utter_book *book)
{
    (void)book;
}

const char *utter_book_title(const utter_book *book)
{
    (void)book;
    return "";
}

const char *utter_book_author(const utter_book *book)
{
    (void)book;
    return "";
}

const utter_chapter *utter_book_chapter_at(const utter_book *book, size_t index)
{
    (void)book, (void)index;
    return NULL;
}

utter_status utter_book_select(utter_book *book, const char *chapters)
{
    (void)book, (void)chapters;
    return refuse("EPUB");
}

utter_status utter_book_text(utter_book *book, size_t index, const char **html, size_t *bytes)
{
    (void)book, (void)index, (void)html, (void)bytes;
    return refuse("EPUB");
}
