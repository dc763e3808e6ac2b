/* Fails allocations in every family's loading, cloning and speaking, and each call on a file while
 * a book or a sound is written. After each failure the same work must come out right. */
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "documents/epubs.h"
#include "stress/faults.h"
#include "stress/speakers.h"

static speaker current;
static utter_model *model;
static sound_digest wanted, made;

/* ---- Models ---------------------------------------------------------------------------------- */

static utter_status open_and_close(const void *user)
{
    (void)user;
    utter_model *opened;
    TRY(try_open_speaker(&current, &opened));
    utter_model_close(opened);
    return UTTER_OK;
}

TEST(opening_survives)
{
    static const speaker_id newer[] = { KOKORO, VALLE,
                                        TORTOISE }; /* tasks.memory has the others. */
    for (size_t i = 0; i < COUNT_OF(newer); i++) {
        current = speaker_at(newer[i]);
        assert_ok(open_and_close(NULL)); /* The process keeps its sockets to espeak-ng. */
        const int n =
            sweep_faults((fault_sweep){ open_and_close, NULL, UTTER_ENOMEM, .one_place_in = 16 });
        require(n > 2);
    }
}

static utter_status say_with_marks(const void *recorded)
{
    utter_voice *voice = NULL;
    if (recorded && utter_model_abilities(model) & UTTER_CAN_CLONE)
        TRY(utter_voice_open(model, LIST(recorded), "Ah.", &voice));
    const utter_status status = try_saying(
        &current, model, "A 1.", SPEAKING(.flags = UTTER_SPEAK_MARKS, .cloned = voice), &made);
    utter_voice_free(voice);
    return status;
}

static void check_sound(const void *recorded, utter_status status)
{
    (void)recorded;
    if (status == UTTER_OK) require(digests_equal(wanted, made));
}

/* The model is new, so that what it loads at first use fails too. */
TEST(speaking_survives)
{
    const char *recorded = scratch_path("clip.wav");
    save_audio(recorded, random_rows(1, 100, 1, 1), 16000);
    for (speaker_id id = 0; id < SPEAKERS; id++) {
        const char *voice = id == VALLE ? recorded : NULL;
        current = speaker_at(id);
        assert_ok(try_open_speaker(&current, &model));
        assert_ok(say_with_marks(voice));
        wanted = made;
        utter_model_close(model);

        assert_ok(try_open_speaker(&current, &model));
        const int n = sweep_faults((fault_sweep){ say_with_marks, voice, UTTER_ENOMEM,
                                                  .one_place_in = 3, .check = check_sound });
        require(n > 10);
        utter_model_close(model);
    }
}

/* ---- Files ----------------------------------------------------------------------------------- */

typedef struct {
    const char *book, *folder, *whole; /* the last holds what a clean run made */
} book_paths;

static utter_status record_book(const void *user)
{
    const book_paths *paths = user;
    const utter_writer_options audio = { sizeof audio, .format = UTTER_FORMAT_WAV };
    const utter_recording_options options = { sizeof options, UTTER_SUBTITLES_JSON,
                                              &SPEAKING(.speed = 4), .audio = &audio };
    utter_book *book;
    utter_recording *recording;
    const utter_recording_facts *facts = NULL;
    TRY(utter_book_open(paths->book, &book));
    utter_status status = utter_recording_open(model, book, paths->folder, &options, &recording);
    while (status == UTTER_OK && !(facts && facts->is_complete))
        status = utter_recording_step(recording, &facts);
    utter_recording_free(recording);
    utter_book_close(book);
    return status;
}

/* Each file is that of the clean run. The job's record grows, so it counts only at the end. */
static int count_whole_files(const book_paths *paths, bool is_complete)
{
    int count = 0;
    DIR *folder = opendir(paths->folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *name = entry->d_name, *path = KEPT("%s/%s", paths->folder, name);
        if (!name[strspn(name, ".")] || (!is_complete && strstr(name, ".utter-book."))) continue;
        buffer got = read_file(path), want = read_file(KEPT("%s/%s", paths->whole, name));
        if (got.size != want.size || memcmp(got.data, want.data, got.size) != 0)
            fail_test("%s differs after: %s", name, utter_last_error());
        buffer_free(&got);
        buffer_free(&want);
        count++;
        if (is_complete) unlink(path);
    }
    if (folder) closedir(folder);
    return count;
}

static void check_and_resume(const void *paths, utter_status status)
{
    count_whole_files(paths, false);
    if (status != UTTER_OK) assert_ok(record_book(paths));
    assert_int_equal(count_whole_files(paths, true), 4);
}

TEST(a_book_survives_and_resumes)
{
    current = speaker_at(PIPER);
    assert_ok(try_open_speaker(&current, &model));
    const book_paths paths = { write_book(scratch_path("a.epub"), LIST("<h1>O</h1>")),
                               scratch_path("book"), scratch_path("whole") };
    assert_ok(record_book(&(book_paths){ paths.book, .folder = paths.whole }));
    /* A file that cannot be made without a name gets a hidden one. */
    fault_sweep sweep = { record_book, &paths, UTTER_EIO, .may_cope = true,
                          .check = check_and_resume };
    require(sweep_faults(sweep) > 30);
    sweep.failure = UTTER_ENOMEM, sweep.may_cope = false, sweep.one_place_in = 5;
    require(sweep_faults(sweep) > 10);
    utter_model_close(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(opening_survives),
        cmocka_unit_test(speaking_survives),
        cmocka_unit_test(a_book_survives_and_resumes),
    };
    setenv("UTTER_MIX", "fastest", 1); /* Measuring at each of so many opens is slow. */
    return cmocka_run_group_tests(tests, NULL, NULL);
}
