/* POST /v1/documents, and speaking the chapters that it gives. */
#include <stdlib.h>
#include <string.h>

#include "documents/epubs.h"
#include "server/client.h"

static reply send_document(const char *const *fields)
{
    const buffer form = form_of(fields);
    return end_call(begin_call("POST", "/v1/documents", FORM_TYPE, form.data, form.size));
}

TEST(a_book_gives_chapters_that_speak_as_the_command_reads_them)
{
    write_book("a.epub", LIST("<h1>Ebb</h1><p>It fell<span hidden=''> unseen</span>.</p>",
                              "<h1>Flood</h1><p>It rose.</p>"));
    serve("-m \"$MEDIUM\"");
    json_t *book = json_of(send_document(LIST("file=@a.epub")));
    assert_string_equal(text_at(book, "title"), "Tides");
    assert_string_equal(text_at(book, "author"), "Zoë Marsh");
    assert_string_equal(text_at(book, "chapters.1.title"), "Flood");
    char *html = keep_until_exit(json_dumps(value_at(book, "chapters.0.html"), JSON_ENCODE_ANY));
    const char *fields = KEPT("{\"input\":%s,\"markup\":\"html\",\"stream_format\":\"sse\","
                              "\"marks\":true}",
                              html);
    const buffer events = body_of(end_call(begin_call("POST", SPEECH, "", fields, strlen(fields))));
    assert_contains(&events, "\"It fell.\"");
}

TEST(a_text_is_read_in_its_encoding_and_markup)
{
    write_file("wide", "\xFF\xFEZ\0o\0\xEB\0.\0", 10);
    serve("-m \"$PARALLEL\"");
    json_t *text = json_of(send_document(LIST("file=@wide")));
    require(strstr(text_at(text, "chapters.0.html"), "Zoë."));
    assert_string_equal(text_at(text, "title"), "");
    text = json_of(send_document(LIST("file=<p>A &amp; B", "markup=html")));
    require(strstr(text_at(text, "chapters.0.html"), "A &amp; B"));
}

TEST(a_bad_document_is_refused_by_its_cause)
{
    serve("-m \"$PARALLEL\"");
    assert_refused(send_document(LIST("markup=html")), 400, "file", "missing");
    assert_refused(send_document(LIST("file=A", "markup=rtf")), 400, "markup", "markdown");
    assert_refused(send_document(LIST("file={\\rtf1 A}")), 400, "file", "the document is RTF");
    assert_refused(send_document(LIST("file=PK\3\4 cut")), 400, "file", "the document");
    body_of(send_document(LIST("file=Each of those gave its place and its memory back.")));
    stop_server();
    serve("-m \"$PARALLEL\" --limit uploads=0");
    assert_refused(send_document(LIST("file=A")), 403, NULL, "uploads");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        server_test(a_book_gives_chapters_that_speak_as_the_command_reads_them),
        server_test(a_text_is_read_in_its_encoding_and_markup),
        server_test(a_bad_document_is_refused_by_its_cause),
    };
    export_models();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
