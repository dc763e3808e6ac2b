/* Speech shares its steps: among a patient request's pieces, and among requests. */
#include <pthread.h>

#include "load/model.h"
#include "models/dia/model.h"
#include "models/tortoise/model.h"
#include "models/valle/model.h"
#include "stress/speakers.h"
#include "valle/tiny_valle.h"

#define SENTENCE "The kettle had boiled, and nobody came to pour it out into the waiting cups. "
#define PARAGRAPH SENTENCE SENTENCE "\n\n"
#define CHAPTER PARAGRAPH PARAGRAPH PARAGRAPH PARAGRAPH PARAGRAPH

static const speaker_id WRITERS[] = { DIA, VALLE, TORTOISE };

static uint64_t steps_so_far(speaker_id id, const utter_model *model)
{
    const speech_model *m = model->speech;
    return scheduler_steps(id == DIA     ? ((const dia *)m)->network.scheduler
                           : id == VALLE ? ((const valle *)m)->network.scheduler
                                         : ((const tortoise *)m)->gpt.scheduler);
}

static void a_patient_request_runs_its_pieces_together(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(WRITERS); i++) {
        const speaker s = speaker_at(WRITERS[i]);
        /* With no voice, VALL-E's pieces wait for one that is long enough to be theirs. */
        const utter_voice *voice = WRITERS[i] == VALLE ? voice_of(random_frames(1, 5)) : NULL;
        utter_model *model;
        sound_digest in_turn, together;
        assert_ok(try_open_speaker(&s, &model));
        assert_ok(try_saying(&s, model, CHAPTER, SPEAKING(.cloned = voice), &in_turn));
        const uint64_t steps = steps_so_far(WRITERS[i], model);
        assert_ok(try_saying(&s, model, CHAPTER,
                             SPEAKING(.flags = UTTER_SPEAK_PATIENT, .cloned = voice), &together));
        const uint64_t shared = steps_so_far(WRITERS[i], model) - steps;
        print_message("%s: %d steps in place of %d\n", s.name, (int)shared, (int)steps);
        assert_true(digests_equal(in_turn, together));
        assert_in_range(shared, 1, steps * 2 / 3);
        utter_model_close(model);
    }
}

typedef struct {
    utter_stream *stream;
    sound_digest sound;
    utter_status status;
    bool cancels; /* after its first sound */
} listener;

static void *hear(void *user)
{
    listener *l = user;
    if (l->cancels) {
        l->status = utter_stream_read(l->stream, &(float){ 0 }, 1, &(size_t){ 0 });
        utter_stream_cancel(l->stream);
    }
    if (l->status == UTTER_OK) l->status = digest_stream(l->stream, &l->sound);
    utter_stream_free(l->stream);
    return NULL;
}

static void requests_on_other_threads_change_no_bit(void **state)
{
    (void)state;
    enum { LISTENERS = 4 };
    static const char *const texts[LISTENERS] = { CHAPTER, PARAGRAPH, ("Tea? " SENTENCE),
                                                  SENTENCE };
    for (speaker_id id = DIA; id < SPEAKERS; id++) {
        const speaker s = speaker_at(id);
        utter_model *model;
        assert_ok(try_open_speaker(&s, &model));
        listener listeners[LISTENERS] = { { .cancels = true } };
        pthread_t threads[LISTENERS];
        for (int i = 0; i < LISTENERS; i++)
            assert_ok(start_saying(&s, model, texts[i],
                                   SPEAKING(.flags = i < 2 ? UTTER_SPEAK_PATIENT : 0),
                                   &listeners[i].stream));
        for (int i = 0; i < LISTENERS; i++)
            require(pthread_create(&threads[i], NULL, hear, &listeners[i]) == 0);
        for (int i = 0; i < LISTENERS; i++)
            pthread_join(threads[i], NULL);

        assert_int_equal(listeners[0].status, UTTER_ECANCELLED);
        for (int i = 1; i < LISTENERS; i++) {
            sound_digest alone;
            assert_ok(listeners[i].status);
            assert_ok(try_saying(&s, model, texts[i],
                                 SPEAKING(.flags = i < 2 ? UTTER_SPEAK_PATIENT : 0), &alone));
            assert_true(digests_equal(listeners[i].sound, alone));
        }
        utter_model_close(model);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_patient_request_runs_its_pieces_together),
        cmocka_unit_test(requests_on_other_threads_change_no_bit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
