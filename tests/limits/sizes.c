/* Limits on the sizes of files and documents, under a cap on memory. Input at a limit is read
 * within the cap. Input that would need more than there is gets a message, whichever library runs
 * out. */
#include <stdio.h>
#include <unistd.h>

#include "arrays/arrays.h"
#include "documents/epubs.h"
#include "limits/checks.h"
#include "weights/json.h"
#include "weights/table.h"

enum { MIB = 1 << 20, DOCUMENT = 16 * MIB, HEADER = 100000000 };

static int lift_cap(void **state)
{
    (void)state;
    return !cap_memory(0);
}

static const char *saved(const char *name, const char *text)
{
    remove(scratch_path("%s", name)); /* File systems flush a file that is written over. */
    return write_text(name, text);
}

/* ---- Documents ------------------------------------------------------------------------------- */

static utter_status document(int bytes)
{
    const char *comment = KEPT("<!--%4000s-->", "");
    return take_document(UTTER_MARKUP_HTML, text_of_size("<p>a", comment, "", bytes));
}

static utter_status lexicon(int bytes)
{
    utter_lexicon *l;
    const char *text = text_of_size("a = b\n", KEPT("#%4000s\n", ""), "", bytes);
    TRY(utter_lexicon_open(saved("lexicon", text), &l));
    utter_lexicon_free(l);
    return UTTER_OK;
}

static utter_status run_of_text(int bytes)
{
    static const char start[] = "<speak>a<desc>", end[] = "</desc></speak>";
    return take_document(
        UTTER_MARKUP_SSML,
        text_of_size(start, "abcdefg&#32;", end, bytes * 3LL / 2 + strlen(start) + strlen(end)));
}

TEST(documents)
{
    cap_memory(128);
    assert_limit(document, DOCUMENT, UTTER_ELIMIT, "16 MiB");
    assert_limit(lexicon, DOCUMENT, UTTER_ELIMIT, "16 MiB");
    assert_ok(run_of_text(9999000));
    assert_fails(run_of_text(10001000), UTTER_ELIMIT, "10 MB");
}

TEST(a_document_of_nothing_but_marks_runs_out_cleanly)
{
    static const char *const dense[][3] = {
        [UTTER_MARKUP_MARKDOWN] = { "", "*a* ", "" },
        [UTTER_MARKUP_HTML] = { "", "<p>a", "" },
        [UTTER_MARKUP_SSML] = { "<speak>", "<s/>a", "</speak>" },
    };
    for (int markup = UTTER_MARKUP_MARKDOWN; markup <= UTTER_MARKUP_SSML; markup++) {
        const char *text =
            text_of_size(dense[markup][0], dense[markup][1], dense[markup][2], 2 * MIB);
        cap_memory(24);
        assert_fails(take_document(markup, text), UTTER_ENOMEM, "out of memory");
        cap_memory(0);
    }
}

/* ---- Books ----------------------------------------------------------------------------------- */

static const char *spine_of(int count, const char *more)
{
    return package_with(KEPT("<item id='a' href='0.html'/><item id='b' href='1.html'/>%s%s",
                             repeated("<itemref idref='a'/>", count), more));
}

/* Sizes are weighed before any text is read, so text that is not UTF-8 ends the attempt early. */
static utter_status passed_if_read(utter_status status)
{
    return status == UTTER_EFORMAT && strstr(utter_last_error(), "UTF-8") ? UTTER_OK : status;
}

static utter_status book_file(int bytes)
{
    return passed_if_read(open_book(LIST("OPS/0.html", text_of_size("\x80", " ", "", bytes))));
}

static utter_status book_text(int bytes)
{
    const char *package = spine_of(bytes / MIB, bytes % MIB ? "<itemref idref='b'/>" : "");
    return passed_if_read(open_book(LIST("OPS/book.opf", package, "OPS/1.html", "a", "OPS/0.html",
                                         text_of_size("\x80", " ", "", MIB))));
}

static utter_status chapters(int count)
{
    return open_book(LIST("OPS/book.opf", spine_of(count, ""), "OPS/0.html", "a"));
}

TEST(books)
{
    cap_memory(96);
    assert_limit(book_file, DOCUMENT, UTTER_ELIMIT, "16 MiB");
    assert_limit(book_text, 128 * MIB, UTTER_ELIMIT, "128 MiB");
    assert_limit(chapters, 5000, UTTER_ELIMIT, "5000");
}

/* ---- Codes, settings and headers ------------------------------------------------------------- */

static utter_status codes_as_text(int bytes)
{
    input_file *file;
    flow *chain = NULL;
    assert_ok(input_file_open(saved("a.csv", text_of_size("1", ",12345", "", bytes)), NULL, &file));
    const utter_status status = flow_from_array_file(&chain, file, 0, 0, &(array_shape){ 0 });
    flow_free(chain);
    input_file_free(file);
    return status;
}

static utter_status read_settings(const char *text)
{
    json_t *root;
    TRY(json_file_read(saved("a.json", text), &root));
    json_decref(root);
    return UTTER_OK;
}

static utter_status settings(int bytes)
{
    return read_settings(text_of_size("{", " ", "}", bytes));
}

static utter_status open_weights(const char *path)
{
    weight_file *file;
    TRY(weights_open(path, &file));
    weights_close(file);
    return UTTER_OK;
}

/* Most of the file is a hole. */
static utter_status gguf_header(int bytes)
{
    const uint64_t start[] = {
        0x346554747, 0, 1, 4, 0x974736574, 0, 0
    }; /* the key "test", a list */
    char header[52];
    const uint64_t length = bytes - sizeof header;
    memcpy(header, start, sizeof header - sizeof length);
    memcpy(header + sizeof header - sizeof length, &length, sizeof length);
    write_file(scratch_path("a.gguf"), header, sizeof header);
    require(truncate(scratch_path("a.gguf"), ROUND_UP(bytes, 32)) == 0);
    return open_weights(scratch_path("a.gguf"));
}

static utter_status gguf_keys(int count)
{
    buffer file = { 0 };
    assert_ok(buffer_append(&file, (uint64_t[]){ 0x346554747, 0, count }, 3 * sizeof(uint64_t)));
    for (int i = 0; i < count; i++) { /* Zeros then make it a byte, of the value 0. */
        assert_ok(buffer_append(&file, &(uint64_t){ 5 }, sizeof(uint64_t)));
        assert_ok(buffer_printf(&file, "%05d", i));
        assert_ok(buffer_append(&file, (char[5]){ 0 }, 5));
    }
    assert_ok(buffer_append(&file, (char[32]){ 0 }, ROUND_UP(file.size, 32) - file.size));
    write_file(scratch_path("a.gguf"), keep_until_exit(file.data), file.size);
    return open_weights(scratch_path("a.gguf"));
}

/* An empty object takes the most memory, and counts twice. Marks within a string do not count. */
static utter_status json_values(int count)
{
    static const char start[] = "{\"__metadata__\": {\"a\": \"\\\",[{\\\\\", \"b\": [{}";
    const size_t size = strlen(start) + 3 * (count / 2 - 3) + 2 * (count % 2) + 3;
    const char *header = text_of_size(start, ",{}", count % 2 ? ",0]}}" : "]}}", size);
    return open_weights(save_header("a.safetensors", header, 0));
}

static utter_status copied_bytes(int bytes)
{
    weight_table table = { .file_bytes = MIB };
    uint8_t *room;
    assert_ok(table_copy(&table, 1, &room));
    const utter_status status = table_copy(&table, bytes - 1, &room);
    table_free(&table);
    return status;
}

static utter_status index_of_shards(int bytes)
{
    const char *path = saved("model.safetensors.index.json", "{");
    require(truncate(path, bytes) == 0);
    const utter_status status = open_weights(path);
    return status == UTTER_EFORMAT ? UTTER_OK : status; /* It was parsed. */
}

static utter_status pickle(int bytes)
{
    const char *path = write_zip(scratch_path("a.pth"), LIST("a/data.pkl", "}."), NULL);
    buffer zip = read_file(path);
    char *entry = memmem(zip.data, zip.size, "PK\1\2", 4);
    require(entry);
    memcpy(entry + 24, &bytes, 4); /* what it claims to expand to */
    write_file(path, keep_until_exit(zip.data), zip.size);
    const utter_status status = open_weights(path);
    return strstr(utter_last_error(), "4 times") ? UTTER_OK : status; /* the next limit */
}

TEST(codes_and_settings)
{
    cap_memory(96);
    assert_limit(codes_as_text, DOCUMENT, UTTER_ELIMIT, "16 MiB");
    assert_limit(settings, DOCUMENT, UTTER_ELIMIT, "16 MiB");
    const char *dense = text_of_size("[", "{},", "0]", MIB);
    cap_memory(8);
    assert_fails(read_settings(dense), UTTER_ENOMEM, "out of memory");
}

TEST(headers)
{
    cap_memory(112); /* for the mapping */
    assert_limit(gguf_header, HEADER, UTTER_ELIMIT, "100000000 bytes");
    assert_limit(index_of_shards, HEADER, UTTER_ELIMIT, "100000000 bytes");
    assert_limit(pickle, HEADER, UTTER_ELIMIT, "100000000 bytes");
    assert_limit(gguf_keys, 65536, UTTER_ELIMIT, "65536 keys");
    assert_limit(copied_bytes, (4 + 64) * MIB, UTTER_ELIMIT, "4 times");
    cap_memory(160);
    assert_limit(json_values, 1048576, UTTER_ELIMIT, "1048576 values");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_document_of_nothing_but_marks_runs_out_cleanly, lift_cap),
        cmocka_unit_test_teardown(documents, lift_cap),
        cmocka_unit_test_teardown(books, lift_cap),
        cmocka_unit_test_teardown(codes_and_settings, lift_cap),
        cmocka_unit_test_teardown(headers, lift_cap),
    };
    if (!cap_memory(0)) skip_program("memory cannot be capped under a sanitizer, or outside Linux");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
